"""The kinds of hook: how each is admitted, and what its run does.

A kind's params and words are in `protocol/hooks.py`, where clients can read them too.
"""

from datetime import datetime, timedelta

from msgspec.structs import replace

from intentd.kernel import routing
from intentd.kernel.records import Participant
from intentd.kernel.rules import Rules
from intentd.kernel.world import Liveness, MutableState, Proposal, State, World, without
from intentd.protocol import hook_facts as h
from intentd.protocol.facts import MessageSent
from intentd.protocol.hooks import FollowUp, OpenTask, Remind
from intentd.protocol.intents import RequestTask
from intentd.protocol.names import OWNER
from intentd.protocol.problems import Refusal
from intentd.store.entries import EPOCH, Entry
from intentd.subjects.hooks.records import FollowUpChain, Hook
from intentd.subjects.hooks.rules import budget, table
from intentd.subjects.hooks.rules.table import HookKind
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules import machine as tasks

rules = Rules()


class RemindKind(HookKind[Remind]):
    params = Remind
    is_repeatable = True

    def prepare(self, state: State, hook: Hook, params: Remind) -> Hook:
        return replace(hook, target=params.target)

    def fire(self, world: World, hook: Hook) -> list[Entry]:
        return [table.end_of_run(hook, f"{hook.target} was reminded")]


class FollowUpKind(HookKind[FollowUp]):
    params = FollowUp
    awaits_ack = True
    is_repeatable = True

    def pace(self, world: World, hook: Hook, timing: h.Timing, first: datetime | None) -> h.Timing:
        """An agent that answers each follow-up with another must not wake itself without pause."""
        chain = world.state.get(FollowUpChain, (hook.author, hook.thread_id or ""))
        # A run that lies in the future was made while the clock was wrong.
        if chain is None or chain.last_run_at > world.now:
            return timing
        spacing = world.settings.hooks.min_spacing_seconds
        earliest = chain.last_run_at + timedelta(seconds=spacing)
        if first and first < earliest:
            raise Refusal(
                "too_frequent",
                f"Follow-ups in one chain must be at least {spacing:g} s apart.",
                f"Schedule it over {int((earliest - world.now).total_seconds()) + 1} s from now.",
            )
        if first is None and world.now < earliest:
            return replace(timing, not_before=earliest)
        return timing

    def record_run(self, state: MutableState, hook: Hook, entry: Entry) -> None:
        state.put(FollowUpChain(hook.author, hook.thread_id or "", entry.at))


class OpenTaskKind(HookKind[OpenTask]):
    params = OpenTask

    def prepare(self, state: State, hook: Hook, params: OpenTask) -> Hook:
        ruled = {name: getattr(params, name) for name in h.TaskOrder.__struct_fields__}
        return replace(hook, order=h.TaskOrder(**ruled))

    def participants(self, hook: Hook) -> tuple[str, ...]:
        assert hook.order
        return hook.order.to.participants

    def tokens_per_run(self, world: World, hook: Hook, estimate: int | None) -> int:
        assert hook.order
        if hook.starts_workers:
            return hook.order.tokens or world.settings.workers.task_tokens
        return super().tokens_per_run(world, hook, estimate)

    def payer(self, author: Participant, hook: Hook) -> str:
        return (
            budget.workers_account(author.person or OWNER) if hook.starts_workers else author.name
        )

    def needs_approval(self, world: World, hook: Hook) -> bool:
        return hook.starts_workers and world.state.roster()[hook.author].kind == "agent"

    def approvers(self, world: World, hook: Hook) -> tuple[str, ...]:
        if hook.starts_workers:
            return (world.state.roster()[hook.author].person or OWNER,)
        return super().approvers(world, hook)

    def require_rights(self, world: World, author: Participant, hook: Hook) -> None:
        assert hook.order
        if hook.starts_workers:
            routing.require_within(author, hook.order.to.project or author.project)
            if author.is_host or author.worker_of:
                detail = "Neither an outside AI nor a worker may schedule workers."
                raise Refusal("not_permitted", detail, "Tell the user what you wanted to schedule.")
        for task_id in filter(None, (*hook.order.depends_on, hook.order.follow_up_of)):
            needed = world.state.get(Task, task_id)
            if needed is None or not tasks.sees_task(author, needed):
                raise table.out_of_reach(f"There is no task {task_id} that you can see.")

    def could_be_acked(self, state: State, hook: Hook, liveness: Liveness) -> bool:
        """A task for a role waits for a window to open. A closed window has not ignored it."""
        assert hook.order
        for run in hook.recent_runs if hook.order.to.selects else ():
            [task] = state.find(Task, event_id=run.event_id)
            had_the_chance = (
                not state.roster()[name].client
                or (liveness.last_present_at(name) or EPOCH) > task.created_at
                for name in run.readers
            )
            if task.status != "open" or not any(had_the_chance):
                return False
        return True

    def fire(self, world: World, hook: Hook) -> list[Entry]:
        return []  # `open_task` ends the run


@rules.react(h.HookFired)
def open_task(world: World, entry: Entry) -> list[Entry]:
    """A `request_task` hook's run is its author's request, decided as things stand now."""
    hook = world.state.require(Hook, entry.hook_id)
    order = hook.order
    if order is None:
        return []
    ruled = (name for name in order.__struct_fields__ if name != "to")
    body = RequestTask(title="", **{name: getattr(order, name) for name in ruled})
    if hook.starts_workers:  # the cap that was approved, whatever the setting is by now
        body.tokens = hook.tokens_per_run
    author = world.state.roster()[hook.author]
    # Nobody is there to choose again, so a task for a role waits for the first that matches.
    to = replace(order.to, queue=order.to.queue or order.to.selects)
    try:
        [request] = tasks.request(world, Proposal(sender=author, body=body, to=to))
    except Refusal as refusal:
        reason = f"its task could not be opened: {refusal.detail.rstrip('.')}"
        if not hook.goes_on:
            return [table.failure(hook, reason, tell_owner=False)]
        return [table.failed_run(hook, reason, recipients=(hook.author,))]
    request.sender, request.priority = author.name, hook.priority
    request.hook_id, request.quotes, request.caused_by = hook.hook_id, hook.event_id, None
    assert isinstance(entry.facts, h.HookFired)
    notes = [_note_on(request, each) for each in entry.facts.signal_texts]
    return [request, *notes, table.end_of_run(hook, f"it opened {request.task_id}")]


def _note_on(request: Entry, signal: h.SignalText) -> Entry:
    """A signal's text goes to whoever is offered the task, as a note from the signal's sender."""
    return Entry(
        facts=MessageSent(wake=False, kept=True),
        sender=signal.sender,
        recipients=without(request.recipients, signal.sender),
        wakes=False,
        project=request.project,
        task_id=request.task_id,
        thread_id=request.thread_id,
        quotes=signal.event_id,
    )
