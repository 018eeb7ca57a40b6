"""Servers by other authors. The official client is the reference for what they answer."""

import asyncio
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import CallToolResult

from intentd.mcp_wire.client import Launch
from intentd.subjects.gateway.descriptors import catalog_of, descriptor_hash
from tests.isolation import TOOLS, require_isolation
from tests.mcp_wire.connection import call, failure, text_of
from tests.support.programs import program

pytestmark = pytest.mark.anyio

ENV = {"PATH": f"{TOOLS / 'bin'}:/usr/bin:/bin"}
NOON = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Shanghai"}
CALLS = {
    "git": [("git_status", {"repo_path": "."}), ("git_log", {"repo_path": "nowhere"})],
    "time": [("convert_time", NOON), ("get_current_time", {"timezone": "Nowhere"})],
    "filesystem": [("read_text_file", {"path": "笔记.txt"}), ("read_text_file", {"path": "gone"})],
    "everything": [
        ("get-tiny-image", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-resource-links", {"count": 2}),
        ("get-annotated-message", {"messageType": "error"}),
        ("get-sum", {"a": "one"}),
    ],
}


def launch_of(name):
    require_isolation()
    arguments = ["."] if name == "filesystem" else []
    return Launch(command=[str(program(f"mcp-server-{name}")), *arguments], env=ENV)


@pytest.mark.programs
@pytest.mark.parametrize("name", CALLS)
async def test_the_same_tools_and_results_as_the_official_client_gets(name, tmp_path, connections):
    launch = launch_of(name)
    subprocess.run([program("git"), "init", "--quiet", tmp_path], check=True)
    (tmp_path / "笔记.txt").write_text("你好\n")
    upstream = await connections.open(launch)
    tools, instructions = await upstream.describe()
    catalog = catalog_of(name, tools, instructions)
    assert descriptor_hash(catalog_of(name, *await upstream.describe())) == descriptor_hash(catalog)

    command, *arguments = launch.command
    parameters = StdioServerParameters(command=command, args=arguments, env=ENV, cwd=tmp_path)
    async with Client(parameters) as official:
        assert set(catalog["tools"]) == {tool.name for tool in (await official.list_tools()).tools}
        assert instructions == official.instructions
        errors = []
        for tool, arguments in CALLS[name]:
            ours = CallToolResult.model_validate(await call(upstream, tool, arguments))
            theirs = await official.call_tool(tool, arguments)
            assert ours.model_dump(exclude={"meta"}) == theirs.model_dump(exclude={"meta"})
            errors.append(ours.is_error)
    assert (errors[0], errors[-1]) == (False, True)


@pytest.mark.programs
async def test_a_real_server_keeps_running_after_a_result_over_the_limit(tmp_path, connections):
    (tmp_path / "large").write_text("x" * (2 << 20))
    upstream = await connections.open(launch_of("filesystem"))
    error = await failure(call(upstream, "read_text_file", {"path": "large"}))
    assert error.code == "result_too_large"
    assert text_of(await call(upstream, "list_directory", {"path": "."})) == "[FILE] large"


@pytest.mark.programs
async def test_a_real_server_with_sessions_over_http(connections):
    command = [*launch_of("everything").command, "streamableHttp"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=ENV | {"PORT": str(port)}, **pipes) as process:
        try:
            assert any(b"listening" in line for line in process.stderr)
            upstream = await connections.open(Launch(url=f"http://127.0.0.1:{port}/mcp"))
            heard, steps = [], {"duration": 0.1, "steps": 2}
            result = await call(
                upstream, "trigger-long-running-operation", steps, heard=heard.append
            )
            await upstream.close()
        finally:
            process.kill()
    assert upstream.revision == "2025-11-25"
    assert "completed" in text_of(result)
    assert [report["progress"] for report in heard] == [1, 2]


async def test_the_official_server_over_stateless_http(connections):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        command = [
            sys.executable,
            Path(__file__).with_name("sdk_server.py"),
            str(listener.fileno()),
        ]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()])
    with process:
        try:
            upstream, heard = await connections.open(Launch(url=url)), []
            assert upstream.revision == "2026-07-28"
            assert (await upstream.describe())[1] == "Ask about a city."
            result = await call(upstream, "forecast", {"city": "北京"}, heard=heard.append)
            await asyncio.wait_for(connections.list_changed.wait(), 30)
            ports = {text_of(await call(upstream, "client_port")) for _ in range(20)}
        finally:
            process.kill()
    assert 1 <= len(ports) < 20, "every call opened a connection of its own"
    assert all(map(str.isdigit, ports))
    assert heard == [{"progress": 1, "total": 2}]
    assert result == {
        "content": [{"type": "text", "text": "Rain in 北京"}],
        "structuredContent": {"result": "Rain in 北京"},
        "isError": False,
    }
