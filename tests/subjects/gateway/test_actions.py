"""An action happens once: through repeats, restarts, cancellation and long runs."""

import json
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from intentd.subjects.gateway import actions
from intentd.subjects.gateway.rules import delegations
from tests.support.gateway import echoed, judged, text_of
from tests.support.observing import eventually, is_waiting_on
from tests.support.refusals import refused

HELD_UP = {"do": {"wait": True, "text": "Done"}}


@pytest.fixture
def server(gate):
    return gate.server()


def at_once(gate, send):
    token = gate.broker.home.saved_token("alice").read_text()
    with ThreadPoolExecutor(6) as threads:
        return list(threads.map(send, [token] * 6))


def test_a_request_id_stands_for_one_call_of_one_caller(gate, server):
    first = gate.alice.call_tool("tools", "write", {"a": 1, "b": 2}, request_id="Key")

    assert gate.alice.call_tool("tools", "write", {"b": 2, "a": 1}, request_id="Key") == first
    for key in ("Key", first.delegation_id):
        reused = gate.alice.call_tool("tools", "write", {"a": 2}, request_id=key)
        assert judged(reused) == ("REJECTED", "request_id_reused", False)
        assert gate.alice.request(key) == first
    with refused("invalid_intent"):
        gate.bob.call_tool("tools", "write", request_id=first.delegation_id)
    assert gate.bob.call_tool("tools", "write", request_id="Key").executed
    assert len(server.calls()) == 2


def test_the_same_call_from_many_sides_at_once_happens_once(gate, server):
    def send(token):
        return gate.broker.client(token).call_tool("tools", "write", request_id="once")

    replies = at_once(gate, send)

    assert [(each.delegation_id, each.status) for each in replies] == [("d-1", "done")] * 6
    assert len(server.calls()) == 1


def test_calls_without_a_key_join_their_twin_that_awaits_approval(gate, server):
    def send(token):
        return gate.broker.http("POST", "/providers/tools/calls", {"tool": "send"}, token=token)

    assert [reply.json["approval_id"] for reply in at_once(gate, send)] == ["a-1"] * 6
    assert len(gate.owner.requests().items) == 1


def test_a_call_that_awaits_approval_outlasts_a_restart(gate, server):
    asked = gate.alice.call_tool("tools", "send", {"n": 1})
    gate.broker.restart()
    assert echoed(gate.approved(asked)) == {"n": 1}
    assert len(server.calls()) == 1


@pytest.mark.parametrize(("down_seconds", "runs"), [(60, 1), (3600, 0)])
def test_an_approved_call_that_had_not_begun_is_taken_up_unless_it_is_stale(
    gate, server, down_seconds, runs
):
    asked = gate.alice.call_tool("tools", "send")
    listings = len(server.records("list"))
    server.configure(on_list={"hang": True})
    gate.approve(asked)
    server.wait_for("list", listings + 1)
    gate.broker.stop()
    server.configure(on_list={})

    gate.broker.restart(down_seconds=down_seconds)

    assert gate.outcome(asked).executed == bool(runs)
    assert len(server.calls()) == runs


def test_an_action_that_a_restart_cuts_off_is_unknown_and_never_run_again(gate, server):
    asked = gate.alice.call_tool("tools", "send", HELD_UP, request_id="once")
    gate.approve(asked)
    server.wait_for("call")

    gate.broker.restart()
    server.release()

    lost = gate.alice.call_tool("tools", "send", HELD_UP, request_id="once")
    assert (*judged(lost), lost.outcome) == ("REJECTED", "broker_lost", True, "unknown")
    assert gate.alice.inbox().items[-1].body["code"] == "broker_lost"
    assert len(server.calls()) == 1


def test_the_server_sees_a_cancel(gate, server):
    running = gate.alice.call_tool("tools", "write", HELD_UP, wait=0)
    server.wait_for("call")
    with refused("not_found"):
        gate.bob.cancel_request(running.delegation_id)

    stopped = gate.alice.cancel_request(running.request_id)

    assert (*judged(stopped), stopped.outcome) == ("REJECTED", "cancelled", True, "unknown")
    server.wait_for("cancel")
    assert gate.owner.provider("tools").state == "READY"


def test_a_call_that_is_cancelled_in_the_commit_of_its_start_is_not_sent(gate, server, monkeypatch):
    asked, begin = gate.alice.call_tool("tools", "send"), actions.begin

    def begin_and_cancel(gateway, transaction, *rest):
        begun = begin(gateway, transaction, *rest)
        transaction.append(delegations.cancel(transaction.state, begun, "alice"))
        return begun

    monkeypatch.setattr(actions, "begin", begin_and_cancel)

    over = gate.approved(asked)

    assert (judged(over), over.outcome) == (("REJECTED", "cancelled", False), "not_sent")
    assert server.calls() == []


@pytest.mark.parametrize("size", [1, 150_000])
def test_a_caller_that_hangs_up_waits_no_longer_and_its_call_goes_on(gate, server, size):
    call = {"tool": "write", "arguments": HELD_UP | {"text": "x" * size}, "request_id": "mine"}
    body, connection = json.dumps(call), HTTPConnection(gate.broker.url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {gate.alice.token}", "Content-Length": len(body)}
    # A large body that comes after its head makes the server stop reading.
    headers["Expect"] = "100-continue"
    connection.request("POST", "/providers/tools/calls?wait=600", headers=headers)
    assert b" 100 " in connection.sock.recv(100)
    connection.send(body.encode())
    eventually(lambda: is_waiting_on(gate.broker, "effect:Action:d-1"))

    connection.close()

    eventually(lambda: not is_waiting_on(gate.broker, "effect:Action:d-1"))
    server.release()
    assert text_of(gate.alice.request("mine", wait=30)) == "Done"


def test_a_call_that_runs_for_minutes_reports_progress_and_is_not_cut(gate, server):
    server.behave("write", progress=["Halfway"], wait=True, text="Done")
    running = gate.alice.call_tool("tools", "write", wait=0)
    assert (running.status, running.result) == ("running", None)

    progress = gate.alice.request(running.request_id, wait=60, progress_after=0).progress
    assert (progress.number, progress.message) == (1, "Halfway")
    listings = len(server.records("list"))
    gate.broker.advance(40 * 60)
    server.wait_for("list", listings + 1)
    assert gate.alice.close_session(running.session_id).state == "CLOSING"
    server.release()

    assert text_of(gate.outcome(running)) == "Done"
    assert gate.alice.session(running.session_id).state == "CLOSED"


def test_no_call_is_lost_to_upkeep_while_sessions_come_and_go(gate, server):
    """Each session that ends makes the gateway close connections, while others are opened."""

    def work(agent):
        codes = []
        for _ in range(5):
            reply = agent.call_tool("tools", "write")
            codes.append(reply.code)
            agent.close_session(reply.session_id)
        return codes

    with ThreadPoolExecutor() as threads:
        codes = list(threads.map(work, (gate.alice, gate.bob, gate.owner)))

    assert (codes, len(server.calls())) == ([["accepted"] * 5] * 3, 15)
