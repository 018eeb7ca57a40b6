"""Codex: its callbacks, and the app-server that its windows share."""
