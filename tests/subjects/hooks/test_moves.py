import pytest

from tests.subjects.hooks.scheduling import (
    DAY,
    HOUR,
    follow_up,
    rejected,
    remind,
    runs,
    steps,
    used,
)
from tests.support.observing import drain, last_event_id, unread_kinds
from tests.support.refusals import refused

MOVES = {
    "reschedule": lambda sender, hook: sender.reschedule_hook(hook, {"after_seconds": DAY}),
    "cancel": lambda sender, hook: sender.cancel_hook(hook, "not needed"),
}


def hook_that_is(status, broker, ann):
    if status == "rejected":
        with rejected("invalid_schedule") as caught:
            follow_up(ann, {})
        return caught.value.extra["hook_id"]
    hook = follow_up(ann)
    if status == "cancelled":
        ann.cancel_hook(hook)
    elif status != "pending":
        broker.advance(HOUR)
    if status == "completed":
        drain(ann)
    elif status == "failed":
        broker.advance(HOUR)
    assert ann.hook(hook).status == status
    return hook


@pytest.mark.parametrize("status", ["pending", "running"])
@pytest.mark.parametrize(
    ("move", "added"), [("reschedule", ["rescheduled", "pending"]), ("cancel", ["cancelled"])]
)
def test_a_live_hook_can_be_moved_or_cancelled(broker, ann, status, move, added):
    hook = hook_that_is(status, broker, ann)
    before, fired = steps(broker, hook), len(runs(broker, hook))
    MOVES[move](ann, hook)
    drain(ann)
    broker.advance(DAY - 1)
    assert steps(broker, hook) == before + added
    broker.advance(1)
    assert len(runs(broker, hook)) == fired + (move == "reschedule")


@pytest.mark.parametrize("status", ["completed", "failed", "cancelled", "rejected"])
def test_a_closed_hook_takes_no_intent(broker, ann, status):
    hook = hook_that_is(status, broker, ann)
    before = last_event_id(broker)
    for move in MOVES.values():
        with refused("hook_closed") as caught:
            move(ann, hook)
        assert status in caught.value.detail
    assert last_event_id(broker) == before


@pytest.mark.parametrize("move", MOVES)
def test_only_the_author_or_the_owner_moves_a_hook(broker, ann, bob, move):
    hook = remind(ann, target="bob")
    with refused("not_permitted"):
        MOVES[move](bob, hook)
    with refused("not_found"):
        MOVES[move](ann, "h-9")
    MOVES[move](broker.owner, hook)
    assert unread_kinds(ann) == [f"{move}_hook"]


def test_a_refused_move_is_recorded_and_leaves_the_hook_as_it_was(broker, ann):
    hook = follow_up(ann)
    before = ann.hook(hook), used(ann)
    for _ in range(2):
        with rejected("over_budget"):
            ann.reschedule_hook(hook, {"cron": "* * * * *", "max_runs": 101}, intent_id="move")
    assert (ann.hook(hook), used(ann)) == before
    [_, refusal] = ann.lineage(hook).items
    assert refusal.body["rejection"]["code"] == "over_budget"
    broker.advance(HOUR)
    assert len(runs(broker, hook)) == 1
