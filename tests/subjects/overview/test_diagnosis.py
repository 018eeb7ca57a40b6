import pytest

from intentd.client import Refusal
from tests.support.observing import drain
from tests.support.refusals import refused


@pytest.fixture
def ann(broker):
    return broker.join("ann", "coder", project="shop")


@pytest.fixture
def bob(broker):
    bob = broker.join("bob", "coder", project="shop", client="codex")
    bob.signal("session_started")
    return bob


def why(broker, identifier="t-1"):
    found = broker.owner.diagnose(identifier)
    return found.stuck, found.sentence


def test_each_stage_of_a_task_is_explained(broker, ann, bob):
    broker.owner.request_task("Fix it", to="bob")
    assert why(broker) == (True, "t-1 is on offer, but bob has not read it.")
    drain(bob)
    assert why(broker) == (True, "t-1 was read by bob, but nobody has accepted it.")
    bob.accept_task("t-1")
    assert why(broker, "TH-1") == (False, "t-1 is being worked on by bob.")
    asked = bob.ask_clarification("t-1", "Which?").event_id
    assert why(broker) == (True, f"t-1 waits for owner to answer bob's question (event {asked}).")
    broker.owner.answer_clarification("t-1", "That.")
    bob.request_permission("rm -rf build")
    assert why(broker) == (True, "t-1 waits for owner to decide on bob's permission prompt (a-1).")
    assert "a-1" not in ann.diagnose("t-1").sentence
    broker.owner.respond_approval("a-1", "approved")
    bob.submit_result("t-1", "Done")
    assert why(broker) == (True, "t-1 waits for owner to decide on bob's result (a-2).")
    assert why(broker, "a-2") == (True, "a-2 waits for owner to decide on bob's result.")
    broker.owner.respond_approval("a-2", "approved")
    assert why(broker) == (False, "t-1 is completed.")


def test_a_paused_or_vanished_agent_is_named(broker, bob):
    broker.owner.request_task("Fix it", to="bob")
    broker.owner.pause("bob")
    assert why(broker)[1] == "t-1 is on offer, but bob has not read it, and bob is paused."
    bob.accept_task("t-1")
    assert why(broker) == (True, "t-1 is held by bob, who is paused.")
    bob.signal("session_ended")
    assert why(broker) == (True, "t-1 is held by bob, who has closed its window.")
    assert why(broker, "bob") == (True, "bob has closed its window.")


def test_a_dependency_is_followed_to_its_own_cause(broker, bob):
    broker.owner.request_task("First", to="bob")
    broker.owner.request_task("Second", to="bob", depends_on=["t-1"])
    bob.decline_task("t-1")
    cause = "which has been declined by bob, and nobody is left"
    assert why(broker, "t-2") == (True, f"t-2 waits for t-1, {cause}.")


def test_a_hook_says_what_it_waits_for(broker, bob):
    bob.schedule_hook("follow_up", {"prompt": "Look"}, {"after_seconds": 60})
    assert why(broker, "h-1") == (False, "h-1 waits for its time.")
    broker.advance(60)
    assert why(broker, "h-1") == (True, "h-1 has fired, but bob has not read it.")


def test_another_projects_task_is_not_explained(broker, ann, bob):
    ann.request_task("Ours", to="bob")
    with refused("not_found"):
        broker.join("eve", project="other").diagnose("t-1")


def test_a_mistyped_name_gets_the_nearest_that_the_reader_may_see(broker):
    broker.join("robert", project="shop")
    for reader, is_told in ((broker.owner, True), (broker.join("eve", project="other"), False)):
        with pytest.raises(Refusal) as refusal:
            reader.diagnose("robret")
        assert ("robert" in refusal.value.hint) == is_told
