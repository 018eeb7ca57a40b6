"""What pruning erases from the store, and what it must keep."""

import os
from collections import Counter

import pytest

from intentd.protocol.rules import Rule
from intentd.server.subjects import fold
from intentd.store import verify
from intentd.subjects.history import pruning
from tests.scanning import samples
from tests.support.gateway import Bench, text_of
from tests.support.refusals import refused

DAY = 86400


@pytest.fixture
def gate(broker, tmp_path):
    return Bench(broker, tmp_path)


def prune(broker, **options):
    counts = Counter()
    for step in broker.owner.pruning_steps(broker.clock.now(), **options):
        counts.update({bulk: amount.count for bulk, amount in step.erased.items()})
    return counts


def audit(broker):
    return verify.verify(broker.home.store, fold, lambda *_: None)


def prompt(agent, command):
    asked = agent.request_permission(command, tool="Bash", input={"command": command})
    return asked.approval_id


def test_old_results_and_prompts_go_and_every_event_stays(gate):
    broker, owner, server = gate.broker, gate.owner, gate.server()
    server.behave("echo", text="an elderly result")
    old = gate.alice.call_tool("tools", "echo", {"path": "argument"})
    owner.respond_approval(prompt(gate.alice, "make elderly"), "approved")
    gate.alice.send_message("An elderly note", to="bob")
    broker.advance(100 * DAY)
    cutoff = broker.clock.now()
    server.behave("echo", text="a young result")
    young = gate.alice.call_tool("tools", "echo")
    before = owner.replay(limit=1000).items
    assert len(owner.search("elderly").items) == 3

    [would] = owner.pruning_steps(cutoff, dry_run=True)
    assert owner.replay(limit=1000).items == before
    [done] = owner.pruning_steps(cutoff)

    assert would == done
    assert {bulk: it.count for bulk, it in done.erased.items()} == {"results": 1, "prompts": 1}
    *after, record = owner.replay(limit=1000).items
    assert [each.hash for each in after] == [each.hash for each in before]
    assert record.kind == "content_pruned"
    assert record.body["events"] == [each.event_id for each in after if each.redacted]
    assert [each.kind for each in owner.search("elderly").items] == ["send_message"]
    assert "argument" in repr(after)
    pruned = gate.alice.request(old.request_id)
    assert (pruned.status, pruned.result) == ("done", None)
    assert text_of(gate.alice.request(young.request_id)) == "a young result"
    assert (audit(broker).ok, audit(broker).redacted) == (True, 2)
    assert [each.erased for each in owner.pruning_steps(cutoff)] == [{}]


@pytest.mark.sqlite
def test_no_copy_is_left_on_the_disk_and_the_store_shrinks(gate):
    server, words = gate.server(), [f"w{os.urandom(6).hex()}" for _ in range(30)]
    for word in words:
        # With a letter, since bare numbers in a row can pass for a card's.
        filler = (f"n{hash((word, n)) % 9973}" for n in range(9000))
        server.behave("echo", text=" ".join([word, *filler]))
        assert gate.alice.call_tool("tools", "echo").status == "done"
    assert gate.owner.search(words[0]).items
    large = gate.owner.store_size().size_bytes
    gate.broker.advance(DAY)

    assert prune(gate.broker) == {"results": 30}

    stored = b"".join(each.read_bytes() for each in gate.broker.home.path.glob("intentd.db*"))
    assert not [word for word in words if word[2:].encode() in stored]
    assert gate.owner.store_size().size_bytes < large - 30 * 10_000


def test_what_someone_has_yet_to_decide_or_read_is_kept(gate):
    broker, owner, server = gate.broker, gate.owner, gate.server()
    waiting = prompt(gate.bob, "make deploy")
    unread = gate.alice.call_tool("tools", "send", {"text": "awaited"})
    owner.respond_approval(unread.approval_id, "approved")
    assert owner.request(unread.delegation_id, wait=30).status == "done"
    broker.advance(1)

    assert prune(broker) == {}
    assert owner.approval(waiting).title == "make deploy"
    assert "awaited" in text_of(gate.alice.request(unread.request_id))
    assert server.calls()

    owner.respond_approval(waiting, "rejected")
    assert prune(broker) == {"results": 1, "prompts": 1}


def test_a_result_that_the_firewall_held_goes_too_but_not_a_held_request(gate):
    server = gate.server()
    request = gate.bob.call_tool("tools", "echo", {"note": samples.POISON})
    server.behave("echo", text=f"token = {samples.github_token()}")
    result = gate.alice.call_tool("tools", "echo")
    gate.broker.advance(100 * DAY)

    assert prune(gate.broker) == {"results": 2}

    assert gate.owner.evidence(result.evidence_id).status == "purged"
    assert gate.owner.evidence(request.evidence_id).content
    assert audit(gate.broker).ok


@pytest.mark.parametrize("limit", ["_IDS_PER_STEP", "_MOST_PER_STEP", "_MOST_BYTES_PER_STEP"])
def test_it_takes_steps_and_one_that_was_cut_short_is_finished_by_the_next(
    broker, ann, monkeypatch, limit
):
    for number in range(7):
        broker.owner.respond_approval(prompt(ann, f"make {number}"), "approved")
    broker.advance(1)
    monkeypatch.setattr(pruning, limit, 3)

    first = next(each for each in broker.owner.pruning_steps(broker.clock.now()) if each.erased)

    assert 0 < first.erased["prompts"].count < 7
    assert audit(broker).ok
    assert prune(broker) == {"prompts": 7 - first.erased["prompts"].count}
    assert audit(broker).redacted == 7


def test_only_the_owner_prunes_or_measures(broker, ann):
    for dry_run in (False, True):
        with refused("not_permitted"):
            next(ann.pruning_steps(broker.clock.now(), dry_run=dry_run))
    with refused("not_permitted"):
        ann.store_size()
    size = broker.owner.store_size()
    assert size.events == broker.owner.replay(order="newest").items[0].event_id
    assert size.size_bytes > 100_000


def test_the_digest_and_new_rules_pass_over_prompts_that_were_erased(broker, ann):
    owner = broker.owner
    for _ in range(2):
        owner.respond_approval(prompt(ann, "git status"), "approved")
    waiting = owner.approval(prompt(ann, "git status"))
    broker.advance(60)
    assert prune(broker) == {"prompts": 2}
    owner.redact(waiting.event_id)
    assert owner.digest().suggestions == []
    assert owner.add_rule(Rule(effect="allow", command="git"), everywhere=True).settled == ()
