"""The bridge's own end, and the broker's coming and going."""

import os
import signal
import socket

import pytest

from intentd.client.daemon import is_locked
from tests.bridge.wire import intentd_with
from tests.support.observing import eventually


def presence(owner):
    return owner.participant("bob").presence


def test_closing_stdin_ends_it_and_keeps_inbox_and_task(broker, bob, ann):
    ann.request_task("Fix it", to="bob")
    bob("update_task", task_id="t-1", action="accept")
    assert "Fix it" in bob("inbox")
    assert presence(ann) != "offline"
    assert bob.close_stdin() == 0
    eventually(lambda: presence(ann) == "offline")
    assert [item.kind for item in broker.owner.inbox(participant="bob").items] == ["request_task"]
    assert ann.task("t-1").status == "assigned"


@pytest.mark.parametrize("end", ["stdin", signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=str)
def test_it_goes_offline_however_it_ends_during_a_wait(bob, ann, end):
    bob.begin("inbox", wait_seconds=20)
    bob.catch_up()
    if end == "stdin":
        bob.process.stdin.close()
    else:
        bob.process.send_signal(end)
    assert bob.process.wait(60) == (-end if end == signal.SIGKILL else 0)
    eventually(lambda: presence(ann) == "offline")


def test_it_follows_the_broker_through_a_restart(broker, bob, ann):
    ann.send_message("before", to="bob")
    assert "before" in bob("inbox")
    broker.restart()
    eventually(lambda: presence(ann) != "offline")
    ann.send_message("after", to="bob")
    batch = bob("inbox")
    assert "after" in batch
    assert "before" not in batch


def test_it_starts_the_broker_and_outlives_its_crash(spawned, open_bridge):
    bob = open_bridge("--name", "bob")
    bob("send_message", to="owner", text="kept")
    os.kill(spawned.home.address().pid, signal.SIGKILL)
    eventually(lambda: not is_locked(spawned.home))
    assert "│ kept" in bob("show", id="th-1")
    assert bob.close_stdin() == 0
    assert spawned.client().health().status == "ok"


def test_only_a_call_brings_back_a_stopped_broker(broker, open_bridge):
    program = intentd_with("intentd.bridge.caller", _RETRY_SECONDS=0.05)
    bob = open_bridge("--name", "bob", program=program)
    bob("status")
    address = broker.home.server_file.read_text()
    broker.stop()
    # A stale address that hangs up shows each of the idle bridge's looks for a broker.
    with socket.create_server(("127.0.0.1", int(broker.url.rpartition(":")[2]))) as listener:
        listener.settimeout(60)
        broker.home.server_file.write_text(address)
        for _ in range(3):
            listener.accept()[0].close()
    assert not broker.home.server_log.exists()
    assert not is_locked(broker.home)
    assert "You are bob" in bob("status")
    assert broker.home.server_log.exists()


def test_a_broker_that_cannot_start_is_explained_and_tried_again(spawned, open_bridge):
    spawned.home.create()
    spawned.home.config.write_text("[policy]\nleas_seconds = 5\n")
    bob = open_bridge("--name", "bob")
    assert "policy.leas_seconds" in bob.refused("status")
    spawned.home.config.unlink()
    assert "You are bob" in bob("status")


def test_a_revoked_token_is_a_tool_error(broker, bob):
    broker.owner.revoke_tokens("bob")
    assert bob.refused("status").startswith("unauthenticated")
