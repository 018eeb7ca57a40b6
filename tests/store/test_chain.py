import json
from hashlib import sha256

import apsw
import psycopg
import pytest

from intentd.server.subjects import fold
from intentd.store import verify
from intentd.store.errors import StoreDamaged

# The first stored format, written out so that a change to it cannot pass unnoticed.
HASHED = (
    "event_id, kind, sender, recipients, created_at_us, priority, wakes, private, project, "
    "task_id, thread_id, approval_id, hook_id, delegation_id, caused_by, quotes, intent_id, "
    "intent_digest, facts, content_digest"
)
REQUEST = "WHERE kind = 'request_task'"
LAST = "WHERE event_id = (SELECT max(event_id) FROM events)"


def test_the_chain_can_be_recomputed_with_the_standard_library(used, sql):
    used.join("señor", "编码")
    previous, digested = "", 0
    for *hashed, stored, salt, content in sql(
        used, f"SELECT {HASHED}, hash, salt, content FROM events ORDER BY event_id"
    ):
        encoded = json.dumps([previous, *hashed], separators=(",", ":"), ensure_ascii=False)
        previous = sha256(encoded.encode()).hexdigest()
        assert previous == stored
        if content:
            digested += 1
            assert sha256((salt + content).encode()).hexdigest() == hashed[-1]
    assert (previous, digested) == (used.verify().head, 3)


def test_the_same_content_gets_another_digest_each_time(used, sql):
    for _ in range(2):
        used.owner.send_message("1234", to="bob")
    assert len(set(sql(used, "SELECT content_digest FROM events WHERE content LIKE '%1234%'"))) == 2


def test_the_log_takes_no_update_or_delete(used, sql):
    for statement in (
        f"DELETE FROM events {LAST}",
        "DELETE FROM events",
        f"UPDATE events SET sender = 'bob' {REQUEST}",
        f"UPDATE events SET content = '{{}}' {REQUEST}",
        "UPDATE events SET content = '{}' WHERE event_id = 1",
        f"UPDATE events SET content = NULL, sender = 'bob' {REQUEST}",
    ):
        with pytest.raises((apsw.ConstraintError, psycopg.IntegrityError), match="append-only"):
            sql(used, statement)
    assert used.verify().ok


def test_verify_finds_a_change_to_any_column(used, sql):
    used.stop()
    for column in (*HASHED.split(", ")[1:], "hash", "salt", "content"):
        [(intact,)] = sql(used, f"SELECT {column} FROM events WHERE event_id = 4")
        change = f"UPDATE events SET {column} = {{}} WHERE event_id = 4"
        sql(used, change.format("'77'"), triggers=False)
        assert "vent 4 " in " ".join(used.verify().log_faults), column
        sql(used, change.format("NULL" if intact is None else f"'{intact}'"), triggers=False)
    assert used.verify().ok


@pytest.mark.parametrize(
    ("tampering", "fault"),
    [
        (f"DELETE FROM events {REQUEST}", "4 is missing"),
        (f"DELETE FROM events {LAST}", "not its head"),
        (f"UPDATE events SET event_id = 99 {LAST}", "is missing"),
        ("UPDATE log_head SET hash = 'other'", "not its head"),
        (f"UPDATE events SET content = NULL, salt = NULL {REQUEST}", "without a redaction"),
        ("UPDATE events SET content = '{}' WHERE event_id = 1", "digest"),
        pytest.param(
            f"UPDATE events SET content = CAST(x'ff' AS TEXT) {REQUEST}",
            "damaged",
            marks=pytest.mark.sqlite,
        ),
    ],
)
def test_verify_finds_a_tampered_log_and_rebuild_will_not_build_on_it(used, sql, tampering, fault):
    used.stop()
    sql(used, tampering, triggers=False)
    views = sql(used, "SELECT * FROM tasks; SELECT * FROM inbox ORDER BY 1, 2")
    found = used.verify()
    assert not found.ok
    assert fault in " ".join(found.log_faults)
    with pytest.raises(StoreDamaged, match=fault):
        verify.rebuild(used.home.store, fold, lambda *_: None)
    assert sql(used, "SELECT * FROM tasks; SELECT * FROM inbox ORDER BY 1, 2") == views
