import pytest

from tests.subjects.conftest import story_or_broker
from tests.subjects.waking.turns import HOUR, open_window
from tests.support.observing import unread_kinds
from tests.support.refusals import refused


@pytest.fixture
def bob(request):
    return open_window(story_or_broker(request), "bob")


def prompt(window, **options):
    command = {"command": "make deploy"}
    return window.request_permission("Run it?", tool="Bash", input=command, **options).approval_id


def test_a_prompt_is_seen_and_answered_only_by_approvers(broker, ann, bob):
    near = broker.join("dan", "approver", kind="human", project="app")
    far = broker.join("fay", "approver", kind="human", project="site")
    approval = prompt(bob)
    assert near.approval(approval).shown["input"] == {"command": "make deploy"}
    assert unread_kinds(broker.owner) == unread_kinds(near) == ["request_permission"]
    for other in (ann, bob, far):
        with refused("not_an_approver"):
            other.respond_approval(approval, "approved")
    near.respond_approval(approval, "rejected", "not today")

    assert (bob.approval(approval).status, bob.approval(approval).text) == ("rejected", "not today")
    assert bob.inbox().items == []
    for outsider in (ann, far):
        seen = [outsider.replay(), outsider.approvals(), outsider.status()]
        assert "make deploy" not in repr(seen)
        for read in (outsider.approval, outsider.lineage):
            with refused("not_found"):
                read(approval)


def test_an_agent_that_is_an_approver_does_not_answer_its_own(story):
    dan = story.join("dan", "approver")
    with refused("not_an_approver"):
        dan.respond_approval(prompt(dan), "approved")


@pytest.mark.parametrize("signal", ["turn_ended", "turn_interrupted", "session_ended"])
def test_a_prompt_is_retired_with_its_turn(story, ann, bob, signal):
    own, others = prompt(bob), prompt(ann)
    asked = bob.request_approval("Deploy?").approval_id
    bob.signal("tool_finished")
    assert bob.approval(own).status == "pending"
    bob.signal(signal)
    statuses = [story.owner.approval(each).status for each in (own, others, asked)]
    assert statuses == ["cancelled", "pending", "pending"]


@pytest.mark.parametrize("first", ["approved", "cancelled", "expired"])
def test_the_first_end_stands_and_none_is_allowing_by_default(story, bob, first):
    approval = prompt(bob)
    if first == "approved":
        story.owner.respond_approval(approval, "approved")
    elif first == "cancelled":
        bob.cancel_approval(approval)
    else:
        story.advance(HOUR)
    with refused("approval_closed"):
        story.owner.respond_approval(approval, "approved")
    bob.signal("turn_ended")
    assert bob.approval(approval).status == first


def test_a_prompt_that_hides_its_dialog_lives_only_while_the_user_is_away(broker, bob):
    with refused("wrong_state"):
        prompt(bob, hides_dialog=True)
    broker.owner.set_away()
    broker.restart()
    hidden, visible = prompt(bob, hides_dialog=True), prompt(bob)
    broker.owner.set_away(False)
    assert [bob.approval(each).status for each in (hidden, visible)] == ["cancelled", "pending"]


def test_a_prompt_can_be_answered_for_as_long_as_its_dialog_blocks(broker, bob, long_poll, intentd):
    bob.signal("turn_started")
    approval = prompt(bob)
    waiting = long_poll(approval, lambda: bob.approval(approval, wait=50))
    broker.advance(30 * HOUR)

    [pending] = broker.owner.status().approvals
    assert (pending.approval_id, pending.expires_at) == (approval, None)
    assert broker.owner.participant("bob").blocked
    for command in ("who", "status"):
        assert "blocked on a prompt" in intentd(command)
    broker.owner.respond_approval(approval, "approved")
    assert waiting.result().status == "approved"
    assert not broker.owner.participant("bob").blocked


def test_a_prompt_outlasts_a_sleep_until_its_window_has_had_time_to_return(story, bob):
    approval = prompt(bob)
    story.sleep(8 * HOUR)
    assert story.owner.approval(approval).status == "pending"
    story.advance(61)
    assert story.owner.approval(approval).status == "expired"
