"""`intentd provider import`: moving a client's MCP servers behind the gate, and back."""
