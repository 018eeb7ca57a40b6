"""Telling windows that they have work."""
