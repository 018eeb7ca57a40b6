"""Tokens, origins and the OpenAPI document, on every route."""

import re

import pytest

from intentd.protocol.intents import BODIES
from intentd.server.app import ROUTES
from tests.support.refusals import problem_code

CONTRACT = """POST /intents, POST /participants, GET /participants, GET /inbox/{}, GET /tasks,
POST /inbox/{}/ack, GET /tasks/{}, GET /approvals, GET /approvals/{}, GET /threads/{}, GET /ws,
GET /events/replay, GET /lineage/{}, GET /health"""


def operations(broker):
    paths = broker.http("GET", "/openapi.json").json["paths"]
    return {(method.upper(), path) for path, methods in paths.items() for method in methods}


def filled(path, value="1"):
    return re.sub(r"{\w+}", value, path)


def test_health_needs_no_token(broker):
    health = broker.http("GET", "/health").json
    assert health["status"] == "ok"
    assert {"version", "protocol"} <= set(health)


def test_openapi_has_the_contracts_routes_and_each_one_is_served(broker):
    documented = operations(broker)
    assert documented == {(route.method, route.path) for route in ROUTES} | {("GET", "/ws")}
    shapes = {f"{method} {filled(path, '{}')}" for method, path in documented}
    assert shapes >= set(re.split(r",\s", CONTRACT))
    reader = broker.join("bob")
    for method, path in documented - {("GET", "/ws"), ("GET", "/metrics")}:
        response = broker.http(method, filled(path), token=reader.token)
        assert response.status < 500
        assert "no route" not in str(response.json.get("detail")), path


def test_openapi_has_every_kind_and_no_dangling_reference(broker):
    document = broker.http("GET", "/openapi.json").json
    schemas = document["components"]["schemas"]
    assert set(schemas["Envelope"]["discriminator"]["mapping"]) == set(BODIES)
    assert set(re.findall(r"#/components/schemas/([^']+)", str(document))) <= set(schemas)


def test_openapi_has_the_status_of_a_repeat(broker):
    paths, token = broker.http("GET", "/openapi.json").json["paths"], broker.owner.token
    for path, body in (("/signals/{name}", {}), ("/intents", {"kind": "report_usage"})):
        sent = body | {"intent_id": path}
        first, again = (broker.http("POST", filled(path, "ci"), sent, token=token) for _ in "12")
        assert (first.status, again.status) == (201, 200)
        assert {"200", "201"} <= set(paths[path]["post"]["responses"])


def test_unknown_routes_and_methods_are_problems_too(broker):
    assert problem_code(broker.http("GET", "/nothing", token=broker.owner.token)) == "not_found"
    wrong = broker.http("PUT", "/intents", token=broker.owner.token)
    assert (problem_code(wrong), wrong.headers["Allow"]) == ("method_not_allowed", "POST")


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("Host", ["site.example", "127.0.0.1.site.example", "a@localhost", "localhost/x", "", "["]),
        ("Origin", ["http://site.example", "null", "http://127.0.0.1:1"]),
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_a_token(broker, header, values):
    for value in values:
        for path in ("/health", "/tasks"):
            response = broker.http("GET", path, token=broker.owner.token, headers={header: value})
            assert problem_code(response) == "forbidden_origin", value


def test_the_brokers_own_origin_is_served_without_cors_headers(broker):
    for headers in ({"Origin": broker.url}, {"Host": "localhost:7468"}, {"Host": "[::1]:7468"}):
        response = broker.http("GET", "/tasks", token=broker.owner.token, headers=headers)
        assert response.status == 200
        assert not [name for name in response.headers if name.lower().startswith("access-control")]
