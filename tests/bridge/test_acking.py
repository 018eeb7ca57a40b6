"""A batch is acked only once the model must have had it."""

import threading
from contextlib import contextmanager

from intentd.kernel.waiters import inbox_topic
from tests.support.observing import eventually


def unread(broker):
    return [item.body["text"] for item in broker.owner.inbox(participant="bob").items]


def polls(broker):
    """The bridge's standing watch, and any `inbox` call that waits."""
    return len(broker.core.waiters._listeners.get(inbox_topic("bob"), ()))


@contextmanager
def frozen(broker):
    stopped, thaw = threading.Event(), threading.Event()
    broker._loop.call_soon_threadsafe(lambda: (stopped.set(), thaw.wait()))
    stopped.wait()
    try:
        yield
    finally:
        thaw.set()


def test_a_later_call_acks_the_batch_and_nothing_newer(broker, bob, ann):
    ann.send_message("one", to="bob")
    assert "one" in bob("inbox")
    ann.send_message("two", to="bob")
    bob.catch_up()
    assert unread(broker) == ["one", "two"]
    assert "1 unread" in bob("status")
    assert unread(broker) == ["two"]


def test_only_what_fitted_in_the_batch_is_acked(broker, bob, ann):
    for text in ("a" * 5000, "b" * 5000):
        ann.send_message(text, to="bob")
    assert "bbb" not in bob("inbox")
    bob("status")
    assert unread(broker) == ["b" * 5000]


def test_parallel_calls_ack_nothing(broker, bob, ann):
    bob("approval", action="request", title="Deploy")
    ann.send_message("one", to="bob")
    with frozen(broker):
        reads = [bob.begin("inbox") for _ in range(5)]
        slower = bob.begin("approval", action="wait", approval_id="a-1")
        bob.catch_up()
    assert all("│ one" in call.text() for call in reads)
    broker.owner.respond_approval("a-1", "approved", "go")
    assert "│ go" in slower.text()
    assert unread(broker) == ["one"]


def test_a_cancelled_wait_swallows_nothing(broker, bob, ann):
    eventually(lambda: polls(broker) == 1)
    waiting = bob.begin("inbox", wait_seconds=20)
    eventually(lambda: polls(broker) == 2)
    bob.cancel(waiting)
    ann.send_message("one", to="bob")
    eventually(lambda: polls(broker) == 1)
    for _ in range(3):
        assert "1 unread" in bob("status")
    assert "│ one" in bob("inbox")


def test_a_cancellation_after_the_result_undoes_nothing(bob, ann):
    """OpenCode sends one after every call."""
    ann.send_message("one", to="bob")
    call = bob.begin("inbox")
    assert "│ one" in call.text()
    bob.cancel(call)
    assert bob("inbox") == "Nothing unread."


def test_a_killed_bridge_gets_the_batch_again(bob, ann, open_bridge):
    ann.send_message("one", to="bob")
    batch = bob("inbox")
    bob.kill()
    successor = open_bridge("--name", "bob")
    assert "1 unread" in successor("status")
    assert successor("inbox") == batch
