import http.client
import json

import pytest

from tests.support.observing import unread_texts
from tests.support.refusals import problem_code, refused


def note(**fields):
    return {"kind": "send_message", "to": {"participants": ["owner"]}, **fields}


def post(broker, body):
    return broker.http("POST", "/intents", body, token=broker.owner.token)


@pytest.mark.parametrize(("config", "limit"), [("", 256 * 1024), ("intent_bytes = 2000", 2000)])
def test_an_intent_may_be_as_large_as_the_limit_and_no_larger(start_broker, config, limit):
    broker = start_broker(f"[limits]\n{config}")
    body = json.dumps(note()).encode()
    assert post(broker, body.ljust(limit)).status == 201
    assert problem_code(post(broker, body.ljust(limit + 1))) == "too_large"


def test_a_body_in_chunks_has_the_same_limit(start_broker):
    broker = start_broker("[limits]\nintent_bytes = 2000")
    connection = http.client.HTTPConnection(broker.url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {broker.owner.token}"}
    connection.request("POST", "/intents", iter([b" " * 1500] * 2), headers)
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize(("config", "limit"), [("", 32), ("nesting = 5", 5)])
def test_an_intent_may_nest_as_deep_as_the_limit_and_no_deeper(start_broker, config, limit):
    broker = start_broker(f"[limits]\n{config}")
    metadata = {"brackets in text do not count": "[{" * 100}
    for _ in range(limit - 2):
        metadata = {"in": metadata}
    assert post(broker, note(metadata=metadata)).status == 201
    assert problem_code(post(broker, note(metadata={"in": metadata}))) == "invalid_intent"


@pytest.mark.parametrize(("config", "burst"), [("", 20), ("intents_burst = 3", 3)])
def test_each_sender_has_a_burst_and_then_a_rate(start_broker, config, burst):
    broker = start_broker(f"[limits]\nintents_per_second = 2\n{config}")
    bob = broker.join("bob")
    for _ in range(burst):
        bob.send_message("Burst", to="bob")
    over = broker.http("POST", "/intents", note(intent_id="over"), token=bob.token)
    assert (problem_code(over), over.headers["Retry-After"]) == ("rate_limited", "1")
    assert post(broker, note()).status == 201
    assert len(unread_texts(bob)) == burst
    broker.advance(0.5)
    assert not bob.send_message("Later", to="bob", intent_id="over").duplicate
    with refused("rate_limited"):
        bob.send_message("Too soon", to="bob")


def test_a_rate_of_zero_turns_the_limit_off(start_broker):
    broker = start_broker("[limits]\nintents_per_second = 0\nintents_burst = 1")
    assert [post(broker, note()).status for _ in range(5)] == [201] * 5
