from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.observing import unread_texts
from tests.support.refusals import problem_code, refused

NOTE = {
    "intent_id": "once",
    "kind": "send_message",
    "to": {"participants": ["bob"]},
    "metadata": {"a": 1, "b": 2},
    "body": {"text": "Hi"},
}


def test_a_repeat_gets_the_first_reply_even_after_a_restart(broker, ann, bob):
    first = broker.http("POST", "/intents", NOTE, token=ann.token)
    assert first.status == 201
    assert first.json == first.json | {
        "intent_id": "once",
        "task_id": None,
        "approval_id": None,
        "hook_id": None,
        "recipients": ["bob"],
        "duplicate": False,
    }
    broker.restart()
    reordered = NOTE | {"metadata": {"b": 2, "a": 1}}
    again = broker.http("POST", "/intents", reordered, token=ann.token)
    assert (again.status, again.json) == (200, first.json | {"duplicate": True})
    assert [item.metadata for item in bob.inbox().items] == [NOTE["metadata"]]


@pytest.mark.usefixtures("bob", "cat")
def test_an_intent_id_cannot_be_used_for_other_content(broker, ann):
    broker.http("POST", "/intents", NOTE, token=ann.token)
    for change in (
        {"body": {"text": "Ho"}},
        {"body": {"text": "Hi", "wake": False}},
        {"to": {"participants": ["cat"]}},
        {"kind": "request_approval"},
        {"priority": "high"},
        {"metadata": {}},
    ):
        again = broker.http("POST", "/intents", NOTE | change, token=ann.token)
        assert problem_code(again) == "intent_id_reused", change


def test_each_sender_has_ids_of_its_own_and_the_broker_makes_missing_ones(broker, ann, bob, cat):
    unnamed = NOTE | {"intent_id": None}
    sends = [(ann, NOTE), (cat, NOTE), (ann, unnamed), (ann, unnamed)]
    replies = [broker.http("POST", "/intents", body, token=who.token) for who, body in sends]
    assert [each.status for each in replies] == [201] * 4
    assert replies[2].json["intent_id"] != replies[3].json["intent_id"]
    assert len(bob.inbox().items) == 4


def test_a_repeat_is_answered_though_the_state_has_moved_on(held, ann, bob):
    first = bob.submit_result(held, intent_id="result")
    ann.respond_approval(first.approval_id, "approved")
    again = bob.submit_result(held, intent_id="result")
    assert (again.duplicate, again.approval_id) == (True, first.approval_id)


def test_a_refusal_does_not_use_up_its_intent_id(ann, bob):
    with refused("unknown_recipient"):
        ann.send_message("Hi", to="bobb", intent_id="once")
    assert not ann.send_message("Hi", to="bob", intent_id="once").duplicate


def test_simultaneous_repeats_store_one_event(broker, ann, bob):
    with ThreadPoolExecutor(16) as pool:
        sends = pool.map(lambda _: broker.http("POST", "/intents", NOTE, token=ann.token), [0] * 16)
        assert sorted(each.status for each in sends) == [200] * 15 + [201]
    assert unread_texts(bob) == ["Hi"]
