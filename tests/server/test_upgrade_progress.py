"""Whoever starts a broker that has a store to upgrade is told how far it is, and kept waiting."""

import gzip
import signal
from types import SimpleNamespace

import pytest

from intentd.client import daemon, patience
from tests.data.make_fixture import FORMATS

pytestmark = pytest.mark.sqlite

HOLDS_THE_UPGRADE = """
import os, sys, time
if "serve" in sys.orig_argv:
    from intentd.server import upgrade_progress
    from intentd.store import search_index

    index_all = search_index.index_all
    def held(*arguments):
        while os.path.exists({hold!r}):
            time.sleep(0.01)
        index_all(*arguments)
    search_index.index_all = held
    upgrade_progress._REPEAT_SECONDS = 0.1
"""
TELLS = "indexing for search, 0 of "


@pytest.fixture
def hold(spawned, tmp_path, monkeypatch):
    """The home has format 1, and its upgrade stops halfway for as long as this file exists."""
    hold = tmp_path / "hold"
    hold.touch()
    (tmp_path / "sitecustomize.py").write_text(HOLDS_THE_UPGRADE.format(hold=str(hold)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    spawned.home.create()
    spawned.home.database.write_bytes(gzip.decompress((FORMATS / "1/intentd.db.gz").read_bytes()))
    yield hold
    hold.unlink(missing_ok=True)


def hear(process):
    assert any(TELLS in line for line in process.stderr)


def test_a_command_outwaits_an_upgrade_that_takes_longer_than_a_start_may(
    spawned, hold, monkeypatch
):
    told = []

    def tell(line, **_):
        told.append(line)
        if len(told) == 4:
            hold.unlink()

    clock = SimpleNamespace(monotonic=lambda: 0.9 * daemon.START_SECONDS * len(told))
    monkeypatch.setattr(patience, "time", clock)
    monkeypatch.setattr(patience, "print", tell, raising=False)
    assert daemon.find_or_start(spawned.home) == daemon.running_url(spawned.home)
    assert TELLS in told[3]
    assert not spawned.home.upgrade_note.exists()


def test_serve_and_every_command_that_waits_show_the_progress(spawned, hold):
    server = spawned.command("serve", "--port", "0")
    hear(server)
    commands = [spawned.command("task", "list") for _ in range(2)]
    for each in commands:
        hear(each)
    hold.unlink()
    for each in commands:
        assert "t-1" in each.communicate()[0]


def test_ctrl_c_ends_an_upgrade_at_once_and_the_next_start_does_it(spawned, hold):
    server = spawned.command("serve", "--port", "0")
    hear(server)
    server.send_signal(signal.SIGINT)
    assert server.wait() == -signal.SIGINT
    hold.unlink()
    assert "t-1" in spawned.command("task", "list").communicate()[0]
    assert spawned.verify().ok


def test_a_note_that_no_longer_changes_keeps_nobody_waiting(spawned, capsys):
    spawned.home.create()
    spawned.home.upgrade_note.write_text("Upgrading the store (9 s): making the views.")
    assert patience.Patience(spawned.home, -1).has_run_out()
    assert capsys.readouterr().err == ""
