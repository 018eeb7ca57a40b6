"""Typed, budgeted future actions."""
