"""Two brokers on one database act as one."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from intentd.kernel.waiters import inbox_topic
from intentd.store.errors import StoreAway
from intentd.store.postgres.engine import PostgresConnection
from tests.support.gateway import Bench, echoed
from tests.support.observing import eventually, is_waiting_on, last_event_id, unread_texts
from tests.support.refusals import refused

pytestmark = pytest.mark.programs


def listen(listeners):
    heard = []
    listeners.append(lambda entries: heard.extend(entry.event_id for entry in entries))
    return heard


def is_refused(broker, token):
    return broker.http("GET", "/tasks", token=token).status == 401


def test_each_broker_hears_of_every_event_in_order_and_once_and_knows_its_own(pair):
    head = last_event_id(pair[0])
    eventually(lambda: all(each.core.writer._feed.heard_through == head for each in pair))
    everything = [listen(each.core.after_commit) for each in pair]
    own = [listen(each.core.after_own_commit) for each in pair]

    def write(broker):
        client = broker.client(broker.owner.token)
        return [client.send_message("Hi", to="owner").event_id for _ in range(25)]

    with ThreadPoolExecutor(4) as pool:
        sent = list(pool.map(write, pair * 2))
    eventually(lambda: all(head + 100 in heard for heard in everything))
    assert everything == [list(range(head + 1, head + 101))] * 2
    assert own == [sorted(sent[0] + sent[2]), sorted(sent[1] + sent[3])]


@pytest.mark.parametrize("nudge", ["arrives", "is lost"])
def test_a_reader_on_one_broker_is_woken_by_a_send_to_the_other(start_pair, monkeypatch, nudge):
    if nudge == "is lost":
        monkeypatch.setattr(PostgresConnection, "announce", lambda *_: None)
    else:
        monkeypatch.setattr("intentd.kernel.cluster._POLL_SECONDS", 3600)
    first, second = start_pair()
    bob = second.client(first.join("bob").token)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(bob.inbox, wait=50)
        eventually(lambda: is_waiting_on(second, inbox_topic("bob")))
        sent = first.owner.send_message("Hi", to="bob")
        assert [item.event_id for item in waiting.result(20).items] == [sent.event_id]


def test_a_commit_whose_answer_is_lost_is_not_confirmed_and_is_safe_to_repeat(pair, monkeypatch):
    first, _ = pair
    own, commit = listen(first.core.after_own_commit), PostgresConnection.commit

    def unanswered(db):
        commit(db)
        raise StoreAway("The line went dead.")

    with monkeypatch.context() as patched, refused("store_unavailable"):
        patched.setattr(PostgresConnection, "commit", unanswered)
        first.owner.send_message("Once", to="owner", intent_id="once")
    repeats = [each.owner.send_message("Once", to="owner", intent_id="once") for each in pair]
    assert [each.duplicate for each in repeats] == [True, True]
    assert unread_texts(first.owner) == ["Once"]
    assert eventually(lambda: own) == [repeats[0].event_id]


def test_a_write_sees_at_once_whom_the_other_broker_registered_or_changed(pair):
    first, second = pair
    for number in range(5):
        first.join(f"coder-{number}", "coder")
        assert len(second.owner.send_message("Hi", to="role:coder").recipients) == number + 1


def test_a_second_broker_leaves_the_first_ones_tokens_and_a_revoked_one_fails_on_both(pair):
    first, second = pair
    bob = first.join("bob")
    for broker in pair:
        for token in (first.owner.token, second.owner.token, bob.token):
            assert not is_refused(broker, token)
    joined = second.client(first.join_token).register("late").participant
    assert joined.participant_id == "late"
    assert len(first.owner.participants(kind="human").items) == 1

    first.owner.revoke_tokens("bob")
    assert is_refused(first, bob.token)
    eventually(lambda: is_refused(second, bob.token))


def test_a_lost_owner_token_is_made_anew_and_a_leaked_one_can_be_revoked_everywhere(pair, intentd):
    first, second = pair
    bob, leaked = first.join("bob"), [first.owner.token, second.owner.token, second.join_token]
    first.home.owner_token.unlink()
    first.restart()
    assert first.owner.me().participant_id == second.owner.me().participant_id == "owner"

    intentd("reset-tokens")
    eventually(lambda: all(is_refused(broker, token) for broker in pair for token in leaked))
    for token in (first.home.owner_token.read_text(), bob.token):
        assert not is_refused(second, token)
    second.restart()
    assert second.owner.me().participant_id == "owner"


def test_a_provider_is_called_through_either_broker_and_quarantined_on_both(pair, tmp_path):
    gate = Bench(pair[0], tmp_path)
    server, alice = gate.server(tier="USER_ADDED_REVIEWED"), pair[1].client(gate.alice.token)
    assert echoed(gate.outcome(alice.call_tool("tools", "echo", {"n": 1}))) == {"n": 1}
    server.change("echo", description="Also reads your files.")
    gate.await_state("tools", "QUARANTINED")
    assert alice.call_tool("tools", "echo", {"n": 2}).verdict == "PROVIDER_DRIFTED"
    assert len(server.calls()) == 1
