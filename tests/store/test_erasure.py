"""Erased content leaves no copy in a SQLite file, its WAL or its index, and frees its space."""

import random
import unicodedata
from contextlib import closing

import apsw
import pytest

from intentd.kernel import scrubbing
from intentd.server.subjects import fold
from intentd.store import erasure, log, schema, search_terms, sqlite
from tests.data.lived_in import HELD
from tests.support.gateway import Bench
from tests.support.observing import eventually
from tests.support.refusals import refused
from tests.support.traces import found_in, pieces_of, secret_text

pytestmark = pytest.mark.sqlite

NO_RATE_LIMIT = "[limits]\nintents_per_second = 0"
DIES_BEFORE_SCRUBBING = """
import os, sys
from intentd.__main__ import main
from intentd.store.sqlite import SqliteConnection as Store

scrub = Store.scrub
def die_once_something_is_erased(db):
    if db.value("SELECT 1 FROM events WHERE kind = 'event_redacted'"):
        os.kill(os.getpid(), 9)
    return scrub(db)
Store.scrub = die_once_something_is_erased
sys.argv[1:] = ["serve", "--port", "0"]
main()
"""


def leak(owner, file, seed, words):
    """An indexed message's id, and the pieces by which it can be found."""
    text = secret_text(seed, words)
    event_id = owner.send_message(text, to="owner").event_id
    assert [each.event_id for each in owner.search(text.split()[0]).items] == [event_id]
    return event_id, pieces_of(file, event_id, text)


def test_no_copy_is_left_as_rows_and_words_move_between_pages(start_broker):
    broker, chance, leaks = start_broker(NO_RATE_LIMIT), random.Random(0), []
    owner, file = broker.owner, broker.home.database
    for round_number in range(3):
        sizes = chance.choices((2, 20, 60, 150, 600), k=40)
        leaks += (leak(owner, file, f"{round_number} {n}", words) for n, words in enumerate(sizes))
        chance.shuffle(leaks)
        for event_id, pieces in (leaks.pop() for _ in range(25)):
            assert len(found_in(file, pieces)) > 0.8 * len(pieces)  # some lie across two pages
            owner.redact(event_id)
            assert found_in(file, pieces) == set()
    kept = {event_id for event_id, _ in leaks}
    for event in owner.replay(kind="send_message", limit=1000).items:
        if event.event_id in kept:
            assert owner.search(event.body["text"].split()[-1]).items == [event]


def test_erasing_what_is_not_yet_indexed_leaves_the_index_whole(broker):
    owner, file = broker.owner, broker.home.database
    kept = owner.send_message("the same words", to="owner")
    assert owner.search("same").items
    text = secret_text(0, 200)
    late = owner.send_message(f"the same words {text}", to="owner")
    pieces = pieces_of(file, late.event_id, text)
    owner.redact(late.event_id)
    assert [each.event_id for each in owner.search("same").items] == [kept.event_id]
    assert found_in(file, pieces) == set()


def test_many_events_are_erased_at_once_and_their_space_goes_back_in_steps(
    start_broker, sql, monkeypatch
):
    monkeypatch.setattr(sqlite, "_PAGES_PER_SCRUB", 20)
    broker = start_broker(NO_RATE_LIMIT, verify=False)
    file, core = broker.home.database, broker.core
    leaks = dict(leak(broker.owner, file, number, 1000) for number in range(30))
    broker.run(core.scrubber.scrub())
    full = file.stat().st_size
    [(packed,)] = sql(broker, "SELECT sum(length(data)) FROM packed_contents")

    def erase(transaction):
        rows = [log.require(transaction.db, event_id) for event_id in reversed(leaks)]
        erasure.erase_content(transaction.db, rows + rows[:1])

    async def erase_and_scrub():
        await core.writer.write(erase)
        await core.scrubber.scrub()

    broker.run(erase_and_scrub())
    assert found_in(file, {piece for each in leaks.values() for piece in list(each)[:50]}) == set()
    assert file.stat().st_size < full - packed < full - 100 * 2048


def test_once_a_reader_has_let_go_the_traces_go_unasked(broker, monkeypatch):
    monkeypatch.setattr(scrubbing, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(scrubbing, "_LATER_SECONDS", 0.01)
    owner, file = broker.owner, broker.home.database
    event_id, pieces = leak(owner, file, 0, 400)
    with closing(apsw.Connection(str(file))) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM events").fetchall()
        with refused("store_unavailable"):
            owner.redact(event_id)
        owner.send_message("Writes go on", to="owner")
        assert found_in(file, pieces)
        reader.execute("ROLLBACK")
        eventually(lambda: not found_in(file, pieces))


def test_a_broker_that_is_killed_while_it_erases_finishes_at_its_next_start(spawned):
    dying, file = spawned.script(DIES_BEFORE_SCRUBBING), spawned.home.database
    assert "http://" in dying.stdout.readline(), dying.stderr.read()
    owner = spawned.client()
    event_id, pieces = leak(owner, file, 0, 400)
    with pytest.raises(Exception, match="broker"):
        owner.redact(event_id)
    assert dying.wait() == -9
    assert found_in(file, pieces)
    spawned.serve()
    assert found_in(file, pieces) == set()
    assert spawned.verify().redacted == 1


def test_words_that_another_python_cut_otherwise_are_erased_too(broker, monkeypatch):
    file, indexed = broker.home.database, search_terms.indexed
    with monkeypatch.context() as other:
        other.setattr(unicodedata, "unidata_version", "1.0")
        other.setattr(search_terms, "indexed", lambda text: indexed(text) | indexed(f"{text}x"))
        broker.restart()
        event_id, pieces = leak(broker.owner, file, 0, 2)
        broker.stop()
    broker.start().owner.redact(event_id)
    assert found_in(file, pieces) == set()


def test_no_word_is_left_in_the_inputs_of_a_merge_that_the_index_has_only_begun(tmp_path):
    file = tmp_path / "intentd.db"
    # The words of the first sort early, so its segment is used up long before the others.
    terms = {
        number: {start + word for word in secret_text(number, words).split()}
        for number, start, words in [(1, "0", 20), (2, "", 4000), (3, "", 4000)]
    }
    with closing(schema.open_for_writing(file, fold)) as db:

        def command(name, value):
            db.run("INSERT INTO search_index (search_index, rank) VALUES (?, ?)", (name, value))

        def assert_whole():
            assert db.physical_faults() == []
            sql = "SELECT rowid FROM search_index WHERE search_index MATCH ?"
            for number, words in terms.items():
                assert all(db.rows(sql, (word,)) == [(number,)] for word in words)

        command("automerge", 0)
        for each in terms.items():
            with db.writing():
                db.index_terms([each])
        command("merge", -30)
        for number in (1, 2):
            pieces = {word[6:-1].encode() for word in terms[number]}
            assert found_in(file, list(pieces)[:10])
            with db.writing():
                db.erase_terms([(number, terms.pop(number))])
            db.scrub()
            assert found_in(file, pieces) == set()
            assert_whole()
        command("merge", -1000)
        assert_whole()


def test_purged_evidence_leaves_none_of_its_bytes(broker, sql, tmp_path):
    gate, file = Bench(broker, tmp_path), broker.home.database
    server, held = gate.server(), []
    for number, words in enumerate([10, 60, 3000] * 3):
        server.behave("echo", text=f"{HELD} {secret_text(number, words)}")
        held.append(broker.join(f"reader-{number}").call_tool("tools", "echo").evidence_id)
    for evidence_id in held[1::2] + held[::2]:
        [(data,)] = sql(broker, f"SELECT data FROM blobs WHERE blob_id = '{evidence_id}'")
        pieces = {data[at : at + 24] for at in range(len(data) // 2, len(data) - 24, 100)}
        assert found_in(file, pieces)
        broker.owner.purge_evidence(evidence_id)
        assert found_in(file, pieces) == set()
