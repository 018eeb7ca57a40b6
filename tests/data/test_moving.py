"""`export`, `import` and `backup`, as a user runs them."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from intentd.home import Home
from intentd.server.subjects import fold
from intentd.store import contents, schema
from intentd.store.engines import connect
from intentd.store.views import VIEWS
from tests.data.lived_in import assert_bytes_are_kept, everything_read, live_in
from tests.data.make_fixture import FORMATS
from tests.store.test_read_cost import grow
from tests.support.gateway import echoed

NO_LIMIT = "[limits]\nintents_per_second = 0\n"


@pytest.fixture
def sample():
    return gzip.decompress((FORMATS / f"{len(schema.migrations())}/export.jsonl.gz").read_bytes())


def other_home(tmp_path, name="home-1"):
    """`home-1` is where the second broker of a test starts."""
    return {"INTENTD_HOME": str(tmp_path / name)}


def test_every_table_is_exported_or_made_from_the_log(tmp_path):
    with closing(schema.open_for_writing(tmp_path / "intentd.db", fold)) as db:
        tables = {name for name in db.tables() if not name.startswith("search_")}
    assert tables - {view.table for view in VIEWS.values()} == {*contents.TABLES, "packed_contents"}


def test_a_home_moves_to_another_store_and_back_unchanged(gate, intentd, empty_database, tmp_path):
    broker, tokens = gate.broker, [gate.owner.token, gate.bob.token]
    before, unread = everything_read(broker), gate.bob.inbox()
    for step, database in enumerate((empty_database(), "sqlite")):
        broker.stop()
        exported = intentd.json("export", f"{step}.jsonl")
        if broker.home.database.exists():
            broker.home.database.rename(tmp_path / f"{step}.db")
        assert intentd.json("import", f"{step}.jsonl", "--database", database) == exported
        assert (intentd("export", "-")) == (intentd.folder / f"{step}.jsonl").read_text()
        assert Home().store == (broker.home.database if database == "sqlite" else database)
        broker.start()
        assert everything_read(broker) == before
        assert (broker.owner.token, broker.client(tokens[1]).inbox()) == (tokens[0], unread)
        assert_bytes_are_kept(broker)
        assert intentd.json("verify") == intentd.json("rebuild") == exported
    assert (intentd.folder / "0.jsonl").stat().st_mode & 0o077 == 0


def test_a_backup_under_load_restores_the_store_tokens_config_and_providers(
    start_broker, intentd, empty_database, tmp_path
):
    gate = live_in(start_broker(NO_LIMIT, database=empty_database()), tmp_path)
    gate.server("more")
    done, sent = threading.Event(), [gate.bob.send_message("Hi", to="owner").event_id]

    def write():
        while not done.is_set():
            sent.append(gate.bob.send_message("Hi", to="owner").event_id)

    with ThreadPoolExecutor() as pool:
        writing, confirmed_before = pool.submit(write), sent[-1]
        try:
            saved = intentd.json("backup", "backups/first")
        finally:
            done.set()
        writing.result()
    backup = intentd.folder / "backups/first"
    assert confirmed_before <= saved["events"] <= sent[-1]
    assert backup.stat().st_mode & 0o077 == 0
    assert intentd.json("verify", env={"INTENTD_HOME": str(backup)}) == saved
    gate.broker.stop()

    database, new = empty_database(), other_home(tmp_path)
    assert intentd.json("import", str(backup), "--database", database, env=new) == saved
    assert "intents_per_second = 0" in (tmp_path / "home-1/config.toml").read_text()
    restored = start_broker(database=database)
    assert (restored.owner.token, restored.join_token) == (gate.owner.token, gate.broker.join_token)
    assert_bytes_are_kept(restored)
    bob = restored.client(restored.home.saved_token("bob").read_text())
    assert echoed(bob.call_tool("more", "echo", {"n": 1})) == {"n": 1}


def test_a_restore_keeps_and_names_a_file_that_the_home_has_already(broker, intentd, tmp_path):
    intentd("backup", "saved")
    (tmp_path / "new").mkdir()
    (tmp_path / "new/config.toml").write_text("# Mine")
    assert "Kept this home's config.toml" in intentd(
        "import", "saved", env=other_home(tmp_path, "new")
    )
    assert (tmp_path / "new/config.toml").read_text() == "# Mine"


def test_a_damaged_export_is_refused_whole_and_the_store_can_still_be_filled(
    intentd, sample, empty_database
):
    database, lines = empty_database(), sample.splitlines(keepends=True)

    def with_row(table, **changes):
        at = next(n for n, line in enumerate(lines) if json.loads(line).get("table") == table)
        line = json.loads(lines[at])
        line["row"] |= changes
        return b"".join([*lines[:at], json.dumps(line).encode() + b"\n", *lines[at + 1 :]])

    for damaged, cause in (
        (b"Dear diary", "not a file that"),
        (sample.replace(b'"intentd_export":1', b'"intentd_export":2'), "newer intentd"),
        (sample.replace(b'"format":', b'"format":9', 1), "newer intentd"),
        (b"".join(lines[:-1]), "cut short"),
        (sample[: len(b"".join(lines[:9])) + 20], "Line 10"),
        (with_row("tokens", holder="bob!"), "has been changed"),
        (with_row("tokens", **{"x) VALUES (1); --": 1}), "does not fit"),
    ):
        complaint = intentd.fails("import", "-", "--database", database, stdin=damaged)
        assert cause in complaint
        assert not Home().database_url.exists()
        assert not Home().database.exists()
    if database != "sqlite":
        with closing(connect(database)) as db:
            assert db.tables() == set()
    saved_on_windows = b"\xef\xbb\xbf" + sample.replace(b"\n", b"\r\n") + b"\r\n"
    intentd("import", "-", "--database", database, stdin=saved_on_windows)
    assert intentd("export", "-").encode() == sample
    assert "not empty" in intentd.fails("import", "-", stdin=sample)


def test_a_log_that_was_altered_is_neither_exported_nor_backed_up_nor_restored(
    start_broker, intentd, tmp_path
):
    broker = start_broker(verify=False)
    broker.stop()
    with closing(connect(broker.home.database)) as db:
        db.script("DROP TRIGGER events_are_fixed; DROP TRIGGER facts_are_fixed")
        db.run("UPDATE events SET sender = 'eve'")
    for command in ("export", "backup"):
        assert "does not match its hash" in intentd.fails(command, "copy")
    assert list(intentd.folder.iterdir()) == []
    new = other_home(tmp_path, "new")
    assert "does not match its hash" in intentd.fails("import", broker.home.path, env=new)
    assert not (tmp_path / "new/owner.token").exists()


def test_nothing_is_overwritten_and_each_mistake_is_named(broker, intentd, tmp_path):
    (intentd.folder / "taken").write_text("Mine")
    nowhere = other_home(tmp_path, "new")
    for arguments, env, cause in (
        (("export", "taken"), None, "exists already"),
        (("backup", "taken"), None, "exists already"),
        (("backup", broker.home.path / "copy"), None, "inside the home"),
        (("import", "taken"), None, "intentd stop"),
        (("reset-tokens",), None, "intentd stop"),
        (("export", "new"), nowhere, "no store"),
        (("import", "absent"), nowhere, "absent"),
        (("import", "."), nowhere, "not a backup"),
    ):
        assert cause in intentd.fails(*arguments, env=env)
    assert [each.read_text() for each in intentd.folder.iterdir()] == ["Mine"]


def test_a_large_store_shows_progress_only_on_a_terminal(start_broker, intentd, tmp_path):
    broker = start_broker(NO_LIMIT)
    broker.join("bob")
    grow(broker, 5000)
    assert "100%" in intentd.on_terminal("export", "shown")
    assert "100%" in intentd.on_terminal("import", "shown", env=other_home(tmp_path, "new"))
    assert "%" not in intentd("export", "plain")
