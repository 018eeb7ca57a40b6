"""Windows: their signals, and nudging them when there is work."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from typing import TypeVar

from intentd.kernel import inboxes
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.submit import STRANGER, anyone, submit
from intentd.kernel.transaction import Transaction
from intentd.kernel.waiters import WAKES, inbox_topic, tokens_topic
from intentd.kernel.world import State, World
from intentd.protocol import facts as f
from intentd.protocol.names import OWNER
from intentd.protocol.windows import WakeQuery, WindowReply, WindowSignal, notice
from intentd.store import log
from intentd.store.entries import Entry
from intentd.subjects.gateway.rules import sessions, taint
from intentd.subjects.participants import rules as participants
from intentd.subjects.participants.commands import welcome
from intentd.subjects.permissions import rules as permissions
from intentd.subjects.reservations import rules as reservations
from intentd.subjects.tasks.records import Stake, Task
from intentd.subjects.tasks.rules import reactions
from intentd.subjects.waking.rules import nudges, stops

T = TypeVar("T")

_MOST_ITEMS_WEIGHED = 200
# Timers follow the wall clock, and a window's being busy wears off without any event.
_LOOK_AGAIN_SECONDS = 5.0


# --- Signals ---


async def signal(broker: Broker, caller: Participant, said: WindowSignal) -> WindowReply:
    name, attendance, kind = caller.name, broker.attendance, said.signal
    if said.branch and said.branch != caller.branch:
        await _append(
            broker, caller, lambda state: participants.move_branch(state, name, said.branch)
        )
    if kind == "inbox_shown":
        attendance.show(name, said.event_id)
        return WindowReply()
    if kind in ("tool_finished", "turn_ended"):
        await _append(broker, caller, lambda state: stops.recover(state, name))
    if kind in ("turn_started", "edit_planned", "tool_finished"):
        attendance.work(name)
        return await _during_turn(broker, caller, said)
    if kind == "session_started":
        await _start_session(broker, caller, said)
    elif kind == "wake_failed":
        attendance.rest(name)  # which gives its turn at an offer to the next candidate
    else:
        return await _after_turn(broker, caller, said)
    await _append(broker, caller, lambda state: nudges.withdraw_nudges(state, name))
    broker.waiters.notify(WAKES)
    return WindowReply()


async def _start_session(broker: Broker, caller: Participant, said: WindowSignal) -> None:
    name = caller.name
    broker.attendance.open(name)
    await offer_stranded_tasks(broker, name)
    if said.context_cleared:
        reason = "its context was cleared"
        await _append(broker, caller, lambda state: taint.clear(state, name, reason))
    elif said.context_restored or said.context_from:
        sources, left = said.context_from or (name,), said.context_restored
        await _append(
            broker, caller, lambda state: taint.inherit(state, name, sources, since_cleared=left)
        )


async def _during_turn(broker: Broker, caller: Participant, said: WindowSignal) -> WindowReply:
    if said.by_human:
        broker.attendance.act(caller.person or OWNER)
        await _append(broker, caller, lambda state: nudges.break_chain(state, caller.name))
    if said.signal == "edit_planned":
        return await broker.readers.lookup(lambda state: _warn(broker, state, caller, said.paths))
    if said.signal == "tool_finished" and said.can_notify:
        return (await _nudge(broker, caller, "tool_result"))[0]
    return WindowReply()


def _warn(broker: Broker, state: State, editor: Participant, paths: tuple[str, ...]) -> WindowReply:
    warnings = [
        f"{path}: {reservations.describe(found)}."
        for path in paths
        if (found := reservations.in_the_way(state, editor, path))
        and broker.attendance.first_warning(editor.name, found.event_id, path)
    ]
    if not warnings:
        return WindowReply()
    advice = "Ask the holder first, with send_message. If you must go on, repeat the edit."
    return WindowReply(warning="\n".join(["intentd held this edit back once.", *warnings, advice]))


async def _after_turn(broker: Broker, caller: Participant, said: WindowSignal) -> WindowReply:
    name, attendance, reply = caller.name, broker.attendance, WindowReply()
    reason = "the window has closed" if said.signal == "session_ended" else "the turn has ended"
    await _append(broker, caller, lambda state: permissions.cancel_prompts(state, name, reason))
    if said.signal == "turn_ended":
        if shown := attendance.shown(name):
            await _write(broker, caller, partial(inboxes.ack_in, name, shown))
        await _append(broker, caller, lambda state: _other_work(broker, state, name))
        if said.can_notify:
            reply, _ = await _nudge(broker, caller, "turn_end")
    if said.signal == "turn_failed":
        attendance.show(name, 0)  # the model may never have read what it was handed
        await _append(broker, caller, partial(_failure, broker, name, said))
    if said.signal == "session_ended":
        await _append(broker, caller, lambda state: sessions.end_all_of(state, name, reason))
        attendance.close(name)
    elif reply.notice:
        attendance.work(name)
    else:
        attendance.rest(name)
    broker.waiters.notify(WAKES)
    return reply


def _failure(broker: Broker, name: str, said: WindowSignal, state: StoredState) -> list[Entry]:
    """After a limit the window is owed its notice again. After another failure that would loop."""
    owed = nudges.withdraw_nudges(state, name) if said.limited else []
    return [*stops.turn_failed(broker.world(state), name, said.limited, said.resets_at), *owed]


def _other_work(broker: Broker, state: StoredState, name: str) -> list[Entry]:
    """Unread items come first. The reminder waits for the end of the turn that reads them."""
    reminder = nudges.remind_of_other_work(state, name)
    return reminder if reminder and not outlook(broker, state, name).entries else []


# --- Nudges ---


async def await_wake(broker: Broker, caller: Participant, query: WakeQuery) -> WindowReply:
    name, attendance, route = caller.name, broker.attendance, query.route
    if route != "resume":
        await welcome(broker, caller)
    loop = asyncio.get_running_loop()
    deadline = loop.time() + query.wait
    with ExitStack() as stack:
        topics = (inbox_topic(name), tokens_topic(name), WAKES)
        news = stack.enter_context(broker.waiters.listening(*topics))
        revoked = stack.enter_context(broker.waiters.listening(tokens_topic(name)))
        if route != "resume":
            stack.enter_context(attendance.watching(name))
        # After a revocation, a nudge would be recorded and then not delivered.
        while not revoked.is_set():
            news.clear()
            reply, found = await try_to_wake(broker, caller, query)
            if reply.notice:
                return reply
            nap_seconds = min(_LOOK_AGAIN_SECONDS, deadline - loop.time())
            if found.retry_at:
                until_retry = (found.retry_at - broker.clock.now()).total_seconds()
                nap_seconds = min(nap_seconds, until_retry)
            if broker.waiters.closing or loop.time() >= deadline:
                break
            with suppress(TimeoutError):
                async with asyncio.timeout(nap_seconds):
                    await news.wait()
    away = await broker.readers.lookup(lambda state: permissions.is_away(state, caller.person))
    return WindowReply(away=away)


async def try_to_wake(
    broker: Broker, caller: Participant, query: WakeQuery
) -> tuple[WindowReply, nudges.Plan]:
    """One look of a waiting window. It first passes on the offers that closed windows have left."""
    attendance, route = broker.attendance, query.route
    for gone in attendance.take_newly_closed():
        await _append(broker, caller, partial(_offers_left_by, broker, gone))
    if route == "none" or not attendance.can_wake(caller.name, closed=route == "resume"):
        return WindowReply(), nudges.Plan()
    return await _nudge(broker, caller, route)


async def _nudge(
    broker: Broker, caller: Participant, route: f.Route
) -> tuple[WindowReply, nudges.Plan]:
    """Look before writing, since most looks find nothing."""
    name = caller.name

    def look(state: StoredState) -> nudges.Plan:
        return plan_for(broker, broker.world(state), state, name, route)

    def decide(transaction: Transaction) -> nudges.Plan:
        decided = plan_for(broker, transaction.world, transaction.state, name, route)
        if decided.entries:
            transaction.append(decided.entries)
        return decided

    found = await broker.readers.lookup(look)
    if found.entries:
        found = await _write(broker, caller, decide)
    nudged = found.entries and isinstance(found.entries[0].facts, f.WindowNudged)
    if not nudged:
        return WindowReply(), found
    # Clients drop a notice that they have had, and event ids come again after a restore.
    return WindowReply(notice=notice(int(found.entries[0].hash[:6], 16))), found


def plan_for(
    broker: Broker, world: World, state: StoredState, name: str, route: f.Route
) -> nudges.Plan:
    items = list(_newest_untold(broker, state, name, route))[::-1]
    if not items:
        return nudges.Plan()
    newest = inboxes.newest_item_id(state.db, name)
    return nudges.plan(world, broker.attendance, name, route, items, newest)


def outlook(broker: Broker, state: StoredState, name: str) -> nudges.Plan:
    """What would come of waking the window now."""
    items = _newest_untold(broker, state, name, "wake")
    return nudges.outlook(broker.world(state), broker.attendance, name, items)


def _newest_untold(
    broker: Broker, state: StoredState, name: str, route: f.Route
) -> Iterator[Entry]:
    after = max(nudges.told_through(state, name, route), broker.attendance.shown(name))
    rows = islice(inboxes.newest_waking_items(state.db, name, after), _MOST_ITEMS_WEIGHED)
    return map(log.to_entry, rows)


# --- Offers that closed windows leave behind ---


async def offer_stranded_tasks(broker: Broker, newcomer: str) -> None:
    """A newcomer may take the tasks that were offered only to closed windows."""

    def is_closed(who: Participant) -> bool:
        return who.name != newcomer and broker.attendance.is_closed(who)

    def offers(state: StoredState) -> list[Entry]:
        tasks = state.find(Task, status="open", queued=False)
        return reactions.offer_stranded(broker.world(state), tasks, is_closed)

    await _append(broker, STRANGER, offers)


def _offers_left_by(broker: Broker, name: str, state: StoredState) -> list[Entry]:
    stakes = state.find(Stake, participant=name, relation="candidate", active=True)
    tasks = [state.require(Task, each.task_id) for each in stakes]
    return reactions.offer_stranded(broker.world(state), tasks, broker.attendance.is_closed)


# --- Writing ---


async def _append(
    broker: Broker, caller: Participant, rule: Callable[[StoredState], list[Entry]]
) -> None:
    """Append what `rule` gives. If it gives nothing, the writer is not troubled."""

    def job(transaction: Transaction) -> None:
        if entries := rule(transaction.state):
            transaction.append(entries)

    if await broker.readers.lookup(rule):
        await _write(broker, caller, job)


async def _write(broker: Broker, caller: Participant, job: Callable[[Transaction], T]) -> T:
    """Signals are not rate limited: a client sends them unasked, and does not repeat a lost one.

    They are not confined either, since one window's closing leads to offers of others' tasks.
    """
    return await submit(broker, caller, "signal", job, may=anyone, cost=0, confined=False)
