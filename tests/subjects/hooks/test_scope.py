import pytest

from tests.subjects.hooks.scheduling import (
    HOUR,
    IN_AN_HOUR,
    follow_up,
    rejected,
    remind,
    runs,
    used,
    when,
)
from tests.support.observing import drain
from tests.support.refusals import refused


def test_a_tasks_hooks_end_with_it_unless_they_wait_for_that(broker, ann, bob, held):
    thread = ann.task(held).thread_id
    ending = [follow_up(bob, task_id=held), follow_up(bob, thread_id=thread)]
    awaited = (when(task_id=held, status="cancelled"), when(thread_ended=thread))
    waiting = [remind(bob, each, task_id=held) for each in awaited]
    unscoped = remind(bob)
    ann.cancel_task(held)
    broker.advance(HOUR)

    assert [bob.hook(each).status for each in ending] == ["cancelled"] * 2
    assert [runs(broker, each)[0].task_id for each in waiting] == [held] * 2
    assert bob.hook(unscoped).status == "completed"
    assert used(bob) == {}
    with rejected("not_permitted"):
        follow_up(bob, task_id=held)


def test_a_hook_has_no_rights_that_its_author_lacks(broker, ann, eve, held):
    approval = ann.request_approval("Deploy?").approval_id
    task = {"title": "Pry", "to": {"participants": ["eve"]}}
    for attempt in (
        lambda: follow_up(eve, task_id=held),
        lambda: remind(eve, target="ann"),
        lambda: follow_up(eve, when(task_id=held)),
        lambda: follow_up(eve, when(approval_id=approval)),
        lambda: follow_up(eve, when(idle="ann", seconds=5)),
        lambda: eve.schedule_hook("request_task", task | {"depends_on": [held]}, IN_AN_HOUR),
    ):
        with rejected("not_permitted"):
            attempt()
    assert not any(event.hook_id for event in ann.replay().items)


def test_revoking_an_authors_tokens_cancels_its_hooks(broker, ann):
    hook = remind(ann)
    broker.owner.revoke_tokens("ann")
    broker.advance(HOUR)
    assert (broker.owner.hook(hook).status, runs(broker, hook)) == ("cancelled", [])


@pytest.mark.parametrize(("scoped", "readers"), [(True, "ann bob cat"), (False, "ann bob")])
def test_a_hook_is_read_by_its_parties_and_its_scope(
    broker, ann, bob, cat, eve, held, scoped, readers
):
    hook = remind(ann, target="bob", task_id=held if scoped else None)
    broker.advance(HOUR)
    for reader in (broker.owner, ann, bob, cat, eve):
        may = reader.name in f"owner {readers}".split()
        assert [each.hook_id for each in reader.hooks().items] == [hook] * may
        assert any(event.hook_id for event in reader.replay().items) == may
        for route in ("hooks", "lineage"):
            status = broker.http("GET", f"/{route}/{hook}", token=reader.token).status
            assert status == (200 if may else 404)


def test_a_budget_is_not_read_from_another_project(broker, ann, eve):
    assert [each.participant_id for each in broker.owner.budgets().items] == ["ann", "eve"]
    with refused("not_found"):
        eve.budgets("ann")


def test_hooks_are_listed_by_filter_and_page(broker, ann, bob, held):
    first, second, third = remind(ann), follow_up(bob, task_id=held), remind(ann, target="bob")
    ann.cancel_hook(first)
    for query, expected in [
        ({"status": "active"}, [second, third]),
        ({"status": "cancelled"}, [first]),
        ({"kind": "follow_up"}, [second]),
        ({"author": "@Ann"}, [first, third]),
        ({"target": "bob"}, [second, third]),
        ({"task_id": held}, [second]),
        ({"after": ann.hook(first).event_id, "limit": 1}, [second]),
    ]:
        assert [each.hook_id for each in broker.owner.hooks(**query).items] == expected
    assert [each.hook_id for each in bob.status().hooks] == [second, third]


def test_an_heir_takes_over_hooks_written_by_and_aimed_at_the_adopted(broker, ann, bob, cat):
    running, own = follow_up(bob, {"after_seconds": 1}), follow_up(bob)
    aimed = remind(ann, target="bob")
    broker.advance(1)
    broker.owner.adopt("bob", into="cat")
    assert cat.hook(running).status == "running"
    drain(cat)
    assert cat.hook(running).status == "completed"

    cat.reschedule_hook(own, {"after_seconds": HOUR - 1})
    assert (used(bob), used(cat)) == ({"01-04": (0, 2000)}, {"01-04": (2000, 0)})
    broker.advance(HOUR - 1)
    assert {item.hook_id for item in cat.inbox().items} == {own, aimed}


@pytest.mark.parametrize("erased_when", ["pending", "fired"])
@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("remind", {"target": "bob", "subject": "hunter2"}),
        ("follow_up", {"prompt": "hunter2"}),
        ("request_task", {"title": "hunter2", "to": {"participants": ["bob"]}}),
    ],
)
def test_a_redacted_hook_still_runs_and_shows_nothing(broker, ann, bob, kind, params, erased_when):
    reply = ann.schedule_hook(kind, params, IN_AN_HOUR, requires_approval=True)
    broker.owner.respond_approval(reply.approval_id, "approved")
    broker.advance(HOUR * (erased_when == "fired"))
    assert "hunter2" in repr(ann.hook(reply.hook_id))
    broker.owner.redact(reply.event_id)
    broker.advance(HOUR)
    assert len(runs(broker, reply.hook_id)) == 1
    owner = broker.owner
    reads = (owner.replay, owner.hooks, owner.tasks, owner.approvals, bob.inbox, ann.status)
    assert "hunter2" not in repr([read() for read in reads])


def test_a_hook_that_waits_for_its_own_tasks_review_fires(broker, ann, bob, held):
    review = bob.submit_result(held).approval_id
    hook = remind(bob, when(approval_id=review), task_id=held)
    ann.respond_approval(review, "approved")
    broker.advance(0)
    assert len(runs(broker, hook)) == 1
