"""A database that is away, slow or locked gives 503, and never freezes a broker."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from intentd.client import Refusal
from tests.support.hosted import request
from tests.support.observing import eventually, unread_texts
from tests.support.refusals import problem_code, refused

pytestmark = pytest.mark.programs

HELD_LOCKS = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted"


@pytest.fixture
def broker(own_postgres, start_broker):
    return start_broker(database=own_postgres.new_store())


def send(broker, text):
    return broker.client(broker.owner.token).send_message(text, to="owner", intent_id=text)


def in_the_end(attempt):
    def once():
        with suppress(Refusal):
            return attempt()

    return eventually(once)


def test_while_the_database_is_down_all_gets_503_and_afterwards_goes_on(
    broker, own_postgres, caplog
):
    send(broker, "before")
    own_postgres.crash()
    for attempt in (lambda: send(broker, "during"), broker.owner.tasks, broker.owner.inbox):
        with refused("store_unavailable") as caught:
            attempt()
        assert f"127.0.0.1:{own_postgres.port}" in caught.value.detail
    assert broker.owner.health().status == "ok"
    own_postgres.start()
    assert not send(broker, "during").duplicate
    assert unread_texts(broker.owner) == ["before", "during"]
    assert "cannot be reached" in caplog.text
    assert own_postgres.password not in caplog.text + caught.value.detail


def test_a_restart_between_two_requests_is_not_noticed(broker, own_postgres):
    send(broker, "before")
    assert broker.owner.tasks().items == []
    own_postgres.crash()
    own_postgres.start()
    send(broker, "after")
    assert broker.owner.tasks().items == []
    assert unread_texts(broker.owner) == ["before", "after"]


def test_a_database_that_answers_nothing_holds_up_only_those_who_need_it(broker, own_postgres):
    texts = [f"during-{number}" for number in range(20)]
    send(broker, "before")
    with ThreadPoolExecutor(len(texts)) as pool, own_postgres.frozen():
        writes = [pool.submit(send, broker, text) for text in texts]
        eventually(lambda: all(each.running() for each in writes))
        for _ in range(5):
            assert broker.owner.health().status == "ok"
        assert not any(each.done() for each in writes)
        assert {each.exception().code for each in writes} == {"store_unavailable"}
    for text in texts:
        in_the_end(lambda: send(broker, text))  # noqa: B023
    assert sorted(unread_texts(broker.owner)) == sorted(["before", *texts])


def test_an_outage_does_not_count_against_a_lease(broker, own_postgres, monkeypatch):
    monkeypatch.setattr("intentd.kernel.cluster._LONGEST_BLIP_SECONDS", 0)
    bob = broker.join("bob")
    task = broker.owner.request_task("Work", to="bob", lease_seconds=100).task_id
    bob.accept_task(task)
    own_postgres.crash()
    broker.clock.advance(1000)
    own_postgres.start()
    eventually(lambda: broker.core.attendance.awake_since() == broker.clock.now())
    broker.advance(99)
    assert broker.owner.task(task).assignees == ("bob",)
    broker.advance(1)
    assert broker.owner.task(task).status == "open"


def test_a_broker_that_freezes_with_the_lock_loses_it(brokers, own_postgres):
    frozen, other = brokers.start("frozen", "other")
    owner = brokers.client(other)
    body = {"intent_id": "stuck", "kind": "send_message", "to": {"participants": ["owner"]}}
    with (
        ThreadPoolExecutor() as pool,
        own_postgres.holding(brokers.database, "log_head") as release,
    ):
        stuck = pool.submit(request, frozen.url, "POST", "/intents", body, token=owner.token)
        eventually(lambda: own_postgres.sql(brokers.database, HELD_LOCKS) == [(1,)])
        frozen.process.send_signal(signal.SIGSTOP)
        release()
        try:
            with refused("store_unavailable"):
                owner.send_message("Too soon", to="owner")
            assert owner.inbox().items == []
            in_the_end(lambda: owner.send_message("Free", to="owner"))
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        assert problem_code(stuck.result()) == "store_unavailable"
    assert unread_texts(brokers.client(frozen)) == ["Free"]
