"""What a host's request does in the broker's own state, within the host's one project."""

from msgspec.structs import replace

from intentd.kernel import routing
from intentd.kernel.records import Participant
from intentd.kernel.world import State, World, next_id
from intentd.protocol import gateway_facts as g
from intentd.protocol import intents as i
from intentd.protocol.facts import Facts
from intentd.protocol.payloads import Observe
from intentd.protocol.problems import Refusal, not_found
from intentd.protocol.taint import Taint
from intentd.store.entries import Entry
from intentd.subjects.gateway.records import CallerSession, Delegation
from intentd.subjects.messages.records import Thread
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import about

MAX_ARTIFACTS_ON_A_TASK = 100


def task_within(state: State, host: Participant, task_id: str | None) -> Task:
    task = state.get(Task, task_id)
    if task is None or task.project != host.project:
        raise not_found("task", task_id)
    return task


def thread_within(
    state: State, host: Participant, task_id: str | None, thread_id: str | None
) -> Thread:
    thread_id = thread_id or task_within(state, host, task_id).thread_id
    thread = state.get(Thread, thread_id)
    if thread is None or thread.project != host.project or task_id not in (None, thread.task_id):
        raise not_found("thread", thread_id)
    return thread


def _from_host(entry: Entry, asked: Delegation) -> Entry:
    entry.facts = replace(entry.facts, taint=source(asked.provider_id, asked.delegation_id))
    entry.sender, entry.delegation_id = asked.caller, asked.delegation_id
    entry.caused_by = asked.last_event_id
    return entry


def source(provider_id: str, delegation_id: str) -> Taint:
    return Taint(provider_id=provider_id, delegation_id=delegation_id)


def observe(state: State, asked: Delegation, payload: Observe) -> Entry:
    """It is there for whoever reads the thread, and is put in no inbox."""
    host = state.roster()[asked.caller]
    thread_id = payload.thread_id
    if not (thread_id or payload.task_id):
        thread_id = state.require(CallerSession, asked.session_id).thread_id
    if thread_id or payload.task_id:
        thread = thread_within(state, host, payload.task_id, thread_id)
        entry = Entry(
            facts=g.ObservationAdded(), task_id=thread.task_id, thread_id=thread.thread_id
        )
    else:
        entry = Entry(facts=g.ObservationAdded(starts_thread=True), thread_id=next_id(state, "th"))
    entry.project = host.project
    return _from_host(entry, asked)


def attach(state: State, asked: Delegation, task_id: str, facts: Facts) -> Entry:
    task = task_within(state, state.roster()[asked.caller], task_id)
    if isinstance(facts, g.ArtifactCreated) and len(task.artifacts) >= MAX_ARTIFACTS_ON_A_TASK:
        raise Refusal(
            "too_large",
            f"{task_id} already has {MAX_ARTIFACTS_ON_A_TASK} artifacts, the most allowed.",
            "Put it on another task.",
        )
    return _from_host(about(task, facts), asked)


def send_intent(world: World, asked: Delegation, intent: i.Intent) -> list[Entry]:
    host = world.state.roster()[asked.caller]
    if not intent.body.OPEN_TO_HOSTS:
        raise _not_permitted(f"A host may not send {intent.body.KIND}.")
    entries = world.rulebook.decide(world, host, intent)
    first = entries[0]
    if rejection := first.facts.rejection:
        raise Refusal(rejection.code, rejection.detail or "", rejection.hint or "")
    order = getattr(first.facts, "task", None)
    for to in filter(None, (intent.envelope.to, order and order.to)):
        roster = world.state.roster()
        projects = (to.project, *(roster[name].project for name in to.participants))
        if not all(routing.same_project(host.project, each) for each in projects):
            raise _outside(host)
    if first.project != host.project:
        raise _outside(host)
    return [_from_host(first, asked), *entries[1:]]


def _outside(host: Participant) -> Refusal:
    return _not_permitted(f"A host works only in its own project, {host.project}.")


def _not_permitted(detail: str) -> Refusal:
    return Refusal("not_permitted", detail, "Suggest something else, or leave it to the user.")
