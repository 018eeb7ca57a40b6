import pytest

from tests.subjects.hooks.scheduling import (
    DAY,
    HOUR,
    IN_AN_HOUR,
    config,
    follow_up,
    hourly,
    remind,
    runs,
    used,
    when,
)
from tests.support.refusals import refused


def gated(ann, schedule=IN_AN_HOUR):
    hook = remind(ann, schedule, target="ann", requires_approval=True)
    return hook, ann.hook(hook).approval_id


def test_one_early_approval_covers_every_run_and_hurries_none(broker, ann):
    hook, approval = gated(ann, hourly(2))
    shown = broker.owner.approval(approval).shown
    assert (shown["params"]["subject"], shown["schedule"]["cron"]) == ("Interview", "0 * * * *")
    broker.owner.respond_approval(approval, "approved")
    for _ in range(2):
        broker.advance(HOUR)
    assert [(r.created_at.hour, r.body["late"]) for r in runs(broker, hook)] == [
        (10, False),
        (11, False),
    ]


@pytest.mark.parametrize("missed", ["fire_once", "skip"])
def test_a_hook_approved_late_fires_at_once_marked_late(broker, ann, missed):
    hook, approval = gated(ann, IN_AN_HOUR | {"missed": missed})
    broker.advance(2 * HOUR - 1)
    assert (ann.hook(hook).status, runs(broker, hook)) == ("pending", [])
    broker.owner.respond_approval(approval, "approved")
    broker.advance(0)
    assert [run.body["late"] for run in runs(broker, hook)] == [True]


@pytest.mark.parametrize("end", ["rejected", "expired"])
def test_an_approval_that_fails_cancels_the_hook(broker, ann, end):
    hook, approval = gated(ann)
    if end == "rejected":
        broker.owner.respond_approval(approval, "rejected")
    broker.advance(2 * HOUR)
    assert (ann.hook(hook).status, runs(broker, hook), used(ann)) == ("cancelled", [], {})
    assert end in ann.hook(hook).reason


@pytest.mark.parametrize("first", ["approved", "cancelled"])
def test_a_move_needs_a_new_approval(broker, ann, first):
    hook, old = gated(ann)
    if first == "approved":
        broker.owner.respond_approval(old, "approved")
    new = ann.reschedule_hook(hook, {"after_seconds": DAY}).approval_id
    assert ann.approval(old).status == first
    broker.advance(DAY)
    assert runs(broker, hook) == []
    with refused("digest_mismatch"):
        broker.owner.respond_approval(new, "approved", digest=ann.approval(old).digest)
    broker.owner.respond_approval(new, "approved", digest=ann.approval(new).digest)
    broker.advance(0)
    assert len(runs(broker, hook)) == 1


def test_a_true_condition_still_waits_for_approval(broker, ann, held):
    hook, approval = gated(ann, when(task_id=held, status="assigned"))
    broker.advance(HOUR)
    assert runs(broker, hook) == []
    broker.owner.respond_approval(approval, "approved")
    broker.advance(0)
    assert len(runs(broker, hook)) == 1


def test_cancelling_a_hook_closes_its_approval(ann):
    hook, approval = gated(ann)
    ann.cancel_hook(hook)
    assert ann.approval(approval).status == "cancelled"


def test_the_policys_approval_is_neither_waived_nor_given_by_its_author(broker, bob):
    broker.restart(config=config(approval_kinds=["follow_up"]))
    author = broker.join("dan", "approver", project="app")
    assert not author.hook(remind(author)).awaits_approval
    hook = author.hook(follow_up(author, requires_approval=False))
    for agent in (author, bob):
        with refused("not_an_approver"):
            agent.respond_approval(hook.approval_id, "approved")
    with refused("wrong_state"):
        author.cancel_approval(hook.approval_id)
    broker.advance(HOUR)
    assert runs(broker, hook.hook_id) == []
