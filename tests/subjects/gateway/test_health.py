"""A provider that misbehaves costs one typed refusal and its own state."""

import pytest

from tests.support.gateway import echoed, judged

LIMITS = "[gateway]\nmax_bytes = 65536\n"
IMPATIENT = "[gateway]\nquiet_seconds = 0.3\n"


@pytest.mark.parametrize(
    ("behaviour", "code"),
    [
        ({"crash": 3}, "provider_crashed"),
        ({"flood": "stdout"}, "provider_flooding"),
        ({"flood": "stderr"}, "provider_flooding"),
        ({"junk": '{"jsonrpc": "2.0", "id": '}, "provider_garbled"),
        ({"huge": 100_000}, "result_too_large"),
    ],
    ids=str,
)
def test_a_failure_costs_one_refusal(start_gateway, behaviour, code):
    gate = start_gateway(LIMITS)
    server = gate.server()

    failed = gate.alice.call_tool("tools", "write", {"do": behaviour})

    assert judged(failed) == ("REJECTED", code, True)
    assert (failed.outcome, failed.result) == ("unknown", None)
    moves = gate.owner.replay(kind="provider_state_changed").items
    assert "DEGRADED" in [each.body["state"] for each in moves]
    assert echoed(gate.alice.call_tool("tools", "echo", {"n": 1})) == {"n": 1}
    assert gate.owner.provider("tools").state == "READY"
    assert [call["name"] for call in server.calls()] == ["write", "echo"]


def test_a_provider_is_ready_again_once_it_answers_any_caller(start_gateway):
    gate = start_gateway(LIMITS)
    gate.server()
    gate.alice.call_tool("tools", "echo", {"n": 1})

    assert gate.bob.call_tool("tools", "echo", {"do": {"crash": 3}}).code == "provider_crashed"

    assert echoed(gate.alice.call_tool("tools", "echo", {"n": 2})) == {"n": 2}
    assert gate.owner.provider("tools").state == "READY"


def test_a_side_effect_that_times_out_was_sent_once_and_its_outcome_is_unknown(start_gateway):
    gate = start_gateway(IMPATIENT)
    server = gate.server()
    hanging = {"do": {"hang": True}}

    failed = gate.alice.call_tool("tools", "write", hanging, request_id="once")

    assert (*judged(failed), failed.outcome) == ("REJECTED", "provider_timeout", True, "unknown")
    assert gate.alice.call_tool("tools", "write", hanging, request_id="once") == failed
    server.wait_for("cancel")
    gate.await_state("tools", "READY")
    assert len(server.calls()) == 1


def test_a_server_that_hangs_for_good_but_stays_connected_is_replaced(start_gateway):
    gate = start_gateway(IMPATIENT + "start_seconds = 3")
    server = gate.server()

    frozen = gate.alice.call_tool("tools", "echo", {"do": {"freeze": True}})
    after = gate.alice.call_tool("tools", "echo", {"n": 1})

    assert frozen.code == "provider_timeout"
    assert echoed(after) == {"n": 1}
    assert len({call["pid"] for call in server.calls()}) == 2


def test_a_provider_that_cannot_start_is_degraded_and_recovers_by_itself(gate):
    server = gate.server()
    server.configure(on_start={"crash": 1})

    failed = gate.alice.call_tool("tools", "write")

    assert judged(failed) == ("REJECTED", "provider_crashed", False)
    assert gate.alice.provider("tools").state == "DEGRADED"
    server.configure(on_start={})
    gate.await_state("tools", "READY")
    assert server.calls() == []


def test_others_are_served_while_one_call_hangs_and_another_floods(gate):
    server = gate.server()
    hanging = gate.alice.call_tool("tools", "echo", {"do": {"hang": True}}, wait=0)
    gate.owner.call_tool("tools", "echo", {"do": {"flood": "progress"}}, wait=0)
    server.wait_for("call", 2)

    gate.bob.send_message("Still here", to="alice")
    for caller in (gate.bob, gate.alice):
        assert echoed(caller.call_tool("tools", "echo", {"n": 1})) == {"n": 1}
    assert gate.alice.cancel_request(hanging.request_id).code == "cancelled"


def test_arguments_over_the_limit_are_refused_unread(start_gateway):
    gate = start_gateway(LIMITS)
    server = gate.server()
    body = {"tool": "echo", "arguments": {"text": "x " * 40_000}}
    token = gate.broker.home.owner_token.read_text()
    assert gate.broker.http("POST", "/providers/tools/calls", body, token=token).status == 413
    assert server.calls() == []
