"""Large content is stored compressed, and is the same text to everything that reads it."""

import io
import json
import textwrap
from hashlib import sha256
from pathlib import Path

import pytest

from intentd.server.subjects import fold
from intentd.store import export_format, transfer

SOURCE = Path(textwrap.__file__).read_text() + "修复 \0 \u2028"


def exported(store):
    file = io.BytesIO()
    transfer.export(store, file, print)
    return file.getvalue()


def test_large_content_is_stored_small_and_comes_back_as_it_was(broker, sql):
    owner = broker.owner
    owner.send_message("Short", to="owner")
    sent = owner.send_message(SOURCE, to="owner", intent_id="long")
    [(event_id, size)] = sql(broker, "SELECT event_id, length(data) FROM packed_contents")
    assert event_id == sent.event_id
    assert size < len(SOURCE) / 2.5
    assert sql(broker, "SELECT max(length(content)) < 100 FROM events") == [(True,)]
    assert owner.inbox().items[-1].body["text"] == SOURCE
    assert owner.search("dedent").items[0].body["text"] == SOURCE
    assert owner.send_message(SOURCE, to="owner", intent_id="long").duplicate

    owner.redact(event_id)
    assert sql(broker, "SELECT * FROM packed_contents") == []
    assert owner.search("dedent").items == []


def test_an_export_has_the_text_that_was_hashed_and_an_import_packs_it_again(broker, tmp_path):
    broker.owner.send_message(SOURCE * 10, to="owner")
    broker.stop()
    export = exported(broker.home.store)
    [row] = [json.loads(line)["row"] for line in export.splitlines() if b"dedent" in line]
    assert sha256((row["salt"] + row["content"]).encode()).hexdigest() == row["content_digest"]
    assert json.loads(row["content"])["body"]["text"] == SOURCE * 10

    copy = tmp_path / "copy.db"
    transfer.fill(copy, export_format.read(io.BytesIO(export)), fold, print)
    assert exported(copy) == export
    assert b"def dedent" not in copy.read_bytes()


@pytest.mark.parametrize(
    "tampering",
    [
        "DELETE FROM packed_contents",
        "UPDATE packed_contents SET data = substr(data, 1, 500)",
        "UPDATE packed_contents SET data = (SELECT data FROM packed_contents WHERE event_id = 2)",
    ],
)
def test_verify_finds_packed_content_that_was_changed(start_broker, sql, tampering):
    broker = start_broker(verify=False)
    assert broker.owner.send_message(SOURCE, to="owner").event_id == 2
    broker.owner.send_message(SOURCE.upper(), to="owner")
    broker.stop()
    sql(broker, tampering)
    assert "The content of event" in " ".join(broker.verify().log_faults)
