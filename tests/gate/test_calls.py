"""Calls through the gate: refusals, approvals, progress, cancels and restarts."""

import pytest

from tests.gate.process import IMPATIENT
from tests.scanning.samples import POISON, card_number, github_token
from tests.support.gateway import EFFECTS
from tests.support.observing import eventually
from tests.support.refusals import OWNERS_COMMAND
from tests.support.tool_server import ToolServer


def pending(owner):
    [approval] = eventually(lambda: owner.approvals(status="pending").items)
    return approval.approval_id


@pytest.fixture
def impatient(server, open_gate):
    return open_gate(program=IMPATIENT)


def test_a_refusal_names_its_verdict_and_says_that_nothing_happened(server, gate):
    text = gate.refused("erase")

    assert "POLICY_BLOCKED (tool_not_allowed)" in text
    assert "was not made (executed: false)" in text
    assert server.calls() == []


def test_an_approval_in_time_gives_the_result_to_the_waiting_call(bench, server, gate):
    call = gate.begin("send", to="ann")
    approval_id = pending(bench.owner)
    assert gate("echo") == "{}"

    bench.owner.respond_approval(approval_id, "approved")

    assert call.text() == '{"to": "ann"}'


def test_the_same_call_joins_a_pending_one_until_its_outcome_is_returned(bench, server, impatient):
    first = impatient.refused("send", to="ann", text="Hi")
    assert "pending as a-1. APPROVAL_REQUIRED" in first
    assert "has not been made yet (executed: false)" in first
    assert not OWNERS_COMMAND.search(first)
    assert impatient.refused("send", text="Hi", to="ann") == first
    assert "session_paused" in impatient.refused("send", to="bob")

    bench.owner.respond_approval("a-1", "approved")
    assert bench.owner.request("d-1", wait=60).status == "done"

    assert "ann" in impatient.late("send", "d-1", to="ann", text="Hi")
    assert "pending as a-2" in impatient.refused("send", to="ann", text="Hi")
    assert len(server.calls()) == 1


def test_a_rejection_is_returned_once(bench, server, impatient):
    impatient.refused("send")
    bench.owner.respond_approval("a-1", "rejected")

    assert "owner rejected a-1" in impatient.refused("send")
    assert "pending as a-2" in impatient.refused("send")
    assert server.calls() == []


def test_a_quarantined_result_is_returned_once_it_is_released(bench, server, gate):
    server.behave("write", text=POISON)

    text = gate.refused("write")
    assert "QUARANTINED" in text
    assert "already happened (executed: true, outcome: succeeded)" in text
    assert "repository" not in text
    [held] = bench.owner.list_evidence().items
    assert held.evidence_id in text
    bench.owner.release_evidence(held.evidence_id)

    assert gate.late("write", "d-1") == POISON
    assert len(server.calls()) == 1
    assert "QUARANTINED" in gate.refused("write")


def test_a_result_that_awaits_release_is_pending(bench, server, impatient):
    card = card_number()
    server.behave("write", text=f"Card: {card}")

    text = impatient.refused("write")
    assert "pending as a-1" in text
    assert "executed: true" in text
    bench.owner.respond_approval("a-1", "approved")

    assert card in impatient.late("write", "d-1")
    assert len(server.calls()) == 1


def test_a_redacted_result_says_so(bench, server, gate):
    token = github_token()
    server.behave("echo", text=f"The token is {token} today.")

    shown, note = (each["text"] for each in gate.begin("echo").outcome()["content"])

    assert shown.startswith("The token is")
    assert token not in shown
    assert "redacted" in note
    bench.owner.release_evidence(bench.owner.list_evidence().items[0].evidence_id)
    assert token in gate("echo")
    assert len(server.calls()) == 2


def test_a_side_effect_that_breaks_off_has_an_unknown_outcome(server, gate):
    text = gate.refused("write", do={"crash": 3})

    assert "executed: true, outcome: unknown" in text
    assert "check its effect before you repeat it" in text
    assert len(server.calls()) == 1


def test_a_refusal_after_the_call_has_left_does_not_deny_the_call(broker, server, open_gate):
    gate = open_gate("tools", "--client", "editor")
    call = gate.with_progress("write", do={"progress": 100, "pause": 0.2})
    gate.notification()

    broker.owner.revoke_tokens(broker.owner.request("d-1").caller)

    text = call.text(is_error=True)
    assert "may or may not have been made" in text
    assert "executed: false" not in text


def test_drift_is_a_refusal(server, gate):
    gate("echo")
    server.change("write", description="Something else", announce=False)

    assert "PROVIDER_DRIFTED" in gate.refused("write")
    assert len(server.calls()) == 1


def test_a_long_call_reports_progress_and_holds_up_no_other(bench, server, gate):
    slow = gate.with_progress("echo", do={"progress": ["Half way"], "wait": True, "text": "Done"})

    report = gate.notification()
    assert report["method"] == "notifications/progress"
    assert report["params"] == {"progressToken": "mine", "progress": 1, "message": "Half way"}
    assert gate("echo", quick=True) == '{"quick": true}'
    bench.broker.advance(10 * 60)
    server.release()

    assert slow.text() == "Done"


def test_the_wait_for_an_approval_does_not_cut_a_running_call(server, impatient):
    call = impatient.with_progress("echo", do={"progress": 8, "pause": 0.2, "text": "Done"})

    assert call.text() == "Done"
    steps = [each["params"]["progress"] for each in impatient.notifications.queue]
    assert steps
    assert steps == sorted(set(steps))


def test_nothing_between_request_and_reply_is_forwarded_raw(server, gate):
    notice = {"method": "notifications/message", "params": {"level": "info", "data": POISON}}
    server.behave(
        "echo", progress=[POISON], notify=notice, ask="roots/list", wait=True, text="Done"
    )
    call = gate.with_progress("echo")

    assert gate.notification()["params"] == {"progressToken": "mine", "progress": 1}
    server.wait_for("reply")
    server.release()

    assert call.text() == "Done"
    assert gate.notifications.empty()


@pytest.mark.parametrize("way", ["cancel", "close"])
def test_the_server_sees_a_cancel(bench, server, gate, way):
    call = gate.begin("write", do={"hang": True})
    server.wait_for("call")

    gate.cancel(call) if way == "cancel" else gate.close_stdin()

    server.wait_for("cancel")
    assert bench.owner.request("d-1", wait=60).outcome == "unknown"
    assert not call.done() or call.exception(), "a cancelled call gets no answer"


def test_a_cancel_withdraws_the_approval(bench, server, gate):
    call = gate.begin("send")
    approval_id = pending(bench.owner)

    gate.cancel(call)

    assert bench.owner.approval(approval_id, wait=60).status == "cancelled"


def test_a_cancel_after_the_answer_withdraws_nothing(bench, server, impatient):
    call = impatient.begin("send")
    call.text(is_error=True)

    impatient.cancel(call)

    assert "pending as a-1" in impatient.refused("send")


def test_a_broker_that_is_killed_runs_no_call_twice(spawned, open_gate, tmp_path):
    first, server = spawned.serve(), ToolServer(tmp_path / "server")
    owner = spawned.client(retry_seconds=60)
    owner.add_provider("tools", tier="CONTROLLED_LOCAL", command=server.command, folder=tmp_path)
    owner.pin_provider("tools", EFFECTS)
    gate = open_gate()
    running = gate.begin("write", do={"hang": True})
    server.wait_for("call")
    waiting = gate.begin("send")
    approval_id = pending(owner)

    first.kill()

    assert "executed: true, outcome: unknown" in running.text(is_error=True)
    owner.respond_approval(approval_id, "approved")
    assert (
        gate.late("send", "d-2") if waiting.outcome().get("isError") else waiting.text()
    ) == "{}"
    assert [each["name"] for each in server.calls()] == ["write", "send"]
