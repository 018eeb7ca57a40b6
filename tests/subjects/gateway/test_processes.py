"""Where a provider's process runs, what it is given, and when it ends."""

import sys

import pytest

from tests.mcp_wire.connection import alive
from tests.support.observing import eventually
from tests.support.spawned import SpawnedHome
from tests.support.tool_server import ToolServer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it follows processes in /proc")


def report(caller):
    return caller.call_tool("tools", "echo", {"do": {"report": True}}).result["structuredContent"]


def test_a_server_runs_in_its_callers_project_with_a_minimal_environment(gate, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "of the user's shell")
    monkeypatch.chdir(gate.folder)  # outside any checkout, a program names no folder
    gate.server()
    checkout = gate.folder / "shop"
    checkout.mkdir()
    gate.broker.home.note_folder("alice", checkout)

    alices, bobs, owners = map(report, (gate.alice, gate.bob, gate.owner))

    assert (alices["cwd"], bobs["cwd"]) == (str(checkout), str(checkout))
    assert owners["cwd"] == str(gate.folder)
    assert alices["pid"] != bobs["pid"]
    assert "PATH" in alices["env"]
    assert [name for name in alices["env"] if name.startswith(("INTENTD_", "CLOUD_"))] == []


def test_a_server_keeps_its_state_for_its_caller_and_ends_with_the_session(gate):
    gate.server()
    alices, bobs = report(gate.alice)["pid"], report(gate.bob)["pid"]
    gate.owner.pin_provider("tools", {"echo": "READ_ONLY"})
    assert report(gate.alice)["pid"] == alices

    gate.alice.signal("session_ended")
    eventually(lambda: not alive(alices))
    assert report(gate.bob)["pid"] == bobs
    gate.owner.remove_provider("tools")
    eventually(lambda: not alive(bobs))


def test_no_child_outlives_a_killed_broker_and_its_action_is_never_run_again(tmp_path):
    spawned, server = SpawnedHome(), ToolServer(tmp_path / "server")
    stubborn = {"do": {"spawn": True, "freeze": True}}
    try:
        broker = spawned.serve()
        owner = spawned.client()
        owner.add_provider("tools", tier="CONTROLLED_LOCAL", command=server.command)
        owner.pin_provider("tools", {"write": "LOCAL_SIDE_EFFECT"})
        owner.call_tool("tools", "write", stubborn, request_id="once", wait=0)
        server.wait_for("freeze")
        [family] = server.records("spawn")
        assert alive(family["pid"])
        assert alive(family["child"])

        broker.kill()
        broker.wait()
        eventually(lambda: not alive(family["pid"]) and not alive(family["child"]))

        spawned.serve()
        lost = spawned.client().call_tool("tools", "write", stubborn, request_id="once")
        assert (lost.code, lost.outcome, lost.executed) == ("broker_lost", "unknown", True)
        assert len(server.calls()) == 1
    finally:
        spawned.end()
