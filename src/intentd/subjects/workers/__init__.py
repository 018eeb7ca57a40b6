"""Agents that a runner starts for a task: their admission, their places and their caps."""
