"""Tokens used."""
