"""`intentd gate`: an MCP server that stands in for a provider."""
