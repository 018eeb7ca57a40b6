"""Trying the whole path from a client to the broker and back."""
