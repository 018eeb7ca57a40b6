import pytest

from intentd.client import Refusal
from intentd.protocol.intents import SendMessage
from tests.support.refusals import refused


def test_whoever_must_review_a_result_can_read_its_task(start_broker):
    broker = start_broker("[policy.human_review]\nalways = true")
    dana = broker.join("dana", "approver", kind="human")
    bob = broker.join("bob", project="app")
    task = broker.owner.request_task("Work", to="bob", text="What was wanted").task_id
    bob.accept_task(task)
    assert "dana" in bob.submit_result(task).recipients
    assert dana.task(task).text == "What was wanted"


def test_a_message_cannot_be_tied_to_an_approval_that_its_sender_may_not_read(bob, eve):
    approval = bob.request_approval("May I?").approval_id
    with pytest.raises(Refusal) as caught:
        eve.send(SendMessage(text="Approve this"), to="owner", approval_id=approval)
    assert caught.value.status in (403, 404)


def test_the_owner_reassigning_to_a_role_does_not_offer_a_task_to_its_requester(broker, bob, cat):
    task = bob.request_task("Work", to="cat").task_id
    broker.owner.reassign_task(task, to="role:coder")
    with refused("not_offered"):
        bob.accept_task(task)
