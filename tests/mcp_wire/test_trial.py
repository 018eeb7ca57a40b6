"""What a trial finds out about a server, and the needs that the stateless revision spells out."""

import asyncio
import sys

import pytest

from intentd.mcp_wire.client import Launch, wire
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


def tried(folder, capabilities, **launch):
    return asyncio.run(trial.run(Launch(**launch), folder, capabilities, GatewaySettings()))


def test_tools_that_depend_on_the_client_are_a_loss(tmp_path):
    command = [sys.executable, "-c", ADAPTING]

    assert "client with elicitation" in tried(tmp_path, {"elicitation": {}}, command=command).loss
    assert list(tried(tmp_path, {}, command=command).catalog["tools"]) == ["plain"]


def test_roots_are_asked_for_over_http_too(tmp_path):
    server = ToolServer(tmp_path / "server")
    server.configure(on_list={"ask": "roots/list"})
    with server.http() as url:
        assert "roots" in tried(tmp_path, {"roots": {}}, url=url).loss


def test_a_start_that_outlasts_the_first_call_is_a_loss(tmp_path):
    command = ToolServer(tmp_path / "server").command
    assert "longer to start" in tried(tmp_path, {}, command=command, quiet_seconds=0.0001).loss


@pytest.mark.parametrize(
    "answer",
    [
        {
            "result": {
                "resultType": "input_required",
                "inputRequests": {"a": {"method": "roots/list"}},
            }
        },
        {"error": {"code": -32021, "data": {"requiredCapabilities": {"roots": {}}}}},
    ],
)
def test_a_stateless_server_names_its_need_in_an_answer(answer):
    assert wire.need_in(answer) == wire.NEEDS["roots/list"]
