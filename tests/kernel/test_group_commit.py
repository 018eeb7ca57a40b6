import asyncio
import threading
from contextlib import closing
from functools import partial

import pytest

from intentd.client import Audience, Refusal
from intentd.kernel import submit
from intentd.kernel.records import Participant
from intentd.protocol.decoding import to_intent
from intentd.protocol.facts import MessageSent
from intentd.protocol.intents import Envelope
from intentd.store.engines import connect
from intentd.store.entries import Entry
from intentd.store.errors import StoreError, WriteRefused
from intentd.store.log import Origin
from intentd.store.postgres import waiting
from tests.support.observing import last_event_id, unread_texts
from tests.support.refusals import problem_code, refused

OWNER = Participant(name="owner", event_id=1, kind="human")


class Gate:
    """Holds each commit until it is opened, and may then fail it."""

    def __init__(self, engine, monkeypatch):
        self.reached, self.opened = threading.Event(), threading.Event()
        self.commits, self.failure = 0, None
        commit = engine.commit

        def gated(db):
            self.commits += 1
            self.reached.set()
            assert waiting.for_call(lambda: self.opened.wait(30))
            if self.failure:
                raise self.failure
            commit(db)

        monkeypatch.setattr(engine, "commit", gated)


@pytest.fixture
def gate(broker, monkeypatch):
    gate = Gate(broker.run(broker.core.writer.between_batches(type)), monkeypatch)
    yield gate
    gate.failure = None
    gate.opened.set()


def note(core, text, to="owner"):
    audience = Audience(participants=(to,))
    envelope = Envelope(kind="send_message", intent_id=text, to=audience, body={"text": text})
    return submit.send(core, OWNER, to_intent(envelope))


def one_batch(broker, *writes):
    async def begin():
        return [asyncio.ensure_future(write(broker.core)) for write in writes]

    return broker.run(begin())


def outcomes(broker, answers):
    async def gather():
        return await asyncio.gather(*answers, return_exceptions=True)

    return broker.run(gather())


MIXED = (
    partial(note, text="a"),
    partial(note, text="a"),
    partial(note, text="b", to="nobody"),
    partial(note, text="c"),
)


def test_no_reply_refusal_or_duplicates_answer_precedes_the_one_commit(broker, gate):
    answers = one_batch(broker, *MIXED)
    assert gate.reached.wait(30)
    assert unread_texts(broker.owner) == []  # readers go on, and see nothing of the batch
    assert not any(each.done() for each in answers)
    gate.opened.set()
    first, repeat, refusal, last = outcomes(broker, answers)
    assert (repeat.duplicate, repeat.event_id) == (True, first.event_id)
    assert (refusal.code, last.event_id) == ("unknown_recipient", first.event_id + 1)
    assert (unread_texts(broker.owner), gate.commits) == (["a", "c"], 1)


def test_a_failed_commit_fails_every_answer_and_leaves_no_trace(broker, gate):
    head = last_event_id(broker)
    gate.failure = StoreError("The disk is gone.")
    gate.opened.set()
    assert outcomes(broker, one_batch(broker, *MIXED)) == [gate.failure] * 4
    with refused("store_unavailable"):
        broker.join("bob")
    gate.failure = None
    with refused("unknown_recipient"):
        broker.owner.send_message("Hi", to="bob")
    retried = broker.owner.send_message("a", to="owner", intent_id="a")
    assert (retried.duplicate, retried.event_id) == (False, head + 1)


def test_what_the_writer_remembers_gives_way_to_a_failed_commit(broker, gate):
    gate.opened.set()
    bob = broker.join("bob")
    task = broker.owner.request_task("Work", to="bob").task_id
    assert bob.task(task).status == "open"
    gate.failure = StoreError("The disk is gone.")
    for write in (partial(bob.accept_task, task), partial(bob.request_task, "More", to="owner")):
        with refused("store_unavailable"):
            write()
        assert bob.task(task).status == "open"
    gate.failure = None
    bob.accept_task(task)
    assert bob.request_task("More", to="owner").task_id == "t-2"
    assert bob.task(task).status == "assigned"


def test_what_the_writer_remembers_gives_way_to_another_programs_write(used, sql):
    assert used.owner.request_task("Second", to="bob").task_id == "t-2"
    assert used.owner.task("t-2").priority == "normal"
    urgent = """replace(record, '"requester"', '"priority":"high","requester"')"""
    sql(used, f"UPDATE tasks SET record = {urgent}; UPDATE counters SET last = 40")
    assert used.owner.task("t-2").priority == "high"
    assert used.owner.request_task("Third", to="bob").task_id == "t-41"


def half_done(error, transaction):
    transaction.append([Entry(facts=MessageSent(wake=True), recipients=("owner",))])
    transaction.flush()
    raise error


def unwritable(transaction):
    for _ in range(2):
        transaction.append([Entry(facts=MessageSent(wake=True))], Origin(intent_id="twice"))


@pytest.mark.parametrize(
    ("job", "failure"),
    [
        (partial(half_done, KeyError("a bug")), KeyError),
        (partial(half_done, Refusal("wrong_state", "Late.", "None.")), Refusal),
        (partial(half_done, StopIteration()), RuntimeError),
        (unwritable, WriteRefused),
    ],
)
def test_a_neighbours_bug_harms_nobody_and_its_own_writes_are_undone(broker, job, failure):
    async def faulty(core):
        return await core.writer.write(job)

    batch = one_batch(broker, partial(note, text="a"), faulty, partial(note, text="b"))
    before, fault, after = outcomes(broker, batch)
    assert isinstance(fault, failure)
    assert (before.duplicate, after.duplicate, after.event_id) == (
        False,
        False,
        before.event_id + 1,
    )
    assert unread_texts(broker.owner) == ["a", "b"]


@pytest.mark.sqlite
def test_upkeep_keeps_the_writers_connection_though_its_caller_is_cancelled(used):
    reached, released = threading.Event(), threading.Event()

    def upkeep(db):
        db.begin_write(wait=True)
        db.run("DELETE FROM tasks")
        reached.set()
        released.wait(30)
        db.rollback()

    async def cancel(caller):
        caller.cancel()
        await asyncio.wait([caller])

    [caller] = one_batch(used, lambda core: core.writer.between_batches(upkeep))
    assert reached.wait(30)
    try:
        used.run(cancel(caller))
        assert used.owner.task("t-1").assignees == ("bob",)
    finally:
        released.set()
    assert used.owner.request_task("Next", to="bob").task_id == "t-2"


@pytest.mark.sqlite
def test_the_writer_syncs_every_commit_to_a_wal(broker):
    def settings(db):
        return [db.value(f"PRAGMA {name}") for name in ("journal_mode", "synchronous")]

    assert broker.run(broker.core.writer.between_batches(settings)) == ["wal", 2]


def test_a_locked_store_gives_503_still_reads_and_recovers(broker):
    body = {"intent_id": "x", "kind": "send_message", "to": {"participants": ["owner"]}}
    send = partial(broker.http, "POST", "/intents", body, token=broker.owner.token)
    with closing(connect(broker.home.store)) as other, other.writing():
        other.rows("SELECT 1")  # which waits until the lock is held
        locked = send()
        assert (problem_code(locked), locked.headers["Retry-After"]) == ("store_unavailable", "1")
        assert "intent_id" in locked.json["hint"]
        assert broker.owner.inbox().items == []
    assert send().status == 201
