"""Admitting, moving and cancelling hooks. A rejection is recorded, never silent."""

from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from msgspec.structs import replace

from intentd.kernel import routing
from intentd.kernel.records import Participant
from intentd.kernel.rights import sees_participant
from intentd.kernel.rules import Rules
from intentd.kernel.world import Proposal, State, World, next_id, without
from intentd.protocol import facts as f
from intentd.protocol import hook_facts as h
from intentd.protocol.decoding import validate
from intentd.protocol.hooks import HOOK_KINDS
from intentd.protocol.intents import Body, CancelHook, RescheduleHook, ScheduleHook
from intentd.protocol.masks import REDACTED
from intentd.protocol.names import fold, nearest
from intentd.protocol.problems import Refusal, invalid
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import ApprovalSubject, Terms, Texts
from intentd.subjects.hooks.records import Hook, LiveHooks
from intentd.subjects.hooks.rules import budget, schedules, table
from intentd.subjects.messages.records import Thread
from intentd.subjects.messages.rules import sees_thread
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task

rules = Rules()


_APPROVAL_GRACE = timedelta(hours=1)


class _Admitted(NamedTuple):
    schedule: h.Timing
    next_run_at: datetime | None
    reserved_runs: dict[date, int]
    opens: f.ApprovalTerms | None
    payer: str | None


@rules.decide(ScheduleHook)
def schedule(world: World, proposal: Proposal[ScheduleHook]) -> list[Entry]:
    """The checks run in the order that docs/hooks.md gives. The first that fails is the answer."""
    author, body, thread = proposal.sender, proposal.body, proposal.about(Thread)
    kind = fold(body.kind[:40])
    # If the author may not see the thread, the rejection is not recorded in that thread.
    scope = thread if thread and sees_thread(author, thread) else None
    hook = Hook(
        hook_id=next_id(world.state, "h"),
        event_id=0,
        last_event_id=0,
        author=author.name,
        kind=kind,
        status="pending",
        project=scope.project if scope else author.project,
        task_id=scope.task_id if scope else None,
        thread_id=scope.thread_id if scope else None,
        needs_approval=body.requires_approval or kind in world.settings.hooks.approval_kinds,
    )
    cause = scope.event_id if scope else None
    try:
        if body.params is None:  # screening removes params that it could not check
            _require_harmless(proposal.sensitive)
        hook = _with_params(world, author, hook, body)
        timing, first = _timing(world, author, body.schedule, body.missed)
        if thread and not scope:
            raise table.out_of_reach(f"You have no part in {thread.task_id or thread.thread_id}.")
        admitted = _admit(world, author, hook, timing, first, proposal.sensitive)
        table.KINDS[kind].require_runnable(body.params)
    except Refusal as refusal:
        rejected = h.HookScheduled(kind=kind, rejection=_rejection(refusal))
        return [table.about(hook, rejected, caused_by=cause)]
    facts = h.HookScheduled(
        kind=kind,
        target=hook.target,
        task=hook.order,
        call=hook.call,
        tokens_per_run=hook.tokens_per_run,
        **admitted._asdict(),
    )
    return [_entry(world, hook, facts, cause)]


@rules.decide(RescheduleHook)
def reschedule(world: World, proposal: Proposal[RescheduleHook]) -> list[Entry]:
    hook = _own_hook(proposal)
    author = world.state.roster()[hook.author]
    assert hook.timing
    try:
        asked = schedules.amended(hook, proposal.body.schedule)
        timing, first = _timing(world, author, asked, hook.timing.missed)
        admitted = _admit(world, author, hook, timing, first)
    except Refusal as refusal:
        refused = h.HookRescheduled(rejection=_rejection(refusal))
        return [table.about(hook, refused, caused_by=hook.last_event_id)]
    facts = h.HookRescheduled(
        previous_run_at=hook.next_run_at,
        call=table.KINDS[hook.kind].moved(world.state, hook).call,
        tokens_per_run=hook.tokens_per_run,
        **admitted._asdict(),
    )
    entry = _entry(world, hook, facts, hook.last_event_id)
    if proposal.sender.name != author.name:
        entry.recipients = (*without(entry.recipients, proposal.sender.name), author.name)
    return [entry, *table.void_approval(world.state, hook, "its hook was rescheduled")]


@rules.decide(CancelHook)
def cancel(world: World, proposal: Proposal[CancelHook]) -> list[Entry]:
    hook, name = _own_hook(proposal), proposal.sender.name
    entry = table.about(
        hook,
        h.HookWithdrawn(reason=f"{name} cancelled it"),
        recipients=without([hook.author], name),
        wakes=False,
        caused_by=hook.last_event_id,
    )
    return [entry, *table.void_approval(world.state, hook, "its hook is cancelled")]


def _own_hook(proposal: Proposal[Body]) -> Hook:
    hook, sender, kind = proposal.about(Hook), proposal.sender, proposal.body.KIND
    if hook is None:
        raise invalid(f"{kind} needs `hook_id`.")
    if sender.name != hook.author and not sender.is_owner:
        raise Refusal(
            "not_permitted",
            f"Only the author of {hook.hook_id} may move or cancel it.",
            "Send its author a message.",
        )
    table.require_move(hook, kind)
    return hook


def _entry(world: World, hook: Hook, facts: f.Facts, cause: int | None) -> Entry:
    return table.about(
        hook,
        facts,
        recipients=facts.opens.approvers if facts.opens else (),
        approval_id=next_id(world.state, "a") if facts.opens else None,
        caused_by=cause,
    )


def _rejection(refusal: Refusal) -> f.Rejection:
    return f.Rejection(refusal.code, refusal.detail, refusal.hint)


def _with_params(world: World, author: Participant, hook: Hook, body: ScheduleHook) -> Hook:
    if hook.kind not in HOOK_KINDS:
        near = nearest(hook.kind, HOOK_KINDS)
        raise Refusal(
            "unknown_hook_kind",
            f"{hook.kind!r} is not a kind of hook.",
            f"Did you mean `{near}`? " * bool(near) + f"The kinds are: {', '.join(HOOK_KINDS)}.",
        )
    kind, shape, roster = table.KINDS[hook.kind], HOOK_KINDS[hook.kind], world.state.roster()
    try:
        params = validate(body.params, shape, at=".params")
    except Refusal as refusal:
        hint = f"The params of {hook.kind} are: {', '.join(shape.__struct_encode_fields__)}."
        raise Refusal("invalid_params", refusal.detail, hint) from None
    hook = kind.prepare(world.state, hook, params)
    for name in kind.participants(hook):
        if name not in roster:
            unknown = routing.unknown_recipient(roster, author, name)
            raise Refusal("invalid_params", unknown.detail, unknown.hint)
    return replace(hook, tokens_per_run=kind.tokens_per_run(world, hook, body.token_estimate))


def _timing(
    world: World, author: Participant, given: Any, missed: Any
) -> tuple[h.Timing, datetime | None]:
    timing, first = schedules.resolve(
        given, world.now, world.settings.hooks, missed, may_be_endless=author.kind == "human"
    )
    if timing.when:
        timing = replace(timing, when=schedules.checked_condition(world.state, author, timing.when))
    return timing, first


def _admit(
    world: World,
    author: Participant,
    hook: Hook,
    timing: h.Timing,
    first: datetime | None,
    sensitive: tuple[str, ...] = (),
) -> _Admitted:
    """Rights, content, cadence and budget, for a new hook or (with an `event_id`) a moved one."""
    _require_rights(world, author, hook, timing)
    _require_harmless(sensitive)
    timing = _paced(world, author, hook, timing, first)
    kind, terms = table.KINDS[hook.kind], None
    payer = kind.payer(author, hook)
    runs: dict[date, int] = {}
    if author.kind == "agent" and hook.tokens_per_run:
        runs = budget.runs_by_day(world, timing, first)
        budget.require_room(world, payer, runs, hook)
    if hook.needs_approval or kind.needs_approval(world, hook):
        holders = kind.approvers(world, hook)
        lifetime = timedelta(seconds=world.settings.policy.approval_ttl_seconds)
        due = first or timing.until or world.now + lifetime
        approvers = without(holders, author.name) or holders
        terms = f.ApprovalTerms("hook", approvers, due + _APPROVAL_GRACE, asker=author.name)
    return _Admitted(timing, first, runs, terms, None if payer == author.name else payer)


def _require_harmless(sensitive: tuple[str, ...]) -> None:
    if sensitive:
        raise Refusal(
            "sensitive_params",
            f"The hook would keep sensitive content in the log: {'; '.join(sensitive)}.",
            "Leave it out, and say where it can be found instead.",
        )


def _require_rights(world: World, author: Participant, hook: Hook, timing: h.Timing) -> None:
    state, kind = world.state, table.KINDS[hook.kind]
    if hook.task_id:
        task = state.require(Task, hook.task_id)
        if not sees_task(author, task):
            raise table.out_of_reach(f"You have no part in {task.task_id}.")
        if task.is_final and not schedules.awaits_end_of(timing, task):
            raise Refusal(
                "not_permitted",
                f"{task.task_id} is {task.status}, and a task's hooks end with it.",
                "Leave out the task and its thread.",
            )
    for name in kind.participants(hook):
        if not sees_participant(author, state.roster()[name]):
            raise table.out_of_reach(f"{name} is in another project.")
    kind.require_rights(world, author, hook)


def _paced(
    world: World, author: Participant, hook: Hook, timing: h.Timing, first: datetime | None
) -> h.Timing:
    settings, cron = world.settings.hooks, schedules.cron_of(timing)
    spacing = settings.min_spacing_seconds
    end = timing.until or world.now + timedelta(days=settings.horizon_days)
    if cron and (gap := cron.shortest_gap_seconds(world.now, end)) < spacing:
        raise Refusal(
            "too_frequent",
            f"Its runs are {gap:g} s apart, and must be at least {spacing:g} s apart.",
            "Spread the runs out.",
        )
    if author.kind != "agent":
        return timing
    timing = table.KINDS[hook.kind].pace(world, hook, timing, first)
    live = world.state.get(LiveHooks, author.name)
    if not hook.event_id and (live.count if live else 0) >= settings.max_pending:
        raise Refusal(
            "too_frequent",
            f"You already have {settings.max_pending} pending hooks, which is the most allowed.",
            "Cancel one, or wait until one has run.",
        )
    return timing


def _terms(state: State, approval: Approval, texts: Texts) -> Terms:
    """The hook's params, with the schedule that this approval covers."""
    hook, opening = state.require(Hook, approval.hook_id), texts.body(approval.event_id)
    proposal = opening if hook.event_id == approval.event_id else texts.content(hook.event_id)
    covered = ("text", "schedule", "next_run_at", "tokens_per_run", "call")
    shown = {"kind": hook.kind, "params": proposal.get("params", REDACTED)}
    shown |= {name: opening[name] for name in covered if name in opening}
    if hook.starts_workers:
        shown["most_tokens"] = sum(opening.get("reserved_runs", {}).values()) * hook.tokens_per_run
    return f"{hook.kind} hook {hook.hook_id}", shown


# Approving wakes nobody, since the run follows.
ApprovalSubject(
    name="hook",
    described_as="{asker}'s hook",
    announced_as="{asker} wants to schedule something",
    terms=_terms,
    is_for_own_person=lambda state, it: state.require(Hook, it.hook_id).starts_workers,
    approving_wakes=False,
)
