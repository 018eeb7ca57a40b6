"""`intentd mcp`: the stdio MCP server through which an agent takes part."""
