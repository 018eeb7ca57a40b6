"""Which call needs approval, which check speaks first, and where the policy comes from."""

import itertools

import pytest

from tests.scanning import samples
from tests.support.gateway import EFFECTS, judged
from tests.support.tool_server import ToolServer, tool

# Written out from the contract: what needs approval at each tier.
NEEDS_APPROVAL = {
    "CONTROLLED_LOCAL": {"EXTERNAL_SIDE_EFFECT"},
    "ORG_MANAGED": {"EXTERNAL_SIDE_EFFECT", "USER_PRIVATE"},
    "USER_ADDED_REVIEWED": {
        "EXTERNAL_SIDE_EFFECT",
        "LOCAL_SIDE_EFFECT",
        "USER_PRIVATE",
        "ORG_PRIVATE",
    },
}
LENIENT = "[gateway.tiers.user_added_reviewed]\napprove_effects = []\napproval_ttl_seconds = 60"


@pytest.mark.parametrize("tier", NEEDS_APPROVAL)
def test_tier_effect_and_sensitivity_say_what_needs_approval(gate, tier):
    pins = {
        f"{effect}-{sensitivity}": {"effect": effect, "sensitivity": sensitivity}
        for effect, sensitivity in itertools.product(
            EFFECTS.values(), (None, "USER_PRIVATE", "ORG_PRIVATE")
        )
    }
    server = ToolServer(gate.folder / "server")
    server.set_tools(*map(tool, pins))
    gate.owner.add_provider("tools", tier=tier, command=server.command)
    gate.owner.pin_provider("tools", pins)

    def needs_approval(name, arguments=None):
        reply = gate.alice.call_tool("tools", name, arguments)
        gate.alice.cancel_request(reply.request_id)
        assert reply.verdict == ("ACCEPTED_OBSERVATION" if reply.executed else "APPROVAL_REQUIRED")
        return not reply.executed

    expected = [name for name, pin in pins.items() if NEEDS_APPROVAL[tier] & set(pin.values())]
    assert list(filter(needs_approval, pins)) == expected
    image = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAAAANSUhEUg=="}
    for detected in (samples.github_token(), samples.card_number(), image):
        assert needs_approval("READ_ONLY-None", {"value": detected})
    assert len(server.calls()) == len(pins) - len(expected)


def test_the_first_check_that_objects_decides(gate):
    server = gate.server()
    server.change("send", inputSchema={"type": "object", "required": ["to"]})
    gate.owner.pin_provider("tools", EFFECTS)
    gate.alice.call_tool("tools", "echo", request_id="used")
    poisoned = {"text": samples.POISON}

    def verdict(arguments, **options):
        return gate.alice.call_tool("tools", "send", arguments, **options).verdict

    assert verdict(poisoned) == "SCHEMA_INVALID"
    assert verdict(poisoned | {"to": "all"}) == "QUARANTINED"
    assert verdict({"to": "all"}) == "APPROVAL_REQUIRED"
    assert verdict(poisoned) == "POLICY_BLOCKED"  # the session is paused
    server.change("send", description="Other.")
    gate.await_state("tools", "QUARANTINED")
    gate.owner.change_provider("tools", tier="BLOCKED")
    assert verdict(poisoned) == "PROVIDER_DRIFTED"
    assert verdict(poisoned, request_id="used") == "REJECTED"
    assert len(server.calls()) == 1


def test_a_result_must_fit_its_pinned_schema_unless_it_is_an_error(gate):
    server = gate.server()
    server.change("echo", outputSchema={"type": "object", "required": ["count"]})
    gate.owner.pin_provider("tools", EFFECTS)

    def answered(**result):
        return gate.alice.call_tool("tools", "echo", {"do": {"result": {"content": [], **result}}})

    assert answered(structuredContent={"count": 1}).result["structuredContent"] == {"count": 1}
    assert answered(isError=True).verdict == "ACCEPTED_OBSERVATION"
    for unfit in (answered(), answered(structuredContent={})):
        assert (*judged(unfit), unfit.result) == ("SCHEMA_INVALID", "schema_mismatch", True, None)


def test_a_paused_session_reads_on_and_stops_nobody_else(gate):
    gate.server()
    asked = gate.alice.call_tool("tools", "send")

    blocked = gate.alice.call_tool("tools", "write")
    assert judged(blocked) == ("POLICY_BLOCKED", "session_paused", False)
    assert asked.approval_id in blocked.reason
    assert gate.alice.call_tool("tools", "echo").executed
    assert gate.bob.call_tool("tools", "write").executed

    gate.owner.respond_approval(asked.approval_id, "rejected")
    assert gate.alice.call_tool("tools", "write").session_id == asked.session_id


def test_a_session_keeps_its_policy_and_a_new_one_has_that_of_the_config(gate):
    gate.server(tier="USER_ADDED_REVIEWED")
    session_id = gate.alice.call_tool("tools", "echo").session_id

    gate.broker.restart(config=LENIENT)

    assert gate.bob.call_tool("tools", "send").executed
    asked = gate.alice.call_tool("tools", "write")
    assert (asked.verdict, asked.session_id) == ("APPROVAL_REQUIRED", session_id)
    approval = gate.owner.approval(asked.approval_id)
    assert (approval.expires_at - approval.created_at).total_seconds() == 15 * 60

    assert gate.alice.close_session(session_id).state == "CLOSED"
    assert gate.owner.approval(asked.approval_id).status == "cancelled"
    assert gate.alice.call_tool("tools", "write").executed


def test_a_session_ends_in_time_and_a_new_tier_counts_from_then(gate):
    gate.server()
    first = gate.alice.call_tool("tools", "write")
    gate.owner.change_provider("tools", tier="USER_ADDED_REVIEWED")
    assert gate.alice.session(first.session_id).tier == "CONTROLLED_LOCAL"

    gate.broker.advance(12 * 3600)

    assert gate.alice.session(first.session_id).state == "CLOSED"
    assert gate.alice.call_tool("tools", "write").verdict == "APPROVAL_REQUIRED"


def test_one_caller_cannot_bury_its_approvers(gate):
    gate.server(tier="ORG_MANAGED", echo={"sensitivity": "USER_PRIVATE"})
    codes = [gate.alice.call_tool("tools", "echo", {"n": n}).code for n in range(21)]
    assert codes == ["needs_approval"] * 20 + ["too_many_approvals"]
