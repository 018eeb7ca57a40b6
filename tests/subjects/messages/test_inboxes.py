import http.client
import json

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support.observing import eventually, is_waiting_on, unread_texts
from tests.support.refusals import refused


def notices(broker, token, path="/ws", **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = broker.url.replace("http", "ws") + path
    return connect(url, additional_headers=headers, proxy=None, **options)


def test_items_come_oldest_first_whatever_their_priority_and_reading_consumes_none(ann, bob):
    priorities = ["low", "normal", "high"]
    sent = [ann.send_message(each, to="bob", priority=each) for each in priorities]
    assert unread_texts(bob) == unread_texts(bob) == priorities
    page, rest = bob.inbox(limit=2), bob.inbox(after=sent[1].event_id, limit=1)
    assert (len(page.items), page.more, page.cursor) == (2, True, 0)
    assert ([item.priority for item in rest.items], rest.more) == (["high"], False)


def test_after_an_ack_only_newer_items_are_read(broker, ann, bob):
    sent = [ann.send_message(text, to="bob").event_id for text in "abc"]
    assert bob.ack(sent[1]) == bob.ack(sent[1]) == bob.ack(sent[0]) == sent[1]
    broker.restart()
    assert (unread_texts(bob), bob.inbox().cursor) == (["c"], sent[1])


def test_an_ack_never_passes_the_newest_item(ann, bob):
    assert bob.ack(10**9) == 0
    newest = ann.send_message("a", to="bob").event_id
    assert bob.ack(10**9) == newest
    ann.send_message("b", to="bob")
    assert unread_texts(bob) == ["b"]


def test_an_inbox_is_read_by_its_participant_and_the_owner_who_cannot_ack(broker, ann, bob):
    sent = ann.send_message("Hi", to="bob")
    assert len(broker.owner.inbox(participant="@Bob").items) == 1
    with refused("not_permitted"):
        ann.inbox(participant="bob")
    for who in (ann, broker.owner):
        ack = broker.http("POST", "/inbox/bob/ack", {"event_id": sent.event_id}, token=who.token)
        assert ack.status == 403
    assert unread_texts(bob) == ["Hi"]


def test_the_receipt_for_someone_offline_says_queued_until_it_acks(ann, bob, cat):
    assert ann.participant("bob").presence == "offline"
    sent = ann.send_message("Hi", to="bob,cat")
    bob.inbox()
    cat.ack(sent.event_id)
    assert ann.thread(sent.thread_id).items[0].receipts == {"bob": "queued", "cat": "acked"}


def test_a_long_poll_ends_empty_when_its_time_is_up(bob):
    assert bob.inbox(wait=0.05).items == []


def test_a_long_poll_sleeps_through_quiet_items_and_then_gives_them_all(held, ann, bob, long_poll):
    after = ann.inbox().items[-1].event_id
    waiting = long_poll("inbox:ann", lambda: ann.inbox(after=after, wait=600))
    bob.report_progress(held, "progress", priority="high")
    bob.send_message("low", to="ann", priority="low")
    bob.send_message("quiet", to="ann", wake=False)
    bob.send_message("loud", to="ann")
    texts = [item.body["text"] for item in waiting.result(30).items]
    assert texts == ["progress", "low", "quiet", "loud"]


def test_a_token_revoked_during_a_long_poll_gets_nothing(broker, ann, bob, long_poll):
    waiting = long_poll("inbox:bob", lambda: bob.inbox(wait=600))
    broker.owner.revoke_tokens("bob")
    ann.send_message("Secret", to="bob")
    with refused("unauthenticated"):
        waiting.result(30)


def test_a_long_poll_keeps_a_lease_only_until_its_client_leaves(broker, ann, bob):
    task = ann.request_task("Work", to="bob", lease_seconds=100).task_id
    after = bob.accept_task(task).event_id
    connection = http.client.HTTPConnection(broker.url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {bob.token}"}
    connection.request("GET", f"/inbox/bob?after={after}&wait=600", headers=headers)
    eventually(lambda: is_waiting_on(broker, "inbox:bob"))
    broker.advance(500)
    assert ann.task(task).status == "assigned"
    connection.close()
    eventually(lambda: not is_waiting_on(broker, "inbox:bob"))
    assert ann.task(task).status == "assigned"
    broker.advance(100)
    assert ann.task(task).status == "open"


def test_a_notice_carries_no_content_and_an_ignored_one_leaves_the_item(broker, ann, bob, cat):
    waiting = ann.send_message("Before", to="bob")
    with notices(broker, bob.token) as socket:
        assert json.loads(socket.recv(30))["event_id"] == waiting.event_id
        ann.send_message("Not for bob", to="cat")
        ann.send_message("Low", to="bob", priority="low")
        sent = ann.send_message("After", to="bob")
        notice = socket.recv(30)
    assert json.loads(notice)["event_id"] == sent.event_id
    assert "After" not in notice
    assert unread_texts(bob) == ["Before", "Low", "After"]


def test_notices_want_a_participants_token_in_the_header_and_no_foreign_origin(broker, bob):
    for status, attempt in (
        (401, lambda: notices(broker, None, f"/ws?token={bob.token}")),
        (401, lambda: notices(broker, "wrong")),
        (403, lambda: notices(broker, broker.join_token)),
        (403, lambda: notices(broker, bob.token, origin="http://site.example")),
    ):
        with pytest.raises(InvalidStatus) as caught:
            attempt()
        assert caught.value.response.status_code == status


def test_revoking_a_token_ends_its_wait_for_a_wake(broker, bob, long_poll):
    wait = long_poll("wakes", lambda: broker.http("POST", "/window/wake?wait=600", token=bob.token))
    broker.owner.revoke_tokens("bob")
    assert wait.result(30).status == 401


def test_revoking_a_token_closes_its_socket(broker, bob):
    with notices(broker, bob.token) as socket:
        broker.owner.revoke_tokens("bob")
        with pytest.raises(ConnectionClosed) as caught:
            socket.recv(30)
    assert caught.value.rcvd.code == 1008
