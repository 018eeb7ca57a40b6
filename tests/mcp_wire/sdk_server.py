"""A server on the official SDK, over HTTP on an inherited socket: a peer that we did not script."""

import sys
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

server = MCPServer("weather", instructions="Ask about a city.")


@server.tool()
async def forecast(
    city: Annotated[str, Field(json_schema_extra={"x-mcp-header": "City"})], context: Context
) -> str:
    await context.report_progress(1, 2)
    await context.notify_tools_changed()
    return f"Rain in {city}"


@server.tool()
async def client_port(context: Context) -> int:
    await context.report_progress(1)  # So that the answer is a stream.
    return context.request_context.request.client.port


app = server.sse_app() if "sse" in sys.argv else server.streamable_http_app()
uvicorn.run(app, fd=int(sys.argv[1]), log_level="error")
