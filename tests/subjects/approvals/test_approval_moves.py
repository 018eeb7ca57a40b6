"""Every pair of approval status and response, for each subject."""

import pytest

from tests.support.refusals import refused

DECISIONS = ("approved", "rejected")
SUBJECTS = ("request", "claim", "result")
CLOSED = [(s, end) for s in SUBJECTS for end in (*DECISIONS, "cancelled")] + [
    ("request", "expired")
]
TASK_AFTER = {
    "request": {"approved": "assigned", "rejected": "assigned"},
    "claim": {"approved": "assigned", "rejected": "open"},
    "result": {"approved": "completed", "rejected": "in_progress"},
}


@pytest.fixture
def team(story):
    return [story.join(name) for name in ("ann", "bob", "eve")]


def pending(subject, ann, bob):
    mode = "pick" if subject == "claim" else "first"
    task = ann.request_task("Work", to="bob", assignment=mode).task_id
    accepted = bob.accept_task(task)
    if subject == "request":
        return bob.request_approval("May I?", task_id=task, to="ann", ttl_seconds=60)
    return accepted if subject == "claim" else bob.submit_result(task)


@pytest.mark.parametrize("subject", SUBJECTS)
def test_its_approver_or_the_owner_decides_a_pending_approval(story, team, subject):
    ann, bob, _ = team
    for decider, kind in ((ann, "agent"), (story.owner, "human")):
        for decision in DECISIONS:
            asked = pending(subject, ann, bob)
            decider.respond_approval(asked.approval_id, decision, "Because.")
            found = bob.approval(asked.approval_id)
            assert (found.subject, found.status, found.text) == (subject, decision, "Because.")
            assert (found.decided_by, found.decided_by_kind) == (decider.name, kind)
            told = bob.inbox().items[-1]
            assert (told.body["decision"], told.body["text"]) == (decision, "Because.")
            assert bob.task(asked.task_id).status == TASK_AFTER[subject][decision]


@pytest.mark.parametrize("subject", SUBJECTS)
def test_neither_its_asker_nor_a_bystander_decides_it(story, team, subject):
    ann, bob, eve = team
    approval = pending(subject, ann, bob).approval_id
    head = len(story.log)
    for who in (bob, eve):
        for decision in DECISIONS:
            with refused("not_an_approver"):
                who.respond_approval(approval, decision)
    assert (bob.approval(approval).status, len(story.log)) == ("pending", head)


@pytest.mark.parametrize(("subject", "status"), CLOSED)
def test_a_closed_approval_takes_no_response_and_the_first_stands(story, team, subject, status):
    ann, bob, _ = team
    asked = pending(subject, ann, bob)
    if status == "expired":
        story.advance(60)
    elif status == "cancelled":
        ann.cancel_task(asked.task_id)
    else:
        ann.respond_approval(asked.approval_id, status)
    head = len(story.log)
    for who in (ann, story.owner):
        for decision in DECISIONS:
            with refused("approval_closed") as caught:
                who.respond_approval(asked.approval_id, decision)
            assert status in caught.value.detail
    assert (bob.approval(asked.approval_id).status, len(story.log)) == (status, head)
