"""The relay of a permission prompt never allows by default, and leaves nothing pending."""

import json
import subprocess

import pytest

from intentd.agents.window import relay
from tests.support.observing import eventually
from tests.support.spawned import INTENTD

CALL = {"tool_name": "Bash", "tool_input": {"command": "rm -r build\n" + "# padding " * 50}}


class Asking:
    def __init__(self, broker, window):
        self.process = subprocess.Popen(
            [*INTENTD, "callback", "claude-code"],
            env=window.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        with self.process.stdin as stdin:
            stdin.write(json.dumps(window.payload("PermissionRequest", **CALL)).encode())
        [self.approval] = eventually(lambda: broker.owner.approvals(status="pending").items)

    def decision(self):
        with self.process:
            printed = self.process.stdout.read()
        assert self.process.returncode == 0
        return json.loads(printed)["hookSpecificOutput"]["decision"] if printed else None


@pytest.fixture
def asking(broker, window):
    asking = Asking(broker, window)
    yield asking
    asking.process.kill()
    asking.process.wait()


def test_the_approval_shows_the_whole_input_and_outlives_a_restart(broker, asking):
    assert asking.approval.shown["input"] == CALL["tool_input"]
    broker.restart()

    broker.owner.respond_approval("a-1", "approved")

    assert asking.decision() == {"behavior": "allow"}


def test_a_rejection_carries_its_reason(broker, asking):
    broker.owner.respond_approval("a-1", "rejected", "Use make clean")

    decision = asking.decision()

    assert decision["behavior"] == "deny"
    assert "Use make clean" in decision["message"]


def test_a_prompt_can_be_answered_for_as_long_as_its_dialog_blocks(broker, asking):
    broker.advance(2 * 24 * 3600)

    [approval] = eventually(lambda: broker.owner.approvals(status="pending").items)
    broker.owner.respond_approval(approval.approval_id, "approved")

    assert asking.decision() == {"behavior": "allow"}


def test_a_callback_that_runs_out_of_time_says_that_the_window_is_still_blocked(
    broker, window, monkeypatch
):
    monkeypatch.setattr(relay, "_TIMEOUTS_SECONDS", (0,))
    monkeypatch.setattr(relay, "_TIMEOUT_SLACK_SECONDS", 600)
    token = broker.home.saved_token("claude-1").read_text()

    assert (
        relay.relay(token, "Bash", {"command": "make"}, folder=".", withdrawn=lambda: True) is None
    )

    assert broker.owner.approval("a-1").status == "cancelled"
    [note] = broker.owner.replay(kind="send_message").items
    assert note.recipients == ("owner",)
    assert "still blocked on a-1" in note.body["text"]


@pytest.mark.parametrize("sign", ["the callback is ended", "the tool has run"])
def test_an_answer_in_the_window_retires_the_approval(broker, window, asking, sign):
    if sign == "the tool has run":
        window.event("PostToolUse", **CALL)
    else:
        asking.process.terminate()

    assert asking.decision() is None
    assert broker.owner.approval("a-1").status == "cancelled"


@pytest.mark.parametrize(
    "call",
    [
        {"tool_name": "Write", "tool_input": {"content": "x" * 300_000}},
        {"tool_name": "AskUserQuestion", "tool_input": {"questions": [{"options": 7}]}},
        {"tool_name": "ExitPlanMode", "tool_input": {"plan": "Paint it"}},
        {"tool_name": "Bash", "tool_input": "not an object"},
    ],
    ids=["too large", "strange questions", "a plan", "strange"],
)
def test_what_cannot_be_decided_from_the_queue_is_left_to_the_dialog(broker, window, call):
    assert window.event("PermissionRequest", **call) is None
    assert broker.owner.approvals().items == []
