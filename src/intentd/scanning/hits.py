"""What a check reports."""

from typing import NamedTuple


class Hit(NamedTuple):
    """A range of bytes in the text that was checked."""

    start: int
    end: int
    what: str
    """Such as "a JWT". It is logged and shown to models, so it never quotes the text."""
