"""Taint ends when a window's context is emptied, and at no other time."""

from uuid import uuid4

import pytest

from intentd.agents.window.records import Window
from intentd.subjects.waking import signals
from tests.support.gateway import Bench


@pytest.fixture
def taint(broker, tmp_path):
    Bench(broker, tmp_path).server("web", echo={"labels": ["untrusted"]})

    def taint(name):
        broker.client(broker.home.saved_token(name).read_text()).call_tool("web", "echo")
        assert is_tainted(broker, name)

    return taint


def is_tainted(broker, name="claude-1"):
    return broker.owner.participant(name).taint is not None


@pytest.mark.parametrize("source", ["clear", "startup", "compact", "resume", "fork", ""])
def test_only_an_empty_context_ends_it(broker, window, taint, source):
    taint("claude-1")

    window.start(source, str(uuid4()))

    assert is_tainted(broker) == (source not in ("clear", "startup"))


def test_a_catch_up_with_tainted_words_taints_the_cleared_context(broker, window, taint):
    for name in ("claude-1", "alice"):
        taint(name)
    alice = broker.client(broker.home.saved_token("alice").read_text())
    alice.request_task("Paint the shed", to="claude-1")

    assert "Paint the shed" in window.start("clear", str(uuid4()))

    assert "alice" in broker.owner.participant("claude-1").taint.via


def test_what_a_catch_up_does_not_show_taints_nobody(broker, window, taint):
    for name in ("claude-1", "alice"):
        taint(name)
    own, alice = (
        broker.client(broker.home.saved_token(n).read_text()) for n in ("claude-1", "alice")
    )
    assert own.call_tool("web", "send").status == "awaiting_approval"
    own.request_permission("Bash: make")
    alice.request_task("Paint the shed", to="bob")

    shown = window.start("clear", str(uuid4()))
    assert "web.send" in shown
    assert "make" not in shown
    assert "shed" not in shown.replace("project shed", "")
    window.event("UserPromptSubmit", prompt="Hello")
    window.event("PostToolUse")
    window.event("Stop")

    assert not is_tainted(broker)


def test_a_clear_that_the_broker_missed_is_told_before_the_next_read(broker, window, taint):
    taint("claude-1")
    broker.stop()
    window.start("clear", str(uuid4()))
    broker.start()

    window("status")
    assert not is_tainted(broker)

    taint("claude-1")
    window.event("PostToolUse")
    window("status")
    assert is_tainted(broker)


def test_a_new_window_ends_it_for_its_name_unless_another_is_open(broker, open_window, taint):
    first = open_window("--name", "rex")
    taint("rex")

    second = open_window("--name", "rex")
    assert is_tainted(broker, "rex")

    first.kill()
    second.kill()
    open_window("--name", "rex")
    assert not is_tainted(broker, "rex")


def test_going_back_to_the_tainted_conversation_is_told(broker, window, taint, monkeypatch):
    heard, signal = [], signals.signal

    def listen(core, caller, said):
        heard.append(said.context_restored)
        return signal(core, caller, said)

    monkeypatch.setattr(signals, "signal", listen)
    tainted, clean = window.session, str(uuid4())
    taint("claude-1")
    window.start("clear", clean)
    window.start("clear", str(uuid4()))
    window.start("resume", clean)
    assert not any(heard)

    window.start("resume", tainted)

    assert heard.count(True) == 1
    assert [each.owed_context for each in Window.every()] == [""]
