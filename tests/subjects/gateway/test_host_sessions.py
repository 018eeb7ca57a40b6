"""What a host's tokens open, and requests that come in chunks."""

import json
import re
from hashlib import sha256

import pytest

from intentd.server.app import ROUTES
from tests.scanning import samples
from tests.support.gateway import judged
from tests.support.refusals import refused

NOTE = {"text": "The build is green."}
TASKS = {"query": "tasks"}
OF_A_SESSION = {
    "POST /sessions/{session_id}/requests",
    "POST /sessions/{session_id}/chunks",
    "DELETE /sessions/{session_id}",
    "GET /requests/{request_id}",
}


@pytest.fixture
def host(gate):
    return gate.host()


@pytest.fixture
def session(host):
    return host.open_session()


def observations(gate):
    return [each.body["text"] for each in gate.owner.replay(kind="observation_added").items]


def whole(session):
    return {"kind": "OBSERVE", "descriptor_hash": session.descriptor_hash, "payload": NOTE}


def test_each_token_opens_its_own_routes_and_no_other(gate, host):
    host_token = gate.owner.issue_host_token("scout").token
    session = gate.host_client(host_token).open_session()

    def opened_by(token):
        return {
            f"{route.method} {route.path}"
            for route in ROUTES
            if route.access != "public"
            and gate.broker.http(route.method, re.sub("{.*?}", "1", route.path), token=token).status
            not in (401, 403)
        }

    assert opened_by(host_token) == {"POST /sessions"}
    assert opened_by(session.token) == OF_A_SESSION
    owners = gate.broker.home.owner_token.read_text()
    for path in ("/sessions", f"/sessions/{session.session_id}/requests"):
        assert gate.broker.http("POST", path, whole(session), token=owners).status == 403
    with refused("wrong_state"):
        gate.owner.issue_token("provider:scout")
    assert host_token not in gate.log_text()


def test_a_session_token_serves_only_its_own_session(gate, host, session):
    other = host.open_session()
    theirs = other.send("QUERY", TASKS)
    with refused("not_found"):
        session.request(theirs.delegation_id)

    session.session_id = other.session_id

    for send in (session.send, session.stream):
        assert judged(send("OBSERVE", NOTE)) == ("REJECTED", "wrong_session", False)
    with refused("not_found"):
        session.close()
    assert observations(gate) == []


@pytest.mark.parametrize(
    "end",
    [
        lambda gate, session: session.close(),
        lambda gate, _: gate.broker.advance(12 * 3600),
        lambda gate, _: gate.owner.issue_host_token("scout"),
        lambda gate, _: gate.owner.change_provider("scout", tier="BLOCKED"),
        lambda gate, _: gate.owner.remove_provider("scout"),
    ],
    ids=["closed", "expired", "new token", "blocked", "removed"],
)
def test_a_token_dies_with_its_session(gate, session, end):
    assert session.send("QUERY", TASKS).executed
    end(gate, session)
    with refused("unauthenticated"):
        session.send("QUERY", TASKS)


def test_a_closing_session_takes_nothing_new_but_hears_the_end_of_its_call(gate, session):
    server = gate.server()
    call = {"provider": "tools", "tool": "send", "arguments": {"do": {"wait": True}}}
    asked = session.send("SUGGEST_TOOL_REQUEST", call)
    gate.approve(asked)
    server.wait_for("call")

    assert session.close().state == "CLOSING"
    assert judged(session.send("OBSERVE", NOTE)) == ("REJECTED", "session_closed", False)
    assert session.request(asked.request_id).status == "running"
    server.release()
    assert gate.outcome(asked).status == "done"
    assert gate.owner.session(asked.session_id).state == "CLOSED"


def test_a_new_host_under_an_old_name_is_not_given_the_old_ones_answers(gate, session):
    gate.alice.request_task("Of the shop", to="bob")
    assert "Of the shop" in repr(session.send("QUERY", TASKS, request_id="1"))
    gate.owner.remove_provider("scout")

    newcomer = gate.host(project="other").open_session()

    assert "Of the shop" not in repr(newcomer.send("QUERY", TASKS, request_id="1"))


def test_a_request_in_chunks_is_judged_as_a_whole(gate, session):
    assert session.stream("OBSERVE", {"text": "构建通过 ✅"}, chunk_characters=7).executed
    split = session.stream("OBSERVE", {"text": samples.POISON}, chunk_characters=16)
    assert split.verdict == "QUARANTINED"
    assert observations(gate) == ["构建通过 ✅"]


@pytest.mark.parametrize(
    ("order", "code"),
    [
        ([0, 2], "stream_gap"),
        ([2], "stream_gap"),
        ([0, 1, 1, 2], "stream_repeat"),
        ([1, 2], "stream_digest"),
    ],
    ids=str,
)
def test_a_broken_stream_is_rejected_once(gate, session, order, code):
    text = json.dumps(whole(session))
    chunks = [{"data": text[:20]}, {"data": text[20:40]}, {"data": text[40:]}]
    chunks[-1]["sha256"] = sha256(text.encode()).hexdigest()
    path = f"/sessions/{session.session_id}/chunks"

    for seq in order:
        chunk = {"request_id": "r", "seq": seq, **chunks[seq]}
        reply = gate.broker.http("POST", path, chunk, token=session.token)

    assert (reply.status, reply.json["verdict"], reply.json["code"]) == (200, "REJECTED", code)
    assert len(gate.owner.requests().items) == 1
    assert observations(gate) == []


def test_a_stream_without_an_end_is_rejected(gate, session):
    chunk = {"request_id": "r", "seq": 0, "data": json.dumps(whole(session))}
    path = f"/sessions/{session.session_id}/chunks"
    assert gate.broker.http("POST", path, chunk, token=session.token).json["next_seq"] == 1

    gate.broker.advance(30)

    assert judged(session.request("r", wait=60)) == ("REJECTED", "stream_unended", False)
    assert NOTE["text"] not in gate.log_text()


def test_a_stream_over_the_limit_is_cut_off(start_gateway):
    session = start_gateway("[gateway]\nmax_bytes = 2000").host().open_session()
    reply = session.stream("OBSERVE", {"text": "word " * 1000}, chunk_characters=500)
    assert judged(reply) == ("REJECTED", "stream_too_large", False)
