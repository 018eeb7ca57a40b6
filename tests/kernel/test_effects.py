"""An effect that belongs to no subject, on a real broker and store."""

import asyncio

import pytest

from intentd.kernel import effects
from intentd.kernel.broker import running
from intentd.kernel.effects import Backoff, Effect
from intentd.server.daemon import new_broker
from intentd.settings import Settings
from intentd.store import blobs
from intentd.store.errors import StoreError
from tests.support.clock import ManualClock

KEY = "job-1"


def note(status, transaction):
    blobs.erase(transaction.db, KEY)
    blobs.put(transaction.db, KEY, blobs.pack(status.encode()))


def status_in(state):
    return blobs.get(state.db, KEY).decode()


class Job(Effect):
    def __init__(self, broker):
        super().__init__(KEY)
        self.broker, self.is_acting = broker, asyncio.Event()
        self.result = asyncio.get_running_loop().create_future()

    async def act(self):
        self.is_acting.set()
        return await self.result

    async def finish(self, result):
        await self.broker.effects.record(lambda transaction: note(result, transaction))

    @staticmethod
    def break_off(key, why, transaction):
        note(f"{'unknown' if why.may_have_acted else 'not sent'}: {why.code}", transaction)


@pytest.fixture
def status_after(tmp_path, monkeypatch):
    """Record the job as started, run `steps` on the broker, and give what is then on record."""
    monkeypatch.setattr(effects, "_DRAIN_SECONDS", 0.2)
    monkeypatch.setattr(effects, "_LOOK_SECONDS", 0.01)

    async def run(steps):
        async with running(new_broker(tmp_path / "db", Settings(), ManualClock())) as broker:
            await broker.writer.write(lambda transaction: note("started", transaction))
            async with asyncio.timeout(30):
                await steps(broker)
            return await broker.readers.lookup(status_in)

    return lambda steps: asyncio.run(run(steps))


@pytest.mark.parametrize(
    ("when", "status"),
    [
        (lambda job: job.result.set_result("done"), "done"),
        (lambda job: job.stop("cancelled", "unwanted"), "unknown: cancelled"),
        (lambda job: job.result.set_exception(KeyError()), "unknown: internal_error"),
    ],
)
def test_every_end_of_an_effect_is_recorded(status_after, caplog, when, status):
    async def steps(broker):
        broker.effects.start(job := Job(broker))
        await job.is_acting.wait()
        assert broker.effects.under_way(Job, KEY) is job
        when(job)
        await broker.effects.wait_for(job, 20)
        assert broker.effects.under_way(Job, KEY) is None

    assert status_after(steps) == status
    assert ("Background work failed" in caplog.text) == status.endswith("internal_error")
    caplog.clear()


def test_an_effect_that_is_stopped_early_never_acts(status_after):
    async def steps(broker):
        ended = broker.effects.start(job := Job(broker))
        job.stop("cancelled", "unwanted")
        await ended
        assert not job.is_acting.is_set()

    assert status_after(steps) == "not sent: cancelled"


def test_an_effect_that_outlasts_its_broker_is_recorded_as_unknown(status_after):
    async def steps(broker):
        async with broker.effects.running():
            broker.effects.start(job := Job(broker))
            await job.is_acting.wait()

    assert status_after(steps) == "unknown: broker_lost"


def test_an_effect_that_was_left_running_is_broken_off_at_the_start(status_after):
    async def steps(broker):
        broker.effects.declare(Job, lambda state: [KEY] * (status_in(state) == "started"))
        async with broker.effects.running():
            pass

    assert status_after(steps) == "unknown: broker_lost"


def test_a_watch_starts_its_work_once_and_again_only_if_that_failed(status_after):
    attempts = []

    async def steps(broker):
        looked, done = asyncio.Event(), asyncio.Event()

        async def work():
            attempts.append(len(attempts))
            looked.clear()
            await looked.wait()  # so that a look finds it under way
            if len(attempts) == 1:
                raise StoreError("The store is away.")
            await broker.writer.write(lambda transaction: note("done", transaction))
            done.set()

        def look(state):
            looked.set()
            if status_in(state) == "started":
                broker.effects.once(KEY, work)

        broker.effects.watch(look)
        async with broker.effects.running():
            await done.wait()

    assert (status_after(steps), attempts) == ("done", [0, 1])


def test_the_gaps_between_attempts_double_up_to_a_minute_and_start_afresh_after_a_recovery():
    backoff = Backoff()

    tried_at = [now for now in range(200) if backoff.due(["server"], now)]

    assert tried_at == [1, 3, 7, 15, 31, 63, 123, 183]
    assert backoff.due([], 200) == []
    assert [now for now in range(201, 205) if backoff.due(["server"], now)] == [202, 204]
