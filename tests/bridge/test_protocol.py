"""What an MCP client of either generation gets on the wire."""

import re
import sys
from pathlib import Path

import anyio
import mcp
import pytest

from intentd.bridge.server import TOOLS
from tests.bridge.wire import HANDSHAKE, STATELESS

CORE_TOOLS = {"status", "inbox", "show", "request_task", "update_task", "ask", "answer"}
CORE_TOOLS |= {"approval", "send_message", "hook", "paths"}


@pytest.mark.parametrize("version", [STATELESS, HANDSHAKE, "2025-06-18"])
def test_the_tools_and_instructions_fit_in_8_kb(broker, open_bridge, version):
    bridge = open_bridge(version=version)
    listing = bridge.request("tools/list")
    assert len(bridge.greeting.line()) + len(listing.line()) <= 8000

    tools = listing.outcome()["tools"]
    assert "nextCursor" not in listing.outcome()
    assert {tool["name"] for tool in tools} >= CORE_TOOLS
    for tool in tools:
        # Some clients hide tools until the model searches for them by name.
        assert tool["name"] in bridge.greeting.outcome()["instructions"]
        assert tool["description"]
        schema = tool["inputSchema"]
        assert set(schema.get("required", ())) <= set(schema["properties"])
        assert all("type" in each for each in schema["properties"].values()), tool
    # Codex runs a tool with this mark without asking the user.
    read_only = {tool["name"] for tool in tools if tool.get("annotations", {}).get("readOnlyHint")}
    assert read_only & CORE_TOOLS == {"status", "inbox", "show"}

    assert "You are" in bridge("status")
    assert bridge.refused("show", id="t-9").startswith("not_found")


@pytest.mark.parametrize("name", TOOLS)
def test_the_manual_has_each_argument_and_says_which_are_required(name):
    manual = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text(encoding="utf-8")
    [cell] = re.findall(rf"(?m)^\| `{name}` \|.*\|(.*)\|$", manual)
    schema = TOOLS[name].schema()

    assert set(re.findall(r"`(\w+)`", cell)) == set(schema["properties"])
    assert set(re.findall(r"\*\*`(\w+)`", cell)) == set(schema.get("required", ()))


def test_the_official_client_takes_a_task(broker, bridge_env, folder):
    arguments = ["-m", "intentd", "mcp", "--name", "bob"]
    server = mcp.StdioServerParameters(
        command=sys.executable, args=arguments, env=bridge_env, cwd=folder
    )

    async def take_part():
        async with mcp.Client(server) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} >= CORE_TOOLS
            await client.call_tool("status")
            broker.owner.request_task("Fix it", to="bob")
            assert "Fix it" in (await client.call_tool("inbox")).content[0].text
            accept = {"task_id": "t-1", "action": "accept"}
            assert not (await client.call_tool("update_task", accept)).is_error
            assert (await client.call_tool("update_task", accept)).is_error

    anyio.run(take_part)
    assert broker.owner.task("t-1").assignees == ("bob",)


@pytest.mark.parametrize(
    "line", [b"", b"not json", b"[]", b'{"jsonrpc": "2.0"}', b"\xff\xfe"], ids=repr
)
def test_a_bad_line_does_not_end_the_bridge(bob, line):
    bob.write(line)
    assert "You are bob" in bob("status")


def test_an_unknown_method_or_tool_is_answered(bob):
    assert b"-32601" in bob.request("resources/list").line()
    assert "update_task" in bob.refused("accept_task", task_id="t-1")


def test_half_a_character_is_a_tool_error(bob):
    assert "not valid Unicode" in bob.refused("send_message", to="owner", text="\ud83d")
