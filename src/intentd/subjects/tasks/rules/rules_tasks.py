"""Deciding the intents that open, take, leave and finish a task."""

from typing import Any

from msgspec.structs import replace

from intentd.kernel import routing
from intentd.kernel.all_records import Participant, Task, Thread
from intentd.kernel.rights import sees_task
from intentd.kernel.world import Entry, Proposal, World, about, next_id, union, without
from intentd.protocol import facts as f
from intentd.protocol import intents as i
from intentd.protocol.names import APPROVER
from intentd.protocol.problems import Refusal, invalid, not_found
from intentd.subjects.approvals import rules_approvals
from intentd.subjects.messages.rules import not_a_party, require_member
from intentd.subjects.tasks.rules.rules_task_table import already_assigned, require_move


def task_of(proposal: Proposal[i.Body]) -> Task:
    """The task that an intent is about. That it has ended is said before anything else."""
    task, kind = proposal.task, proposal.body.KIND
    if task is None:
        raise invalid(f"{kind} needs `task_id`.")
    if task.is_final:
        if not sees_task(proposal.sender, task):
            raise not_a_party(task.task_id)
        require_move(task, kind)
    return task


def _to_parties(
    world: World, proposal: Proposal[i.Body], task: Task, facts: f.Facts, **fields: Any
) -> Entry:
    """The sender's own entry: for the other parties, any approvers, and whoever `to` adds."""
    sender = proposal.sender
    copied = routing.route(world.state, sender, proposal.to, proposal.thread) if proposal.to else ()
    approvers = facts.opens.approvers if facts.opens else ()
    return about(
        task,
        facts,
        recipients=union(task.parties_other_than(sender.name), approvers, copied),
        approval_id=next_id(world.state, "a") if facts.opens else None,
        caused_by=rules_approvals.task_cause(task, sender.name),
        **fields,
    )


def _candidates(
    world: World, sender: Participant, to: i.Addressees, thread: Thread | None = None
) -> tuple[str, ...]:
    needed_roles = world.settings.policy.accept_roles
    found = routing.resolve(world.state, sender, to, thread, needed_roles=needed_roles)
    if not found and not to.queue:
        hint = "Choose from who is here, or set `queue` to let the task wait for a match to join."
        if needed_roles:
            hint += f" The policy lets only {' or '.join(needed_roles)} accept."
        raise routing.no_recipients(sender, to, hint)
    return found


def _readable(world: World, reader: Participant, task_id: str) -> Task:
    task = world.state.get(Task, task_id)
    if task is None or not sees_task(reader, task):
        raise not_found("task", task_id)
    return task


def request(world: World, proposal: Proposal[i.RequestTask]) -> list[Entry]:
    sender, to, body, policy = proposal.sender, proposal.to, proposal.body, world.settings.policy
    if to is None:
        raise invalid("request_task needs `to`.", "Name participants, select a role, or broadcast.")
    if proposal.thread:
        require_member(sender, proposal.thread)
    unmet = [
        each for each in body.depends_on if _readable(world, sender, each).status != "completed"
    ]
    cause = proposal.thread.event_id if proposal.thread else None
    if body.follow_up_of:
        earlier = _readable(world, sender, body.follow_up_of)
        cause = earlier.end_event_id or earlier.event_id
    candidates = _candidates(world, sender, to)
    facts = f.TaskRequested(
        assignment=body.assignment or policy.assignment,
        to=to,
        candidates=candidates,
        stale_seconds=float(policy.stale_seconds),
        depends_on=body.depends_on,
        follow_up_of=body.follow_up_of,
        lease_seconds=body.lease_seconds or policy.lease_seconds,
    )
    return [
        Entry(
            facts=facts,
            recipients=() if unmet else candidates,
            project=routing.project_for(world.state, sender, to),
            task_id=next_id(world.state, "t"),
            thread_id=next_id(world.state, "th"),
            caused_by=cause,
        )
    ]


def _not_offered(task: Task) -> Refusal:
    return Refusal(
        "not_offered",
        f"{task.task_id} was not offered to you.",
        "If you should have it, ask its requester to reassign it to you.",
    )


def accept(world: World, proposal: Proposal[i.AcceptTask]) -> list[Entry]:
    task, sender = task_of(proposal), proposal.sender
    needed_roles = world.settings.policy.accept_roles
    if needed_roles and not sender.has_any_role(needed_roles):
        raise Refusal(
            "role_not_allowed",
            f"The policy lets only {' or '.join(needed_roles)} accept tasks.",
            "Decline it, so that its requester can offer it to someone else.",
        )
    will_be_offered = task.unmet and routing.matches(
        task.audience, world.state.roster()[task.requester], sender
    )
    if sender.name not in task.offered and not will_be_offered:
        raise _not_offered(task)
    if task.unmet:
        raise Refusal(
            "task_not_ready",
            f"{task.task_id} waits on {', '.join(task.unmet)}.",
            "Leave it; it will be offered if its dependencies are completed.",
        )
    if sender.name in task.assignees:
        raise already_assigned(task, "It is yours already: get on with it.")
    require_move(task, i.AcceptTask.KIND)
    terms = _claim_terms(world, task, sender) if task.assignment == "pick" else None
    return [_to_parties(world, proposal, task, f.TaskAccepted(opens=terms))]


def _claim_terms(world: World, task: Task, claimant: Participant) -> f.ApprovalTerms | None:
    for pending in task.approvals:
        if pending.subject == "claim" and pending.asker == claimant.name:
            raise Refusal(
                "already_claimed",
                f"Your claim on {task.task_id} is pending as {pending.approval_id}.",
                "Wait for the decision before you start.",
            )
    return _review_terms(world, task, claimant, "claim")


def _review_terms(
    world: World, task: Task, asker: Participant, subject: f.Subject
) -> f.ApprovalTerms | None:
    """The requester reviews if the policy lets it, and needs no review of its own work."""
    if rules_approvals.may_decide(world, world.state.roster()[task.requester], subject):
        return None if asker.name == task.requester else f.ApprovalTerms(subject, (task.requester,))
    roles = (APPROVER, *world.settings.policy.approve_roles)
    holders = rules_approvals.holders_of(world, roles, task.project)
    return f.ApprovalTerms(subject, without(holders, asker.name) or holders)


def decline(world: World, proposal: Proposal[i.DeclineTask]) -> list[Entry]:
    task, name = task_of(proposal), proposal.sender.name
    if proposal.body.failed:
        require_assignee(task, name)
    elif name not in (*task.offered, *task.assignees):
        raise _not_offered(task)
    require_move(task, i.DeclineTask.KIND)
    if name in task.declined and name not in task.assignees:
        raise Refusal(
            "wrong_state", f"You have already declined {task.task_id}.", "Nothing more is needed."
        )
    facts = f.TaskDeclined(failed=proposal.body.failed, held=name in task.assignees)
    entries = [_to_parties(world, proposal, task, facts)]
    if proposal.body.failed and task.assignees == (name,):
        entries.append(about(task, f.TaskFailed()))
    return entries


def require_assignee(task: Task, name: str) -> None:
    if name not in task.assignees:
        raise Refusal(
            "not_assignee",
            f"You do not hold {task.task_id}.",
            "Accept it first."
            if name in task.candidates
            else "Stop work on it; if you have something of use, send it in a message.",
        )


def report_progress(world: World, proposal: Proposal[i.ReportProgress]) -> list[Entry]:
    task = task_of(proposal)
    require_assignee(task, proposal.sender.name)
    require_move(task, i.ReportProgress.KIND)
    facts = f.ProgressReported(percent=proposal.body.percent)
    return [_to_parties(world, proposal, task, facts, wakes=False)]


def submit(world: World, proposal: Proposal[i.SubmitResult]) -> list[Entry]:
    task, sender = task_of(proposal), proposal.sender
    require_assignee(task, sender.name)
    require_move(task, i.SubmitResult.KIND)
    terms: f.ApprovalTerms | None
    if _needs_human(world, task, sender):
        humans = rules_approvals.holders_of(world, (APPROVER,), task.project, humans_only=True)
        terms = f.ApprovalTerms("result", without(humans, sender.name) or humans)
    else:
        terms = _review_terms(world, task, sender, "result")
    return [_to_parties(world, proposal, task, f.ResultSubmitted(opens=terms))]


def _needs_human(world: World, task: Task, submitter: Participant) -> bool:
    review = world.settings.policy.human_review
    return (
        review.always
        or (task.project or "").casefold() in review.projects
        or task.priority in review.priorities
        or submitter.has_any_role(review.roles)
    )


def _require_requester(task: Task, sender: Participant, verb: str) -> None:
    if sender.name != task.requester and not sender.is_owner:
        raise Refusal(
            "not_requester",
            f"Only the requester of {task.task_id} may {verb} it.",
            "To be rid of it, decline it; otherwise send its requester a message.",
        )


def cancel(world: World, proposal: Proposal[i.CancelTask]) -> list[Entry]:
    task, sender = task_of(proposal), proposal.sender
    _require_requester(task, sender, "cancel")
    require_move(task, i.CancelTask.KIND)
    entry = _to_parties(world, proposal, task, f.TaskCancelled())
    entry.recipients = union(entry.recipients, without(task.candidates, sender.name))
    return [entry]


def reassign(world: World, proposal: Proposal[i.ReassignTask]) -> list[Entry]:
    task, sender, to = task_of(proposal), proposal.sender, proposal.to
    if to is None:
        raise invalid("reassign_task needs `to`.")
    _require_requester(task, sender, "reassign")
    require_move(task, i.ReassignTask.KIND)
    if to.selects and not to.project:
        # The owner has no project, and must not spill a task into all the others.
        to = replace(to, project=task.project)
    thread = None if sender.is_owner else proposal.thread  # the owner may bring in anyone
    # Selected as for the requester, who is not to be offered its own task.
    candidates = _candidates(world, world.state.roster()[task.requester], to, thread)
    return [
        about(
            task,
            f.TaskReassigned(to=to, candidates=candidates),
            recipients=union(
                () if task.unmet else candidates, task.parties_other_than(sender.name)
            ),
            caused_by=task.event_id,
        )
    ]
