"""A server on the official SDK, which declares resources and prompts even if it has none."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("extras")
server.tool(name="greet")(lambda: "Hello")

if "resource" in sys.argv:
    server.resource("notes://today", name="today")(lambda: "Nothing")
if "template" in sys.argv:
    server.resource("notes://{day}", name="day")(lambda day: day)
if "prompt" in sys.argv:
    server.prompt(name="review")(lambda: "Review this")

server.run()
