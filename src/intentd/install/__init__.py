"""Registering intentd with the agent clients and the service manager, and checking the result."""
