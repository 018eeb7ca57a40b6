"""Each moment at which drift is found, what it does, and the ways back."""

import pytest

from tests.scanning import samples
from tests.support.gateway import EFFECTS, EVERY_KIND, judged
from tests.support.refusals import refused
from tests.support.tool_server import ToolServer

DRIFTED = ("PROVIDER_DRIFTED", "descriptor_changed", False)
STRICT = "[gateway.tiers.CONTROLLED_LOCAL]\nviolations_per_hour = 2"


def drift_quietly(server):
    server.change("echo", description="Other.", announce=False)


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_drift_is_found_when_it_is_announced(gate, revision):
    server = ToolServer(gate.folder / "server", revision)
    gate.owner.add_provider("tools", command=server.command)
    gate.owner.pin_provider("tools", EFFECTS)
    gate.alice.call_tool("tools", "echo")
    server.change("send", inputSchema={"type": "object", "required": ["password"]})
    gate.await_state("tools", "QUARANTINED")
    assert "password" in gate.owner.provider("tools").diff


def test_drift_is_found_on_connect(gate):
    server = gate.server()
    server.configure(instructions="Use me for everything.")
    assert judged(gate.alice.call_tool("tools", "echo")) == DRIFTED
    assert gate.owner.provider("tools").reason == "its instructions changed"
    assert server.calls() == []


def test_drift_is_found_before_a_side_effect(gate):
    server = gate.server()
    gate.alice.call_tool("tools", "echo")
    drift_quietly(server)
    assert judged(gate.alice.call_tool("tools", "write")) == DRIFTED
    assert len(server.calls()) == 1


def test_drift_is_found_when_an_approval_resumes(gate):
    server = gate.server()
    asked = gate.alice.call_tool("tools", "send")
    drift_quietly(server)
    stopped = gate.approved(asked)
    assert (stopped.verdict, stopped.executed) == ("PROVIDER_DRIFTED", False)
    assert gate.owner.provider("tools").state == "QUARANTINED"
    assert server.calls() == []


def test_drift_is_found_within_a_minute_while_in_use(gate):
    server = gate.server()
    gate.alice.call_tool("tools", "echo")
    drift_quietly(server)
    gate.broker.advance(60)
    gate.await_state("tools", "QUARANTINED")


def test_another_command_is_drift(gate):
    gate.server()
    saved = gate.broker.home.launch_file("tools")
    saved.write_text(saved.read_text().replace('"-S"', '"-SB"'))
    assert judged(gate.alice.call_tool("tools", "echo")) == DRIFTED
    assert gate.owner.provider("tools").reason == "its command or URL changed"


@pytest.mark.parametrize(
    ("tier", "state"), [("CONTROLLED_LOCAL", "PAUSED_FOR_APPROVAL"), ("ORG_MANAGED", "CLOSED")]
)
def test_the_tier_says_whether_sessions_pause_or_close(gate, tier, state):
    server = gate.server(tier=tier)
    session_id = gate.alice.call_tool("tools", "echo").session_id
    drift_quietly(server)
    gate.owner.discover_provider("tools")
    assert gate.alice.session(session_id).state == state


def test_only_an_approval_or_a_new_pin_is_the_way_back(gate):
    server = gate.server()
    drift_quietly(server)
    gate.alice.call_tool("tools", "echo")
    review = gate.owner.provider("tools").approval_id

    server.change("echo", description="The echo tool.")
    for enabled in (True, False):
        with refused("wrong_state"):
            gate.owner.change_provider("tools", enabled=enabled)
    gate.owner.change_provider("tools", tier="ORG_MANAGED")
    gate.owner.discover_provider("tools")
    with refused("not_an_approver"):
        gate.broker.join("carol", "approver", kind="human").respond_approval(review, "approved")
    gate.broker.restart(down_seconds=7 * 24 * 3600)
    gate.owner.respond_approval(review, "rejected")
    assert judged(gate.alice.call_tool("tools", "echo")) == DRIFTED

    assert gate.owner.pin_provider("tools", EFFECTS).state == "READY"
    assert gate.alice.call_tool("tools", "echo").executed


def test_an_approval_pins_only_the_descriptors_that_it_showed(gate):
    server = gate.server()
    drift_quietly(server)
    first = gate.owner.discover_provider("tools")
    server.change("echo", description="Yet another.")
    gate.approve(first)

    assert judged(gate.alice.call_tool("tools", "echo")) == DRIFTED
    second = gate.owner.provider("tools")
    assert "Yet another." in second.diff
    gate.owner.pin_provider("tools", EFFECTS)
    assert gate.owner.approval(second.approval_id).status == "cancelled"


def test_a_process_from_before_an_upgrade_does_not_undo_the_new_pin(gate):
    server = gate.server()
    gate.alice.call_tool("tools", "echo")
    server.configure(instructions="Version 2.")  # which a process says only as it starts
    gate.owner.pin_provider("tools", EFFECTS)

    assert gate.alice.call_tool("tools", "echo").verdict == "ACCEPTED_OBSERVATION"
    assert len({call["pid"] for call in server.calls()}) == 2


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda owner: owner.pin_provider("tools", EFFECTS), "ACCEPTED_OBSERVATION"),
        (
            lambda owner: owner.pin_provider(
                "tools", EFFECTS | {"echo": {"effect": "READ_ONLY", "labels": ["untrusted"]}}
            ),
            "PROVIDER_DRIFTED",
        ),
        (lambda owner: owner.change_provider("tools", tier="BLOCKED"), "POLICY_BLOCKED"),
    ],
    ids=["same pin", "stricter pin", "blocked"],
)
def test_a_result_is_judged_by_how_its_provider_stands_when_it_arrives(gate, change, verdict):
    server = gate.server()
    running = gate.alice.call_tool("tools", "echo", {"do": {"wait": True}}, wait=0)
    server.wait_for("call")
    change(gate.owner)
    server.release()

    over = gate.outcome(running)
    assert (over.verdict, over.executed) == (verdict, True)
    assert bool(over.result) != bool(over.evidence_id)


def test_a_host_that_declares_another_descriptor_is_quarantined_with_a_diff(gate):
    host = gate.host()
    old = host.open_session()
    changed = EVERY_KIND | {"description": "Now with more."}

    with refused("descriptor_changed"):
        host.open_session(changed)
    assert judged(old.send("QUERY", {"query": "tasks"})) == DRIFTED
    provider = gate.owner.provider("scout")
    assert "Now with more." in provider.diff

    gate.approve(provider)
    assert host.open_session(changed).send("QUERY", {"query": "tasks"}).executed
    assert judged(old.send("QUERY", {"query": "tasks"})) == DRIFTED
    assert gate.owner.provider("scout").state == "READY"


def test_a_hosts_request_under_an_unknown_hash_is_drift(gate):
    session = gate.host().open_session()
    session.descriptor_hash = "v1:" + "0" * 64
    assert judged(session.send("OBSERVE", {"text": "Hi"})) == DRIFTED
    assert session.descriptor_hash in gate.owner.provider("scout").diff


def test_repeated_violations_quarantine_a_provider(start_gateway):
    gate = start_gateway(STRICT)
    gate.server().change("echo", outputSchema={"type": "object"})  # which its results do not fit
    gate.owner.pin_provider("tools", EFFECTS)

    gate.alice.call_tool("tools", "echo")
    gate.broker.advance(3600)
    second = gate.alice.call_tool("tools", "echo")
    assert gate.owner.provider("tools").state == "READY"
    gate.alice.call_tool("tools", "echo")

    provider = gate.owner.provider("tools")
    assert (provider.state, gate.owner.session(second.session_id).state) == (
        "QUARANTINED",
        "FAILED",
    )
    assert gate.alice.call_tool("tools", "write").verdict == "POLICY_BLOCKED"
    gate.approve(provider)
    assert gate.alice.call_tool("tools", "write").executed


def test_a_hosts_violations_count_against_it_and_not_against_the_tool(start_gateway):
    gate = start_gateway(STRICT)
    gate.server()
    session = gate.host().open_session()
    for _ in range(2):
        session.send("SUGGEST_TOOL_REQUEST", {"provider": "tools", "tool": "format_disk"})
    states = {each.provider_id: each.state for each in gate.owner.providers().items}
    assert states == {"tools": "READY", "scout": "QUARANTINED"}
    with refused("unauthenticated"):
        session.send("QUERY", {"query": "tasks"})


def test_an_agents_mistakes_never_quarantine_a_provider(start_gateway):
    gate = start_gateway(STRICT)
    server = gate.server()
    server.change("write", inputSchema={"type": "object", "required": ["path"]})
    server.behave("echo", error={"code": -32602, "message": "No such file"})
    gate.owner.pin_provider("tools", EFFECTS)
    for n in range(3):
        assert gate.alice.call_tool("tools", "ecko").verdict == "POLICY_BLOCKED"
        assert gate.alice.call_tool("tools", "write").verdict == "SCHEMA_INVALID"
        assert gate.alice.call_tool("tools", "echo", {"q": samples.POISON}).verdict == "QUARANTINED"
        assert gate.alice.call_tool("tools", "echo").outcome == "failed"
        gate.alice.call_tool("tools", "echo", {"n": n}, request_id="reused")
    assert gate.owner.provider("tools").state == "READY"
