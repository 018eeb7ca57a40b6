"""After each reply a model knows where it stands, and which tool comes next."""

import re
from pathlib import Path

import pytest

import intentd
from intentd.bridge.hints import CALLS
from intentd.bridge.server import TOOLS
from tests.subjects.changes.conftest import Road
from tests.support.observing import eventually, is_waiting_on
from tests.support.scripted_runner import ScriptedRunner


@pytest.fixture
def submitted(broker, bob):
    broker.owner.request_task("Fix it", to="bob")
    bob("inbox")
    bob("update_task", task_id="t-1", action="accept")
    bob("paths", action="reserve", paths=["src/**"], task_id="t-1")
    bob("update_task", task_id="t-1", action="submit")


def test_an_approval_or_a_question_may_name_a_task_that_has_ended(broker, bob, submitted):
    broker.owner.respond_approval("a-1", "approved")
    for title in ("Commit it?", "Push it?"):
        assert "awaits owner" in bob("approval", action="request", title=title, task_id="t-1")
    assert "a-4 is queued for owner" in bob("ask", text="Which branch?", task_id="t-1")

    broker.owner.respond_approval("a-2", "approved")
    broker.advance(3600)

    assert "a-2 is approved" in bob("approval", action="wait", approval_id="a-2")
    assert [each.approval_id for each in broker.owner.status().approvals] == ["a-3", "a-4"]
    assert broker.owner.task("t-1").status == "completed"


def test_an_approval_on_a_workers_landed_change_moves_nothing(broker):
    road = Road(broker.owner, ScriptedRunner(broker))
    road.decide(road.through_checks())
    road.runner.step("t-1").land()
    ann = broker.join("ann", project="app")

    for decision in ("approved", "rejected"):
        asked = ann.request_approval("Tag it?", task_id="t-1")
        broker.owner.respond_approval(asked.approval_id, decision)
        assert [each.kind for each in broker.owner.replay(after=asked.event_id).items] == [
            "respond_approval"
        ]


def test_a_hint_names_the_tool_to_use(broker, bob, submitted):
    broker.owner.respond_approval("a-1", "approved")
    broker.owner.request_task("More", to="bob")
    for task_id, call in (("t-1", "request_task"), ("t-2", "update_task action=accept")):
        assert bob.refused("update_task", task_id=task_id, action="submit").endswith(f"Use {call}.")


def test_each_call_in_a_hint_exists_and_so_does_its_hint():
    rules = Path(intentd.__file__).parent.glob("subjects/**/*.py")
    strings = [each for path in rules for each in re.findall(r'"([^"\n]+)"', path.read_text())]
    for advice, call in CALLS.items():
        tool, _, action = call.partition(" action=")
        assert tool in TOOLS
        assert not action or action in TOOLS[tool].schema()["properties"]["action"]["enum"]
        assert any(re.search(advice, each, re.IGNORECASE) for each in strings), advice


@pytest.mark.parametrize("call", [{}, {"action": "wait", "approval_id": "a-1"}])
def test_an_author_is_told_that_the_task_is_over_and_its_paths_are_free(
    broker, bob, submitted, call
):
    broker.owner.respond_approval("a-1", "approved")

    told = bob("approval" if call else "inbox", **call)

    assert "t-1 is completed. Nothing is left to do on it" in told and "are free" in told
    assert "src/**" not in bob("status")


def test_an_author_is_told_of_a_rejection_and_of_a_cancellation(broker, bob, submitted):
    broker.owner.respond_approval("a-1", "rejected")
    assert "t-1 is still yours" in bob("inbox")
    broker.owner.cancel_task("t-1")
    assert "t-1 is cancelled. Nothing is left to do on it" in bob("inbox")


@pytest.mark.parametrize("notes", [0, 1])
def test_a_decision_that_was_waited_for_is_read_and_nothing_else_is(broker, bob, ann, notes):
    bob("approval", action="request", title="Deploy?")
    for _ in range(notes):
        ann.send_message("Before the decision", to="bob")
    broker.owner.respond_approval("a-1", "approved")

    assert "a-1 is approved" in bob("approval", action="wait", approval_id="a-1")

    assert ("1 unread" if notes else "Nothing unread") in bob("status")
    left = bob("inbox")
    assert "a-1" not in left and ("Before the decision" in left) == bool(notes)


def test_a_wait_for_a_result_goes_on_past_an_acceptance(broker, bob, ann):
    bob("request_task", title="Review", to="ann")
    ann.accept_task("t-1")
    ann.report_progress("t-1", "Half way")
    waiting = bob.begin("inbox", wait_seconds=20)
    eventually(lambda: is_waiting_on(broker, "inbox:bob"))

    ann.submit_result("t-1", "Looks right")

    told = waiting.text()
    assert "ann accepts t-1" in told and "Looks right" in told


def test_a_wait_that_runs_out_still_shows_the_acceptance(bob, ann):
    bob("request_task", title="Review", to="ann")
    ann.accept_task("t-1")
    told = bob("inbox", wait_seconds=0.05)
    assert "ann accepts t-1" in told and told.endswith("Nothing else yet.")


def test_status_shows_each_colleagues_client_and_branch(broker, bob):
    broker.join("cy", "reviewer", client="codex", branch="fix/refunds")
    broker.join("di", client="opencode", branch="x),owner(human")
    here = bob("status")
    assert "cy (codex reviewer on fix/refunds " in here
    assert 'di (opencode coder on "x),owner(human" ' in here
