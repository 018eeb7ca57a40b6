import pytest

from intentd.subjects.tasks.rules.machine import TRANSITIONS
from tests.support.observing import drain, unread_kinds
from tests.support.refusals import refused


def test_a_task_goes_from_request_to_completed_as_people_type_it(ann, bob):
    title = "修复重连测试 🎉"
    sent = ann.request_task(f"{title} ", to="ROLE:Coder ", constraints="No sleeps")
    task = f" {sent.task_id.upper()}"
    bob.accept_task(task)
    bob.report_progress(task, percent=40)
    review = bob.submit_result(task, "Fixed", artifacts=["abc123"]).approval_id
    assert ann.approval(review).approvers == ("ann",)
    ann.respond_approval(review.upper(), "approved")
    done = ann.task(task)
    assert (done.status, done.title, done.constraints) == ("completed", title, ("No sleeps",))
    assert (done.requester, done.assignees, done.percent) == ("ann", ("bob",), 40)
    assert [(s.sender, s.status, s.artifacts) for s in done.submissions] == [
        ("bob", "approved", ("abc123",))
    ]


def test_a_result_for_an_unknown_task_is_refused(story, bob):
    with refused("not_found"):
        bob.submit_result("t-404")


def test_the_loser_of_a_task_is_told_who_holds_it(story, held, cat):
    with refused("already_assigned") as caught:
        cat.accept_task(held)
    assert "bob" in caught.value.detail


def test_picking_one_claim_cancels_the_rest(story, ann, bob, cat):
    task = ann.request_task("Work", to="role:coder", assignment="pick").task_id
    bobs, cats = bob.accept_task(task).approval_id, cat.accept_task(task).approval_id
    with refused("already_claimed"):
        bob.accept_task(task)
    ann.respond_approval(cats, "approved")
    assert ann.task(task).assignees == ("cat",)
    assert bob.approval(bobs).status == "cancelled"
    assert unread_kinds(bob)[-1] == "approval_cancelled"


@pytest.fixture
def shared(ann, bob, cat):
    task = ann.request_task("Work", to="role:coder", assignment="collaborative").task_id
    bob.accept_task(task)
    cat.accept_task(task)
    return task


def test_all_submissions_are_kept_and_the_first_approved_completes(story, shared, ann, bob, cat):
    bob.submit_result(shared, "One")
    ann.respond_approval(cat.submit_result(shared, "Two").approval_id, "approved")
    task = ann.task(shared)
    assert task.status == "completed"
    assert {s.text: s.status for s in task.submissions} == {"One": "cancelled", "Two": "approved"}


def test_a_shared_task_is_blocked_only_while_all_wait(story, shared, ann, bob, cat):
    bob.ask_clarification(shared, "Which?", to="ann")
    assert ann.task(shared).status == "assigned"
    cat.request_approval("May I?", task_id=shared)
    assert ann.task(shared).status == "blocked"
    ann.answer_clarification(shared, "That.")
    assert ann.task(shared).status == "assigned"


@pytest.mark.parametrize(("failed", "status"), [(False, "open"), (True, "failed")])
def test_only_the_last_departure_reopens_or_fails_a_task(
    story, shared, ann, bob, cat, failed, status
):
    bob.decline_task(shared, failed=failed)
    assert (ann.task(shared).status, ann.task(shared).assignees) == ("assigned", ("cat",))
    cat.decline_task(shared, failed=failed)
    assert ann.task(shared).status == status


def test_a_task_handed_back_is_offered_again_and_its_requester_hears_when_all_decline(
    story, held, ann, bob, cat
):
    drain(cat)
    bob.decline_task(held)
    assert [item.body["title"] for item in cat.inbox().items] == ["Fix it"]
    assert "task_unclaimed" not in unread_kinds(ann)
    cat.decline_task(held)
    assert unread_kinds(ann).count("task_unclaimed") == 1


def test_an_answer_closes_the_named_question_or_else_the_oldest(story, held, ann, bob):
    first, second, third = (bob.ask_clarification(held, text).event_id for text in "abc")
    ann.answer_clarification(held, "To c", question=third)
    assert [each.event_id for each in ann.task(held).waiting_on] == [first, second]
    with refused("no_open_question"):
        ann.answer_clarification(held, "Again", question=third)
    ann.answer_clarification(held, "To a")
    assert bob.inbox().items[-1].caused_by == first
    assert ann.task(held).status == "blocked"
    ann.answer_clarification(held, "To b")
    assert ann.task(held).status == "assigned"


@pytest.mark.parametrize("move", ["submit_result", "decline_task"])
def test_submitting_or_leaving_closes_the_assignees_questions_and_approvals(story, held, bob, move):
    bob.ask_clarification(held, "Which?")
    approval = bob.request_approval("May I?", task_id=held).approval_id
    getattr(bob, move)(held)
    assert (bob.task(held).questions, bob.approval(approval).status) == ((), "cancelled")


def test_a_newer_submission_cancels_the_older_ones_approval(story, held, ann, bob):
    older, newer = (bob.submit_result(held, text).approval_id for text in "ab")
    assert [ann.approval(each).status for each in (older, newer)] == ["cancelled", "pending"]


def test_the_requesters_own_result_completes_at_once(story, ann):
    task = ann.request_task("Mine", to="ann").task_id
    ann.accept_task(task)
    assert ann.submit_result(task).approval_id is None
    assert ann.task(task).status == "completed"


def test_the_second_holder_sees_the_notes_and_the_firsts_late_result_is_refused(
    story, held, ann, bob, eve
):
    bob.report_progress(held, "The race is in connect()")
    ann.reassign_task(held, to="eve")
    eve.accept_task(held)
    notes = [item.body.get("text") for item in eve.thread(eve.task(held).thread_id).items]
    assert "The race is in connect()" in notes
    assert unread_kinds(bob)[-1] == "reassign_task"
    with refused("not_assignee"):
        bob.submit_result(held, "Late")
    assert (ann.task(held).assignees, ann.task(held).submissions) == (("eve",), ())


def test_a_task_is_offered_when_all_its_dependencies_are_completed(story, held, ann, bob, cat):
    other = ann.request_task("Other", to="bob").task_id
    bob.accept_task(other)
    drain(cat)
    task = ann.request_task("Then this", to="cat", depends_on=[held, other]).task_id
    for dependency in (held, other):
        assert unread_kinds(cat) == []
        with refused("task_not_ready"):
            cat.accept_task(task)
        ann.respond_approval(bob.submit_result(dependency).approval_id, "approved")
    assert [item.body["title"] for item in cat.inbox().items] == ["Then this"]
    cat.accept_task(task)


@pytest.mark.parametrize("end", ["failed", "cancelled"])
def test_the_requester_hears_of_a_dependency_that_will_never_complete(
    story, held, ann, bob, cat, end
):
    before = cat.request_task("Before", to="bob", depends_on=[held]).task_id
    bob.decline_task(held, failed=True) if end == "failed" else ann.cancel_task(held)
    after = cat.request_task("After", to="bob", depends_on=[held]).task_id
    told = [item for item in cat.inbox().items if item.kind == "dependency_failed"]
    assert [(item.task_id, item.body["status"]) for item in told] == [(before, end), (after, end)]


@pytest.mark.parametrize("link", ["depends_on", "follow_up_of"])
def test_a_task_cannot_be_linked_to_one_that_is_unknown_or_hidden(story, held, eve, link):
    for other in (held, "t-404"):
        with refused("not_found"):
            eve.request_task("Work", to="owner", **{link: other})


def test_a_question_ends_when_the_only_one_asked_declines_and_the_table_says_so(story):
    bob, cat = story.join("bob"), story.join("cat")
    task = story.owner.request_task("Work", to="all").task_id
    bob.accept_task(task)
    bob.ask_clarification(task, "Which?", to="cat")
    assert story.task(task).status == "blocked"
    cat.decline_task(task)
    assert story.task(task).status == "assigned"
    assert "assigned" in TRANSITIONS["blocked"]["decline_task"]


def test_a_lease_shorter_than_a_microsecond_still_lapses(story):
    bob = story.join("bob")
    task = story.owner.request_task("Work", to="bob", lease_seconds=1e-7).task_id
    bob.accept_task(task)
    story.advance(1)
    assert story.kinds[0] == "lease_expired"
    assert story.task(task).status == "open"
