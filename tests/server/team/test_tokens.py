"""Every route against every kind of token."""

from intentd.protocol.intents import BODIES
from intentd.server.app import ROUTES
from tests.server.team.people import invited
from tests.server.team.route_table import ANYONE, INTENTS, NOTHING, TABLE, ask
from tests.support.gateway import Bench
from tests.support.refusals import problem_code


def test_the_table_has_every_route_and_every_kind_of_intent():
    assert sorted(TABLE) == sorted(f"{route.method} {route.path}" for route in ROUTES)
    assert {each["kind"] for each in INTENTS} == set(BODIES)


def test_each_route_takes_just_the_tokens_that_it_should(broker, tmp_path):
    bench, dana = Bench(broker, tmp_path), invited(broker, "dana")
    host = bench.host()
    session = host.open_session()
    broker.owner.revoke_tokens("bob")
    tokens = {
        "none": None,
        "unknown": "itd_unknown",
        "revoked": bench.bob.token,
        "join": broker.join_token,
        "persons join": dana.registrar.token,
        "agent": dana.agent("helper").token,
        "runner": None,  # a new one for each route, since its person revokes it at one
        "person": dana.client.token,
        "host": host._token,
        "session": session.token,
        "owner": broker.owner.token,  # last, as is the route that stops the broker
    }
    assert set(tokens) == ANYONE
    wrong = []
    for route, row in TABLE.items():
        tokens["runner"] = dana.client.issue_runner_token()
        for kind, token in tokens.items():
            if route == "POST /login":
                broker.advance(60)  # or so many wrong codes would be rate limited
            if kind == "runner":  # its person may just have tried the route that revokes it
                token = dana.client.issue_runner_token()
            status, text = ask(broker, route, row.requests[0], NOTHING, token)
            if kind in row.allowed:
                right = status not in (401, 403) and status < 500
            else:
                is_stranger = kind in ("none", "unknown", "revoked") or route == "POST /login"
                right = status == (401 if is_stranger else 403)
            if not right:
                wrong.append((route, kind, status, text[:200]))
    assert wrong == []


def test_a_stranger_is_told_how_to_authenticate(broker):
    for token in (None, "wrong", "é"):
        response = broker.http("GET", "/status", token=token)
        assert problem_code(response) == "unauthenticated"
        assert response.headers["WWW-Authenticate"] == "Bearer"
