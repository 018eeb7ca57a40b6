"""Windows that cannot go on: limited, failed, or stuck at a prompt. Each is told of once."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rules import Rules
from intentd.kernel.world import Liveness, MutableState, State, World, set_timer, union, without
from intentd.protocol import facts as f
from intentd.protocol.names import OWNER
from intentd.protocol.workers import plausible_reset
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import APPROVAL_ENDS
from intentd.subjects.permissions.rules import pending_prompts
from intentd.subjects.tasks.records import Stake, Task
from intentd.subjects.waking.records import Stop

rules = Rules()

_PROMPT_TIMER = "stuck_at_prompt"
# How long a limit holds a window's nudges when its client does not say when it resets.
_UNKNOWN_LIMIT = timedelta(minutes=15)
_MOST_TASKS_NAMED = 20


def current(state: State, name: str, now: datetime) -> Stop | None:
    """A limit is over at its reset, even if the window has not been heard from since."""
    stop = state.get(Stop, name)
    return None if stop is None or (stop.resets_at and stop.resets_at <= now) else stop


def turn_failed(world: World, name: str, limited: bool, resets_at: datetime | None) -> list[Entry]:
    window, before = world.state.roster()[name], current(world.state, name, world.now)
    resets_at = plausible_reset(resets_at, world.now) if limited else None
    facts = f.WindowStopped(
        participant_id=name, cause="limited" if limited else "failed", resets_at=resets_at
    )
    if before is None or before.limited != limited:
        return [_telling(world.state, window, facts, window.person or OWNER)]
    still_held = not limited or (before.held_until and before.held_until > world.now)
    if still_held and resets_at in (None, before.resets_at):
        return []
    return [Entry(facts=facts, private=True)]  # the same stop, with a later end


def _telling(state: State, window: Participant, facts: f.WindowStopped, *others: str) -> Entry:
    stakes = state.find(Stake, participant=window.name, relation="assignee", active=True)
    tasks = [state.require(Task, each.task_id) for each in stakes[:_MOST_TASKS_NAMED]]
    told = without(union([task.requester for task in tasks], others), window.name)
    facts = replace(facts, tasks=tuple(task.task_id for task in tasks))
    return Entry(facts=facts, recipients=told, project=window.project)


def recover(state: State, name: str) -> list[Entry]:
    if state.get(Stop, name) is None:
        return []
    project = state.roster()[name].project
    return [Entry(facts=f.WindowRecovered(participant_id=name), project=project)]


@rules.evolve(f.WindowStopped)
def _on_stopped(state: MutableState, entry: Entry, facts: f.WindowStopped) -> None:
    if facts.cause == "at_prompt":
        set_timer(state, _PROMPT_TIMER, facts.participant_id, None)
        return
    limited = facts.cause == "limited"
    state.put(
        Stop(
            participant=facts.participant_id,
            limited=limited,
            resets_at=facts.resets_at,
            held_until=facts.resets_at or entry.at + _UNKNOWN_LIMIT if limited else None,
        )
    )


@rules.evolve(f.WindowRecovered)
def _on_recovered(state: MutableState, _: Entry, facts: f.WindowRecovered) -> None:
    state.drop(Stop, facts.participant_id)


# --- Prompts. The person has each in the queue at once, and a requester hears if it drags on. ---


@rules.evolve(f.PermissionRequested, f.QuestionPut)
def _on_prompt(state: MutableState, entry: Entry, _: f.Facts) -> None:
    pending = [each.approval_id for each in pending_prompts(state, asker=entry.sender)]
    if state.roster()[entry.sender].client and pending == [entry.approval_id]:
        set_timer(state, _PROMPT_TIMER, entry.sender, entry.at)


@rules.evolve(*APPROVAL_ENDS)
def _on_prompt_ended(state: MutableState, entry: Entry, _: f.Facts) -> None:
    ended = state.require(Approval, entry.approval_id)
    if ended.is_dialog and not pending_prompts(state, asker=ended.asker):
        set_timer(state, _PROMPT_TIMER, ended.asker, None)


@rules.timer(_PROMPT_TIMER)
def tell_of_prompt(world: World, name: str, liveness: Liveness) -> list[Entry] | datetime:
    patience = timedelta(seconds=world.settings.wake.overdue_seconds)
    prompts = pending_prompts(world.state, asker=name)
    if prompts and world.now < prompts[0].created_at + patience:
        return prompts[0].created_at + patience
    facts = f.WindowStopped(participant_id=name, cause="at_prompt")
    entry = _telling(world.state, world.state.roster()[name], facts)
    if not prompts or not entry.recipients:
        return world.now + patience
    entry.recipients = without(entry.recipients, *prompts[0].approvers)
    entry.caused_by = prompts[0].event_id
    return [entry]
