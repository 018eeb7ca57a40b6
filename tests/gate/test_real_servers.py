"""The official client gets the same from a real server through the gate as directly."""

import subprocess

import pytest
from mcp import Client, StdioServerParameters

from tests.mcp_wire.test_real_servers import CALLS, ENV, launch_of
from tests.support.programs import program
from tests.support.spawned import INTENTD

pytestmark = [pytest.mark.anyio, pytest.mark.programs]

# What the protocol takes a missing hint to mean. A pin spells them out.
HINTS = {
    "readOnlyHint": False,
    "destructiveHint": True,
    "idempotentHint": False,
    "openWorldHint": True,
}
# Its arguments do not fit the schema, so the gateway refuses it before the server can.
UNFIT = "get-sum"


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def described(client):
    listed = (await client.list_tools()).tools
    tools = (each.model_dump(by_alias=True, exclude_none=True) for each in listed)
    return {
        # `execution` is about tasks, which the gate does not offer.
        tool["name"]: tool | {"annotations": HINTS | tool.get("annotations", {}), "execution": None}
        for tool in tools
    }


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("name", CALLS)
async def test_the_same_tools_and_results(name, mode, broker, bridge_env, folder):
    command = launch_of(name).command
    subprocess.run([program("git"), "init", "--quiet", folder], check=True)
    (folder / "笔记.txt").write_text("你好\n")
    added = broker.owner.add_provider(name, command=command, env=ENV, folder=folder)
    pin = {"effect": "READ_ONLY", "labels": ["binary_ok"]}
    broker.owner.pin_provider(name, {tool.name: pin for tool in added.tools}, accept_warnings=True)

    def connect(words, env):
        started = StdioServerParameters(command=words[0], args=words[1:], env=env, cwd=folder)
        return Client(started, mode=mode)

    async with (
        connect(command, ENV) as direct,
        connect([*INTENTD, "gate", name], bridge_env) as gate,
    ):
        assert gate.protocol_version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
        assert await described(gate) == await described(direct)
        assert gate.instructions == direct.instructions
        for tool, arguments in CALLS[name]:
            ours, theirs = [await each.call_tool(tool, arguments) for each in (gate, direct)]
            if tool == UNFIT:
                assert (ours.is_error, theirs.is_error) == (True, True)
                assert "SCHEMA_INVALID" in ours.content[0].text
            else:
                assert ours.model_dump(exclude={"meta"}) == theirs.model_dump(exclude={"meta"})
