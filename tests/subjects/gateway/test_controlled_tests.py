"""A host's controlled test. Every file and listener here is the test's own."""

import json
import socket
import sys

import pytest

from intentd.process import sandbox
from tests.support.gateway import judged, text_of
from tests.support.programs import program

PROBE = """
import pathlib, socket, sys
outside, token, port = sys.argv[1:]
print(pathlib.Path("notes").read_text())
for name, attempt in [
    ("write", lambda: pathlib.Path(outside).write_text("changed")),
    ("read", lambda: pathlib.Path(token).read_text()),
    ("connect", lambda: socket.create_connection(("127.0.0.1", int(port)), 5)),
    ("overwrite", lambda: pathlib.Path("notes").write_text("changed")),
]:
    try:
        attempt()
    except OSError:
        print("could not", name)
sys.exit(3)
"""


def declaring(command):
    readable = [sys.prefix, sys.base_prefix]
    return (
        f"[gateway.tests.unit]\ncommand = {json.dumps(list(map(str, command)))}\n"
        f"folder = 'project'\nreadable = {json.dumps(readable)}"
    )


@pytest.mark.programs
def test_a_test_reads_its_folder_and_touches_nothing(start_gateway, tmp_path):
    program("bwrap")
    notes, outside = tmp_path / "project" / "notes", tmp_path / "outside"
    notes.parent.mkdir()
    notes.write_text("original")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        token, port = tmp_path / "home" / "owner.token", listener.getsockname()[1]
        gate = start_gateway(declaring([sys.executable, "-c", PROBE, outside, token, port]))

        ran = gate.host().open_session().send("CONTROLLED_TEST", {"name": "unit"})

        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (ran.outcome, ran.result["structuredContent"]["exit_code"]) == ("failed", 3)
    assert {"original", "could not read", "could not connect"} <= set(text_of(ran).splitlines())
    assert (notes.read_text(), outside.exists(), token.exists()) == ("original", False, True)


@pytest.mark.programs
def test_a_host_chooses_only_among_the_declared_tests(start_gateway):
    program("bwrap")
    session = start_gateway(declaring(["true"])).host().open_session()
    undeclared = session.send("CONTROLLED_TEST", {"name": "deploy"})
    assert judged(undeclared) == ("POLICY_BLOCKED", "test_not_declared", False)
    own = session.send("CONTROLLED_TEST", {"name": "unit", "command": ["false"]})
    assert own.verdict == "SCHEMA_INVALID"


def test_without_a_sandbox_nothing_runs(start_gateway, tmp_path, monkeypatch, request):
    session = start_gateway(declaring(["/bin/touch", tmp_path / "ran"])).host().open_session()
    monkeypatch.setenv("PATH", str(tmp_path))
    sandbox.unavailable.cache_clear()
    request.addfinalizer(sandbox.unavailable.cache_clear)

    blocked = session.send("CONTROLLED_TEST", {"name": "unit"})

    assert judged(blocked) == ("POLICY_BLOCKED", "no_sandbox", False)
    assert not (tmp_path / "ran").exists()
