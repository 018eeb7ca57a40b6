"""When a window is nudged, and the brakes on that. Brakes hold wakes; they never drop items."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from intentd.kernel.delivery import cursor_of, wakes
from intentd.kernel.records import Participant, Switch
from intentd.kernel.rules import Rules
from intentd.kernel.world import Liveness, MutableState, State, World
from intentd.protocol import facts as f
from intentd.protocol.hook_facts import HookFired
from intentd.protocol.names import BROKER, OWNER
from intentd.store.entries import EPOCH, Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import SUBJECTS
from intentd.subjects.participants.rules import named
from intentd.subjects.tasks.records import Stake, Task
from intentd.subjects.tasks.rules.machine import TASK_ENDS, is_waiting
from intentd.subjects.waking.records import BrakedChain, OfferTurn, Stop, Wake, WakeHistory

rules = Rules()

_HOUR = timedelta(hours=1)
# A woken window gets this long to look, before newer items wake it again.
_TIME_TO_LOOK = timedelta(seconds=10)
_MOST_TASKS_NAMED = 20
_EVERYONE = "*"
_PAUSED = "paused:"
_OFFERS = (f.TaskRequested.KIND, f.TaskOffered.KIND)
_PROGRESS = (f.TaskAccepted, f.ProgressReported, f.ResultSubmitted)


class Plan(NamedTuple):
    """Entries to append now; or the brake that holds, and when it is worth asking again."""

    entries: tuple[Entry, ...] = ()
    held_by: str | None = None
    retry_at: datetime | None = None


def history_of(state: State, name: str) -> WakeHistory:
    return state.get(WakeHistory, name) or WakeHistory(name)


# --- Nudging ---


def plan(
    world: World, liveness: Liveness, name: str, route: f.Route, items: Iterable[Entry], newest: int
) -> Plan:
    """Decide on a nudge. `items` are those after `told_through` that the model has not seen."""
    state = world.state
    due, offers, retry_at = [], [], None
    for item in items:
        if not is_worth_a_turn(state, name, item):
            continue
        if task := _contested(state, name, item):
            if route == "resume":  # an open window can take it
                continue
            if until := _anothers_turn_until(world, liveness, name, task):
                retry_at = min(retry_at or until, until)
                continue
            offers.append(task.task_id)
        due.append(item)
    if not due:
        return Plan(retry_at=retry_at)
    switch = pause_of(state, name)
    if switch.on:
        return Plan(held_by="paused")
    stop = state.get(Stop, name)
    if stop and stop.held_until and world.now < stop.held_until:
        return Plan(held_by="limited", retry_at=stop.held_until)
    depth, chain = min(_link(state, item, switch.event_id) for item in due)
    if depth > world.settings.wake.max_chain:
        told = state.get(BrakedChain, chain) is not None
        return Plan(() if told else (_alarm(state, name, "chain", due[0], chain),), held_by="chain")
    if route != "tool_result" and (held := _pace(world, name, route, switch.event_id, due[0])):
        return held
    facts = f.WindowNudged(
        participant_id=name,
        through=newest,
        route=route,
        depth=depth,
        chain=chain,
        offers=tuple(offers),
    )
    return Plan((Entry(facts=facts, private=True, caused_by=due[0].event_id),))


def outlook(world: World, liveness: Liveness, name: str, items: Iterable[Entry]) -> Plan:
    """Whether `plan` would give entries, and which brake would hold. Never append this plan.

    One item that is due and within the chain's limit settles both, so the rest are not read.
    """
    state, deciding = world.state, []
    resumed_event_id = pause_of(state, name).event_id
    for item in items:
        if not is_worth_a_turn(state, name, item):
            continue
        task = _contested(state, name, item)
        if task and _anothers_turn_until(world, liveness, name, task):
            continue
        deciding.append(item)
        if _link(state, item, resumed_event_id)[0] <= world.settings.wake.max_chain:
            break
    return plan(world, liveness, name, "wake", deciding, newest=0)


def told_through(state: State, name: str, route: f.Route) -> int:
    """The last item that needs no nudge by this route.

    A notice beside a tool result costs nothing, so ignoring it does not use up a batch's one turn.
    """
    cursor = cursor_of(state, name)
    return max(cursor.acked, cursor.nudged if route == "tool_result" else cursor.woken)


@rules.evolve(f.WindowNudged)
def _on_nudged(state: MutableState, entry: Entry, facts: f.WindowNudged) -> None:
    name = facts.participant_id
    cursor, history = cursor_of(state, name), history_of(state, name)
    still_unread = cursor.nudged > cursor.acked
    cursor = replace(
        cursor, nudged=facts.through, nudged_at=cursor.nudged_at if still_unread else entry.at
    )
    history = replace(history, depth=facts.depth, chain=facts.chain)
    if facts.route != "tool_result":
        cursor = replace(cursor, woken=facts.through)
        recent = (wake for wake in history.wakes if _in_last_hour(wake.at, entry.at))
        history = replace(history, wakes=(*recent, Wake(entry.event_id, entry.at)))
    state.put(cursor)
    state.put(history)
    for task_id in facts.offers:
        state.put(OfferTurn(task_id, name, entry.at))


def withdraw_nudges(state: State, name: str) -> list[Entry]:
    """A notice that never arrived, or went with its context, is owed again."""
    cursor = cursor_of(state, name)
    if cursor.nudged <= cursor.acked:
        return []
    return [Entry(facts=f.NudgesWithdrawn(participant_id=name), private=True)]


@rules.evolve(f.NudgesWithdrawn)
def _on_withdrawn(state: MutableState, _: Entry, facts: f.NudgesWithdrawn) -> None:
    state.put(replace(cursor_of(state, facts.participant_id), nudged=0, woken=0, nudged_at=None))


# --- Which items are worth a turn ---


def is_worth_a_turn(state: State, name: str, item: Entry) -> bool:
    """Whether `item` still asks something of `name`. If not, it waits unread and wakes nobody."""
    facts = item.facts
    if not wakes(item):
        return False
    if facts.opens:
        approval = state.require(Approval, item.approval_id)
        return approval.status == "pending" and name in approval.approvers
    if isinstance(facts, f.ApprovalAnswered) and not SUBJECTS[facts.subject].approving_wakes:
        return facts.decision == "rejected"
    if isinstance(facts, f.ApprovalCancelled):
        return SUBJECTS[state.require(Approval, item.approval_id).subject].cancelling_wakes
    if isinstance(facts, f.WorkWaiting):
        tasks = (state.require(Task, each) for each in (*facts.held, *facts.offered))
        return any(is_up_to(task, name) for task in tasks)
    if item.task_id is None:
        return True
    task = state.require(Task, item.task_id)
    if _is_offer(name, item):
        return name in task.candidates
    if isinstance(facts, f.QuestionAsked):
        return any(question.event_id == item.event_id for question in task.questions)
    if isinstance(facts, f.TaskCancelled):
        return name == task.requester or name in task.assignees
    if isinstance(facts, f.TaskDeclined):
        return facts.failed
    return not isinstance(facts, f.TaskAccepted)


def is_up_to(task: Task, name: str) -> bool:
    """Whether the next move on `task` is for `name`: to work on it, or to answer its offer."""
    if name in task.candidates:
        return all(each.asker != name for each in task.approvals)  # unless it has claimed it
    submitted = any(each.by == name and each.status == "pending" for each in task.submissions)
    return name in task.assignees and not (task.is_final or submitted or is_waiting(task, name))


def _is_offer(name: str, item: Entry) -> bool:
    facts = item.facts
    if isinstance(facts, f.TaskReassigned):
        return name in facts.candidates
    return (facts.item_kind if isinstance(facts, f.ItemForwarded) else facts.KIND) in _OFFERS


def _contested(state: State, name: str, item: Entry) -> Task | None:
    """The task that `item` offers, if only one can win it and others may."""
    if item.task_id is None or not _is_offer(name, item):
        return None
    task = state.require(Task, item.task_id)
    return task if task.assignment != "collaborative" and len(task.candidates) > 1 else None


def _anothers_turn_until(
    world: World, liveness: Liveness, name: str, task: Task
) -> datetime | None:
    """A candidate keeps its turn until it answers, ends its turn, leaves, or runs out of time."""
    turn = world.state.get(OfferTurn, task.task_id)
    if turn is None or turn.candidate == name or turn.candidate not in task.candidates:
        return None
    claimed = any(each.asker == turn.candidate for each in task.approvals)
    rested = liveness.last_rested_at(turn.candidate)
    if claimed or (rested and rested > turn.since):
        return None
    until = turn.since + timedelta(seconds=world.settings.wake.offer_seconds)
    return until if turn.since <= world.now < until else None


# --- The chain brake and the hourly brake ---


def _link(state: State, item: Entry, resumed_event_id: int) -> tuple[int, int]:
    """How many agent-to-agent wakes in a row this one would make, and where they began."""
    if item.event_id < resumed_event_id:
        return 0, item.event_id
    if isinstance(item.facts, f.WorkWaiting):  # a reminder neither lengthens a chain nor ends it
        own = history_of(state, item.recipients[0])
        return own.depth, own.chain if own.depth else item.event_id
    if (behind := _agent_behind(state, item)) is None:
        return 0, item.event_id
    sender = history_of(state, behind)
    return sender.depth + 1, sender.chain if sender.depth else item.event_id


def _agent_behind(state: State, item: Entry) -> str | None:
    """The agent that caused `item`. None if a human, a task's progress or a timer caused it."""
    facts, name = item.facts, item.sender
    if isinstance(facts, f.TaskOffered):
        name = BROKER if facts.reason == "ready" else facts.requester
    elif isinstance(facts, f.TaskUnclaimed | f.DependencyFailed):
        name = item.recipients[0]  # the outcome of its own request
    elif isinstance(facts, HookFired) and facts.author not in item.recipients:
        name = facts.author
    if name == BROKER or isinstance(facts, _PROGRESS) or state.roster()[name].kind == "human":
        return None
    return name


def break_chain(state: State, name: str) -> list[Entry]:
    """A human has typed in the window."""
    if not history_of(state, name).depth:
        return []
    return [Entry(facts=f.ChainBroken(participant_id=name), private=True)]


@rules.evolve(f.ChainBroken)
def _on_typing(state: MutableState, _: Entry, facts: f.ChainBroken) -> None:
    _end_chain(state, facts.participant_id)


@rules.evolve(*_PROGRESS)
def _on_progress(state: MutableState, entry: Entry, facts: f.Facts) -> None:
    _end_chain(state, entry.sender)
    if isinstance(facts, f.ResultSubmitted):
        _note_freed(state, entry.sender, entry)


def _end_chain(state: MutableState, name: str) -> None:
    if (history := history_of(state, name)).depth:
        state.put(replace(history, depth=0, chain=0))


def _pace(
    world: World, name: str, route: f.Route, resumed_event_id: int, cause: Entry
) -> Plan | None:
    """The hourly brake, and the short wait after a wake that the window has not answered."""
    history, cursor = history_of(world.state, name), cursor_of(world.state, name)
    recent = [
        wake.at
        for wake in history.wakes
        if _in_last_hour(wake.at, world.now) and wake.event_id > resumed_event_id
    ]
    if len(recent) >= world.settings.wake.max_per_hour:
        told = history.alarmed_at and _in_last_hour(history.alarmed_at, world.now)
        entries = () if told else (_alarm(world.state, name, "hourly", cause, None),)
        return Plan(entries, held_by="hourly", retry_at=min(recent) + _HOUR)
    unanswered = route != "turn_end" and cursor.woken > cursor.acked and recent
    if unanswered and world.now < recent[-1] + _TIME_TO_LOOK:
        return Plan(retry_at=recent[-1] + _TIME_TO_LOOK)
    return None


def _in_last_hour(moment: datetime, now: datetime) -> bool:
    """A moment in the future is left over from a clock that was wrong."""
    return now - _HOUR < moment <= now


def _alarm(state: State, name: str, brake: str, cause: Entry, chain: int | None) -> Entry:
    facts = f.WakesHeld(participant_id=name, brake=brake, chain=chain)
    user = named(state, name).person or OWNER
    return Entry(facts=facts, recipients=(user,), private=True, caused_by=cause.event_id)


@rules.evolve(f.WakesHeld)
def _on_held(state: MutableState, entry: Entry, facts: f.WakesHeld) -> None:
    if facts.chain:
        state.put(BrakedChain(facts.chain, entry.event_id))
    else:
        state.put(replace(history_of(state, facts.participant_id), alarmed_at=entry.at))


# --- Pauses ---


def pause(state: State, name: str | None, *, paused: bool, by: str = OWNER) -> Entry:
    """Pause or resume an agent, all of a person's agents, or with None everyone."""
    if name:
        named(state, name)
    if paused:
        return Entry(facts=f.WakesPaused(participant_id=name), sender=by, private=True)
    is_group = name is None or named(state, name).is_person
    facts = f.WakesResumed(participant_id=name, keeps_pauses=is_group and is_paused(state, name))
    return Entry(facts=facts, sender=by, private=True)


@rules.evolve(f.WakesPaused, f.WakesResumed)
def _on_switch(state: MutableState, entry: Entry, facts: f.WakesPaused | f.WakesResumed) -> None:
    whom = facts.participant_id or _EVERYONE
    state.put(Switch(_PAUSED + whom, isinstance(facts, f.WakesPaused), entry.event_id, entry.at))
    if isinstance(facts, f.WakesResumed) and not facts.keeps_pauses:
        for switch in state.find(Switch):
            if switch.on and switch.name.startswith(_PAUSED):
                paused = state.roster().get(switch.name.removeprefix(_PAUSED))
                if paused and whom in (_EVERYONE, paused.person):
                    state.put(Switch(switch.name, False, entry.event_id, entry.at))


def pause_of(state: State, name: str) -> Switch:
    """A pause of `name`, of its person or of everyone holds, unless a narrower resume followed."""
    # Only a person's agents have a dot after a person's name, so most names need no lookup.
    agent = state.get(Participant, name) if "." in name else None
    latest = Switch("", False, 0, EPOCH)
    for whom in filter(None, (name, agent.person if agent else None, _EVERYONE)):
        switch = state.get(Switch, f"{_PAUSED}{whom}")
        if switch and switch.event_id > latest.event_id and not latest.on:
            latest = switch
    return latest


def is_paused(state: State, name: str | None = None) -> bool:
    return pause_of(state, name or _EVERYONE).on


# --- Reminding a window of its other tasks ---


def remind_of_other_work(state: State, name: str) -> list[Entry]:
    """A model that has dealt with one task tends to end its turn, and forget the rest.

    It is reminded once for each task that it deals with, so doing nothing brings no more.
    """
    freed_by = history_of(state, name).freed_by
    if not freed_by:
        return []
    held, offered = (
        [
            stake.task_id
            for stake in state.find(Stake, participant=name, relation=relation, active=True)
            if stake.task_event_id < freed_by and is_up_to(state.require(Task, stake.task_id), name)
        ][:_MOST_TASKS_NAMED]
        for relation in ("assignee", "candidate")
    )
    if not (held or offered):
        return []
    facts = f.WorkWaiting(held=tuple(held), offered=tuple(offered))
    return [Entry(facts=facts, recipients=(name,), private=True, caused_by=freed_by)]


@rules.evolve(f.WorkWaiting)
def _on_reminded(state: MutableState, entry: Entry, _: f.WorkWaiting) -> None:
    state.put(replace(history_of(state, entry.recipients[0]), freed_by=0))


@rules.evolve(f.TaskDeclined, f.QuestionAsked, f.QuestionPut, f.ApprovalRequested, having="task_id")
def _on_set_aside(state: MutableState, entry: Entry, _: f.Facts) -> None:
    if not is_up_to(state.require(Task, entry.task_id), entry.sender):
        _note_freed(state, entry.sender, entry)


@rules.evolve(*TASK_ENDS)
def _on_task_end(state: MutableState, entry: Entry, facts: f.Facts) -> None:
    state.drop(OfferTurn, entry.task_id)
    if isinstance(facts, f.TaskCancelled):
        for name in state.require(Task, entry.task_id).assignees:
            _note_freed(state, name, entry)


def _note_freed(state: MutableState, name: str, cause: Entry) -> None:
    if state.roster()[name].client:
        state.put(replace(history_of(state, name), freed_by=cause.event_id))
