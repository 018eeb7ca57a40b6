"""A stdio MCP server whose answer cannot be mistaken for its input."""

import os

from mcp.server import MCPServer

server = MCPServer("shouter")


@server.tool()
def shout(text: str) -> str:
    return text.upper() + os.environ["SHOUT_ENDING"]


if __name__ == "__main__":
    server.run()
