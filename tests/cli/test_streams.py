"""Following, waiting, closed pipes and Ctrl-C."""

import json
import os
import signal

from intentd.client.daemon import is_locked
from intentd.kernel.waiters import inbox_topic
from tests.support.observing import eventually, is_waiting_on, unread_texts


def test_follow_prints_each_event_once_across_a_restart(intentd, broker, bob):
    bob.send_message("old", to="owner")
    following = intentd.start("log", "--follow", "--json", "-n", "1")

    def next_text():
        return json.loads(following.stdout.readline())["body"]["text"]

    assert next_text() == "old"
    broker.owner.ack(bob.send_message("new", to="owner").event_id)
    assert next_text() == "new"
    broker.restart()
    bob.send_message("newest", to="owner")
    assert next_text() == "newest"


def test_ctrl_c_ends_follow_quietly(intentd, broker):
    following = intentd.start("log", "-f")
    assert b"owner joins" in following.stdout.readline()
    following.send_signal(signal.SIGINT)
    assert following.communicate(timeout=60)[1].strip() in (b"", b"Aborted!")
    assert following.returncode != 0


def test_follow_does_not_bring_back_a_stopped_broker(intentd, broker):
    following = intentd.start("log", "-f")
    following.stdout.readline()
    broker.stop()
    (complaint,) = following.communicate(timeout=60)[1].decode().splitlines()
    assert "does not answer" in complaint
    assert following.returncode == 1
    assert not is_locked(broker.home)


def test_a_waiting_inbox_ends_with_news_or_ctrl_c(intentd, broker, bob):
    for name in ("bob", "owner"):
        waiting = intentd.start("--as", name, "inbox", "--wait", "10m")
        eventually(lambda name=name: is_waiting_on(broker, inbox_topic(name)))
        if name == "bob":
            broker.owner.send_message("news", to="bob")
        else:
            waiting.send_signal(signal.SIGINT)
        out, err = waiting.communicate(timeout=60)
        assert (b"news" in out, waiting.returncode == 0) == (name == "bob",) * 2
        assert b"Traceback" not in err


def test_a_closed_pipe_is_quiet_and_acks_nothing(intentd, broker, bob):
    broker.owner.send_message("kept", to="bob")
    for command in ("--as bob inbox --ack", "log -f", "--json task show t-9"):
        reading, writing = os.pipe()
        os.close(reading)
        process = intentd.start(*command.split(), stdout=writing)
        os.close(writing)
        complaint = process.communicate(timeout=60)[1]
        assert b"Broken" not in complaint, command
        assert process.returncode != 0
    assert unread_texts(bob) == ["kept"]
