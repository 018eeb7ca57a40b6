"""What a Claude Code subagent reads of the inbox, its window has not read."""

from uuid import uuid4

import pytest

SUBAGENT = {"agent_id": "a1"}


def read_inbox(window, event="PostToolUse", **caller):
    """Returns the tool's result, and what the callback after it adds."""
    call = f"toolu_{uuid4().hex}"
    text = window.request("tools/call", {"claudecode/toolUseId": call}, name="inbox").text()
    answer = window.event(event, tool_name="mcp__intentd__inbox", tool_use_id=call, **caller)
    return text, answer["hookSpecificOutput"]["additionalContext"] if answer else ""


def unread(broker):
    return len(broker.owner.inbox(participant="claude-1").items)


@pytest.fixture
def busy(broker, window):
    window.event("UserPromptSubmit", prompt="Go")
    broker.owner.send_message("Do not push", to="claude-1")
    return window


def test_the_window_is_still_told_of_it_and_still_gets_it(broker, busy):
    text, added = read_inbox(busy, **SUBAGENT)
    assert "Do not push" in text
    busy("status")

    assert unread(broker) == 1
    assert "stay unread" in added
    assert "intentd notice" in str(busy.event("PostToolUse", tool_name="Agent"))
    assert "intentd notice" in busy.event("Stop")["reason"]
    assert "Do not push" in read_inbox(busy)[0]


@pytest.mark.parametrize("then", ["a call", "the turn's end"])
def test_the_windows_own_read_is_acked_but_not_a_later_one_of_a_subagent(broker, busy, then):
    assert read_inbox(busy)[1] == ""
    broker.owner.send_message("Nor merge", to="claude-1")
    assert unread(broker) == 2
    read_inbox(busy, **SUBAGENT)

    busy("status") if then == "a call" else busy.event("Stop")

    [left] = broker.owner.inbox(participant="claude-1").items
    assert left.body["text"] == "Nor merge"


def test_a_read_that_failed_in_the_client_is_not_acked(broker, busy):
    read_inbox(busy, "PostToolUseFailure")
    busy("status")
    busy.event("Stop")

    assert unread(broker) == 1


def test_a_window_without_callbacks_acks_on_its_next_call(broker, launch):
    window = launch().greet()
    broker.owner.send_message("Hello", to=window.name)

    window.request("tools/call", {"claudecode/toolUseId": "toolu_1"}, name="inbox").text()
    window("status")

    assert unread(broker) == 0


@pytest.mark.parametrize("end", ["SubagentStop", "Stop"])
def test_no_shell_acks_while_a_subagent_is_at_work(broker, busy, end):
    busy.event("SubagentStart", **SUBAGENT)
    refused = busy.shell("inbox", "--ack")
    assert "not_permitted" in refused.stderr
    assert unread(broker) == 1

    busy.event(end, **SUBAGENT if end == "SubagentStop" else {})

    assert busy.shell("inbox", "--ack").returncode == 0
    assert unread(broker) == 0
