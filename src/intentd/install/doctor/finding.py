"""The result of one check."""

from typing import Literal

from msgspec import Struct


class Finding(Struct):
    """A `note` is worth knowing, and fails nothing."""

    status: Literal["ok", "note", "fail"]
    check: str
    detail: str
    fix: str | None = None
    client: str | None = None
