import asyncio
import threading

import pytest

from intentd.kernel.threads import Workers

WAYS = ("run", "run_at_once", "run_briefly")


@pytest.fixture
def threads():
    threads = Workers("test", 2)
    yield threads
    threads.close()


@pytest.mark.parametrize("way", WAYS)
def test_work_gives_its_result_or_its_error(threads, way):
    async def both():
        run = getattr(threads, way)
        return await asyncio.gather(run(lambda: None), run(lambda: 1 / 0), return_exceptions=True)

    result, error = asyncio.run(both())
    assert (result, type(error)) == (None, ZeroDivisionError)


def test_even_an_error_that_a_future_refuses_reaches_the_caller(threads):
    async def exhausted():
        async with asyncio.timeout(30):
            await threads.run(lambda: next(iter(())))

    with pytest.raises(RuntimeError, match="StopIteration"):
        asyncio.run(exhausted())


def test_brief_work_in_a_row_needs_one_thread(threads, monkeypatch):
    monkeypatch.setattr("intentd.kernel.threads._MOMENT_SECONDS", 30)

    async def in_a_row():
        return [threads.run_briefly(int).result() for _ in range(5)]

    assert asyncio.run(in_a_row()) == [0] * 5
    assert [each.name for each in threading.enumerate()].count("test") == 1


@pytest.mark.parametrize("way", WAYS)
def test_work_that_hangs_holds_up_neither_the_loop_nor_a_spare_thread(threads, way):
    released = threading.Event()

    async def beside_a_hang():
        hanging = getattr(threads, way)(lambda: released.wait(30))
        assert await threads.run(lambda: "done") == "done"
        assert not hanging.done()
        released.set()
        return await hanging

    assert asyncio.run(beside_a_hang())


def test_there_are_never_more_than_were_asked_for_and_closing_finishes_their_work(threads):
    workers = []

    async def many():
        for _ in range(50):
            threads.run(lambda: workers.append(threading.get_ident()))
        threads.close()
        with pytest.raises(RuntimeError, match="closed"):
            threads.run(print)

    asyncio.run(many())
    assert len(workers) == 50
    assert len(set(workers)) <= 2
