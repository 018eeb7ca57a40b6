"""Paths that an agent has reserved."""
