"""Bad input gets its named refusal and changes nothing; odd input is stored and read back."""

import json
from urllib.parse import quote

from tests.support.observing import last_event_id
from tests.support.refusals import problem_code

TO = {"participants": ["bob"]}


def task(**body):
    return {"kind": "request_task", "to": TO, "body": {"title": "Work"} | body}


# Each with what the detail must name.
INVALID = [
    (b"", "JSON"),
    (b'{"kind": "send_message"', "JSON"),
    (b'{"kind": "\xff"}', "UTF-8"),
    (b'{"kind": "\\ud800"}', "JSON"),
    (b'{"kind": NaN}', "JSON"),
    (b'{"metadata": {"n": 1e999}}', "range"),
    (b'{"metadata": {"n": ' + b"9" * 5000 + b"}}", "range"),
    (json.dumps(task()).encode("utf-16"), "JSON"),
    (b"[" * 100_000, "nests"),
    (b"null", "object"),
    ([], "object"),
    ({}, "kind"),
    ({"kind": "request_tsak"}, "request_tsak"),
    ({"kind": "lease_expired"}, "lease_expired"),
    (task() | {"from": "owner"}, "from"),
    (task() | {"priority": "urgent"}, "priority"),
    (task() | {"intent_id": ""}, "intent_id"),
    (task() | {"intent_id": "a\n"}, "intent_id"),
    (task() | {"metadata": []}, "metadata"),
    (task() | {"body": "Work"}, "body"),
    (task() | {"body": {}}, "title"),
    (task() | {"to": None}, "to"),
    (task() | {"to": {}}, "to"),
    (task() | {"to": "bob"}, "to"),
    (task() | {"to": {"role": ["coder"]}}, "role"),
    (task() | {"to": {"roles": [" "]}}, "blank"),
    (task() | {"to": {"participants": ["bob"] * 101}}, "participants"),
    (task(title=" \n"), "title"),
    (task(title=7), "title"),
    (task(titel="Work"), "titel"),
    (task(assignment="best"), "assignment"),
    (task(lease_seconds=0), "lease_seconds"),
    (task(lease_seconds=1e300), "lease_seconds"),
    (task(lease_seconds="2h"), "lease_seconds"),
    (task(lease_seconds=True), "lease_seconds"),
    (task(depends_on="t-1"), "depends_on"),
    ({"kind": "accept_task"}, "task_id"),
    ({"kind": "accept_task", "task_id": 1}, "task_id"),
    ({"kind": "accept_task", "task_id": "t\0"}, "task_id"),
    ({"kind": "reassign_task", "task_id": "t-1"}, "to"),
    ({"kind": "report_progress", "task_id": "t-1", "body": {"percent": 101}}, "percent"),
    ({"kind": "answer_clarification", "task_id": "t-1", "body": {"question": 2**63}}, "question"),
    ({"kind": "respond_approval", "body": {"decision": "approved"}}, "approval_id"),
    ({"kind": "request_approval", "body": {}}, "title"),
    ({"kind": "send_message", "body": {"text": "Hi"}}, "to"),
    ({"kind": "send_message", "task_id": "t-1", "thread_id": "th-2"}, "thread_id"),
]
INVALID_ELSEWHERE = [
    *(("GET", f"/inbox/owner?{query}", None) for query in ("limit=0", "limit=1001", "limt=5")),
    *(("GET", f"/inbox/owner?wait={value}", None) for value in ("-1", "nan", "inf", "soon")),
    *(("GET", f"/tasks?after={value}", None) for value in ("-1", "1.5", "t-1", 2**63)),
    *(("GET", f"/events/replay?since={at}", None) for at in ("today", "2027-01-04T09:00:00")),
    ("GET", "/tasks?status=done", None),
    ("GET", "/tasks?project=%00", None),
    ("GET", "/tasks?%ff=1", None),
    *(("POST", "/inbox/owner/ack", {"event_id": value}) for value in (-1, "1", None, 2**63)),
    *(("POST", "/participants", {"participant_id": n}) for n in ("../x", "a b", "@", "x" * 65)),
    ("POST", "/participants", {}),
    ("POST", "/participants", {"participant_id": "x", "kind": "robot"}),
    ("PATCH", "/participants/bob", {"roles": "coder"}),
    ("POST", "/events/first/redact", None),
]
ODD_TEXTS = ["\0", "'; --", "%s {0}", "\x1b[2J", "\u202e\u2028", "😀" * 300, "\\u0000", "../.."]


def test_a_malformed_intent_is_refused_by_name_and_stores_nothing(broker, held, ann):
    ann.send_message("A second thread", to="bob")
    head = last_event_id(broker)
    for body, named in INVALID:
        response = broker.http("POST", "/intents", body, token=ann.token)
        assert problem_code(response) == "invalid_intent", str(body)[:200]
        assert named in response.json["detail"], response.json
    assert last_event_id(broker) == head


def test_a_malformed_query_or_body_is_refused_on_the_other_routes(broker, bob):
    head = last_event_id(broker)
    for method, path, body in INVALID_ELSEWHERE:
        response = broker.http(method, path, body, token=broker.owner.token)
        assert problem_code(response) == "invalid_intent", (path, body)
    assert last_event_id(broker) == head


def test_an_unknown_id_is_not_found(broker, ann):
    for field in ("task_id", "thread_id", "approval_id", "hook_id"):
        body = {"kind": "send_message", field: "x-1"}
        assert problem_code(broker.http("POST", "/intents", body, token=ann.token)) == "not_found"
    for route in ("tasks", "threads", "approvals", "lineage", "participants", "inbox"):
        for identifier in ("%ff", *(quote(text, safe="") for text in ODD_TEXTS)):
            response = broker.http("GET", f"/{route}/{identifier}", token=broker.owner.token)
            assert problem_code(response) == "not_found", (route, identifier)


def test_odd_content_comes_back_as_it_was_sent(ann, bob):
    metadata = {"": None, "large": 2**70, "small": 5e-324, "texts": ODD_TEXTS}
    for text in ODD_TEXTS:
        ann.send_message(text, to="bob", metadata=metadata)
    items = bob.inbox().items
    assert [(i.body["text"], i.metadata) for i in items] == [(t, metadata) for t in ODD_TEXTS]


def test_a_byte_order_mark_before_the_json_is_ignored(broker, ann, bob):
    body = json.dumps(task()).encode("utf-8-sig")
    assert broker.http("POST", "/intents", body, token=ann.token).status == 201
