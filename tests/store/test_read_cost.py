"""Reads go through indexes: steps or rows are counted, so the machine's speed plays no part."""

import asyncio
from functools import partial

import apsw
import pytest

from intentd.kernel import state as kernel_state
from intentd.kernel import submit
from intentd.kernel.records import Participant
from intentd.protocol.decoding import to_intent, validate
from intentd.protocol.intents import Envelope
from intentd.protocol.requests import Registration
from intentd.subjects.participants.routes import register

READS = (
    "/tasks/t-1",
    "/approvals/a-1",
    "/threads/th-1",
    "/inbox/bob?limit=5",
    "/inbox/ann",
    "/tasks?limit=5&order=newest",
    "/tasks?assignee=bob",
    "/events/replay?task_id=t-1",
    "/lineage/t-1",
)
TASK = {"kind": "request_task", "to": {"participants": ["bob"]}, "body": {"title": "More"}}
REMINDER = {
    "kind": "schedule_hook",
    "body": {
        "kind": "remind",
        "params": {"target": "owner", "subject": "More"},
        "schedule": {"after_seconds": 600},
    },
}
TOUCHED = (
    "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class "
    "WHERE relnamespace = 'public'::regnamespace"
)


def grow(broker, count, request=TASK):
    sender = Participant(name="owner", event_id=1, kind="human")
    intent = to_intent(validate(request, Envelope))

    async def send_all():
        await asyncio.gather(*(submit.send(broker.core, sender, intent) for _ in range(count)))

    broker.run(send_all())


@pytest.fixture
def cost(monkeypatch):
    """The steps that SQLite takes for the owner to read a path."""
    steps = []

    def count_steps(db):
        db.set_progress_handler(lambda: bool(steps.append(None)), 1)

    def of(broker, path):
        # The least of several: the timekeeper reads too, and a new connection loads the schema.
        costs = []
        for _ in range(5):
            steps.clear()
            assert broker.http("GET", path, token=broker.owner.token).status == 200
            costs.append(len(steps))
        return min(costs)

    monkeypatch.setattr(apsw, "connection_hooks", [count_steps])
    # A record that is remembered would hide what reading it costs.
    monkeypatch.setattr(kernel_state, "_MOST_REMEMBERED", -1)
    return of


@pytest.mark.sqlite
def test_a_read_takes_as_many_steps_in_a_large_store_as_in_a_small_one(start_broker, cost):
    broker = start_broker("[limits]\nintents_per_second = 0")
    ann, bob = broker.join("ann"), broker.join("bob")
    task = ann.request_task("Work", to="bob").task_id
    bob.accept_task(task)
    bob.submit_result(task)
    grow(broker, 20)
    small = {path: cost(broker, path) for path in READS}
    grow(broker, 1500)
    assert min(small.values()) > 0
    assert {path: n for path in READS if (n := cost(broker, path)) > 1.2 * small[path]} == {}, small


@pytest.mark.sqlite
def test_the_status_does_not_walk_every_reminder_to_oneself(start_broker, cost):
    broker = start_broker("[limits]\nintents_per_second = 0")
    grow(broker, 60, REMINDER)
    small = cost(broker, "/status")
    grow(broker, 600, REMINDER)
    assert cost(broker, "/status") < 1.2 * small
    assert [each.hook_id for each in broker.owner.status().hooks[:3]] == ["h-1", "h-2", "h-3"]


@pytest.mark.sqlite
def test_the_status_weighs_a_windows_items_only_until_one_is_due(start_broker, cost):
    broker = start_broker("[limits]\nintents_per_second = 0")
    broker.join("bob", client="codex")
    grow(broker, 60)
    small = cost(broker, "/status")
    grow(broker, 140)
    # Counting the unread takes a few steps for each.
    assert cost(broker, "/status") < small + 15 * 140


def come_and_go(broker, count):
    """Windows that each missed an offer, which has since been cancelled, and are now retired."""
    window = Registration(client="codex", project="app")

    async def join_all():
        await asyncio.gather(*(register(broker.core, None, window) for _ in range(count)))

    broker.run(join_all())
    broker.owner.cancel_task(broker.owner.request_task("Gone", to="role:coder").task_id)
    broker.advance(5 * 3600)


@pytest.mark.sqlite
def test_windows_that_have_come_and_gone_cost_nothing(start_broker, cost):
    broker = start_broker("[limits]\nintents_per_second = 0")
    quitter = broker.join("quitter", client="codex", project="app")
    quitter.accept_task(broker.owner.request_task("Half done", to="quitter").task_id)
    reads = ("/status", "/participants", "/tasks/t-1", "/me")
    come_and_go(broker, 10)
    small = {path: cost(broker, path) for path in reads}
    come_and_go(broker, 600)
    broker.restart()
    assert [each.participant_id for each in broker.owner.status().windows] == ["quitter"]
    assert {path: n for path in reads if (n := cost(broker, path)) > 1.2 * small[path]} == {}, small
    assert broker.owner.register(None, client="codex").participant.participant_id == "codex-611"


def test_the_status_lists_an_open_window_however_many_have_just_closed(start_broker):
    broker = start_broker("[limits]\nintents_per_second = 0")
    for _ in range(60):
        broker.owner.register(None, client="codex")
    broker.join("open", client="codex").signal("session_started")
    status = broker.owner.status()
    assert (len(status.participants), status.truncated) == (52, ["participants"])
    assert status.participants[-1].participant_id == "open"


@pytest.mark.programs
def test_a_read_touches_as_many_rows_of_a_large_database_as_of_a_small_one(
    start_broker, postgres, monkeypatch
):
    broker = start_broker("[limits]\nintents_per_second = 0", database=postgres.new_store())
    readers, touched = broker.core.readers, []

    def counted(run, read):
        def look(state):
            before = state.db.value(TOUCHED)
            try:
                return read(state)
            finally:
                touched.append(state.db.value(TOUCHED) - before)

        return run(look)

    def cost(path):
        touched.clear()
        for reader in (ann if path == "/inbox/ann" else bob, broker.owner):
            assert broker.http("GET", path, token=reader.token).status == 200
        return max(touched)

    for name in ("lookup", "scan"):
        monkeypatch.setattr(readers, name, partial(counted, getattr(readers, name)))
    ann, bob = broker.join("ann"), broker.join("bob")
    task = ann.request_task("Work", to="bob").task_id
    bob.accept_task(task)
    bob.submit_result(task)
    grow(broker, 50)
    reads = (*READS, "/search?q=work")
    small = {path: max(cost(path) for _ in range(8)) for path in reads}
    grow(broker, 3000)
    assert min(small.values()) > 0
    for statistics in ("SELECT 'none yet'", "ANALYZE"):
        postgres.sql(broker.home.store, statistics)
        costly = {path: n for path in reads if (n := cost(path)) > small[path] + 100}
        assert costly == {}, (statistics, small)
