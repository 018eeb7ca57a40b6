"""What a phone shows of each kind of decision, and of each kind of trouble."""

import pytest

from tests.scanning.samples import POISON
from tests.server.notifying.conftest import config, connect, prompt
from tests.subjects.changes.conftest import Road
from tests.subjects.workers.working import at_work
from tests.support.gateway import Bench
from tests.support.ntfy import labels
from tests.support.observing import eventually
from tests.support.refusals import refused
from tests.support.scripted_runner import ScriptedRunner

pytestmark = pytest.mark.programs


def told(broker, app, words):
    """Alerts are ten seconds apart."""
    broker.advance(10)
    return eventually(lambda: [each for each in app.events() if words in each.get("message", "")])[
        0
    ]


def test_a_change_can_be_rejected_and_links_to_the_console(start_broker, ntfy):
    public = '[server]\nbehind_proxy = true\npublic_url = "https://team.example"'
    broker = start_broker(config(ntfy, more=public))
    app, road = connect(broker.owner, ntfy), Road(broker.owner, ScriptedRunner(broker))

    card = app.card(road.change(road.through_checks()).approval_id)

    assert labels(card) == ["Reject", "Open the console"]
    assert card["click"] == card["actions"][1]["url"] == "https://team.example/console"


def test_a_tool_call_runs_once_and_a_held_result_is_not_shown(broker, app, tmp_path):
    bench = Bench(broker, tmp_path)
    server = bench.server()
    call = bench.alice.call_tool("tools", "send", {"to": "ops"})
    card = app.card(call.approval_id)
    assert '{"to": "ops"}' in card["message"] and "EXTERNAL_SIDE_EFFECT" in card["message"]
    app.press(card, "Approve"), app.press(card, "Approve")
    assert bench.outcome(call).executed

    number = "4242 4242 4242 4242"
    held = bench.bob.call_tool("tools", "echo", {"do": {"text": f"Card: {number}"}})
    bench.bob.call_tool("tools", "echo", {"do": {"text": POISON}})

    assert labels(app.card(held.approval_id)) == ["Reject"]
    assert number not in str(app.events())
    assert [each["name"] for each in server.calls()].count("send") == 1


def test_a_title_hides_nothing_of_what_will_run(app, ann):
    given = {"command": "ls\ndescription: fine\u202e", "dangerouslyDisableSandbox": True}
    card = app.card(ann.request_permission("Just a look", tool="Bash", input=given).approval_id)
    assert card["message"].splitlines() == [
        *("Just a look", "Bash", "command:", "│ ls", "│ description: fine\\u202e"),
        "dangerouslyDisableSandbox: true",
    ]


def test_a_worker_at_a_limit_or_a_cap_is_announced_and_can_go_on(broker, app):
    runner = ScriptedRunner(broker)
    at_work(runner, "codex,claude-code", tokens=1000).exit("limited")
    assert told(broker, app, "codex-w1")["title"] == "An agent has hit a usage limit (app)"

    runner.obey()[0].agent.report_usage(input_tokens=1000)

    assert told(broker, app, "its cap is 1,000")["title"] == "A budget is spent (app)"
    app.press(app.card("a-1"), "Approve")
    assert broker.owner.approval("a-1", wait=30).status == "approved"


def test_a_stopped_window_and_a_spent_budget_for_hooks_are_announced(broker, app):
    window = broker.join("claude-1", client="claude-code")
    window.signal("turn_failed")
    assert told(broker, app, "claude-1 has had a turn fail")["title"] == "An agent has stopped"

    with refused("over_budget"):
        window.schedule_hook(
            "follow_up", {"prompt": "Look"}, {"after_seconds": 60}, token_estimate=10**6
        )

    assert told(broker, app, "h-1")["title"] == "A budget is spent"
    app.card(prompt(window))
