"""Who may start a worker, and the job that a request for one opens."""

from typing import Any

from msgspec.structs import replace

from intentd.kernel import routing
from intentd.kernel.records import Participant
from intentd.kernel.rules import Decider, Rules, Stage
from intentd.kernel.world import MutableState, Proposal, State, World
from intentd.protocol import facts as f
from intentd.protocol import intents as i
from intentd.protocol import worker_facts as w
from intentd.protocol.names import OWNER
from intentd.protocol.problems import Refusal
from intentd.protocol.rules import Rule
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import ApprovalSubject, Terms, Texts
from intentd.subjects.standing_rules import rules as standing
from intentd.subjects.standing_rules.matching import file_of, ruling_on
from intentd.subjects.standing_rules.records import Deed, RuleUse, StandingRule
from intentd.subjects.tasks.records import Task
from intentd.subjects.workers.records import Job, Worker
from intentd.subjects.workers.rules import life

rules = Rules()

_MAY_START = Rule(effect="allow", workers=True)

_CAP_WORDS = {
    "tokens": "has used all its tokens",
    "seconds": "has used all its time",
    "daily_tokens": "has reached the day's cap on workers' tokens",
}


@rules.extend(i.RequestTask)
@rules.extend(i.ReassignTask)
def _for_workers(decide: Decider, world: World, proposal: Proposal[i.Body]) -> list[Entry]:
    sender, to = proposal.sender, proposal.to
    for name in to.participants if to else ():
        if name in world.settings.workers.clients and name not in world.state.roster():
            hint = routing.new_worker_hint(name)
            raise Refusal("unknown_recipient", f"Nobody is named `{name}`.", hint)
    if to and to.workers:
        routing.require_within(sender, to.project or sender.project)
        if sender.is_host:
            raise _not_permitted("An outside AI starts no workers.")
        if (parent := _job_held_by(world.state, sender)) and parent.parent:
            raise _not_permitted("A worker that another worker started cannot start more.")
    return decide(world, proposal)


def _not_permitted(detail: str) -> Refusal:
    return Refusal("not_permitted", detail, "Do it yourself, or ask whoever gave you the task.")


def _job_held_by(state: State, who: Participant) -> Job | None:
    return life.job_of(state, state.require(Worker, who.name)) if who.worker_of else None


@rules.react(f.TaskRequested, f.TaskReassigned)
def open_job(world: World, entry: Entry) -> list[Entry]:
    facts, state = entry.facts, world.state
    assert isinstance(facts, f.TaskRequested | f.TaskReassigned)
    if not facts.to.workers:
        return []
    task, sender = state.require(Task, entry.task_id), state.roster()[entry.sender]
    parent, settings = _job_held_by(state, sender), world.settings.workers
    requested = w.WorkersRequested(
        clients=facts.to.workers,
        person=sender.person or OWNER,
        requester=sender.name,
        request=entry.event_id,
        # Two homes may share a repository, and a restored one gives out its ids again.
        key=f"{task.task_id}-{entry.hash[:6]}",
        tokens=facts.tokens or settings.task_tokens,
        seconds=float(settings.task_seconds),
        in_project=task.project or routing.known_project(state, facts.to.project),
        here=isinstance(facts, f.TaskRequested) and facts.here,
        is_scheduled=entry.hook_id is not None,
        parent=parent.task_id if parent else None,
        taken_from=facts.taken_from if isinstance(facts, f.TaskReassigned) else None,
    )
    return [life.about(state, task.task_id, requested)]


@rules.evolve(w.WorkersRequested)
def _on_requested(state: MutableState, entry: Entry, facts: w.WorkersRequested) -> None:
    assert entry.task_id
    job = Job(
        task_id=entry.task_id,
        event_id=entry.event_id,
        request=facts.request,
        key=facts.key,
        person=facts.person,
        requester=facts.requester,
        project=facts.in_project,
        clients=facts.clients,
        here=facts.here,
        is_scheduled=facts.is_scheduled,
        parent=facts.parent,
        taken_from=facts.taken_from,
        token_cap=facts.tokens,
        token_step=facts.tokens,
        seconds_cap=facts.seconds,
        seconds_step=facts.seconds,
    )
    before = state.get(Job, entry.task_id)
    if before and before.person == job.person and (before.folder or _has_process(state, before)):
        job = replace(job, **{name: getattr(before, name) for name in _WITH_THE_WORKTREE})
    elif before:
        job = replace(job, here=before.here, taken_from=job.taken_from or before.taken_from)
        job = replace(job, request=before.request) if before.here else job
    state.put(job)


# What a task that is reassigned to other workers keeps.
_WITH_THE_WORKTREE = (
    *("request", "key", "project", "here", "taken_from", "agreed", "runner_id", "folder"),
    *("target", "base", "snapshot", "changed_files", "is_whole", "saved_event_id"),
    *("has_failed", "catch_up", "reviews_work_of"),
)


def _has_process(state: State, job: Job) -> bool:
    return any(each.process for each in state.find(Worker, task_id=job.task_id))


@rules.react(w.WorkersRequested)
def admit(world: World, entry: Entry) -> list[Entry]:
    """A person's request is admitted, and so is a hook's, which a person made or approved."""
    state = world.state
    job = state.require(Job, entry.task_id)
    requester = state.roster()[job.requester]
    entries = [life.new_worker(state, job, job.clients[0])]
    if requester.kind == "human" or job.is_scheduled:
        return entries
    is_usual = (
        job.project is not None
        and job.project == requester.project
        and job.token_step <= world.settings.workers.task_tokens
    )
    grantable = is_usual and requester.taint is None
    ruling = ruling_on(state, world.now, _deed(job, grantable=grantable))
    if ruling is None or ruling.decision == "rejected":
        asked = life.asking(state, job, requester.name, question="start", grantable=grantable)
        asked.facts = replace(asked.facts, taint=requester.taint)
        entries.append(standing.ruled(asked, ruling))
    else:
        entries[0].facts = replace(entries[0].facts, rule_id=ruling.rule_ids[0])
    return entries


@rules.evolve(w.WorkerQueued)
def _on_allowed(state: MutableState, entry: Entry, facts: w.WorkerQueued) -> None:
    if facts.rule_id:
        state.put(RuleUse(entry.event_id, facts.rule_id))


def _deed(job: Job, *, grantable: bool) -> Deed:
    return Deed(person=job.person, project=job.project, workers=True, needs_a_person=not grantable)


def _deed_of(state: State, approval: Approval, _: Texts | None) -> Deed | None:
    job = state.require(Job, approval.task_id)
    asking = job.asking
    return _deed(job, grantable=asking.grantable) if asking and asking.question == "start" else None


standing.DEEDS["worker"] = _deed_of
rules.react(w.WorkerApprovalRequested, stage=Stage.SETTLE)(standing.decide_at_once)


@rules.evolve(f.ApprovalAnswered, having="task_id")
def _on_granted(state: MutableState, entry: Entry, facts: f.ApprovalAnswered) -> None:
    if facts.grant and facts.subject == "worker":
        job = state.require(Job, entry.task_id)
        reach = {"person": job.person, "project": job.project}
        standing.keep(state, entry, _MAY_START, approval_id=entry.approval_id, **reach)


@rules.evolve(w.WorkerGrantsRevoked)
def _on_revoked(state: MutableState, entry: Entry, _: w.WorkerGrantsRevoked) -> None:
    found = state.find(StandingRule, live=True, filed_under=file_of(_MAY_START))
    standing.end(state, (x for x in found if (x.rule, x.person) == (_MAY_START, entry.sender)))


def _terms(state: State, approval: Approval, texts: Texts) -> Terms:
    task, asked = state.require(Task, approval.task_id), texts.body(approval.event_id)
    request, clients = texts.content(task.event_id), " or ".join(asked["clients"])
    shown: dict[str, Any] = {
        name: asked[name]
        for name in ("question", "clients", "tokens", "grantable", "taint")
        if name in asked
    }
    if asked["question"] == "start":
        written = ("text", "constraints", "deliverables")
        shown |= {name: request[name] for name in written if name in request}
        if texts.body(task.event_id).get("here"):
            shown["starts_from"] = "the requester's checkout, with its uncommitted files"
        return f"Start {clients} for: {request['title']}", shown
    if asked["question"] == "go_on":
        shown["text"] = f"{task.task_id} {_CAP_WORDS[asked['cap']]}. Its work is kept."
        return f"Go on with: {request['title']}", shown
    shown["text"] = (
        "A client runs the hooks, plugins and MCP servers that it finds in its folder, outside any "
        "sandbox. These differ from the target's. Rejecting stops the worker, and keeps its work."
    )
    shown["diff"] = asked.get("text", "")
    return f"Run {clients} with changed config, for: {request['title']}", shown


ApprovalSubject(
    name="worker",
    described_as="a worker",
    announced_as="A worker needs your approval",
    terms=_terms,
    is_for_own_person=lambda state, approval: True,
    grant_scopes=lambda state, it: ("project",) if _is_grantable(state, it) else (),
    always=standing.always,
    tells_asker=False,  # a refusal ends the worker, and the requester hears of that
)


def _is_grantable(state: State, approval: Approval) -> bool:
    asking = state.require(Job, approval.task_id).asking
    return asking is not None and asking.grantable
