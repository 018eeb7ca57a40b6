"""Agent clients' own permission prompts."""
