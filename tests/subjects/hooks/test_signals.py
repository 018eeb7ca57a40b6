"""Hooks that wait for a signal, and a person's hooks that have no end."""

import pytest

from intentd.client import Audience
from tests.console.visitor import Visitor
from tests.subjects.hooks.scheduling import (
    DAY,
    HOUR,
    MINUTE,
    follow_up,
    rejected,
    remind,
    runs,
    used,
    when,
)
from tests.support.gateway import Bench
from tests.support.observing import drain, eventually
from tests.support.refusals import refused
from tests.support.scripted_runner import ScriptedRunner


@pytest.fixture
def coder(broker):
    return broker.join("coder", project="pay")


@pytest.fixture
def ci(broker):
    return broker.join("ci", project="pay")


def send(broker, sender, text=None, name="built", **options):
    reply = sender.send_signal(name, text, **options)
    broker.advance(0)
    return reply


def standing(project="pay", **more):
    return {"when": {"signal": "built", "project": project}, **more}


def inbox(reader):
    return [(each.kind, each.body.get("text")) for each in reader.inbox().items]


def test_a_signal_fires_an_agents_hook_once_and_hands_over_its_text(broker, coder, ci):
    send(broker, ci, "Too early")
    hook = follow_up(coder, when(signal=" Built "))
    send(broker, ci, name="deployed")
    assert not runs(broker, hook)

    broker.restart()
    reply = broker.http("POST", "/signals/BUILT", {"text": "2 tests fail"}, token=ci.token)
    broker.advance(0)

    assert reply.status == 201
    assert inbox(coder) == [("send_signal", "2 tests fail"), ("hook_fired", None)]
    send(broker, ci, "Too late")
    drain(coder)
    assert (broker.owner.hook(hook).status, len(runs(broker, hook))) == ("completed", 1)


def test_a_script_that_speaks_as_the_hooks_reader_hands_over_its_text_too(broker, coder):
    follow_up(coder, when(signal="built"))
    remind(broker.owner, standing())
    send(broker, coder, "From a background job")
    send(broker, broker.owner, "From a watcher", project="pay")
    assert ("send_signal", "From a background job") in inbox(coder)
    assert ("send_signal", "From a watcher") in inbox(broker.owner)


def test_a_signal_stays_in_its_project(broker, coder):
    hooks = follow_up(coder, when(signal="built")), remind(broker.owner, standing("PAY"))
    other = broker.join("other", project="shop")
    send(broker, other), send(broker, broker.owner)
    with refused("not_permitted"):
        other.send_signal("built", project="pay")
    with rejected("not_permitted"):
        follow_up(other, standing(for_seconds=DAY))
    assert not any(runs(broker, each) for each in hooks)

    send(broker, broker.owner, project="Pay")

    assert all(runs(broker, each) for each in hooks)


def test_a_persons_hook_fires_on_each_signal_and_a_flood_makes_one_more_run(broker, ci):
    hook = remind(broker.owner, standing())
    for _ in range(20):
        assert broker.http("POST", "/signals/built", token=ci.token).status == 201
        broker.advance(1)
    assert len(runs(broker, hook)) == 1
    broker.advance(MINUTE)
    broker.advance(500 * DAY)
    assert len(runs(broker, hook)) == 2

    send(broker, ci)

    assert (broker.owner.hook(hook).status, len(runs(broker, hook))) == ("pending", 3)


def test_a_repeated_intent_id_fires_nothing_more(broker, ci):
    hook = remind(broker.owner, standing())
    for _ in range(2):
        send(broker, ci, intent_id="run-7")
        broker.advance(HOUR)
    assert len(runs(broker, hook)) == 1


def test_an_agent_pays_for_every_run_and_misses_no_signal_during_one(broker, coder, ci):
    with rejected("invalid_schedule"):
        follow_up(coder, {"when": {"signal": "built"}, "max_runs": 2})
    with rejected("over_budget"):
        follow_up(coder, when(signal="built") | {"max_runs": 1000})
    hook = follow_up(coder, when(signal="built") | {"max_runs": 3})
    assert used(coder) == {"01-04": (6000, 0)}

    send(broker, ci), send(broker, ci)
    broker.advance(2 * MINUTE)
    assert len(runs(broker, hook)) == 1
    drain(coder)
    broker.advance(0)
    assert (len(runs(broker, hook)), used(coder)) == (2, {"01-04": (2000, 4000)})

    drain(coder)
    broker.advance(DAY)
    assert broker.owner.hook(hook).reason == "its `until` has passed"


def test_a_move_keeps_what_it_does_not_name_and_a_signal_that_has_come(broker, ci):
    hook = remind(broker.owner, standing(max_runs=3))
    send(broker, ci), send(broker, ci)

    broker.owner.reschedule_hook(hook, {"for_seconds": HOUR})
    broker.advance(MINUTE)
    assert len(runs(broker, hook)) == 2
    broker.owner.reschedule_hook(hook, {"when": {"signal": "deployed"}})

    moved = broker.owner.hook(hook).schedule
    assert (moved["when"], moved["max_runs"]) == ({"signal": "deployed", "project": "pay"}, 1)
    assert moved["until"] == "2027-01-04T10:00:00Z"


def test_the_text_reaches_whoever_gets_the_task(broker, coder, ci):
    runner = ScriptedRunner(broker)
    for to in ("coder", "new:codex"):
        params = {"title": "Fix it", "to": Audience.parse(to, project="pay" * (":" in to) or None)}
        broker.owner.schedule_hook("request_task", params, standing())

    send(broker, ci, "test_refunds fails")

    [worker] = runner.obey()
    assert inbox(coder) == [("request_task", None), ("send_message", "test_refunds fails")]
    thread = worker.agent.replay(task_id=worker.task_id).items  # which `show` gives a worker
    assert [e.sender for e in thread if e.body.get("text") == "test_refunds fails"] == ["ci"]


def test_a_tainted_agents_signal_calls_no_tool(broker, tmp_path):
    bench = Bench(broker, tmp_path)
    server = bench.server(echo={"labels": ["untrusted"]})
    call = {"provider": "tools", "tool": "send"}
    made = broker.owner.schedule_hook("call_tool", call, standing("shop"))
    bench.approve(made)
    bench.alice.call_tool("tools", "echo")

    send(broker, bench.alice)
    assert not runs(broker, made.hook_id)

    for count in (1, 2):
        send(broker, bench.bob)
        eventually(lambda: broker.owner.hook(made.hook_id).status == "pending")
        assert [each["name"] for each in server.calls()].count("send") == count
        broker.advance(MINUTE)


@pytest.mark.parametrize("name", ["a b", "a/b", "x" * 65, "\x1b[2J"])
def test_a_bad_name_is_refused(coder, name):
    with refused("invalid_intent"):
        coder.send_signal(name)
    with rejected("invalid_schedule"):
        follow_up(coder, when(signal=name))


def test_only_a_persons_cron_may_have_no_end(broker, coder):
    with rejected("invalid_schedule"):
        remind(coder, {"cron": "@daily"})
    hook = remind(broker.owner, {"cron": "@daily"})

    broker.sleep(800 * DAY)
    broker.owner.reschedule_hook(hook, {"cron": "0 12 * * *"})
    broker.advance(3 * HOUR)

    found = broker.owner.hook(hook)
    assert (found.status, found.runs, "until" in found.schedule) == ("pending", 2, False)
    assert runs(broker, hook)[0].body["missed_runs"] == 799


def test_the_commands(broker, intentd):
    in_pay = {"env": {"INTENTD_PROJECT": "pay"}}
    added = intentd("remind", "Look", "--when", "Signal: CI-done", **in_pay)
    assert added == "h-1 is pending: on the signal ci-done in pay, each time.\n"
    assert intentd("remind", "Stand up", "--cron", "@daily").endswith(", with no end.\n")

    assert "No hook waits for the signal ci-done outside any" in intentd("signal", "ci-done")
    fired = intentd("signal", "ci-done", "- 2 tests", "fail", **in_pay)

    assert fired == "The signal ci-done in pay fires h-1.\n"
    assert "owner signals ci-done in pay, for h-1" in (log := intentd("log"))
    assert "- 2 tests fail" in log


def test_the_console_shows_hooks_that_have_no_end(broker):
    remind(broker.owner, standing(), requires_approval=True)
    remind(broker.owner, {"cron": "* * * * *"}, requires_approval=True)
    visitor = Visitor(broker, broker.owner)
    for page in ("", "/schedule"):
        words = visitor.get(page).words
        assert "on the signal built in pay" in words and "* * * * *" in words
