"""Gemini CLI, which intentd can start as a worker."""
