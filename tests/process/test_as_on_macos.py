"""The branches that only macOS takes, run on any system, with stand-ins for Apple's programs."""

import json
import os
import re
import resource
import signal
import sys
from pathlib import Path

import pytest

from intentd.agents.config.launcher import is_usual
from intentd.agents.window import processes
from intentd.home import Home
from intentd.install.service import supervisor_for
from intentd.process import build_sandbox, children, seatbelt
from intentd.server.listening import make_room_for
from intentd.server.notifying import desktop
from tests.support.observing import eventually


@pytest.fixture(autouse=True)
def mac(tmp_path, monkeypatch):
    supervisor = tmp_path / "supervisor.py"
    supervisor.write_text(
        "import ctypes, runpy, sys\nsys.platform = 'darwin'\n"
        f"runpy.run_path({str(children._SUPERVISOR)!r}, run_name='__main__')"
    )
    monkeypatch.setattr(children, "_SUPERVISOR", supervisor)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Makes a program that notes its arguments and then runs `rest`. Gives a way to read them."""

    def stand_in(name, rest=""):
        program, record = tmp_path / name, tmp_path / "arguments"
        noting = f"import json, os, sys\nopen({str(record)!r}, 'w').write(json.dumps(sys.argv[1:]))"
        program.write_text(f"#!{sys.executable} -S\n{noting}\n{rest}")
        program.chmod(0o700)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
        return lambda: json.loads(record.read_text())

    return stand_in


@pytest.fixture
def sandbox_words(stand_in, tmp_path, monkeypatch):
    """This sandbox-exec confines nothing."""
    monkeypatch.setattr(seatbelt, "PROGRAM", str(tmp_path / "sandbox-exec"))
    running = "words = sys.argv[sys.argv.index('--') + 1 :]\nos.execvp(words[0], words)"
    return stand_in("sandbox-exec", running)


@pytest.fixture
def room(tmp_path, sandbox_words):
    folder, scratch, cache, hidden = (tmp_path / each for each in ("tree", "s", "c", "hidden"))
    folder.mkdir()
    hidden.mkdir()
    return build_sandbox.Room(
        folder=folder, scratch=scratch, cache=cache, hidden=[hidden], search_path=os.defpath
    )


def test_a_check_gets_a_profile_and_folders_of_its_own(room, sandbox_words):
    done = build_sandbox.run(["sh", "-c", 'echo "$HOME" "$TMPDIR"; exit 3'], room, 60)

    own = [str(room.scratch / each) for each in ("home", "tmp")]
    assert (done.exit_code, done.output.split()) == (3, own)
    words = sandbox_words()
    paths = dict(word.split("=", 1) for word in words if re.match(r"P\d+=", word))
    found = re.findall(r'\((.*) \(subpath \(param "(\w+)"', words[words.index("-p") + 1])
    rules = [(rule, paths[name]) for rule, name in found]

    def may_read(path):
        last = [rule for rule, top in rules if "read" in rule and Path(path).is_relative_to(top)]
        return bool(last) and last[-1].startswith("allow")

    assert [top for rule, top in rules if "allow" in rule and "write" in rule] == [
        str(room.folder),
        *own,
    ]
    assert may_read("/System/Library/Frameworks") and may_read("/usr/bin/git")
    closed = [Path.home(), *room.hidden, "/System/Volumes/Data/Users/ada", "/dev/ttys001"]
    assert not any(map(may_read, closed))


def test_a_sandbox_that_confines_nothing_is_refused(sandbox_words):
    assert "could write outside" in build_sandbox.fault.__wrapped__()


def test_a_check_ends_its_group_and_does_not_wait_for_a_daemon(room):
    script = (
        "import subprocess as s\n"
        "print(*(s.Popen(['sleep', '600'], start_new_session=own).pid for own in (False, True)))"
    )
    done = build_sandbox.run([sys.executable, "-c", script], room, 600)
    member, daemon = map(int, done.output.split())
    os.kill(daemon, signal.SIGKILL)
    assert (done.exit_code, done.timed_out) == (0, False)
    eventually(lambda: not processes.started(member))


def test_a_notifications_text_is_no_part_of_the_script(stand_in):
    shown, words = stand_in("osascript"), ["-e", '" & (do shell script "true") & "']
    assert desktop.is_available()
    desktop.show(*words)
    assert shown()[-3:] == ["--", *words]
    assert not any("shell" in word for word in shown()[:-1])


def test_the_usual_home_has_launchd_and_worktrees_without_a_space():
    home = Home(Path.home() / "Library/Application Support/intentd")
    assert is_usual(home)
    assert supervisor_for(home).file == Path.home() / "Library/LaunchAgents/local.intentd.plist"
    assert home.worktrees_folder == Path.home() / "Library/intentd-worktrees"


def test_the_limit_on_files_rises_to_the_systems_ceiling(monkeypatch):
    def set_limit(_, limits):
        if limits[0] > 10240:
            raise ValueError("current limit exceeds maximum limit")

    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", set_limit)
    assert (make_room_for(4096), make_room_for(50_000)) == (4096, 9728)
