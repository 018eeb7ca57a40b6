from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

from intentd.client import Client, Unreachable
from intentd.kernel import writer
from tests.support.observing import unread_texts
from tests.support.refusals import refused


def assert_sent_once(proxy, statuses):
    assert proxy.statuses == statuses
    assert len({body["intent_id"] for body, _ in proxy.exchanges}) == 1
    assert unread_texts(proxy.broker.owner) == ["Hi"]


def test_a_lost_reply_is_asked_for_again_with_the_same_intent_id(proxy):
    proxy.on_reply = lambda _, reply: reply if len(proxy.exchanges) > 2 else None
    assert proxy.client().send_message("Hi", to="owner").duplicate
    assert_sent_once(proxy, [201, 200, 200])


def test_a_client_that_gives_up_says_which_intent_id_to_use(broker, proxy):
    proxy.on_reply = lambda *_: None
    with pytest.raises(Unreachable) as caught:
        proxy.client(retry_seconds=0.1).send_message("Hi", to="owner")
    assert broker.owner.send_message("Hi", to="owner", intent_id=caught.value.intent_id).duplicate


def test_a_429_is_retried(broker, proxy):
    broker.restart(config="[limits]\nintents_per_second = 100\nintents_burst = 1")
    broker.owner.request_task("Uses up the burst", to="owner", priority="low")
    broker.owner.ack(10**6)
    proxy.on_reply = lambda _, reply: broker.clock.advance(1) or reply
    proxy.client().send_message("Hi", to="owner")
    assert_sent_once(proxy, [429, 201])


def test_a_503_is_retried(broker, proxy, monkeypatch):
    monkeypatch.setattr(writer, "LOCK_WAIT_SECONDS", 0)
    with closing(apsw.Connection(str(broker.home.database))) as other:
        other.execute("BEGIN IMMEDIATE")
        proxy.on_reply = lambda _, reply: other.close() or reply
        proxy.client().send_message("Hi", to="owner")
    assert_sent_once(proxy, [503, 201])


def test_any_other_refusal_is_final(proxy):
    with refused("unknown_recipient"):
        proxy.client().send_message("Hi", to="nobody")
    assert proxy.statuses == [404]


def test_a_client_follows_the_broker_through_a_restart(broker):
    client = Client(broker.owner.token, start_broker=False, retry_seconds=60)
    with ThreadPoolExecutor(1) as its_thread:
        its_thread.submit(client.send_message, "Before", to="owner").result()
        broker.stop()
        during = its_thread.submit(client.send_message, "During", to="owner")
        broker.start()
        during.result(60)
        its_thread.submit(client.close)
    assert unread_texts(broker.owner) == ["Before", "During"]


def test_a_registration_whose_reply_is_lost_is_not_sent_again(broker, proxy):
    proxy.on_reply = lambda *_: None
    with pytest.raises(Unreachable):
        proxy.client().register(None, client="codex")
    assert len(broker.owner.participants(kind="agent").items) == 1
