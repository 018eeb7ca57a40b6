"""The broker as a client of outside MCP servers. Nothing here knows the log.

The `mcp` SDK is not used: its readers have no bounds, its models drop unknown fields, and importing
it would stop the broker for a second.
"""

from intentd.mcp_wire.client.client import Upstream
from intentd.mcp_wire.client.errors import UpstreamError
from intentd.mcp_wire.client.launch import Launch

__all__ = ["Launch", "Upstream", "UpstreamError"]
