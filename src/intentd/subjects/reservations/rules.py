"""Path reservations: advisory claims on parts of a project."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import product

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rights import keeps
from intentd.kernel.routing import known_project, require_within
from intentd.kernel.rules import Rules, Stage
from intentd.kernel.world import Liveness, MutableState, Proposal, State, World, set_timer
from intentd.protocol import facts as f
from intentd.protocol.intents import ReleasePaths, ReservePaths
from intentd.protocol.problems import Refusal, invalid
from intentd.protocol.taint import Taint
from intentd.store.entries import Entry
from intentd.subjects.reservations import globs
from intentd.subjects.reservations.records import Reservation
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import HOLDERS_LEAVE, require_assignee, task_of

rules = Rules()

RESERVATION_TIMER = "reservation"
MAX_PATHS_HELD = 200

# The most pairs of path parts that one intent may compare, since every other write waits.
_MOST_COMPARISONS = 50_000


# --- Reserving ---


@rules.decide(ReservePaths)
def reserve(world: World, proposal: Proposal[ReservePaths]) -> list[Entry]:
    sender, seconds = proposal.sender, proposal.body.ttl_seconds
    paths = _normalised(proposal.body.paths)
    task = task_of(proposal) if proposal.about(Task) else None
    if task:
        require_assignee(task, sender.name)
    else:
        seconds = seconds or world.settings.policy.reservation_ttl_seconds
    named = known_project(world.state, proposal.body.project)
    project = sender.project or named or (task.project if task else None)
    if named not in (None, project):
        raise Refusal("not_permitted", f"You reserve only in {project}.", "Leave out `project`.")
    require_within(sender, project)
    held = world.state.find(Reservation, project=project)
    mine = {path for each in held if each.holder == sender.name for path in each.paths}
    if len(mine.union(paths)) > MAX_PATHS_HELD:
        raise Refusal(
            "wrong_state",
            f"You may hold at most {MAX_PATHS_HELD} globs.",
            "Release some, or reserve their folder.",
        )
    ignore_case = proposal.body.ignore_case
    others = [each for each in held if each.holder != sender.name]
    _require_free(world.state, paths, others, ignore_case)
    expires_at = world.now + timedelta(seconds=seconds) if seconds else None
    facts = f.PathsReserved(
        paths=paths, project=project, expires_at=expires_at, ignore_case=ignore_case
    )
    return [_entry(project, task, facts)]


def _require_free(
    state: State, paths: tuple[str, ...], others: list[Reservation], ignore_case: bool
) -> None:
    comparisons = 0
    for other in others:
        # On a team, two names are one file if they are so on either holder's disk.
        loosely = ignore_case or other.ignore_case
        for wanted, taken in product(paths, other.paths):
            pair = globs.spelling(wanted, loosely), globs.spelling(taken, loosely)
            if globs.part_ways(*pair):
                continue
            if globs.overlap(*pair):
                # A refusal hands over no taint, so it quotes no words that may carry one.
                shown = "a path" if _taint_of(state, other) else f"`{taken}`"
                raise Refusal(
                    "path_reserved",
                    f"`{wanted}` overlaps {shown}: {describe(other)}.",
                    f"Work elsewhere meanwhile, or ask {other.holder} to release it.",
                    holder=other.holder,
                )
            comparisons += (wanted.count("/") + 1) * (taken.count("/") + 1)
            if comparisons > _MOST_COMPARISONS:
                raise Refusal(
                    "too_large",
                    "These globs take too long to compare with those that are reserved.",
                    "Reserve fewer at a time, or start each with its folder.",
                )


@rules.evolve(f.PathsReserved)
def _on_reserved(state: MutableState, entry: Entry, facts: f.PathsReserved) -> None:
    # Reserving again renews.
    _let_go(state, facts.paths, holder=entry.sender, project=facts.project)
    state.put(
        Reservation(
            event_id=entry.event_id,
            holder=entry.sender,
            paths=facts.paths,
            project=facts.project,
            task_id=entry.task_id,
            expires_at=facts.expires_at,
            ignore_case=facts.ignore_case,
        )
    )
    set_timer(state, RESERVATION_TIMER, str(entry.event_id), facts.expires_at)


@rules.evolve(f.ParticipantAdopted)
def _on_adopted(state: MutableState, _: Entry, facts: f.ParticipantAdopted) -> None:
    for each in state.find(Reservation, holder=facts.participant_id):
        state.put(replace(each, holder=facts.into))


# --- Releasing ---


@rules.decide(ReleasePaths)
def release(world: World, proposal: Proposal[ReleasePaths]) -> list[Entry]:
    sender, task = proposal.sender, proposal.about(Task)
    holder = proposal.body.holder or sender.name
    if holder != sender.name and not keeps(sender, world.state.roster().get(holder)):
        raise Refusal("not_permitted", "You may release only your own paths.", f"Ask {holder}.")
    held = {
        path: each
        for each in world.state.find(Reservation, holder=holder)
        if task is None or each.task_id == task.task_id
        for path in each.paths
    }
    wanted = _normalised(proposal.body.paths)
    paths = tuple(
        path
        for path, each in held.items()
        if not wanted or path in wanted or _covers(wanted, path, each.ignore_case)
    )
    if not paths:
        raise Refusal(
            "wrong_state",
            f"{holder} holds {'no such paths' if held else 'no paths'}.",
            f"Held: {', '.join(held)}." if held else "Nothing more is needed.",
        )
    return [
        _entry(
            world.state.roster()[holder].project, task, f.PathsReleased(holder=holder, paths=paths)
        )
    ]


@rules.evolve(f.PathsReleased)
def _on_released(state: MutableState, _: Entry, facts: f.PathsReleased) -> None:
    _let_go(state, facts.paths, holder=facts.holder)


# --- Lapsing ---


@rules.timer(RESERVATION_TIMER)
def expire(world: World, event_id: str, _: Liveness) -> list[Entry]:
    return [_lapse(world, world.state.require(Reservation, int(event_id)), "its time is up")]


@rules.react(*HOLDERS_LEAVE, stage=Stage.SETTLE)
def release_with_task(world: World, entry: Entry) -> list[Entry]:
    task = world.state.require(Task, entry.task_id)
    return [
        _lapse(world, each, f"{task.task_id} is {task.status if task.is_final else 'not theirs'}")
        for each in world.state.find(Reservation, task_id=task.task_id)
        if task.is_final or each.holder not in task.assignees
    ]


def _lapse(world: World, reservation: Reservation, reason: str) -> Entry:
    facts = f.ReservationEnded(
        holder=reservation.holder,
        paths=reservation.paths,
        reason=reason,
        taint=_taint_of(world.state, reservation),
    )
    task = world.state.get(Task, reservation.task_id) if reservation.task_id else None
    return _entry(reservation.project, task, facts, reservation.event_id)


@rules.evolve(f.ReservationEnded)
def _on_ended(state: MutableState, entry: Entry, facts: f.ReservationEnded) -> None:
    _let_go(state, facts.paths, event_id=entry.caused_by)


# --- Warning an editor ---


def in_the_way(state: State, editor: Participant, path: str) -> Reservation | None:
    """Someone else's reservation that covers `path`."""
    if not editor.belongs_to(editor.project):  # confined to several projects, and in none
        return None
    for each in state.find(Reservation, project=editor.project):
        if each.holder != editor.name and _covers(each.paths, path, each.ignore_case):
            return each
    return None


def describe(reservation: Reservation) -> str:
    purpose = f" for {reservation.task_id}" if reservation.task_id else ""
    until = f" until {reservation.expires_at:%H:%M} UTC" if reservation.expires_at else ""
    return f"{reservation.holder} has reserved it{purpose}{until}"


# --- What these rules share ---


def _normalised(paths: Iterable[str]) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(glob for path in paths for glob in globs.normalise(path)))
    except ValueError as error:
        raise invalid(f"`paths`: {error}.") from None


def _covers(patterns: Iterable[str], path: str, ignore_case: bool) -> bool:
    file = globs.spelling(path, ignore_case)
    return any(globs.covers(globs.spelling(each, ignore_case), file) for each in patterns)


def _entry(
    project: str | None, task: Task | None, facts: f.Facts, caused_by: int | None = None
) -> Entry:
    """It has no recipients: others learn of a reservation when they run into it."""
    return Entry(
        facts=facts,
        project=task.project if task else project,
        task_id=task.task_id if task else None,
        thread_id=task.thread_id if task else None,
        caused_by=caused_by,
    )


def _taint_of(state: State, reservation: Reservation) -> Taint | None:
    """The taint that the holder may have had when it wrote the paths."""
    holder = state.require(Participant, reservation.holder)
    if holder.taint and holder.tainted_event_id < reservation.event_id:
        return holder.taint
    former, cleared_event_id = holder.former_taint or (None, 0)
    return former if reservation.event_id < cleared_event_id else None


def _let_go(state: MutableState, paths: tuple[str, ...], **whose: object) -> None:
    for each in state.find(Reservation, **whose):
        kept = tuple(path for path in each.paths if path not in paths)
        if not kept:
            state.drop(Reservation, each.event_id)
            set_timer(state, RESERVATION_TIMER, str(each.event_id), None)
        elif kept != each.paths:
            state.put(replace(each, paths=kept))
