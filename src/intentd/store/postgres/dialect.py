"""Our SQL and values, as PostgreSQL spells them."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import count
from typing import Any

from psycopg.pq.abc import PGresult

from intentd.store.connection import Row

# The collation "C" compares bytes, as SQLite does, whatever the server's language is.
_COLUMN_TYPES = {"INTEGER": "BIGINT", "TEXT": 'TEXT COLLATE "C"', "BLOB": "BYTEA"}
_QUOTED = r"'[^']*'|--[^\n]*"


@lru_cache(1024)
def statement(sql: str) -> bytes:
    numbers = count(1)
    return re.sub(
        rf"{_QUOTED}|\?", lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], sql
    ).encode()


@lru_cache(256)
def for_several_rows(sql: str, rows: int) -> str | None:
    """One statement for all the rows, or None if `sql` is not a plain INSERT."""
    several, found = re.subn(
        r"(?<= VALUES )\([?, ]+\)", lambda row: ", ".join([row[0]] * rows), sql, count=1
    )
    return several if found else None


def script(sql: str) -> str:
    return re.sub(
        rf"{_QUOTED}|\b(?:INTEGER|TEXT|BLOB)\b",
        lambda found: _COLUMN_TYPES.get(found[0], found[0]),
        sql,
    )


def dump(value: Any) -> bytes | None:
    if isinstance(value, str):
        # Text cannot hold NUL. This escape can be undone, and keeps the order.
        return value.encode().replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")
    if value is None:
        return None
    return b"\\x" + value.hex().encode() if isinstance(value, bytes) else b"%d" % value


def _text(stored: bytes) -> str:
    if 1 in stored:
        stored = stored.replace(b"\1\1", b"\0").replace(b"\1\2", b"\1")
    return stored.decode()


_BOOLEAN, _BYTEA, _BIGINT, _INTEGER, _NUMERIC = 16, 17, 20, 23, 1700
_LOADERS: dict[int, Callable[[bytes], Any]] = {
    _BOOLEAN: lambda stored: int(stored == b"t"),
    _BYTEA: lambda stored: bytes.fromhex(stored[2:].decode()),
    _BIGINT: int,
    _INTEGER: int,
    _NUMERIC: int,  # the sum of integers
}


def load(result: PGresult) -> list[Row]:
    if not result.ntuples:
        return []
    loaders = [(at, _LOADERS.get(result.ftype(at), _text)) for at in range(result.nfields)]
    cell = result.get_value
    return [
        tuple([None if (each := cell(row, at)) is None else read(each) for at, read in loaders])
        for row in range(result.ntuples)
    ]
