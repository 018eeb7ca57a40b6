"""The broker as a client of outside MCP servers. Nothing here knows the log.

The `mcp` SDK is used only for OAuth: its readers have no bounds, its models drop unknown fields,
and importing it takes a second.
"""

from intentd.mcp_wire.client.calling import Terms
from intentd.mcp_wire.client.client import Launch, Upstream
from intentd.mcp_wire.client.wire import UpstreamError

__all__ = ["Launch", "Terms", "Upstream", "UpstreamError"]
