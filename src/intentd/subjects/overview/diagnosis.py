"""Answering "why is this stuck?" in one sentence, which quotes nobody's text."""

from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial

from intentd.kernel import inboxes
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import cursor_of, receipt
from intentd.kernel.records import Participant
from intentd.kernel.rights import sees_participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.gateway import ACTION_WORDS
from intentd.protocol.names import fold, nearest
from intentd.protocol.problems import not_found
from intentd.protocol.workers import WAIT_WORDS
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import sees_approval
from intentd.subjects.approvals.subjects import SUBJECTS
from intentd.subjects.changes.records import Change
from intentd.subjects.gateway import reads as gateway_reads
from intentd.subjects.gateway.records import Delegation
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules.table import sees_hook
from intentd.subjects.messages.records import Thread
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task
from intentd.subjects.waking import signals
from intentd.subjects.waking.rules import nudges as waking
from intentd.subjects.waking.rules import stops
from intentd.subjects.workers import reads as worker_reads
from intentd.subjects.workers.records import Job, Runner, Worker
from intentd.subjects.workers.rules.life import RUNNER_GRACE
from intentd.subjects.workers.rules.reports import presence_name

_MOST_NAMED = 3
_DEEPEST_DEPENDENCY = 3

_BRAKES = {
    "chain": "is held by the brake on agent-to-agent wakes",
    "hourly": "has had all its wakes for this hour",
}


def _listed(items: Iterable[str], word: str = "or") -> str:
    names = list(items)
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
    return f" {word} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _until(moment: datetime | None) -> str:
    return f", until {moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if moment else ""


def lost_dependency(state: StoredState, reader: Participant, task: Task) -> list[Task]:
    """The shortest chain of dependencies to one that will never be completed, if there is one."""
    chains, seen = deque([[task]]), {task.task_id}
    while chains:
        chain = chains.popleft()
        for needed in (state.require(Task, each) for each in chain[-1].unmet if each not in seen):
            seen.add(needed.task_id)
            if not sees_task(reader, needed):
                continue
            if needed.is_final:
                return [*chain[1:], needed]
            chains.append([*chain, needed])
    return []


class Doctor:
    """Each method gives whether its subject is held up, and the rest of a sentence about it."""

    def __init__(self, broker: Broker, state: StoredState, reader: Participant) -> None:
        self._broker, self._state, self._reader = broker, state, reader

    def absence(self, name: str) -> str | None:
        """Why `name` will not get to it by itself."""
        broker, state = self._broker, self._state
        who = state.roster()[name]
        if who.kind == "human" or who.is_host:
            return None
        if who.worker_of:
            stuck, why = self.worker(state.require(Worker, name))
            return why if stuck else None
        if who.retired:
            return "has been gone for long"
        if broker.attendance.presence(name) == "offline":
            return "has closed its window" if who.client else "is offline"
        if stop := stops.current(state, name, broker.clock.now()):
            if not stop.limited:
                return "has had a turn fail"
            return "has hit a usage limit" + _until(stop.resets_at)
        if waking.is_paused(state, name):
            return "is paused"
        return _BRAKES.get(signals.outlook(broker, state, name).held_by or "")

    def worker(self, worker: Worker) -> tuple[bool, str]:
        shown = worker_reads.present(self._broker.world(self._state), self._state, worker)
        approval = self._state.get(Approval, shown.approval_id) if shown.approval_id else None
        if approval and sees_approval(self._state, self._reader, approval):
            return True, self._decision(approval)
        if shown.state == "ended":
            return shown.outcome != "done", f"has ended ({shown.outcome}): {shown.reason}"
        if shown.waits_for is None:
            return False, f"is {shown.state}"
        stuck = shown.waits_for not in ("place", "follow_up")
        return stuck, f"waits for {WAIT_WORDS[shown.waits_for]}{_until(shown.until)}"

    def _but(self, names: Iterable[str]) -> str:
        absent = [f"{name} {why}" for name in names if (why := self.absence(name))]
        return f", and {_listed(absent, 'and')}" if absent else ""

    def task(self, task: Task, depth: int = 0) -> tuple[bool, str]:
        if task.is_final:
            return False, f"is {task.status}"
        if task.unmet:
            return True, self._dependency(task, depth)
        for question in task.questions:
            if question.blocking:
                asked = f"waits for {_listed(question.asked)} to answer {question.asker}'s question"
                return True, f"{asked} (event {question.event_id}){self._but(question.asked)}"
        for each in task.approvals:
            if each.blocking or each.subject != "request":
                return True, self._decision(self._state.require(Approval, each.approval_id))
        if (change := self._state.get(Change, task.task_id)) and change.is_under_way:
            return self._change(change, depth)
        if job := self._state.get(Job, task.task_id) if task.audience.workers else None:
            stuck, why = self.worker(self._state.require(Worker, job.worker_id))
            return stuck, f"is for the worker {job.worker_id}, which {why}"
        return self._holders(task) if task.holders else (True, self._offer(task))

    def _change(self, change: Change, depth: int) -> tuple[bool, str]:
        state = self._state
        if change.question:
            return True, self._decision(state.require(Approval, change.question.approval_id))
        if change.commit is None and (job := state.get(Job, change.task_id)):
            stuck, why = self.worker(state.require(Worker, job.worker_id))
            return stuck, f"is checked once {job.worker_id} has exited, which {why}"
        if change.stage == "reviewing" and change.review_task:
            stuck, why = self.task(state.require(Task, change.review_task), depth + 1)
            return stuck, f"is being reviewed in {change.review_task}, which {why}"
        if waking.is_paused(state, change.person):
            return True, f"waits for {WAIT_WORDS['pause']}"
        if change.held:
            return True, f"is held at {change.stage}, for the reason in event {change.held}"
        runners = state.find(Runner, person=change.person)
        own = (each.runner_id for each in runners if change.runner_id in (None, each.runner_id))
        seen = (self._broker.attendance.last_present_at(presence_name(each)) for each in own)
        if not any(self._broker.clock.now() < each + RUNNER_GRACE for each in seen if each):
            return True, f"waits for {WAIT_WORDS['runner']}"
        return False, "is landing" if change.stage == "landing" else "is being checked"

    def _dependency(self, task: Task, depth: int) -> str:
        if lost := lost_dependency(self._state, self._reader, task):
            through = f"{lost[0].task_id}, and so on " if lost[1:] else ""
            ended = lost[-1]
            return (
                f"can never start: it depends on {through}{ended.task_id}, which is {ended.status}"
            )
        needed = self._state.require(Task, task.unmet[0])
        waits = f"waits for {needed.task_id}"
        if len(task.unmet) > 1:
            waits = f"waits for {_listed(task.unmet, 'and')}, first for {needed.task_id}"
        if depth >= _DEEPEST_DEPENDENCY or not sees_task(self._reader, needed):
            return waits
        return f"{waits}, which {self.task(needed, depth + 1)[1]}"

    def _decision(self, approval: Approval) -> str:
        what = SUBJECTS[approval.subject].described_as.format(asker=approval.asker)
        deciders = _listed(approval.approvers)
        waits = f"waits for {deciders} to decide on {what} ({approval.approval_id})"
        return waits + self._but(approval.approvers)

    def _offer(self, task: Task) -> str:
        if not task.candidates:
            if task.declined:
                return f"has been declined by {_listed(task.declined, 'and')}, and nobody is left"
            return "waits for someone who matches to join"
        unread = [
            name
            for name in task.candidates
            if receipt(self._state, name, task.offer_event_id) != "acked"
        ]
        if unread:
            verb = "has" if len(unread) == 1 else "have"
            return (
                f"is on offer, but {_listed(unread, 'and')} {verb} not read it{self._but(unread)}"
            )
        readers = _listed(task.candidates, "and")
        return f"was read by {readers}, but nobody has accepted it{self._but(task.candidates)}"

    def _holders(self, task: Task) -> tuple[bool, str]:
        for holder in task.holders:
            prompts = self._state.find(Approval, status="pending", asker=holder.name)
            for each in prompts:
                is_own = SUBJECTS[each.subject].blocks_asker
                if is_own and sees_approval(self._state, self._reader, each):
                    return True, self._decision(each)
            if why := self.absence(holder.name):
                return True, f"is held by {holder.name}, who {why}"
            if holder.stale:
                return True, f"is held by {holder.name}, who has long said nothing about it"
        return False, f"is being worked on by {_listed(task.assignees, 'and')}"

    def approval(self, approval: Approval) -> tuple[bool, str]:
        if approval.status != "pending":
            return False, f"is {approval.status}"
        return True, self._decision(approval).replace(f" ({approval.approval_id})", "", 1)

    def hook(self, hook: Hook) -> tuple[bool, str]:
        if hook.awaits_approval:
            return True, self._decision(self._state.require(Approval, hook.approval_id))
        if reader := hook.awaits_ack_of:
            return True, f"has fired, but {reader} has not read it{self._but([reader])}"
        if hook.status != "pending":
            return False, f"is {hook.status}"
        if hook.timing and hook.timing.signal and not hook.next_run_at:
            return False, f"waits for the signal {hook.timing.signal}"
        return False, "waits for its time" if hook.next_run_at else "waits for its condition"

    def request(self, asked: Delegation) -> tuple[bool, str]:
        action = ACTION_WORDS[asked.action]
        if asked.is_waiting:
            decision = self._decision(self._state.require(Approval, asked.approval_id))
            return True, f"{action}, and {decision}" if asked.executed else decision
        if asked.status == "ready":
            return True, f"waits for the broker that runs {asked.doer}"
        if not asked.executed:
            return False, f"was {asked.status}, and {action}"
        if asked.status == "done":
            return False, "is done" if asked.action == "ran" else action
        return False, action + ", and its result is withheld" * (asked.action in ("ran", "failed"))

    def participant(self, who: Participant) -> tuple[bool, str]:
        if why := self.absence(who.name):
            return True, why
        for each in self._state.find(Approval, status="pending", asker=who.name):
            if sees_approval(self._state, self._reader, each):
                return True, self._decision(each)
        acked = cursor_of(self._state, who.name).acked
        has_unread = inboxes.count_items(self._state.db, who.name, acked, 1)
        return False, "has unread items" if has_unread else "waits for nothing"


def _examine(
    broker: Broker, reader: Participant, identifier: str, state: StoredState
) -> views.Diagnosis:
    doctor, name = Doctor(broker, state, reader), fold(identifier)
    if (thread := state.get(Thread, name)) and thread.task_id:
        name = thread.task_id
    asked = gateway_reads.by_brokers_id(state, name) or gateway_reads.by_any_key(
        state, reader, identifier
    )
    if (task := state.get(Task, name)) and sees_task(reader, task):
        stuck, rest = doctor.task(task)
    elif (approval := state.get(Approval, name)) and sees_approval(state, reader, approval):
        stuck, rest = doctor.approval(approval)
    elif (hook := state.get(Hook, name)) and sees_hook(state, reader, hook):
        stuck, rest = doctor.hook(hook)
    elif asked and (reader.is_owner or reader.name == asked.caller):
        name, (stuck, rest) = asked.delegation_id, doctor.request(asked)
    elif (worker := state.get(Worker, name)) and worker_reads.sees_worker(state, reader, worker):
        stuck, rest = doctor.worker(worker)
    elif (who := state.roster().get(name)) and sees_participant(reader, who):
        stuck, rest = doctor.participant(who)
    else:
        refusal = not_found("task, approval, hook, request or participant", identifier)
        seen = (each.name for each in state.roster().values() if sees_participant(reader, each))
        if near := nearest(name, seen):
            refusal.hint = f"Did you mean `{near}`?"
        raise refusal
    return views.Diagnosis(id=name, stuck=stuck, sentence=f"{name} {rest}.")


async def get(broker: Broker, reader: Participant, identifier: str) -> views.Diagnosis:
    return await broker.readers.scan(partial(_examine, broker, reader, identifier))
