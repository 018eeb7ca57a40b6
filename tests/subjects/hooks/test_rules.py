"""The rules of hooks, called directly: given these events, when this happens, then those events."""

from datetime import date, timedelta

import pytest

from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol import hook_facts as h
from intentd.protocol.hooks import HOOK_KINDS, hook_summary
from intentd.store.entries import Entry
from intentd.subjects.hooks.records import BudgetDay, Hook
from tests.subjects.hooks.scheduling import (
    DAY,
    HOUR,
    IN_AN_HOUR,
    MINUTE,
    config,
    follow_up,
    hourly,
    rejected,
    remind,
    utc,
    when,
)
from tests.support.refusals import refused

TODAY, TOMORROW = date(2027, 1, 4), date(2027, 1, 5)
DAILY = 10_000
PARAMS = {
    "remind": {"target": "bob", "subject": "Interview"},
    "follow_up": {"prompt": "Check the build"},
    "request_task": {"title": "Audit", "to": {"participants": ["bob"]}},
    "call_tool": {"provider": "tools", "tool": "read"},
}


@pytest.fixture
def story(start_story):
    """It is Monday 2027-01-04, 09:00 UTC. The provider `tools` can `read` and `write`."""
    story = start_story(config(daily_tokens=DAILY))
    added = g.ProviderRegistered(
        provider_id="tools", provider_kind="mcp", tier="CONTROLLED_LOCAL", broker="here"
    )
    story.given(Entry(facts=added))
    pin(story, "first")
    return story


@pytest.fixture
def ann(story, bob):
    return story.join("ann", "lead", project="app")


@pytest.fixture
def bob(story):
    return story.join("bob", "coder", project="app")


def pin(story, descriptor_hash):
    pins = {"read": g.Pin(effect="READ_ONLY"), "write": g.Pin(effect="LOCAL_SIDE_EFFECT")}
    pinned = g.ProviderPinned(
        provider_id="tools", descriptor_hash=descriptor_hash, pins=pins, catalog=1
    )
    story.given(Entry(facts=pinned))


def schedule(author, kind, timing=IN_AN_HOUR, **params):
    return author.schedule_hook(kind, PARAMS[kind] | params, timing).hook_id


def tokens(story, agent):
    """Reserved and spent, by day."""
    days = story.state.find(BudgetDay, agent=agent.name)
    return {date.fromisoformat(each.day): (each.reserved, each.spent) for each in days}


def status(story, hook):
    return story.record(Hook, hook).status


# Admission


@pytest.mark.parametrize(
    ("kind", "kept"),
    [
        ("remind", ("bob", None, None)),
        ("follow_up", ("ann", None, None)),
        ("request_task", (None, ("bob",), None)),
        ("call_tool", (None, None, "read")),
    ],
)
def test_admission_keeps_what_each_kinds_run_needs(story, ann, kind, kept):
    schedule(ann, kind)
    assert story.kinds == ["schedule_hook"]
    facts = story.events[0].facts
    to, tool = facts.task and facts.task.to.participants, facts.call and facts.call.tool
    assert (facts.target, to, tool) == kept
    assert (facts.next_run_at, facts.reserved_runs) == (utc("2027-01-04T10:00"), {TODAY: 1})


@pytest.mark.parametrize(
    ("kind", "params", "code"),
    [
        ("remind", {"target": "nobody"}, "invalid_params"),
        ("remind", {"target": "eve"}, "not_permitted"),
        ("follow_up", {"target": "bob"}, "invalid_params"),
        ("request_task", {"to": {"participants": ["nobody"]}}, "invalid_params"),
        ("request_task", {"to": {"participants": ["eve"]}}, "not_permitted"),
        ("request_task", {"depends_on": ["t-1"]}, "not_permitted"),
        ("call_tool", {"provider": "other"}, "invalid_params"),
        ("call_tool", {"tool": "unpinned"}, "invalid_params"),
    ],
)
def test_a_rejection_is_one_event_that_reserves_and_fires_nothing(story, ann, kind, params, code):
    story.join("eve", project="site").request_task("Not for ann", to="owner")
    with rejected(code):
        schedule(ann, kind, **params)
    assert [entry.facts.rejection.code for entry in story.events] == [code]
    assert (status(story, "h-1"), tokens(story, ann)) == ("rejected", {})
    story.advance(HOUR)
    assert "hook_fired" not in story.kinds


def test_a_call_to_a_disabled_provider_is_rejected(story, ann):
    story.given(Entry(facts=g.ProviderMoved(provider_id="tools", state="DISABLED")))
    with rejected("not_permitted"):
        schedule(ann, "call_tool")


def test_a_call_that_writes_fires_only_once_it_is_approved(story, ann):
    hook = schedule(ann, "call_tool", tool="write")
    [opening] = story.events
    assert opening.facts.opens.approvers == ("owner",)
    assert story.advance(HOUR + MINUTE) == []
    story.owner.respond_approval(opening.approval_id, "approved")
    story.advance(0)
    assert (story.event(h.HookFired).facts.late, status(story, hook)) == (True, "running")


def test_a_moved_call_needs_a_new_approval_for_the_descriptor_pinned_by_then(story, ann):
    hook = schedule(ann, "call_tool", tool="write")
    pin(story, "second")
    ann.reschedule_hook(hook, {"after_seconds": 2 * HOUR})
    moved, voided = story.events
    assert (moved.facts.call.descriptor_hash, moved.approval_id) == ("second", "a-2")
    assert (voided.approval_id, story.approval("a-1").status) == ("a-1", "cancelled")


@pytest.mark.parametrize("kind", PARAMS)
def test_only_follow_ups_must_keep_their_distance_from_the_last_one(story, ann, kind):
    follow_up(ann)
    story.advance(HOUR)
    if kind == "follow_up":
        with rejected("too_frequent"):
            schedule(ann, kind, {"after_seconds": MINUTE - 1})
    soonest = MINUTE if kind == "follow_up" else 1
    assert status(story, schedule(ann, kind, {"after_seconds": soonest})) == "pending"


def test_only_its_author_or_the_owner_cancels_a_hook_and_only_once(story, ann, bob):
    hook = schedule(ann, "remind")
    with refused("not_permitted"):
        bob.cancel_hook(hook)
    story.owner.cancel_hook(hook)
    assert (story.kinds, story.events[0].recipients) == (["cancel_hook"], ("ann",))
    with refused("hook_closed"):
        ann.cancel_hook(hook)


@pytest.mark.parametrize("kind", HOOK_KINDS)
def test_a_kinds_words_name_only_params_that_it_has(kind):
    shape = HOOK_KINDS[kind]
    from_apml = shape.APML[1].values() if shape.APML else ()
    assert {shape.MAIN_PARAM, *shape.SHOWN_PARAMS, *from_apml} <= set(shape.__struct_fields__)
    assert shape.MAIN_PARAM in hook_summary(kind, {name: name for name in shape.__struct_fields__})


# Budgets


@pytest.mark.parametrize("kind", PARAMS)
def test_a_run_is_reserved_at_admission_and_spent_when_it_fires(story, ann, kind):
    schedule(ann, kind, {"cron": "0 10 * * *", "max_runs": 2})
    assert tokens(story, ann) == {TODAY: (2000, 0), TOMORROW: (2000, 0)}
    story.advance(HOUR)
    assert story.event(h.HookFired).facts.charged_day == TODAY
    assert tokens(story, ann) == {TODAY: (0, 2000), TOMORROW: (2000, 0)}


@pytest.mark.parametrize(("kind", "cost"), [("remind", 2000), ("call_tool", 0), ("follow_up", 0)])
def test_a_humans_hook_costs_tokens_only_if_an_agent_reads_it(story, bob, kind, cost):
    schedule(story.owner, kind)
    facts = story.event(h.HookScheduled).facts
    assert (facts.tokens_per_run, facts.reserved_runs) == (cost, {})


def test_a_full_day_takes_no_more_until_a_hook_moves_away(story, ann):
    hook = follow_up(ann, token_estimate=DAILY - 1999)
    with rejected("over_budget"):
        follow_up(ann)
    ann.reschedule_hook(hook, {"after_seconds": DAY})
    follow_up(ann)
    assert tokens(story, ann) == {TODAY: (2000, 0), TOMORROW: (DAILY - 1999, 0)}


def test_the_readers_usage_replaces_the_estimate_on_the_authors_budget(story, ann, bob):
    schedule(ann, "remind")
    story.advance(HOUR)
    bob.ack(story.event(h.HookFired).event_id)
    bob.report_usage(input_tokens=300, output_tokens=45)
    assert (tokens(story, ann), tokens(story, bob)) == ({TODAY: (0, 345)}, {})


# Firing


@pytest.mark.parametrize(
    ("kind", "told", "following", "then"),
    [
        ("remind", ("bob",), ["hook_completed"], "completed"),
        ("follow_up", ("ann",), [], "running"),
        ("request_task", (), ["request_task", "hook_completed"], "completed"),
        ("call_tool", (), [], "running"),
    ],
)
def test_each_kind_fires_at_its_time_and_not_before(story, ann, kind, told, following, then):
    hook = schedule(ann, kind)
    assert story.advance(HOUR - 1) == []
    story.advance(1)
    assert story.kinds == ["hook_fired", *following]
    assert (story.events[0].recipients, status(story, hook)) == (told, then)


@pytest.mark.parametrize(("runs", "ending"), [(1, "hook_completed"), (2, "hook_rearmed")])
def test_an_ack_ends_a_follow_ups_run(story, ann, runs, ending):
    follow_up(ann, hourly(runs))
    [fired] = story.advance(HOUR)
    ann.ack(fired.event_id)
    assert (story.kinds[1:], story.events[1].caused_by) == ([ending], fired.event_id)


def test_a_follow_up_that_is_never_acked_fails_and_the_owner_hears(story, ann):
    follow_up(ann)
    story.advance(HOUR)
    assert story.advance(HOUR - 1) == []
    story.advance(1)
    assert story.event(h.HookFailed).recipients == ("ann", "owner")


def test_no_timer_ends_a_run_that_waits_for_its_call(story, ann):
    hook = schedule(ann, "call_tool", hourly(3))
    story.advance(HOUR)
    assert (story.advance(DAY), status(story, hook)) == ([], "running")


def test_three_unread_runs_fail_a_hook_and_free_its_tokens(story, ann):
    schedule(ann, "remind", hourly(5))
    for _ in range(3):
        story.advance(HOUR)
        assert story.kinds == ["hook_fired", "hook_rearmed"]
    story.advance(HOUR)
    assert (story.kinds, tokens(story, ann)) == (["hook_failed"], {TODAY: (0, 6000)})


def test_a_hook_ends_with_its_task(story, ann):
    task = ann.request_task("Work", to="bob").task_id
    hook = follow_up(ann, task_id=task)
    ann.cancel_task(task)
    assert (story.event(h.HookCancelled).hook_id, tokens(story, ann)) == (hook, {})


def test_a_hook_ends_with_its_authors_tokens(story, ann, bob):
    hook, _ = follow_up(ann), follow_up(bob)
    story.given(Entry(facts=f.TokensRevoked(participant_id="ann")))
    assert story.event(h.HookCancelled).hook_id == hook


# Missed runs


def test_one_late_run_stands_for_all_that_were_missed(story, ann):
    schedule(ann, "remind", hourly(5))
    story.sleep(3.5 * HOUR)
    fired = story.event(h.HookFired).facts
    assert (fired.late, fired.missed_runs, fired.due_at) == (True, 2, utc("2027-01-04T12:00"))
    assert fired.next_run_at == utc("2027-01-04T13:00")
    assert tokens(story, ann) == {TODAY: (4000, 2000)}


@pytest.mark.parametrize(
    ("runs", "events", "left"),
    [(3, ["hook_skipped"], {TODAY: (2000, 0)}), (2, ["hook_skipped", "hook_cancelled"], {})],
)
def test_skipped_runs_are_recorded_and_cost_nothing(story, ann, runs, events, left):
    schedule(ann, "remind", hourly(runs, missed="skip"))
    story.sleep(2.5 * HOUR)
    assert (story.kinds, story.events[0].facts.missed_runs) == (events, 2)
    assert tokens(story, ann) == left


@pytest.mark.parametrize(("delay", "event"), [(5, "hook_fired"), (6, "hook_skipped")])
def test_a_broker_that_is_awake_may_be_five_seconds_late(story, ann, delay, event):
    follow_up(ann, hourly(2, missed="skip"))
    story.advance(HOUR + delay)
    assert story.kinds == [event]


# Conditions


def test_the_event_that_meets_a_condition_triggers_the_hook(story, ann, bob):
    task = ann.request_task("Work", to="bob").task_id
    remind(ann, when(task_id=task, status="assigned"))
    assert story.kinds == ["schedule_hook"]
    bob.accept_task(task)
    assert story.event(h.HookTriggered).facts.reason == f"{task} is assigned"
    story.advance(0)
    assert story.kinds == ["hook_fired", "hook_completed"]


def test_a_condition_that_holds_already_triggers_at_admission(story, ann):
    task = ann.request_task("Work", to="bob").task_id
    remind(ann, when(task_id=task, status="open"))
    assert story.kinds == ["schedule_hook", "hook_triggered"]


def test_a_condition_that_can_no_longer_hold_cancels_the_hook_and_wakes_its_author(story, ann):
    task = ann.request_task("Work", to="bob").task_id
    remind(ann, when(task_id=task))
    ann.cancel_task(task)
    cancelled = story.event(h.HookCancelled)
    assert (cancelled.recipients, cancelled.wakes) == (("ann",), True)
    with rejected("invalid_schedule"):
        remind(ann, when(task_id=task))


def test_a_hook_in_a_task_outlives_it_if_it_waits_for_that_end(story, ann):
    task = ann.request_task("Work", to="bob").task_id
    hook = remind(ann, when(task_id=task, status="cancelled"), task_id=task)
    ann.cancel_task(task)
    story.advance(0)
    assert status(story, hook) == "completed"


@pytest.mark.parametrize(
    ("decision", "event"), [("approved", "hook_triggered"), ("rejected", "hook_cancelled")]
)
def test_a_hook_can_wait_for_one_decision(story, ann, decision, event):
    approval = ann.request_approval("Deploy?").approval_id
    remind(ann, when(approval_id=approval, status="approved"))
    story.owner.respond_approval(approval, decision)
    assert story.kinds[1:] == [event]


def test_idleness_counts_from_the_last_intent(story, ann, bob):
    remind(ann, when(idle="bob", seconds=2 * MINUTE))
    story.advance(MINUTE)
    bob.send_message("Still here", to="ann")
    assert story.advance(2 * MINUTE - 1) == []
    story.advance(1)
    assert story.kinds == ["hook_triggered", "hook_fired", "hook_completed"]


def test_a_follow_up_whose_condition_holds_too_soon_is_delayed(story, ann):
    task = ann.request_task("Work", to="bob").task_id
    follow_up(ann, {"after_seconds": 1})
    story.advance(1)
    follow_up(ann, when(task_id=task, status="open"))
    due = story.event(h.HookTriggered).facts.next_run_at
    assert due == story.clock.now() + timedelta(minutes=1)


def test_a_condition_that_is_not_met_by_until_cancels_the_hook(story, ann):
    thread = ann.send_message("Hello", to="bob").thread_id
    remind(ann, when(thread_ended=thread))
    assert story.advance(DAY - 1) == []
    story.advance(1)
    assert story.kinds == ["hook_cancelled"]
