import pytest

from tests.subjects.hooks.scheduling import DAY, HOUR


@pytest.fixture
def bridge(broker, open_bridge):
    return open_bridge("--name", "dan")


def test_the_schema_shows_each_kind_with_its_params(bridge):
    tools = bridge.request("tools/list").outcome()["tools"]
    [shown] = (each["inputSchema"]["properties"] for each in tools if each["name"] == "hook")
    assert shown["kind"]["enum"] == ["remind", "follow_up", "request_task", "call_tool"]
    assert "call_tool: provider, tool, arguments" in shown["params"]["description"]
    for words in ("remind: target, subject, message", "follow_up: prompt", "request_task: "):
        assert words in shown["params"]["description"]
    assert {"to", "title", "prompt", "subject"} <= shown["params"]["properties"].keys()
    assert {"at", "after_seconds", "cron", "when", "until"} <= shown["schedule"][
        "properties"
    ].keys()


def test_every_reply_gives_the_time_and_what_is_left(bridge):
    asked = {"kind": "follow_up", "params": {"prompt": "check"}, "schedule": {"after_seconds": 60}}
    replies = {
        "198000 of 200000 today": bridge("hook", **asked),
        "198000 on 2027-01-05": bridge(
            "hook", action="reschedule", hook_id="h-1", schedule={"after_seconds": DAY}
        ),
        "h-1 is cancelled": bridge("hook", action="cancel", hook_id="h-1"),
        "unknown_hook_kind": bridge.refused("hook", **asked | {"kind": "wake_me"}),
    }
    for words, reply in replies.items():
        assert words in reply
        assert "It is now Mon 2027-01-04 09:00 UTC. Hook tokens left: " in reply
    assert "hook_id" in bridge.refused("hook", action="cancel")


def test_a_task_hook_takes_targets_as_the_schema_shows_them(broker, bridge):
    params = {"title": "Audit", "to": ["@Owner"]}
    bridge("hook", kind="request_task", params=params, schedule={"after_seconds": HOUR})
    assert "h-1" in bridge("status")
    broker.advance(HOUR)
    assert broker.owner.task("t-1").offered_to == ("owner",)


def test_a_move_keeps_the_zone_and_the_runs_left_whatever_is_sent_empty(broker, bridge):
    weekly = {"cron": "0 6 * * 1", "max_runs": 3, "timezone": "Asia/Tokyo"}
    bridge("hook", kind="follow_up", params={"prompt": "check", "title": ""}, schedule=weekly)
    empty = {"at": "", "max_runs": 0, "timezone": "", "when": {"idle": "", "seconds": 0}}
    said = bridge("hook", action="reschedule", hook_id="h-1", schedule=empty | {"cron": "@daily"})
    assert "last Thu 2027-01-07 00:00 Asia/Tokyo" in said


@pytest.mark.parametrize("change", [{"requires_approval": True}, {"token_estimate": 9000}])
def test_a_move_refuses_what_it_would_not_change(bridge, change):
    later = {"after_seconds": HOUR}
    bridge("hook", kind="follow_up", params={"prompt": "check"}, schedule=later)
    said = bridge.refused("hook", action="reschedule", hook_id="h-1", schedule=later, **change)
    assert f"never the `{next(iter(change))}`" in said


def test_an_agent_waits_for_a_signal_and_reads_its_text(broker, bridge):
    schedule = {"when": {"signal": "ci-done", "task_id": ""}, "for_seconds": HOUR}
    said = bridge("hook", kind="follow_up", params={"prompt": "Read the log"}, schedule=schedule)
    assert "on the signal ci-done, once, until " in said

    broker.owner.send_signal("ci-done", "2 tests fail")
    broker.advance(0)

    told = bridge("inbox")
    assert "│ 2 tests fail" in told and "│ Read the log" in told
