"""The bridge answers the callbacks of a tool call, and asks the broker only if it has to."""

import pytest

from intentd.agents.wiring import CALLBACK
from intentd.protocol.windows import NOTICE_PREFIX
from intentd.subjects.waking import signals
from tests.agents.window.stand_in import hurried
from tests.support.observing import eventually

ALWAYS_RENEWING = hurried("news_watch", _RENEW_SECONDS=0)


@pytest.fixture
def signalled(monkeypatch):
    """The signals that the broker has been sent."""
    seen, signal = [], signals.signal

    def noting(broker, caller, said):
        seen.append(said.signal)
        return signal(broker, caller, said)

    monkeypatch.setattr(signals, "signal", noting)
    return seen


def tool_call(window):
    return str(window.event("PostToolUse", tool_name="Read") or "")


def at_work(window):
    window.event("UserPromptSubmit", prompt="Work")
    assert tool_call(window) == ""
    return window


def test_the_broker_is_asked_only_when_something_is_new(broker, window, signalled, project, git):
    at_work(window)
    assert [tool_call(window) for _ in range(20)] == [""] * 20
    assert signalled.count("tool_finished") == 1

    broker.owner.send_message("News", to="claude-1")
    assert NOTICE_PREFIX in eventually(lambda: tool_call(window))
    assert [tool_call(window) for _ in range(20)] == [""] * 20

    git(project, "switch", "--create", "roof")
    tool_call(window)
    assert broker.owner.participant("claude-1").branch == "roof"


def test_what_was_held_back_or_came_during_a_restart_is_told_in_the_same_turn(broker, window):
    at_work(window)
    broker.http("POST", "/wakes/pause", {}, token=broker.owner.token)
    broker.owner.send_message("Held", to="claude-1")
    assert [tool_call(window) for _ in range(3)] == [""] * 3
    broker.http("POST", "/wakes/resume", {}, token=broker.owner.token)
    assert NOTICE_PREFIX in eventually(lambda: tool_call(window))

    broker.stop()
    assert tool_call(window) == ""
    broker.start()
    eventually(lambda: not tool_call(window) and presence(broker) == "online")
    broker.owner.send_message("After", to="claude-1")
    assert NOTICE_PREFIX in eventually(lambda: tool_call(window))


def presence(broker):
    return broker.owner.participant("claude-1").presence


def test_tool_calls_renew_a_lease_and_an_open_request_does_not(broker, open_window, signalled):
    window = at_work(open_window(program=ALWAYS_RENEWING))
    broker.owner.request_task("Work", to="claude-1", lease_seconds=100)
    window("update_task", task_id="t-1", action="accept")

    def last_request():
        return broker.core.attendance.last_request_at("claude-1")

    for _ in range(5):
        broker.advance(60)
        tool_call(window)
        eventually(lambda: last_request() == broker.clock.now())
    assert broker.owner.task("t-1").status == "assigned"
    assert signalled.count("tool_finished") < 5

    eventually(lambda: broker.advance(101) or broker.owner.task("t-1").status != "assigned")


def test_a_request_that_arrives_after_its_turn_leaves_the_window_idle(broker, window):
    at_work(window).event("Stop")
    token = broker.home.saved_token("claude-1").read_text()

    assert broker.http("POST", "/window/news?wait=600", token=token).status == 200

    assert presence(broker) == "idle"


def test_a_model_is_not_offered_it_and_cannot_call_it(broker, window):
    at_work(window)
    broker.owner.send_message("News", to="claude-1")
    listed = window.request("tools/list").outcome()["tools"]
    assert CALLBACK not in [each["name"] for each in listed]

    for mark in ("claudecode/toolUseId", "callId"):
        event = window.payload("PostToolUse")
        call = window.request("tools/call", {mark: "1"}, name=CALLBACK, arguments=event)
        assert "There is no tool" in call.text(is_error=True)
    assert broker.owner.replay(kind="window_nudged").items == []


def test_it_takes_only_the_events_of_a_tool_call_and_never_fails(broker, window):
    at_work(window)
    fields = ("session_id", "cwd", "agent_id", "tool_name", "tool_input", "tool_use_id")
    events = [{}, window.payload("Stop"), window.payload("SessionEnd"), {"hook_event_name": {}}]
    for value in (None, 7, [{}], "{", "[" * 100_000):
        for name in ("PreToolUse", "PostToolUse"):
            events += [window.payload(name, tool_name="Edit") | {each: value} for each in fields]

    assert {window(CALLBACK, **event) for event in events} == {"{}"}
    assert presence(broker) == "online"


def test_the_entries_of_the_first_release_still_bring_notices_and_warnings(broker, window):
    window.has_old_entries = True
    broker.join("ann", project="shed").reserve_paths(["src/**"])
    at_work(window)
    broker.owner.send_message("News", to="claude-1")

    assert NOTICE_PREFIX in tool_call(window)
    assert "ann" in window.edit("src/roof.py")
