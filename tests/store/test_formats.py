from contextlib import closing

import pytest

from intentd.server.subjects import fold
from intentd.store import schema, verify
from intentd.store.engines import connect
from intentd.store.errors import StoreError

NEWEST = len(schema.migrations())


def assert_refused_and_untouched(broker, reason):
    before = broker.home.database.read_bytes()
    for attempt in (
        broker.start,
        broker.verify,
        lambda: verify.rebuild(broker.home.database, fold, print),
    ):
        with pytest.raises(StoreError, match=reason):
            attempt()
    assert broker.home.database.read_bytes() == before


def shape_of(broker):
    with closing(connect(broker.home.store)) as db:
        return db.format_version(), {table: db.columns(table) for table in db.tables()}


def add_migrations(monkeypatch, *scripts):
    released = schema.migrations()
    monkeypatch.setattr(schema, "migrations", lambda: [*released, *scripts])


def test_migrations_are_numbered_from_one_without_a_gap():
    folder = schema.files("intentd.store") / "migrations"
    numbers = sorted(int(each.name[:4]) for each in folder.iterdir() if each.name.endswith(".sql"))
    assert numbers == list(range(1, NEWEST + 1))


@pytest.mark.sqlite
def test_a_newer_format_is_refused_and_left_untouched(used, sql):
    used.stop()
    sql(used, f"PRAGMA user_version = {NEWEST + 1}")
    assert_refused_and_untouched(used, "newer intentd")


@pytest.mark.sqlite
def test_another_programs_database_is_refused_and_left_untouched(used, sql):
    used.stop()
    used.home.database.unlink()
    sql(used, "CREATE TABLE recipes (name)")
    assert_refused_and_untouched(used, "not an intentd database")


@pytest.mark.sqlite
@pytest.mark.parametrize("damage", [lambda _: b"Dear diary" * 500, lambda whole: whole[:6000]])
def test_a_damaged_file_is_refused_and_left_untouched(used, damage):
    used.stop()
    used.home.database.write_bytes(damage(used.home.database.read_bytes()))
    assert_refused_and_untouched(used, "damaged")


def test_verify_creates_no_store(tmp_path):
    with pytest.raises(StoreError, match="no store"):
        verify.verify(tmp_path / "intentd.db", fold, print)
    assert not (tmp_path / "intentd.db").exists()


def test_an_upgrade_runs_each_new_migration_once_in_order(used, sql, monkeypatch):
    before = used.owner.tasks()
    used.stop()
    add_migrations(monkeypatch, "CREATE TABLE later (n INTEGER)", "INSERT INTO later VALUES (1)")
    used.start()
    used.restart()
    assert sql(used, "SELECT n FROM later") == [(1,)]
    assert shape_of(used)[0] == NEWEST + 2
    assert used.owner.tasks() == before
    assert used.verify().ok


def test_a_failing_migration_changes_nothing(used, sql, monkeypatch):
    used.stop()
    before = shape_of(used), sql(used, "SELECT * FROM tokens")
    add_migrations(
        monkeypatch, "CREATE TABLE later (n INTEGER); DELETE FROM tokens", "DROP TABLE absent"
    )
    with pytest.raises(StoreError, match="absent"):
        used.start()
    assert (shape_of(used), sql(used, "SELECT * FROM tokens")) == before
