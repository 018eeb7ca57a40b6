"""Every pair of task status and intent. The outcomes are written from the contract."""

import pytest

from intentd.client import Refusal
from tests.support.refusals import check_refusal

STATUSES = ("open", "assigned", "in_progress", "blocked", "submitted")
FINAL = ("completed", "cancelled", "failed")

# `ann` requests, `bob` holds, `cat` was offered it too, and `eve` has no part. "=" is no change.
TABLE = """
actor intent    open             assigned         in_progress      blocked          submitted
bob   accept    assigned         already_assigned already_assigned already_assigned already_assigned
cat   accept    assigned         already_assigned already_assigned already_assigned already_assigned
eve   accept    not_offered      not_offered      not_offered      not_offered      not_offered
bob   decline   =                open             open             open             open
cat   decline   =                =                =                =                =
eve   decline   not_offered      not_offered      not_offered      not_offered      not_offered
bob   fail      not_assignee     failed           failed           failed           failed
cat   fail      not_assignee     not_assignee     not_assignee     not_assignee     not_assignee
bob   ask       =                blocked          blocked          =                =
bob   wonder    =                =                =                =                =
ann   ask       =                =                =                =                =
eve   ask       not_a_party      not_a_party      not_a_party      not_a_party      not_a_party
ann   answer    no_open_question no_open_question no_open_question assigned         no_open_question
owner answer    no_open_question no_open_question no_open_question assigned         no_open_question
cat   answer    no_open_question no_open_question no_open_question not_asked        no_open_question
bob   progress  not_assignee     in_progress      =                =                =
cat   progress  not_assignee     not_assignee     not_assignee     not_assignee     not_assignee
bob   submit    not_assignee     submitted        submitted        submitted        =
ann   submit    not_assignee     not_assignee     not_assignee     not_assignee     not_assignee
bob   approval  =                blocked          blocked          =                =
ann   approval  =                =                =                =                =
ann   cancel    cancelled        cancelled        cancelled        cancelled        cancelled
owner cancel    cancelled        cancelled        cancelled        cancelled        cancelled
bob   cancel    not_requester    not_requester    not_requester    not_requester    not_requester
ann   reassign  =                open             open             open             open
owner reassign  =                open             open             open             open
bob   reassign  not_requester    not_requester    not_requester    not_requester    not_requester
bob   message   =                =                =                =                =
"""
ROWS = {
    (actor, intent): dict(zip(STATUSES, outcomes, strict=True))
    for actor, intent, *outcomes in map(str.split, TABLE.strip().splitlines()[1:])
}
BY_MODE = {
    "first": {},
    "pick": {("bob", "accept"): {"open": "="}, ("cat", "accept"): {"open": "="}},
    "collaborative": {
        ("cat", "accept"): {
            "assigned": "=",
            "in_progress": "=",
            "blocked": "assigned",
            "submitted": "=",
        }
    },
}
INTENTS = {
    "accept": lambda who, task: who.accept_task(task),
    "decline": lambda who, task: who.decline_task(task),
    "fail": lambda who, task: who.decline_task(task, failed=True),
    "ask": lambda who, task: who.ask_clarification(task, "Which?"),
    "wonder": lambda who, task: who.ask_clarification(task, "Which?", blocking=False),
    "answer": lambda who, task: who.answer_clarification(task, "That one."),
    "progress": lambda who, task: who.report_progress(task, percent=10),
    "submit": lambda who, task: who.submit_result(task, "Done."),
    "approval": lambda who, task: who.request_approval("May I?", task_id=task),
    "cancel": lambda who, task: who.cancel_task(task),
    "reassign": lambda who, task: who.reassign_task(task, to="eve"),
    "message": lambda who, task: who.send_message("A note.", task_id=task),
}
LAST_STEP = {"in_progress": "progress", "blocked": "ask", "submitted": "submit", "failed": "fail"}


def task_in(status, mode, ann, bob):
    task = ann.request_task("Work", to="bob,cat", assignment=mode).task_id
    if status != "open" and (claim := bob.accept_task(task).approval_id):
        ann.respond_approval(claim, "approved")
    if status in LAST_STEP:
        INTENTS[LAST_STEP[status]](bob, task)
    elif status == "completed":
        ann.respond_approval(bob.submit_result(task).approval_id, "approved")
    elif status == "cancelled":
        ann.cancel_task(task)
    return task


def expected(mode, status, row):
    if status in FINAL:
        return "=" if row[1] in ("message", "approval") else "task_closed"
    return (ROWS[row] | BY_MODE[mode].get(row, {}))[status]


@pytest.mark.parametrize("status", STATUSES + FINAL)
@pytest.mark.parametrize("mode", BY_MODE)
def test_each_intent_moves_the_task_or_is_refused_and_stores_nothing(story, mode, status):
    team = {name: story.join(name) for name in ("ann", "bob", "cat", "eve")}
    team["owner"] = story.owner
    outcomes, task = {}, None
    for row in ROWS:
        task = task or task_in(status, mode, team["ann"], team["bob"])
        before, head = story.owner.task(task), len(story.log)
        assert before.status == status
        try:
            INTENTS[row[1]](team[row[0]], task)
        except Refusal as refusal:
            check_refusal(refusal)
            assert (story.owner.task(task), len(story.log)) == (before, head), row
            outcomes[row] = refusal.code
        else:
            assert len(story.log) > head, row
            after, task = story.owner.task(task).status, None
            outcomes[row] = "=" if after == status else after
    assert outcomes == {row: expected(mode, status, row) for row in ROWS}
