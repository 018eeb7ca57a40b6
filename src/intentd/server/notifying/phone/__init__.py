"""Decisions from a phone. The broker publishes to one ntfy topic, and listens on another."""
