"""Seeded runs over every subject break no invariant; a broken rule breaks one."""

from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import Phase, example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from intentd.mcp_wire.client.client import Upstream
from intentd.protocol.facts import FACTS, TaskCompleted
from intentd.protocol.views import Spending
from intentd.subjects.changes import reporting, steps
from intentd.subjects.changes.rules import deciding, landing, reviewing
from intentd.subjects.gateway.rules import firewall
from intentd.subjects.hooks.rules import budget, firing, table
from intentd.subjects.standing_rules import rules as standing
from intentd.subjects.tasks.rules import machine as tasks
from intentd.subjects.usage import rules as usage
from intentd.subjects.usage.records import Usage
from intentd.subjects.workers.records import Worker
from intentd.subjects.workers.rules import admission, caps, placing
from tests.proof import effort
from tests.proof.simulation import (
    change_moves,
    gateway_moves,
    hook_moves,
    ledger,
    rule_moves,
    task_moves,
    upsets,
    worker_moves,
)
from tests.proof.simulation.run import STEPS, simulate

# What even the two quick runs must reach, or they would prove little.
ALWAYS_REACHED = {
    *("task_completed", "lease_expired", "task_handed_over", "approval_expired", "event_redacted"),
    *("fired call_tool", "fired follow_up", "hook approved", "rejected as over_budget"),
    *("tool_call approved", "verdict for tainted", "verdict QUARANTINED", "evidence_released"),
}


def test_no_run_breaks_an_invariant(tmp_path_factory, pytestconfig, record_property):
    if (seed := pytestconfig.getoption("seed", None)) is not None:
        print(simulate(tmp_path_factory.mktemp("run"), seed))
        return
    reached, seeds = Counter(), []

    # A smaller seed is no simpler, so nothing is shrunk.
    @effort.examples(1, 100, phases=effort.scaled([Phase.explicit], [Phase.generate]))
    @given(seed=st.integers(0, 2**32))
    @example(seed=1)
    @example(seed=2)
    def run(seed):
        reached.update(simulate(tmp_path_factory.mktemp("run"), seed))
        seeds.append(seed)

    run()
    while ALWAYS_REACHED - set(reached) and len(seeds) < 10:  # two runs may miss a rare event
        seeds.append(len(seeds) + 1)
        reached.update(simulate(tmp_path_factory.mktemp("run"), seeds[-1]))
    counts = ", ".join(f"{what} {count}" for what, count in sorted(reached.items()))
    record_property(f"{len(seeds)} simulations of {STEPS} moves", counts)
    assert not effort.scaled(ALWAYS_REACHED, ALWAYS_REACHED | set(FACTS)) - set(reached)


def test_a_seed_replays(tmp_path_factory):
    first, second = (simulate(tmp_path_factory.mktemp("run"), 3, steps=100) for _ in range(2))
    assert first == second


def test_the_rare_moves_reach_their_events(tmp_path):
    moves = (
        *(hook_moves.schedule_hook, upsets.clock_is_ahead_for_a_moment, task_moves.read_inbox),
        *(task_moves.rest_with_offers_left, gateway_moves.approved_call_fails),
    )
    moves = (*moves, *moves[1:2] * 4, *moves[3:] * 4)
    reached = simulate(tmp_path, 1, steps=60, moves=moves)
    assert {"hook_rewound", "work_waiting", "approved_action_failed", "outcome_heard"} <= {*reached}


def test_a_run_of_workers_reaches_their_events_and_outcomes(tmp_path):
    moves = (
        *WORKERS,
        *(worker_moves.schedule_worker, worker_moves.replace_runner, worker_moves.window_stops) * 2,
        *(task_moves.answer, task_moves.end_turn, task_moves.supervise, upsets.redact),
        *(worker_moves.disturb_worker, upsets.time_passes, upsets.restart),
    )
    reached = simulate(tmp_path, 1, steps=250, moves=moves)
    kinds = {kind for kind, facts in FACTS.items() if facts.__module__.endswith("worker_facts")}
    outcomes = {f"worker {each}" for each in ("done", "limited", "over_budget", "stopped")}
    assert not {*kinds, *outcomes, "task_dropped", "window_stopped"} - set(reached)


def test_a_run_of_changes_reaches_their_events(tmp_path_factory):
    missing = {kind for kind, facts in FACTS.items() if facts.__module__.endswith("change_facts")}
    missing |= {"change_returned", "change_shown", "review_requested"}
    for seed in range(2, 10):
        if missing:
            folder = tmp_path_factory.mktemp("run")
            missing -= set(simulate(folder, seed, steps=300, moves=UPSET_CHANGES))
    assert not missing


def anyone_may_join_a_held_task(patch):
    for status in ("assigned", "in_progress", "blocked", "submitted"):
        patch.setitem(tasks.TRANSITIONS[status], "accept_task", ())


def a_finished_hook_may_be_changed(patch):
    for status in ("completed", "failed", "cancelled"):
        patch.setitem(table.TRANSITIONS, status, table.TRANSITIONS["pending"])


def no_effect_needs_approval(patch):
    patch.setattr(firewall, "_standing_needs", lambda case: ())


def a_call_is_sent_twice(patch):
    call = Upstream.call

    async def twice(*arguments, **options):
        await call(*arguments, **options)
        return await call(*arguments, **options)

    patch.setattr(Upstream, "call", twice)


def any_hook_fits_the_budget(patch):
    patch.setattr(budget, "require_room", lambda *_: None)


def a_view_is_written_outside_the_log(patch):
    runs_to_bill = budget.runs_to_bill

    def noting(state, name, hook):
        state.put(Usage(name, usage.NO_TASK, Spending(input_tokens=1)))
        return runs_to_bill(state, name, hook)

    patch.setattr(budget, "runs_to_bill", noting)


def a_timer_hits_a_bug(patch):
    patch.setattr(firing, "_fire", lambda *_: 1 / 0)


def a_working_process_holds_no_place(patch):
    patch.setattr(Worker, "holds_place", False)


def a_worker_starts_before_its_predecessor_has_exited(patch):
    patch.setattr(placing, "_busy_tasks", lambda state: set())


def no_cap_is_ever_reached(patch):
    patch.setattr(caps, "own_cap_reached", lambda job: None)


def every_agent_has_a_grant(patch):
    patch.setattr(
        admission, "ruling_on", lambda *_: SimpleNamespace(decision="approved", rule_ids=[None])
    )


def a_removed_rule_goes_on_deciding(patch):
    patch.setattr(standing, "end", lambda state, ended: None)


def a_pass_outlasts_the_checks(patch):
    patch.setattr(landing, "passed_tree", lambda state, change: change.passed_tree)


def every_change_lands_by_itself(patch):
    patch.setattr(deciding, "_may_land_by_itself", lambda *_: True)


def a_runner_is_not_told_of_an_earlier_leave(patch):
    step_for = steps.step_for

    def forgetful(state, change):
        return step_for(state, replace(change, attempt=None))

    for module in (steps, reporting):
        patch.setattr(module, "step_for", forgetful)


def an_approval_completes_a_change(patch):
    patch.setattr(deciding.c, "ChangeCleared", lambda **_: TaskCompleted(submission=1))


def a_verdict_goes_unheard(patch):
    patch.setattr(reviewing, "_awaiting", lambda state, entry: None)


TASKS = (task_moves.request_task, task_moves.accept_first, task_moves.accept_too)
HOOKS = (hook_moves.schedule_hook, hook_moves.change_hook, upsets.time_passes)
RULES = (rule_moves.make_rule, rule_moves.remove_rule, rule_moves.prompt)
CALLS = (gateway_moves.call_tool,)
WORKERS = (
    *(worker_moves.request_worker, worker_moves.hand_to_worker, worker_moves.run_workers) * 2,
    task_moves.decide,
)
CHANGES = (
    *(change_moves.window_makes_change, change_moves.set_project, task_moves.decide),
    *(change_moves.run_changes,) * 2,
)
UPSET_CHANGES = (
    *CHANGES * 2,
    *(worker_moves.run_workers,) * 6,
    *(worker_moves.request_worker, worker_moves.disturb_worker, change_moves.user_commits),
    *(change_moves.submit_commit, change_moves.disturb_change) * 2,
    *(task_moves.answer, task_moves.supervise, upsets.time_passes, upsets.restart),
)

# Each with the invariant that must catch it, and the moves that get there soonest.
SABOTAGE = {
    anyone_may_join_a_held_task: (ledger.ONE_HOLDER, TASKS),
    a_finished_hook_may_be_changed: (ledger.FINAL, HOOKS),
    no_effect_needs_approval: (ledger.AUTHORISED, CALLS),
    a_call_is_sent_twice: (ledger.ONCE, CALLS),
    any_hook_fits_the_budget: (ledger.BUDGET, HOOKS),
    a_working_process_holds_no_place: (ledger.PLACES, WORKERS),
    a_worker_starts_before_its_predecessor_has_exited: (ledger.ONE_PROCESS, WORKERS),
    no_cap_is_ever_reached: (ledger.CAPS, WORKERS),
    every_agent_has_a_grant: (ledger.CONSENT, WORKERS),
    a_removed_rule_goes_on_deciding: (ledger.RULED, RULES),
    a_pass_outlasts_the_checks: (ledger.CHECKED, (change_moves.settings_change_before_landing,)),
    every_change_lands_by_itself: (ledger.CLEARED, CHANGES),
    a_runner_is_not_told_of_an_earlier_leave: (ledger.ONCE, CHANGES),
    an_approval_completes_a_change: (ledger.LANDED, CHANGES),
    a_verdict_goes_unheard: (ledger.STRANDED, CHANGES),
    a_view_is_written_outside_the_log: (ledger.VIEWS, (task_moves.read_inbox,)),
    a_timer_hits_a_bug: (ledger.NO_BUG, HOOKS),
}


@pytest.mark.parametrize("sabotage", SABOTAGE)
def test_a_rule_that_is_broken_on_purpose_is_caught(sabotage, monkeypatch, tmp_path_factory):
    invariant, moves = SABOTAGE[sabotage]
    sabotage(monkeypatch)
    with pytest.raises(ledger.Broken) as caught:
        for seed in range(20):
            simulate(tmp_path_factory.mktemp("run"), seed, steps=100, moves=moves)
    assert caught.value.invariant == invariant, caught.value
