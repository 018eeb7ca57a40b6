"""What a provider's process is given, and that none is left behind."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from intentd.mcp_wire.client import Launch
from tests.mcp_wire.connection import alive, call, failure, recorded
from tests.support.process_handles import ends_within, handle_on

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(sys.platform != "linux", reason="processes are followed through /proc"),
]

STAND_IN_BROKER = """
import sys, uvloop
from pathlib import Path
from intentd.mcp_wire.client import Launch, Terms, Upstream, stdio

stdio.GRACE_SECONDS = 0.05

async def main():
    upstream = await Upstream.open(
        Launch(command=sys.argv[1:]), Path(), max_bytes=9999, answer_seconds=60, on_list_changed=int
    )
    arguments = {"do": {"spawn": True, "freeze": True}}
    terms = Terms(quiet_seconds=99, longest_seconds=99, on_progress=len)
    await upstream.call("echo", arguments, terms)

uvloop.run(main())
"""


async def test_the_environment_is_minimal_and_never_ours(old_server, connections, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "of the user's shell")
    launch = Launch(command=old_server.command, env={"OWN_KEY": "its own", "INTENTD_TOKEN": "no"})
    facts = (await call(await connections.open(launch), report=True))["structuredContent"]
    assert facts["cwd"] == str(connections.folder)
    assert (facts["env"]["OWN_KEY"], facts["env"]["PATH"]) == ("its own", os.environ["PATH"])
    assert [name for name in facts["env"] if name.startswith(("INTENTD_", "CLOUD_"))] == []


async def test_a_launch_may_have_its_own_folder(old_server, connections):
    launch = Launch(command=old_server.command, folder=str(old_server.folder))
    facts = (await call(await connections.open(launch), report=True))["structuredContent"]
    assert facts["cwd"] == str(old_server.folder)


@pytest.mark.usefixtures("short_grace")
async def test_closing_ends_a_frozen_server_and_its_runaway_child(old_server, connections):
    upstream = await connections.stdio(old_server)
    frozen = asyncio.create_task(failure(call(upstream, spawn=True, freeze=True)))
    await recorded(old_server, "freeze")
    pids = old_server.records("spawn")[0].values()
    assert all(map(alive, pids))
    await upstream.close()
    await frozen
    assert not any(map(alive, pids))


@pytest.mark.usefixtures("short_grace")
async def test_a_crash_is_noticed_though_a_grandchild_holds_the_pipe(old_server, connections):
    error = await failure(call(await connections.stdio(old_server), spawn=True, crash=1))
    assert error.code == "provider_crashed"
    assert not alive(old_server.records("spawn")[0]["child"])


@pytest.mark.usefixtures("short_grace")
async def test_giving_up_on_opening_ends_the_server(old_server, connections):
    old_server.configure(on_start={"hang": True})
    opening = asyncio.create_task(connections.stdio(old_server))
    (started,) = await recorded(old_server, "start")
    opening.cancel()
    await asyncio.wait([opening])
    assert not alive(started["pid"])


async def test_connections_leave_no_descriptors_or_tasks(old_server, connections):
    async def held_after_one_more():
        await (await connections.stdio(old_server)).close()
        return len(list(Path("/proc/self/fd").iterdir())), len(asyncio.all_tasks())

    assert await held_after_one_more() == await held_after_one_more()


def test_nothing_outlives_a_broker_that_is_killed(old_server):
    with subprocess.Popen([sys.executable, "-c", STAND_IN_BROKER, *old_server.command]) as broker:
        try:
            old_server.wait_for("freeze")
            handles = [handle_on(pid) for pid in old_server.records("spawn")[0].values()]
            assert not any(ends_within(handle, 0) for handle in handles)
        finally:
            broker.kill()
    for handle in handles:
        with handle:
            assert ends_within(handle, 30)


def test_importing_the_client_loads_no_large_library():
    code = "import sys, intentd.mcp_wire.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"mcp", "httpx2", "pydantic"}.isdisjoint(loaded)
