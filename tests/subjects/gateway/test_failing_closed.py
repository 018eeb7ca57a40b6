"""A check that raises or runs out of time ends in a refusal, with nothing done or let out."""

import threading

import pytest

from tests.support.gateway import judged
from tests.support.refusals import refused
from tests.support.tool_server import ToolServer

FAILED = ("REJECTED", "check_failed", False)
UNCHECKED = "Words that no check has passed"
CHECKS = {
    "provenance": "intentd.subjects.gateway.rules.firewall.check_provenance",
    "descriptor hash": "intentd.subjects.gateway.descriptors.descriptor_hash",
    "pinned hash": "intentd.subjects.gateway.rules.firewall.check_descriptor",
    "schema": "intentd.scanning.schemas.Schema.fault",
    "credentials": "intentd.scanning.credentials.find",
    "regulated data": "intentd.scanning.regulated.find",
    "poisoning": "intentd.scanning.scan.plain_cases",
    "stream integrity": "intentd.subjects.gateway.streams.sha256",
}
ON_CONTENT = ("schema", "credentials", "regulated data", "poisoning")


@pytest.fixture
def break_check(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError(UNCHECKED)

    return lambda name: monkeypatch.setattr(CHECKS[name], fail)


@pytest.mark.parametrize("check", CHECKS)
def test_a_request_is_rejected(gate, break_check, monkeypatch, check):
    server, session = gate.server(), gate.host().open_session()
    wanted = {"provider": "tools", "tool": "write", "arguments": {"text": UNCHECKED}}
    break_check(check)

    reply = session.stream("SUGGEST_TOOL_REQUEST", wanted)

    assert (judged(reply), server.calls()) == (FAILED, [])
    assert UNCHECKED not in repr(reply)
    assert check not in ON_CONTENT or UNCHECKED not in gate.log_text()
    monkeypatch.undo()
    assert session.stream("SUGGEST_TOOL_REQUEST", wanted).executed


@pytest.mark.parametrize("check", [*ON_CONTENT, "pinned hash"])
def test_a_result_is_withheld(gate, break_check, check):
    server = gate.server()
    server.change("echo", outputSchema={"type": "object"})
    gate.owner.pin_provider("tools", {"echo": "READ_ONLY"})
    server.behave("echo", wait=True, result={"content": [], "structuredContent": {"a": UNCHECKED}})
    running = gate.alice.call_tool("tools", "echo", wait=0)
    break_check(check)
    server.release()

    over = gate.outcome(running)

    assert judged(over) == ("REJECTED", "check_failed", True)
    assert UNCHECKED not in repr(over) + gate.log_text()


def test_an_approved_call_is_not_made(gate, break_check):
    server = gate.server()
    asked = gate.alice.call_tool("tools", "send")
    break_check("descriptor hash")
    assert (judged(gate.approved(asked)), server.calls()) == (FAILED, [])


def test_nothing_is_discovered_pinned_or_scheduled(gate, break_check):
    server = ToolServer(gate.folder / "server")
    gate.host()
    break_check("credentials")

    added = gate.owner.add_provider("tools", command=server.command)
    assert (added.state, added.tools) == ("REGISTERED", [])
    with refused("invalid_intent"):
        gate.owner.pin_provider("scout")
    with refused("invalid_intent"):
        gate.host("other")
    with refused("sensitive_params"):
        gate.alice.schedule_hook("follow_up", {"prompt": UNCHECKED}, {"after_seconds": 60})
    assert UNCHECKED not in gate.log_text()


def test_checks_that_never_end_are_refusals_and_leave_room_for_others(start_gateway, monkeypatch):
    gate = start_gateway()
    server = gate.server()
    gate.broker.restart(config="[gateway]\ncheck_seconds = 0.3")
    let_go = threading.Event()

    def stall(text, **_):
        if UNCHECKED.encode() in text:
            let_go.wait(120)
        return []

    monkeypatch.setattr(CHECKS["poisoning"], stall)
    try:
        for _ in range(5):
            reply = gate.alice.call_tool("tools", "write", {"text": UNCHECKED})
            assert (judged(reply), reply.reason) == (FAILED, "a check ran out of time")
        assert gate.alice.call_tool("tools", "write").verdict == "ACCEPTED_OBSERVATION"
    finally:
        let_go.set()
    assert len(server.calls()) == 1
    assert UNCHECKED not in gate.log_text()
