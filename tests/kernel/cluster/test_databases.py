"""Databases and URLs as operators really have them."""

import subprocess
import sys
from contextlib import closing

import pytest

from intentd.home import Home
from intentd.server.subjects import fold
from intentd.store import schema, verify
from intentd.store.errors import StoreError
from tests.support.observing import unread_texts
from tests.support.refusals import refused
from tests.support.spawned import SpawnedHome

pytestmark = pytest.mark.programs

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


@pytest.fixture
def broker(postgres, start_broker):
    return start_broker(database=postgres.new_store())


def test_a_mistyped_url_is_named_without_its_password_and_does_not_stick(postgres, intentd):
    good, password = postgres.empty_database(), postgres.password
    for url, cause in (
        (good + "x", "does not exist"),
        (good.replace(password, password + "x"), "password authentication failed"),
        (good.replace(password, f"a@{password}"), "%40"),
        (good.replace(password, f"a/{password}"), "%2F"),
        (good.replace(password, f"%{password}%"), "%25"),
        (f"{good}?{password}", "cannot be read"),
        (good.replace("postgresql", "mysql"), "postgresql://"),
    ):
        complaint = intentd.fails("serve", "--port", "0", env={"INTENTD_DATABASE": url})
        assert cause in complaint
        assert password not in complaint
        assert Home().store == Home().database


def test_a_url_that_works_is_remembered_privately_until_the_home_is_told_otherwise(
    postgres, intentd
):
    url, home = postgres.empty_database(), Home()
    for typed, store in ((f" {url}\n", url), ("SQLite", home.database)):
        server = intentd.start("serve", "--port", "0", "--database", typed)
        assert b"http://" in server.stdout.readline()
        intentd("stop")
        assert home.store == store
        if store == url:
            assert home.database_url.stat().st_mode & 0o077 == 0
            assert not home.database.exists()
            assert intentd.json("verify")["events"] == 1


def test_a_broker_on_sqlite_imports_no_driver_and_a_missing_one_is_named(own_home):
    script = """
import sys
sys.modules["psycopg"] = sys.modules["greenlet"] = None
from intentd.__main__ import main
main()
"""
    url = "postgresql://127.0.0.1/unused"
    lacking = [sys.executable, "-c", script, "serve", "--port", "0", "--database", url]
    assert b"intentd[postgres]" in subprocess.run(lacking, capture_output=True, check=False).stderr
    spawned = SpawnedHome()
    try:
        assert "http://" in spawned.script(script, "serve", "--port", "0").stdout.readline()
        assert spawned.client().send_message("Hi", to="owner").event_id == 2
    finally:
        spawned.end()


@pytest.mark.parametrize(
    ("options", "contents", "cause"),
    [
        ("", "CREATE TABLE events (name TEXT)", "not an intentd database"),
        ("TEMPLATE template0 ENCODING 'LATIN1'", "SELECT 1", "needs UTF8"),
    ],
)
def test_an_unfit_database_is_refused_and_left_untouched(postgres, options, contents, cause):
    url = postgres.empty_database(options)
    postgres.sql(url, contents)
    before = postgres.sql(url, TABLES)
    with pytest.raises(StoreError, match=cause):
        schema.open_for_writing(url, fold)
    assert postgres.sql(url, TABLES) == before


def test_verify_and_rebuild_create_no_store(postgres):
    url = postgres.empty_database()
    for work in (verify.verify, verify.rebuild):
        with pytest.raises(StoreError, match="no store"):
            work(url, fold, print)
    assert postgres.sql(url, TABLES) == []


def test_once_another_broker_has_upgraded_the_store_this_one_writes_no_more(
    postgres, start_broker, monkeypatch
):
    broker = start_broker(database=postgres.new_store(), verify=False)
    released = schema.migrations()
    with monkeypatch.context() as newer:
        newer.setattr(schema, "migrations", lambda: [*released, "CREATE TABLE later (n INTEGER)"])
        schema.open_for_writing(broker.home.store, fold).close()
    with refused("store_unavailable") as caught:
        broker.owner.send_message("Hi", to="owner")
    assert "Upgrade this one" in caught.value.detail
    with pytest.raises(StoreError, match="newer intentd"):
        broker.restart()


def test_an_ordinary_role_may_keep_two_stores_in_schemas_of_one_database(postgres, start_broker):
    url = postgres.empty_database()
    postgres.sql(url, f"CREATE ROLE team LOGIN PASSWORD '{postgres.password}'")
    postgres.sql(url, "CREATE SCHEMA a AUTHORIZATION team; CREATE SCHEMA b AUTHORIZATION team")
    in_schema = url.replace("intentd:", "team:") + "?options=-csearch_path%3D"
    first, second = (start_broker(database=in_schema + name) for name in "ab")
    first.owner.send_message("Ours", to="owner")
    assert (unread_texts(first.owner), unread_texts(second.owner)) == (["Ours"], [])
    assert not first.core.cluster.peers


def test_commits_wait_for_the_disk_even_where_the_database_says_otherwise(postgres):
    url = postgres.new_store()
    postgres.sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    with closing(schema.open_for_writing(url, fold)) as db:
        assert db.value("SHOW synchronous_commit") == "on"


def test_text_keeps_every_character_and_sorts_by_its_bytes(postgres):
    texts = ["", "\0", "\1", "\1\1", "\1\2", "\0\2", "\1\0", "a\0b", "a", "B", "é", "?", "$1", "%s"]
    with closing(schema.open_for_writing(postgres.new_store(), fold)) as db, db.writing():
        db.run_many("INSERT INTO tokens VALUES (?, 'who?')", zip(texts))
        stored = db.rows("SELECT * FROM tokens ORDER BY token_hash")
    assert stored == [(text, "who?") for text in sorted(texts)]


def test_the_log_cannot_be_truncated(broker, postgres):
    with pytest.raises(Exception, match="append-only"):
        postgres.sql(broker.home.store, "TRUNCATE events")


def test_readers_see_whole_views_during_a_rebuild(broker, monkeypatch):
    broker.owner.send_message("Kept", to="owner")
    monkeypatch.setattr(verify, "EVENTS_PER_REPORT", 1)
    seen = []
    verify.rebuild(broker.home.store, fold, lambda *_: seen.append(unread_texts(broker.owner)))
    assert seen == [["Kept"], ["Kept"]]


def test_vacuum_full_takes_redacted_content_out_of_the_tables_files(broker, postgres):
    url, secret = broker.home.store, "zqxjleakedvwkp"
    [(folder,)] = postgres.sql(
        url, "SELECT oid FROM pg_database WHERE datname = current_database()"
    )

    def files_with_it():
        postgres.sql(url, "CHECKPOINT")
        files = (postgres.data / "base" / str(folder)).iterdir()
        return [each for each in files if secret.encode() in each.read_bytes()]

    leak = broker.owner.send_message(secret, to="owner")
    assert len(broker.owner.search(secret).items) == 1
    postgres.sql(url, "ANALYZE")
    assert files_with_it()
    broker.owner.redact(leak.event_id)
    postgres.sql(url, "VACUUM FULL events, packed_contents, blobs, search_index")
    assert files_with_it() == []
