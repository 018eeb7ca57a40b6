"""What a trial finds out about a server."""

import asyncio
import sys

from intentd.mcp_wire.client import Launch
from intentd.settings import GatewaySettings
from intentd.subjects.gateway import trial
from tests.support.tool_server import ToolServer

ADAPTING = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        names = ["plain", *request["params"]["capabilities"]]
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    else:
        result = {"tools": [{"name": name, "inputSchema": {}} for name in names]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def tried(folder, capabilities, /, **launch):
    return asyncio.run(trial.run(Launch(**launch), folder, capabilities, GatewaySettings()))


def test_a_server_is_offered_what_its_client_has(tmp_path):
    command = [sys.executable, "-c", ADAPTING]

    found = tried(tmp_path, {"elicitation": {}}, command=command)
    assert list(found.catalog["tools"]) == ["elicitation", "plain"]
    assert list(tried(tmp_path, {}, command=command).catalog["tools"]) == ["plain"]


def test_roots_are_asked_for_over_http_too(tmp_path):
    server = ToolServer(tmp_path / "server")
    server.configure(on_list={"ask": "roots/list"})
    with server.http() as url:
        assert tried(tmp_path, {"roots": {}}, url=url).asks_for_roots
    fixed = tried(tmp_path, {"roots": {}}, command=server.command, folder=str(tmp_path))
    assert "is given none" in fixed.loss


def test_a_start_that_outlasts_the_first_call_is_a_loss(tmp_path):
    command = ToolServer(tmp_path / "server").command
    assert "longer to start" in tried(tmp_path, {}, command=command, quiet_seconds=0.0001).loss
