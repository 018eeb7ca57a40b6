"""What happens to someone who adds an intent or an event, and forgets something."""

import subprocess
import sys

import pytest

from intentd.kernel.rules import Rulebook, Rules
from intentd.protocol import facts as f
from intentd.protocol.intents import BODIES, Body, Envelope, Intent, SendMessage
from intentd.server.subjects import RULEBOOK, declared
from intentd.subjects.gateway.records import Delegation
from intentd.subjects.gateway.rules import suggestions
from intentd.subjects.tasks.rules import machine
from tests.support.refusals import refused


@pytest.fixture
def poke(monkeypatch):
    """The body of a new intent, which only this test knows of."""
    monkeypatch.setitem(BODIES, "poke_task", None)  # so that it is taken out afterwards

    class PokeTask(Body, kw_only=True):
        KIND = "poke_task"

    return PokeTask


@pytest.fixture
def rulebook(poke, monkeypatch):
    """All the rules, and one that takes the new intent only for a task that is `assigned`."""
    added = Rules()
    monkeypatch.setattr(machine, "rules", added)
    for status, moves in machine.TRANSITIONS.items():
        monkeypatch.setitem(machine.TRANSITIONS, status, dict(moves))

    @machine.task_intent(poke, assigned=())
    def decide(world, proposal, task):
        return [machine.about(task, f.MessageSent(wake=False))]

    return with_rules(added)


def with_rules(added):
    return Rulebook(*declared("rules", "rules"), added)


def test_an_intent_with_no_rule_stops_the_brokers_start():
    program = """
from intentd.protocol.intents import Body
class PokeTask(Body, kw_only=True):
    KIND = "poke_task"
import intentd.server.daemon
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.returncode
    assert "PokeTask has 0 rules that decide it" in ran.stderr


def test_a_second_rule_for_an_intent_is_an_error_and_no_replacement():
    added = Rules()
    added.decide(SendMessage)(lambda world, proposal: [])
    with pytest.raises(TypeError, match="SendMessage has 2 rules"):
        with_rules(added)


def test_a_task_intent_is_refused_in_a_status_that_it_does_not_name(start_story, rulebook, poke):
    story = start_story(rulebook=rulebook)
    bob = story.join("bob")
    task = story.owner.request_task("Work", to="bob").task_id
    with refused("wrong_state"):
        bob.send(poke(), task_id=task)
    bob.accept_task(task)
    bob.send(poke(), task_id=task)
    assert story.kinds == ["send_message"]
    bob.report_progress(task)
    with refused("wrong_state"):
        bob.send(poke(), task_id=task)
    story.owner.cancel_task(task)
    with refused("task_closed"):
        bob.send(poke(), task_id=task)


def test_a_new_intent_is_closed_to_outside_ais_until_it_says_otherwise(start_story, rulebook, poke):
    story = start_story(rulebook=rulebook)
    bob = story.join("bob", project="app")
    task = story.owner.request_task("Work", to="bob").task_id
    bob.accept_task(task)
    blank = dict.fromkeys(Delegation.__struct_fields__)
    asked = Delegation(**blank | {"caller": "bob", "provider_id": "chat", "delegation_id": "d-1"})
    intent = Intent(Envelope(kind=poke.KIND, task_id=task), poke())
    with refused("not_permitted"):
        suggestions.send_intent(story.world(story.state), asked, intent)
    poke.OPEN_TO_HOSTS = True
    [sent] = suggestions.send_intent(story.world(story.state), asked, intent)
    assert sent.task_id == task


def test_a_second_evolver_does_not_replace_the_first(story):
    added = Rules()

    @added.evolve(f.TaskAccepted)
    def note(state, entry, facts):
        noted.append(entry.task_id)

    noted, story.rulebook = [], with_rules(added)
    bob = story.join("bob")
    task = story.owner.request_task("Work", to="bob").task_id
    bob.accept_task(task)
    assert (noted, story.task(task).status) == ([task], "assigned")


# Stored logs show this order, and each reaction sees what those before it did.
LEAVING = "tasks.cancel_void_approvals reservations.release_with_task"
VOIDING = "changes.void_question changes.cancel_needless"
DEPARTING = f"{VOIDING} tasks.after_departure hooks.check_watchers"
ENDING = (
    f"{LEAVING} workers.end_with_task workers.cancel_helpers {VOIDING} tasks.after_end "
    "hooks.check_watchers hooks.cancel_with_task"
)
UNDECIDED = (
    "hooks.check_watchers hooks.cancel_unapproved workers.after_prompt hooks.end_run "
    "workers.drop_task"
)
ORDER = {
    "request_task": "tasks.check_dependencies workers.open_job",
    "accept_task": "tasks.cancel_void_approvals hooks.check_watchers",
    "submit_result": f"tasks.complete tasks.cancel_void_approvals {VOIDING} hooks.check_watchers "
    "changes.propose changes.take_verdict",
    "change_returned": "changes.void_question hooks.check_watchers changes.without_author",
    "change_shown": "hooks.check_watchers changes.reconsider changes.stop_at_cap",
    "task_offered": "tasks.forward_kept_notes hooks.check_watchers",
    "decline_task": f"{LEAVING} workers.end_with_task {DEPARTING} changes.do_without",
    "lease_expired": f"{LEAVING} {DEPARTING}",
    "task_dropped": f"{LEAVING} {DEPARTING} changes.do_without",
    "task_handed_over": "workers.end_with_task hooks.check_watchers",
    "reassign_task": f"{LEAVING} workers.end_with_task {VOIDING} tasks.forward_kept_notes "
    "hooks.check_watchers workers.open_job",
    "task_completed": ENDING,
    **dict.fromkeys(("task_failed", "cancel_task"), f"{ENDING} changes.do_without"),
    "report_usage": "workers.stop_at_cap changes.stop_at_cap",
    **dict.fromkeys(("worker_waiting", "worker_exited"), "workers.clear_up changes.propose"),
    "worker_ended": "workers.clear_up changes.propose changes.do_without workers.drop_task",
    "respond_approval": "tasks.complete tasks.cancel_void_approvals changes.void_question "
    "standing_rules.settle_after_grant "
    "hooks.check_watchers hooks.cancel_unapproved workers.follow_decision workers.after_prompt "
    "changes.follow_answer changes.follow_approval "
    "gateway.pin_when_approved gateway.release_when_approved hooks.end_run workers.drop_task",
    **dict.fromkeys(("approval_expired", "approval_cancelled", "cancel_approval"), UNDECIDED),
    "tokens_revoked": "hooks.cancel_of_revoked workers.stop_revoked gateway.close_revoked",
    "provider_quarantined": "hooks.cancel_of_revoked gateway.follow_provider",
    "provider_tier_changed": "hooks.cancel_of_revoked gateway.follow_provider",
    "provider_state_changed": "hooks.cancel_of_revoked gateway.settle_quarantine "
    "gateway.settle_item gateway.follow_provider",
    "verdict_issued": "gateway.quarantine_violator gateway.tell_approver hooks.end_run",
}


def test_the_subjects_react_to_one_event_in_a_fixed_order():
    found = {}
    for kind, reactions in RULEBOOK.reactions.items():
        named = [(each.__module__.split(".")[2], each.__name__) for each in reactions]
        if len({subject for subject, _ in named}) > 1:
            found[kind.KIND] = " ".join(map(".".join, named))
    assert found == ORDER


def test_what_a_cancelled_task_made_void_ends_before_its_dependents_hear(story, held, ann, bob):
    bob.request_approval("May I?", task_id=held)
    bob.reserve_paths(["src"], task_id=held)
    ann.request_task("Next", to="bob", depends_on=[held])
    ann.cancel_task(held)
    expected = ["cancel_task", "approval_cancelled", "reservation_ended", "dependency_failed"]
    assert story.kinds == expected
