from contextlib import ExitStack

import pytest

from tests.mcp_wire.connection import Connections
from tests.support.tool_server import ToolServer


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
def short_grace(monkeypatch):
    """For a server that will not end when it is asked to."""
    monkeypatch.setattr("intentd.mcp_wire.client.stdio.GRACE_SECONDS", 0.05)


@pytest.fixture(params=["2025-11-25", "2026-07-28"])
def server(request, tmp_path):
    return ToolServer(tmp_path / "server", request.param)


@pytest.fixture
def old_server(tmp_path):
    return ToolServer(tmp_path / "old server")


@pytest.fixture
async def connections(tmp_path):
    with ExitStack() as servers:
        made = Connections(tmp_path, servers)
        yield made
        await made.close()


@pytest.fixture(params=["stdio", "http"])
def connect(request, server, connections):
    """Opens `server`: each revision over each transport."""
    return lambda **limits: getattr(connections, request.param)(server, **limits)
