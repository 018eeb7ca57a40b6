"""Replay, lineage, lists and their paging."""

import re
from datetime import timedelta

import pytest

from intentd.client import every
from tests.support.refusals import refused

EVENT_FIELDS = (
    "event_id kind intent_id from recipients task_id thread_id approval_id hook_id caused_by "
    "created_at body hash"
)


def kinds(page):
    return [item.kind for item in page.items]


def test_events_have_gapless_ids_the_named_fields_and_utc_times(broker, held):
    events = broker.http("GET", "/events/replay", token=broker.owner.token).json["items"]
    assert [each["event_id"] for each in events] == list(range(1, len(events) + 1))
    last = events[-1]
    assert set(last) >= set(EVENT_FIELDS.split())
    assert (last["kind"], last["from"], last["task_id"]) == ("accept_task", "bob", held)
    assert re.fullmatch(r"2027-01-04T09:00:00(\.0+)?Z", last["created_at"])


def test_replay_filters_by_task_thread_kind_and_time(broker, held, ann, bob):
    start = broker.clock.now()
    broker.advance(10)
    note = ann.send_message("Hi", to="bob")
    broker.advance(10)
    bob.report_progress(held)
    assert kinds(ann.replay(task_id=held)) == ["request_task", "accept_task", "report_progress"]
    assert kinds(ann.replay(task_id=held, kind="accept_task")) == ["accept_task"]
    assert kinds(ann.replay(thread_id=note.thread_id)) == ["send_message"]
    assert kinds(ann.replay(after=note.event_id)) == ["report_progress"]
    assert kinds(ann.replay(task_id=held, thread_id=note.thread_id)) == []
    assert kinds(ann.replay(task_id="t-404")) == []
    since, until = (start + timedelta(seconds=each) for each in (5, 15))
    assert kinds(ann.replay(since=since, until=until)) == ["send_message"]


def test_lineage_is_the_causes_and_consequences_of_any_id(broker, held, ann, bob):
    ann.send_message("Unrelated", to="bob")
    bob.report_progress(held)
    result = bob.submit_result(held)
    ann.respond_approval(result.approval_id, "approved")
    rework = ann.request_task("Again", to="bob", follow_up_of=held).task_id
    chain = ["request_task", "accept_task", "submit_result", "respond_approval"]
    chain += ["task_completed", "request_task"]
    for identifier in (result.approval_id, result.event_id, rework):
        assert kinds(ann.lineage(identifier)) == chain
    for identifier in (held, result.thread_id):
        assert kinds(ann.lineage(identifier)) == [*chain[:2], "report_progress", *chain[2:]]
    for identifier in ("t-404", "a-404", "9" * 40, "0", "²x"):
        with refused("not_found"):
            ann.lineage(identifier)


def test_lists_are_filtered(broker, held, ann, bob, cat, eve):
    offered = bob.request_task("Offered", to="cat").task_id
    far = eve.request_task("Far", to="owner").task_id
    eve.cancel_task(far)
    result, request = bob.submit_result(held).approval_id, eve.request_approval("?").approval_id
    broker.owner.respond_approval(request, "rejected")
    for path, found in {
        "tasks?status=open": [offered],
        "tasks?status=active": [held, offered],
        "tasks?project=site": [far],
        "tasks?requester=@Ann": [held],
        "tasks?requester=eve&status=cancelled": [far],
        "tasks?assignee=bob&requester=ann": [held],
        "tasks?assignee=bob&requester=eve": [],
        "tasks?offered_to=cat": [offered],
        "approvals?status=pending": [result],
        "approvals?subject=request": [request],
        "approvals?project=site": [request],
        f"approvals?task_id={held.upper()}": [result],
        "approvals?requester=eve": [request],
        "approvals?approver=ann": [result],
        "participants?role=Coder&project=app": ["bob", "cat"],
        "participants?capability=sql": ["bob"],
        "participants?kind=human": ["owner"],
        "participants?status=offline": ["cat"],
    }.items():
        items = broker.http("GET", f"/{path}", token=broker.owner.token).json["items"]
        key = path.partition("s?")[0] + "_id"
        assert [each[key] for each in items] == found, path


@pytest.mark.parametrize("listing", ["tasks", "approvals", "participants", "replay"])
def test_pages_add_up_to_the_list_in_either_order_among_hidden_items(held, ann, eve, listing):
    for who in (ann, eve) * 4:
        who.request_task("Work", to="owner")
        who.request_approval("May I?")
    read = getattr(ann, listing)
    whole = [each.event_id for each in every(read)]
    assert len(whole) > 3
    for order, expected in (("oldest", whole), ("newest", whole[::-1])):
        pages = [read(limit=2, order=order)]
        while pages[-1].more:
            pages.append(read(limit=2, order=order, after=pages[-1].items[-1].event_id))
        assert [each.event_id for page in pages for each in page.items] == expected
        assert len(pages) == (len(whole) + 1) // 2


def test_status_says_who_holds_what_and_what_waits_for_the_reader(held, ann, bob, cat):
    bob.ask_clarification(held, "Which?")
    bob.request_approval("May I?", to="ann")
    offer = cat.request_task("Review", to="ann").task_id
    status = ann.status()
    assert [(each.task_id, each.assignees) for each in status.held] == [(held, ("bob",))]
    assert [each.task_id for each in (*status.requested, *status.offers)] == [held, offer]
    assert [each.text for each in status.questions] == ["Which?"]
    assert [each.title for each in status.approvals] == ["May I?"]
    assert status.unread == 4
