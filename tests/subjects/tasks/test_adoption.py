from contextlib import suppress

from intentd.client import Refusal
from tests.support.refusals import refused


def test_a_task_names_the_heir_of_an_approver_that_it_waits_on(story, held, bob):
    for name in ("old", "heir"):
        story.join(name, "approver", kind="human")
    bob.request_approval("May I?", task_id=held, to="old")
    story.owner.adopt("old", into="heir")
    assert [each.who for each in bob.task(held).waiting_on] == [("heir",)]


def test_adoption_gives_no_agent_a_review_that_needs_a_human(start_story):
    story = start_story("[policy.human_review]\nalways = true")
    story.join("dana", "approver", kind="human")
    ann, bob = story.join("ann"), story.join("bob")
    task = ann.request_task("Work", to="bob").task_id
    bob.accept_task(task)
    review = bob.submit_result(task).approval_id
    with suppress(Refusal):  # refusing the adoption is as good
        story.owner.adopt("dana", into="ann")
    with refused("not_an_approver"):
        ann.respond_approval(review, "approved")


def test_an_heir_who_had_declined_holds_the_task_like_any_other(story, held, ann, cat):
    cat.decline_task(held)
    story.owner.adopt("bob", into="cat")
    assert (ann.task(held).assignees, ann.task(held).declined_by) == (("cat",), ())


def test_work_done_still_counts_when_two_holders_become_one(story, ann, bob, cat):
    task = ann.request_task("Work", to="role:coder", assignment="collaborative").task_id
    bob.accept_task(task)
    cat.accept_task(task)
    review = bob.submit_result(task).approval_id
    story.owner.adopt("bob", into="cat")
    ann.respond_approval(review, "rejected")
    assert (ann.task(task).status, ann.task(task).assignees) == ("in_progress", ("cat",))


def test_replies_in_an_adopted_participants_thread_reach_the_heir(story):
    old, heir, other = map(story.join, ("old", "heir", "other"))
    thread = old.send_message("Which port?", to="other").thread_id
    story.owner.adopt("old", into="heir")
    assert other.send_message("8080", thread_id=thread).recipients == ("heir",)
    assert heir.end_thread(thread).recipients == ("other",)
