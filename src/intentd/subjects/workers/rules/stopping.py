"""What others do to a worker: deciding on it, pausing it, stopping it, or taking its task away."""

from msgspec.structs import replace

from intentd.kernel.records import Participant
from intentd.kernel.rules import Decider, Rules, Stage
from intentd.kernel.world import Proposal, State, World
from intentd.protocol import facts as f
from intentd.protocol import worker_facts as w
from intentd.protocol.intents import AskQuestion, Body, RequestPermission
from intentd.protocol.problems import Refusal
from intentd.protocol.workers import Outcome
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.participants.rules import retire
from intentd.subjects.permissions.rules import cancel_prompts
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules import machine as tasks
from intentd.subjects.waking.rules.nudges import is_paused
from intentd.subjects.workers.records import Job, Worker
from intentd.subjects.workers.rules import caps, life

rules = Rules()


def stop(state: State, sender: Participant, worker: Worker) -> list[Entry]:
    requester = state.require(Task, worker.task_id).requester
    if not (sender.is_owner or sender.name in (worker.person, requester)):
        raise Refusal(
            "not_permitted",
            f"Only the requester of {worker.task_id}, or its person, may stop {worker.worker_id}.",
            "Send its requester a message.",
        )
    if worker.state == "ended":
        detail = f"{worker.worker_id} has already ended ({worker.outcome})."
        raise Refusal("wrong_state", detail, "Nothing more is needed.")
    entry = _stopped_by(state, sender.name, worker, f"{sender.name} stopped it")
    entry.sender = sender.name
    return [entry]


def _stopped_by(state: State, name: str, worker: Worker, reason: str) -> Entry:
    """A requester hears when a holder leaves. If nobody held the task yet, it must hear of this."""
    entry, task = life.ended(state, worker, "stopped", reason), state.require(Task, worker.task_id)
    if not task.assignees and task.requester != name:
        entry.recipients = (task.requester,)
    return entry


# --- Its task goes ---


@rules.react(
    *tasks.TASK_ENDS, f.TaskDeclined, f.TaskReassigned, f.TaskHandedOver, stage=Stage.SETTLE
)
def end_with_task(world: World, entry: Entry) -> list[Entry]:
    state, facts = world.state, entry.facts
    job = state.get(Job, entry.task_id)
    if job is None:
        return []
    task, worker = state.require(Task, job.task_id), life.current_worker(state, job.task_id)
    if task.is_final:
        reason = f"its task is {task.status}"
    elif isinstance(facts, f.TaskReassigned):
        reason = "its task was reassigned"
    elif isinstance(facts, f.TaskHandedOver) and facts.leaves_workers:
        reason = f"{facts.into} has adopted its task"
    elif isinstance(facts, f.TaskDeclined) and worker and entry.sender == worker.worker_id:
        reason = "it handed its task back"
    else:
        return []
    outcome: Outcome = "done" if task.status == "completed" else "stopped"
    entries = [life.ended(state, worker, outcome, reason)] if worker else []
    return entries + life.void_question(state, job, reason)


@rules.react(*tasks.TASK_ENDS, stage=Stage.SETTLE)
def cancel_helpers(world: World, entry: Entry) -> list[Entry]:
    """Nobody is left to read what a worker's own workers would hand in."""
    if world.state.get(Job, entry.task_id) is None:
        return []
    helpers = world.state.find(Job, parent=entry.task_id)
    found = (world.state.require(Task, each.task_id) for each in helpers)
    return [tasks.about(task, f.TaskCancelled()) for task in found if not task.is_final]


@rules.react(f.TokensRevoked)
def stop_revoked(world: World, entry: Entry) -> list[Entry]:
    assert isinstance(entry.facts, f.TokensRevoked)
    name = entry.facts.participant_id
    return [
        _stopped_by(world.state, entry.sender, each, f"the tokens of {name} were revoked")
        for each in life.live_workers(world.state)
        if each.state != "ended" and name in (each.worker_id, each.person)
    ]


# --- After a worker ---


@rules.react(w.WorkerEnded, w.WorkerExited, w.WorkerWaiting)
def clear_up(world: World, entry: Entry) -> list[Entry]:
    """A prompt does not outlive its process, nor a question on a worker that worker."""
    facts, state = entry.facts, world.state
    assert isinstance(facts, w.WorkerEnded | w.WorkerExited | w.WorkerWaiting)
    worker, entries = state.require(Worker, facts.worker_id), []
    if worker.process in (None, "ending"):
        entries += cancel_prompts(state, worker.worker_id, "its worker's process has stopped")
    if isinstance(facts, w.WorkerEnded) and facts.outcome == "stopped":
        job = life.job_of(state, worker)
        if job.worker_id == worker.worker_id:
            entries += life.void_question(state, job, "its worker has ended")
    participant = state.get(Participant, worker.worker_id)
    if not worker.live and participant and participant.worker_of and not participant.retired:
        entries.append(retire(participant))
    return entries


@rules.react(w.WorkerEnded, *approvals.APPROVAL_ENDS, stage=Stage.CALL_OUT)
def drop_task(world: World, entry: Entry) -> list[Entry]:
    """With no worker to follow, the task is open again. Its worktree stays for the next."""
    state = world.state
    job = state.get(Job, entry.task_id) if entry.task_id else None
    if job is None or job.is_asking or life.current_worker(state, job.task_id):
        return []
    task = state.require(Task, job.task_id)
    if task.is_final or task.status == "submitted":
        return []
    holders = (name for name in task.assignees if state.roster()[name].worker_of)
    return [tasks.about(task, f.TaskDropped(assignee=name)) for name in holders]


# --- Decisions ---


@rules.react(f.ApprovalAnswered)
def follow_decision(world: World, entry: Entry) -> list[Entry]:
    state = world.state
    if (found := life.asked_job(state, entry)) is None:
        return []
    (job, asked), approved = found, life.is_approved(entry.facts)
    worker = state.require(Worker, job.worker_id)
    if asked.question == "go_on":
        reason = f"{entry.sender} let it go on"
        return [life.new_worker(state, job, worker.client, reason, worker.session)] * approved
    if not approved:
        refused = life.ended(state, worker, "stopped", f"{entry.sender} did not allow it")
        refused.recipients = (job.requester,) if job.requester != entry.sender else ()
        refused.quotes = entry.quotes  # the text of a rule that denies it
        return [refused]
    agreed = f"{entry.sender} agreed to the config"
    return [life.queued_again(state, worker, agreed)] if asked.question == "config" else []


@rules.extend(RequestPermission)
@rules.extend(AskQuestion)
def _of_worker(ask: Decider, world: World, proposal: Proposal[Body]) -> list[Entry]:
    """A worker's prompt has no dialog to fall back on, so it waits as long as the worker does."""
    entries = ask(world, proposal)
    if proposal.sender.worker_of and (terms := entries[0].facts.opens):
        lasting = replace(terms, expires_at=None)
        entries[0].facts = replace(entries[0].facts, opens=lasting, lasts_while_open=False)
    return entries


@rules.react(*approvals.APPROVAL_ENDS)
def after_prompt(world: World, entry: Entry) -> list[Entry]:
    state = world.state
    prompt = state.require(Approval, entry.approval_id)
    worker = state.get(Worker, prompt.asker) if prompt.is_dialog else None
    if worker is None or worker.state == "ended":
        return []
    entries = []
    if prompt.status == "rejected":  # most clients have no way to give their model the reason
        forwarded = f.ItemForwarded(
            item=entry.event_id, item_kind=entry.facts.KIND, author=entry.sender
        )
        entries.append(
            Entry(
                facts=forwarded,
                recipients=(worker.worker_id,),
                wakes=False,
                private=True,
                approval_id=prompt.approval_id,
                quotes=entry.event_id,
            )
        )
    if worker.prompt_id == prompt.approval_id and worker.process == "parked":
        entries.append(life.queued_again(state, worker, f"{prompt.approval_id} is {prompt.status}"))
    return entries


# --- Pauses ---


def is_held(state: State, worker: Worker) -> bool:
    if worker.worker_id in state.roster():
        return is_paused(state, worker.worker_id)
    return is_paused(state, worker.person)


@rules.react(f.WakesPaused, f.WakesResumed)
def follow_pause(world: World, entry: Entry) -> list[Entry]:
    state, entries = world.state, []
    for worker in life.live_workers(state):
        if is_held(state, worker):
            if worker.process in ("working", "parked"):
                entries.append(life.waiting(state, worker, "pause"))
        elif worker.waits_on == "pause" and caps.has_submitted(state, worker):
            entries.append(life.waiting(state, worker, "review"))
        elif worker.waits_on == "pause":
            entries.append(life.queued_again(state, worker, "the pause is over"))
    return entries
