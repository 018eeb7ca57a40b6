"""A participant that talks to one broker is there for all of them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from intentd.kernel.timekeeper import Timekeeper
from intentd.kernel.waiters import inbox_topic
from intentd.settings import Settings
from tests.subjects.hooks.scheduling import MINUTE, remind, runs, when
from tests.subjects.waking.turns import is_woken, open_window, read_inbox
from tests.support.observing import eventually, is_waiting_on

pytestmark = pytest.mark.programs


def shown_on(broker, name):
    return broker.owner.participant(name).presence


def test_a_lease_is_renewed_through_any_broker_even_at_the_last_moment(start_pair, monkeypatch):
    # Only `advance` fires timers, so that the clock cannot jump just after a tick's roll call.
    monkeypatch.setattr(Timekeeper, "run", lambda _: asyncio.Event().wait())
    first, second = start_pair()
    bob = second.client(first.join("bob").token)
    task = first.owner.request_task("Work", to="bob", lease_seconds=100).task_id
    bob.accept_task(task)
    for _ in range(5):
        first.clock.advance(99)
        bob.me()
        first.advance(1)
        assert first.owner.task(task).assignees == ("bob",)
        bob.me()
    first.advance(100)
    assert first.owner.task(task).status == "open"
    assert len(second.owner.replay(kind="lease_expired").items) == 1


def test_a_window_on_another_broker_is_shown_and_is_not_retired_until_that_broker_has_gone(pair):
    first, second = pair
    retire_seconds = Settings().policy.retire_seconds
    window = open_window(second, "win")
    with ThreadPoolExecutor() as pool:
        pool.submit(window.await_wake, 50)
        eventually(lambda: is_waiting_on(second, inbox_topic("win")))
        first.advance(2 * retire_seconds)
        eventually(lambda: shown_on(first, "win") == "idle")
        assert not first.owner.participant("win").retired
        second.stop()
    eventually(lambda: not first.core.cluster.peers)
    first.advance(retire_seconds - 1)
    assert (shown_on(first, "win"), first.owner.participant("win").retired) == ("offline", False)
    first.advance(1)
    assert first.owner.participant("win").retired


def test_whoever_works_through_another_broker_is_not_idle(pair):
    first, second = pair
    hook = remind(first.join("ann"), when(idle="owner", seconds=2 * MINUTE))
    first.clock.advance(2 * MINUTE - 1)
    second.owner.send_message("Still here", to="ann")
    first.advance(1)
    assert runs(first, hook) == []
    first.advance(2 * MINUTE)
    assert len(runs(first, hook)) == 1


def test_a_windows_signals_and_polls_may_go_to_different_brokers(pair):
    first, second = pair
    here = open_window(first, "win")
    there = second.client(here.token)
    here.signal("turn_started")
    eventually(lambda: shown_on(second, "win") == "online")
    first.owner.send_message("Hi", to="win")
    assert not is_woken(there)

    [item] = read_inbox(here)
    eventually(lambda: second.core.attendance.shown("win"))
    there.signal("turn_ended")
    assert here.inbox().cursor == item.event_id
    there.signal("session_ended")
    eventually(lambda: shown_on(first, "win") == "offline")


def test_a_broker_that_starts_later_learns_of_everyone(pair):
    first, second = pair
    second.stop()
    names = [f"{'编' * 60}{number}" for number in range(45)]
    for name in names:
        first.join(name).me()
    second.start()
    eventually(lambda: len(second.owner.participants(status="online").items) == len(names) + 1)
