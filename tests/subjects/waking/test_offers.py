import pytest

from tests.subjects.waking.turns import is_woken

GIVES_WAY = {
    "declines": lambda story, bob, task: bob.decline_task(task),
    "ends its turn": lambda story, bob, task: bob.signal("turn_ended"),
    "closes": lambda story, bob, task: bob.signal("session_ended"),
    "cannot be woken": lambda story, bob, task: bob.signal("wake_failed"),
    "dawdles": lambda story, bob, task: story.advance(1),
}


@pytest.mark.parametrize("how", GIVES_WAY)
def test_one_candidate_is_woken_at_a_time(story, ann, bob, cat, how):
    task = story.owner.request_task("Fix it", to="role:coder").task_id
    assert is_woken(bob)
    story.advance(44)
    assert (is_woken(cat), is_woken(ann)) == (False, False)
    GIVES_WAY[how](story, bob, task)
    assert (is_woken(cat), is_woken(ann)) == (True, False)


@pytest.mark.parametrize("end", ["accepted", "cancelled"])
def test_nobody_is_woken_for_an_offer_that_is_gone(story, ann, bob, cat, end):
    task = ann.request_task("Fix it", to="role:coder").task_id
    assert is_woken(bob)
    if end == "accepted":
        bob.accept_task(task)
    else:
        ann.cancel_task(task)
    story.advance(60)
    assert not is_woken(cat)


def test_a_task_that_is_handed_back_wakes_the_next(story, ann, bob, cat):
    task = ann.request_task("Fix it", to="role:coder").task_id
    assert is_woken(bob)
    bob.accept_task(task)
    bob.decline_task(task)
    assert is_woken(cat)


def test_a_collaborative_task_wakes_all(story, ann, bob, cat):
    ann.request_task("Fix it", to="role:coder", assignment="collaborative")
    assert (is_woken(bob), is_woken(cat)) == (True, True)


def test_a_claim_passes_the_turn_on(story, ann, bob, cat):
    task = ann.request_task("Fix it", to="role:coder", assignment="pick").task_id
    assert (is_woken(bob), is_woken(cat)) == (True, False)
    bob.accept_task(task)
    assert is_woken(cat)


def test_a_paused_or_closed_candidate_takes_no_turn(story, ann, bob, cat):
    story.owner.pause("ann")
    bob.signal("session_ended")
    story.owner.request_task("Fix it", to="role:coder")
    assert (is_woken(ann), bob.await_wake(0, "resume"), is_woken(cat)) == (False, None, True)
