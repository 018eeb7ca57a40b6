"""Putting hooks and their calls right after a restore, or after a clock that was wrong."""

from collections import defaultdict
from functools import partial

from intentd.kernel.broker import Broker, Lifecycle
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.protocol.facts import TokensRevoked
from intentd.protocol.hooks import CallTool
from intentd.store import log
from intentd.store.entries import Entry
from intentd.subjects.gateway.records import Delegation, Provider
from intentd.subjects.gateway.rules import delegations
from intentd.subjects.hooks import calling
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import calls, firing, table

_MAY_HAVE_RUN = (
    "the store was restored from a backup, and this call may have run after that was made; "
    "check before you ask for it again"
)


def _call_off_side_effects(broker: Broker, transaction: Transaction) -> None:
    state, world = transaction.state, transaction.world

    def end_runs() -> None:
        for hook in filter(partial(_has_side_effect, state), calls.due(state)):
            if hook.goes_on:
                told = (hook.author,)
                transaction.append([table.failed_run(hook, _MAY_HAVE_RUN, recipients=told)])
            else:
                transaction.append([table.failure(hook, _MAY_HAVE_RUN, tell_owner=True)])
        transaction.flush()

    for asked in state.find(Delegation, live=True):
        only_reads = asked.kind == "QUERY" or (asked.pin and asked.pin.effect == "READ_ONLY")
        if asked.phase == "request" and not only_reads:
            now = state.require(Delegation, asked.delegation_id)
            if entries := delegations.call_off(state, now, _MAY_HAVE_RUN):
                transaction.append(entries)
    transaction.flush()
    end_runs()
    for hook in state.find(Hook, status="pending", kind=CallTool.NAME):
        is_due = hook.next_run_at is None or hook.next_run_at <= world.now
        if hook.timing and hook.timing.signal and hook.timing.max_runs is None:
            is_due = hook.triggered and is_due  # a signal that was lost is not sent again
        if not (is_due and _has_side_effect(state, hook)):
            continue
        if hook.awaits_approval or hook.next_run_at is None:  # without a time, it has a condition
            failed = table.failure(hook, _MAY_HAVE_RUN, tell_owner=True)
            transaction.append([failed, *table.void_approval(state, hook, _MAY_HAVE_RUN)])
        elif isinstance(fired := firing.on_timer(world, hook.hook_id, broker.attendance), list):
            transaction.append(fired)  # which uses up the times that have passed
    transaction.flush()
    end_runs()


def _has_side_effect(state: State, hook: Hook) -> bool:
    assert hook.call
    pin = state.require(Provider, hook.call.provider_id).pins.get(hook.call.tool)
    return pin is None or pin.effect != "READ_ONLY"


_EVENTS_AT_A_TIME = 1000


def _rewind_hooks(transaction: Transaction, first_event_id: int) -> None:
    of_hook: defaultdict[str, list[Entry]] = defaultdict(list)
    revoked, passed = set(), first_event_id - 1
    while entries := log.after(transaction.db, passed, _EVENTS_AT_A_TIME):
        passed = entries[-1].event_id
        for entry in entries:
            if isinstance(entry.facts, TokensRevoked):
                revoked.add(entry.facts.participant_id)
            elif entry.hook_id:
                of_hook[entry.hook_id].append(entry)
    for hook_id, since in of_hook.items():
        hook = transaction.state.require(Hook, hook_id)
        if hook.author not in revoked and (
            rewound := firing.rewind(transaction.world, hook, since)
        ):
            transaction.append(rewound)


lifecycle = Lifecycle(
    set_up=calling.watch, after_restore=_call_off_side_effects, after_clock_error=_rewind_hooks
)
