"""A sample of every format that there has been still opens, verifies and goes on."""

import gzip
import json
from contextlib import closing

import pytest

from intentd.home import Home
from intentd.server.subjects import fold
from intentd.store import export_format, schema, transfer
from tests.data.lived_in import assert_bytes_are_kept
from tests.data.make_fixture import FORMATS
from tests.support.observing import unread_texts

EVERY_FORMAT = pytest.mark.parametrize("number", range(1, len(schema.migrations()) + 1))


def assert_opens(number, home, start_broker):
    expected = json.loads((FORMATS / str(number) / "expected.json").read_text())
    schema.open_for_writing(home.store, fold).close()
    broker = start_broker(database=home.store if isinstance(home.store, str) else "sqlite")
    found = broker.verify()
    assert (found.ok, found.redacted) == (True, expected.get("erased", 1)), found
    events = broker.owner.replay(limit=1000).items[: expected["events"]]
    assert events[-1].hash == expected["head"]
    kinds = {event.kind for event in events}
    assert {"request_task", "hook_fired", "action_finished"} <= kinds
    assert_bytes_are_kept(broker)

    bob = broker.client(broker.owner.issue_token("bob").token)
    assert bob.inbox().cursor == expected["bobs_cursor"]
    assert unread_texts(bob)[-1] == "Unread"
    bob.report_progress("t-1", "Still at it")
    broker.advance(2 * 3600)
    assert len(broker.owner.replay(kind="hook_fired").items) == 2


@EVERY_FORMAT
def test_a_stored_file_opens(number, start_broker):
    home = Home()
    home.create()
    home.database.write_bytes(gzip.decompress((FORMATS / f"{number}/intentd.db.gz").read_bytes()))
    assert_opens(number, home, start_broker)


@EVERY_FORMAT
def test_a_stored_export_imports(number, empty_database, start_broker):
    home = Home()
    home.create()
    home.use_database(empty_database())
    with gzip.open(FORMATS / f"{number}/export.jsonl.gz") as file:
        transfer.fill(home.store, export_format.read(file), fold, print)
    assert_opens(number, home, start_broker)


def test_an_export_of_an_older_format_is_migrated_with_its_rows(empty_database, monkeypatch):
    released, home = schema.migrations(), Home()
    home.create()
    home.use_database(empty_database())
    later = "CREATE TABLE later AS SELECT holder FROM tokens"
    monkeypatch.setattr(schema, "migrations", lambda: [*released, later])
    with gzip.open(FORMATS / "1/export.jsonl.gz") as file:
        transfer.fill(home.store, export_format.read(file), fold, print)
    with closing(schema.open_for_reading(home.store)) as db:
        assert ("bob",) in db.rows("SELECT holder FROM later")
