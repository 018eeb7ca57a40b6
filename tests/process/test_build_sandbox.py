"""What a project's set-up and checks can and cannot do."""

import os
import shutil
import socket
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from intentd.process import build_sandbox, seatbelt
from tests.isolation import require_program

pytestmark = pytest.mark.programs


@pytest.fixture(params=["overlay", "copy"])
def room(request, tmp_path, monkeypatch):
    """HOME has a toolchain, with credentials beside it."""
    require_program("bwrap")
    home = tmp_path / "user"
    files = {
        ".ssh/id_ed25519": "dummy-secret",
        ".local/share/intentd/owner.token": "dummy-secret",
        ".cargo/credentials.toml": "dummy-secret",
        ".npmrc": "registry=https://me:dummy-secret@mirror.example/\n_authToken=dummy-secret",
        "code/project/.env": "dummy-secret",
        ".cargo/bin/cargo": "#!/bin/sh\necho cargo",
        ".local/share/tools/kit/bin/kit": "#!/bin/sh\ncat $(dirname $(realpath $0))/../lib/name",
        ".local/share/tools/kit/lib/name": "kit",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
        (home / name).chmod(0o700)
    for name in (".local/bin", "code/project/bin", "trees/check"):
        (home / name).mkdir(parents=True)
    (home / ".local/bin/kit").symlink_to(home / ".local/share/tools/kit/bin/kit")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:dummy-secret@mirror.example/simple")
    if request.param == "copy":
        monkeypatch.setattr(build_sandbox, "_has_overlays", lambda _: False)
    own = [home / each for each in (".cargo/bin", ".local/bin", "code/project/bin", "")]
    return build_sandbox.Room(
        folder=home / "trees/check",
        scratch=home / "trees/scratch",
        cache=home / "trees/cache",
        search_path=os.pathsep.join(map(str, (*own, Path(sys.executable).parent, os.defpath))),
        hidden=[home / ".local/share/intentd"],
    )


def sh(room, command, seconds=120):
    return build_sandbox.run(["sh", "-c", command], room, seconds)


def test_it_finds_the_toolchain_and_no_credential(room):
    assert sh(room, "cargo; kit").output == "cargo\nkit"
    search = "env; cat ~/.npmrc; grep -rs dummy- ~ /tmp --exclude-dir=lib; cat /etc/shadow"
    seen = sh(room, search).output
    assert "registry=https://mirror.example/" in seen and "dummy-secret" not in seen
    assert "root:" not in seen
    assert "dummy-secret" in sh(replace(room, is_sandboxed=False), "cat ~/.ssh/*").output


def test_it_writes_only_its_checkout_and_the_cache_only_if_that_is_kept(room, tmp_path):
    home = Path.home()
    assert sh(replace(room, keeps_cache=True), "echo warm > ~/cached").exit_code == 0
    outside = [tmp_path / "outside", home / "new", home / ".cargo/bin/new", Path("/usr/new-file")]
    sh(room, "; ".join(f"touch {each}" for each in [*outside, "inside"]) + "; echo cold > ~/cached")
    assert not any(each.exists() for each in outside) and (room.folder / "inside").exists()
    assert (room.cache / "cached").read_text() == "warm\n"
    assert sh(room, "cat ~/cached").output == "cold\n"  # a check sees what its set-up left


def test_a_link_that_one_command_leaves_does_not_lead_the_next_outside(room, tmp_path):
    (tmp_path / "outside").mkdir()
    for each in (room, replace(room, keeps_cache=True)):
        sh(
            each,
            f"cd; rm .npmrc; ln -s {tmp_path}/outside/rc .npmrc; mv .cargo moved; ln -s "
            f"/oldroot{tmp_path}/outside .cargo",
        )
        assert sh(each, "cargo").output == "cargo\n"
    assert not list((tmp_path / "outside").iterdir())


OWN_SOCKETS = """
import multiprocessing, socket
with socket.create_server(("127.0.0.1", 0)) as own:
    socket.create_connection(own.getsockname()).close()
with multiprocessing.get_context("forkserver").Pool(2) as pool:
    print(pool.map(abs, [-1, -2]))
"""


def test_it_has_its_own_sockets_and_processes_and_reaches_no_listener_of_the_machine(room):
    assert build_sandbox.run(["python", "-c", OWN_SOCKETS], room, 120).output == "[1, 2]\n"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"bash -c ': </dev/tcp/127.0.0.1/{listener.getsockname()[1]}'"
        assert sh(room, connect).exit_code == 1
        assert sh(replace(room, network=True), connect).exit_code == 0


def test_a_flood_keeps_its_end_and_a_command_that_overruns_is_ended(room):
    done = sh(room, "(setsid sleep 1000 &); yes | head -c 9000000; echo verdict; exit 3")
    assert (done.exit_code, done.truncated, done.output[-8:]) == (3, True, "verdict\n")
    assert sh(room, "sleep 1000", 0.5).timed_out


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("", None),
        ("--share-net", "could reach this machine's network"),
        ("--ro-bind $ROOT/secret $ROOT/secret", "could read a file outside"),
        ("--bind $ROOT $ROOT", "could write outside"),
    ],
)
def test_the_sandbox_tests_itself(tmp_path, monkeypatch, change, complaint):
    real = require_program("bwrap")
    leaky = tmp_path / "bin/bwrap"
    leaky.parent.mkdir()
    leaky.write_text(
        f"""#!/bin/sh
ROOT=${{PWD%/*}}
for word; do
    shift
    if [ "$word" = --remount-ro ] && [ -e "$ROOT/secret" ]; then set -- "$@" {change}; fi
    set -- "$@" "$word"
done
exec {real} "$@"
"""
    )
    leaky.chmod(0o755)
    monkeypatch.setenv("PATH", f"{leaky.parent}:{os.environ['PATH']}")
    assert shutil.which("bwrap") == str(leaky)
    found = build_sandbox.fault.__wrapped__()
    assert found is None if complaint is None else complaint in found


def test_a_path_cannot_become_a_rule_of_the_seatbelt_profile(tmp_path):
    odd = tmp_path / '")) (allow default) ;'
    words = seatbelt.words({odd: odd}, [odd], [tmp_path], network=False)
    profile = words[words.index("-p") + 1]
    assert "allow default" not in profile and "remote ip" not in profile
    assert profile.count("(") == profile.count(")") and any(str(odd) in each for each in words)
