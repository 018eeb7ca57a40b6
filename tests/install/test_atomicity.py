"""Install, when the disk fails or the client writes at the same moment."""

import errno
import itertools
import os
import threading
from pathlib import Path

import pytest

from intentd.agents.claude_code import CLIENT, config
from intentd.agents.claude_code.config import ClaudeCodeConfig
from intentd.install import installer
from tests.install.samples import CLAUDE_SETTINGS, CLAUDE_STATE, furnish


def install(machine):
    return installer.install(ClaudeCodeConfig(CLIENT), machine.broker_home)


def on_each_sync(monkeypatch, action):
    """A draft is synced after its original was read, and before it replaces that."""
    sync, calls = os.fsync, itertools.count(1)
    monkeypatch.setattr(os, "fsync", lambda file: (action(next(calls)), sync(file)))


@pytest.mark.parametrize("lived_in", [False, True])
def test_a_full_disk_changes_nothing(inside, monkeypatch, lived_in):
    def fill_up(call):
        if call == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    if lived_in:
        furnish(inside)
    before = inside.snapshot()
    on_each_sync(monkeypatch, fill_up)
    assert "No space left" in install(inside).error
    assert inside.snapshot() == before


def test_the_first_file_is_put_back_when_the_second_cannot_be_replaced(inside, monkeypatch):
    furnish(inside)
    before, replace = inside.snapshot(), Path.replace

    def refuse_settings(draft, target):
        if target.name == "settings.json":
            raise OSError(errno.EBUSY, "Device or resource busy")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", refuse_settings)
    assert "settings.json was left alone" in install(inside).error
    assert inside.snapshot() == before


def test_what_the_client_writes_meanwhile_is_kept(inside, monkeypatch):
    furnish(inside)
    on_each_sync(monkeypatch, lambda call: call == 1 and inside.write(CLAUDE_SETTINGS, {"new": 1}))
    assert install(inside).status == "changed"
    assert set(inside.read_json(CLAUDE_SETTINGS)) == {"new", "hooks", "permissions"}
    assert "intentd" in inside.read_json(CLAUDE_STATE)["mcpServers"]


def test_a_file_that_never_rests_is_left_to_its_client(inside, monkeypatch):
    on_each_sync(monkeypatch, lambda call: inside.write(CLAUDE_SETTINGS, {"count": call}))
    assert "keeps changing" in install(inside).error
    assert list(inside.read_json(CLAUDE_SETTINGS)) == ["count"]
    assert not (inside.home / CLAUDE_STATE).exists()


def test_claude_codes_lock_is_awaited_and_held(inside, monkeypatch):
    lock, held = inside.home / ".claude.json.lock", []
    lock.mkdir()
    finish = threading.Timer(0.2, lambda: (inside.write(CLAUDE_STATE, {"new": 1}), lock.rmdir()))
    finish.start()
    on_each_sync(monkeypatch, lambda _: held.append(lock.exists()))
    install(inside)
    finish.join()
    assert set(inside.read_json(CLAUDE_STATE)) == {"new", "mcpServers"}
    assert set(held) == {True}
    assert not lock.exists()


def test_a_lock_stops_install_only_while_it_is_fresh(inside, monkeypatch):
    monkeypatch.setattr(config, "_LOCK_WAIT_SECONDS", 0.1)
    lock = inside.home / ".claude.json.lock"
    lock.mkdir()
    assert ".claude.json was left alone" in install(inside).error
    os.utime(lock, (0, 0))
    assert install(inside).status == "changed"
