"""Moving workers along: giving out places, and bringing back those that have news."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from intentd.kernel import inboxes
from intentd.kernel.broker import Broker
from intentd.kernel.delivery import cursor_of
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.submit import anyone, submit
from intentd.kernel.transaction import Transaction
from intentd.kernel.waiters import WAKES
from intentd.protocol import facts as f
from intentd.protocol import worker_facts as w
from intentd.protocol.change_facts import ChangeProposed
from intentd.protocol.names import BROKER, OWNER
from intentd.protocol.problems import Refusal
from intentd.protocol.workers import CheckIn, Orders
from intentd.store import log
from intentd.store.entries import Entry
from intentd.subjects.gateway.rules import taint
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules import machine as tasks
from intentd.subjects.waking.signals import plan_for
from intentd.subjects.workers import orders
from intentd.subjects.workers.records import Job, Runner, Worker
from intentd.subjects.workers.rules import life, placing, reports

TOPIC = "workers"

# A limit's reset and a new day come without any event.
_LOOK_AGAIN_SECONDS = 2.0
_STARTS_WORK = f.kinds(w.WorkerQueued, w.RunnerStarted, f.TaskCompleted, ChangeProposed)
_MOVES_NOBODY = f.kinds(f.UsageReported, f.InboxAcked)


class Dispatcher:
    """While there are no workers, it costs a commit one look at the kind of each event."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._has_workers = True
        self._on_work: Callable[[], None] | None = None
        # The latest lines of each worker that has a process. They are never stored.
        self.activity: dict[str, tuple[str, ...]] = {}
        self._watch = broker.effects.watch(self._look, self._may_matter)
        broker.after_commit.append(self._after_commit)

    def call_for_runner(self, on_work: Callable[[], None]) -> None:
        self._on_work = on_work
        self._watch.prompt()

    def _may_matter(self, entry: Entry) -> bool:
        kind = entry.facts.KIND
        return kind not in _MOVES_NOBODY if self._has_workers else kind in _STARTS_WORK

    def _after_commit(self, entries: Sequence[Entry]) -> None:
        if any(map(self._may_matter, entries)):
            self._has_workers = True
            self._broker.waiters.notify(TOPIC)

    def _look(self, state: StoredState) -> bool:
        broker, live = self._broker, life.live_workers(state)
        untidy = state.find(Job, needs_tidying=True)
        further = [work for each in orders.ADDITIONS for work in each.under_way(state)]
        self._has_workers = bool(live or untidy or further)
        running = {each.worker_id for each in live if each.process}
        self.activity = {name: lines for name, lines in self.activity.items() if name in running}
        entries, is_held_back = next_awakening(broker, state)
        if entries:
            broker.effects.once(TOPIC, partial(broker.effects.record, partial(awaken, broker)))
        own = [each for each in live if each.person == OWNER]
        queued = (placing.blocker(broker.world(state), e) for e in own if e.state == "queued")
        blockers = set(queued)
        has_work = (
            None in blockers
            or any(each.process for each in own)
            or any(each.person == OWNER for each in untidy)
            or (OWNER, True) in further
            or broker.settings.wake.resume_closed
        )
        if has_work and self._on_work:
            self._on_work()
        return is_held_back or (self._on_work is not None and (has_work or "budget" in blockers))


def next_awakening(broker: Broker, state: StoredState) -> tuple[list[Entry], bool]:
    """The events for one waiting worker, and whether time alone may bring others."""
    is_held_back = False
    for worker in life.live_workers(state):
        if worker.waits_on in reports.AWAITS_NEWS:
            news = plan_for(broker, broker.world(state), state, worker.worker_id, "resume")
            is_held_back |= news.retry_at is not None
            if entries := reports.while_waiting(state, worker, news):
                return entries, True
    return [], is_held_back


def awaken(broker: Broker, transaction: Transaction) -> None:
    transaction.flush()
    while entries := next_awakening(broker, transaction.state)[0]:
        transaction.append(entries)
        transaction.flush()


async def check_in(
    broker: Broker, person: Participant, runner_id: str, said: CheckIn, wait: float
) -> Orders:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + wait

    def look(state: StoredState) -> Orders | None:
        """None if there is something to write first."""
        runner = own_runner(state, person, runner_id)
        if runner is None or not _is_known(runner, said):
            if was_known:  # or the two would take the name from each other without end
                detail = f"Another runner has started as {runner_id}."
                raise Refusal("name_taken", detail, "Give each home a `broker.name` of its own.")
            return None
        world = broker.world(state)
        if placing.next_start(world, runner, said.clients, said.claims):
            return None
        return orders.for_runner(broker, state, runner)

    job, was_known = partial(_place, person, runner_id, said), False
    with (
        broker.attendance.connected(reports.presence_name(runner_id)),
        broker.waiters.listening(TOPIC, WAKES) as news,
    ):
        while True:
            news.clear()
            found = await broker.readers.lookup(look)
            was_known = True
            if found is None:
                await submit(broker, person, "claim work", job, may=anyone, cost=0, confined=False)
                continue
            if found.seen != said.seen or broker.waiters.closing or loop.time() >= deadline:
                return found
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_LOOK_AGAIN_SECONDS, deadline - loop.time())):
                    await news.wait()


def own_runner(state: StoredState, person: Participant, runner_id: str) -> Runner | None:
    runner = state.get(Runner, runner_id)
    if runner and runner.person != person.name:
        detail = f"The runner {runner_id} is another person's."
        raise Refusal("not_permitted", detail, "Run yours from a home of your own.")
    return runner


def _is_known(runner: Runner, said: CheckIn) -> bool:
    return (runner.instance, runner.places) == (said.instance, said.places)


def _place(person: Participant, runner_id: str, said: CheckIn, transaction: Transaction) -> None:
    state, runner = transaction.state, own_runner(transaction.state, person, runner_id)
    if runner is None or not _is_known(runner, said):
        started = w.RunnerStarted(
            runner_id=runner_id, person=person.name, instance=said.instance, places=said.places
        )
        transaction.append([Entry(facts=started, sender=person.name, private=True)])
        runner = state.require(Runner, runner_id)
    while entries := placing.next_start(transaction.world, runner, said.clients, said.claims):
        transaction.append(entries)
        if isinstance(entries[0].facts, f.ParticipantRegistered):
            _give_task(transaction, state.require(Worker, entries[0].facts.participant_id))


def _give_task(transaction: Transaction, worker: Worker) -> None:
    """A successor gets all that its predecessor had: its questions, unread items and taint."""
    state, name = transaction.state, worker.worker_id
    task, job = state.require(Task, worker.task_id), life.job_of(state, worker)
    earlier = [each.worker_id for each in state.find(Worker, task_id=task.task_id) if each.run]
    others = (job.taken_from, job.reviews_work_of, job.requester if job.here else None)
    sources = [*earlier, *filter(None, others)]
    if tainted := taint.inherit(state, name, sources, since_cleared=False):
        transaction.append(tainted)
    if not task.assignees:
        transaction.append([tasks.about(task, f.TaskAccepted(), sender=name)])
        return
    transaction.flush()
    predecessor = task.assignees[0]
    rows = inboxes.unread_items(transaction.db, predecessor, cursor_of(state, predecessor).acked)
    entries = tasks.adopt(state, predecessor, name, map(log.to_entry, rows), BROKER)
    for entry in entries:
        if not isinstance(entry.facts, f.ItemForwarded):
            entry.recipients = ()  # its first prompt says as much
    transaction.append(entries)
