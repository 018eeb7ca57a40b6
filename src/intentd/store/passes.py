"""Secrets that expire and serve one purpose. None of them is a token of the API."""

import secrets
from datetime import datetime
from typing import Literal

from intentd.store.connection import Connection
from intentd.store.moments import to_us
from intentd.store.tokens import hash_of

Purpose = Literal["invitation", "console_link", "console_cookie"]


def issue(
    db: Connection, purpose: Purpose, holder: str, expires_at: datetime, now: datetime
) -> str:
    db.run("DELETE FROM passes WHERE expires_at_us <= ?", (to_us(now),))
    secret = f"itp_{secrets.token_urlsafe(32)}"
    row = (hash_of(secret), purpose, holder, to_us(expires_at))
    db.run("INSERT INTO passes VALUES (?, ?, ?, ?)", row)
    return secret


def holder_of(db: Connection, purpose: Purpose, secret: str, now: datetime) -> str | None:
    rows = db.rows(
        "SELECT holder FROM passes WHERE pass_hash = ? AND purpose = ? AND expires_at_us > ?",
        (hash_of(secret), purpose, to_us(now)),
    )
    return rows[0][0] if rows else None


def take(db: Connection, purpose: Purpose, secret: str, now: datetime) -> str | None:
    """The holder of a pass that is used once."""
    holder = holder_of(db, purpose, secret, now)
    revoke(db, purpose, secret)
    return holder


def revoke(db: Connection, purpose: Purpose, secret: str) -> None:
    db.run("DELETE FROM passes WHERE pass_hash = ? AND purpose = ?", (hash_of(secret), purpose))


def revoke_all(db: Connection, purpose: Purpose, holder: str) -> None:
    db.run("DELETE FROM passes WHERE holder = ? AND purpose = ?", (holder, purpose))
