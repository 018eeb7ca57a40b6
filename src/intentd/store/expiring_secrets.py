"""Secrets that expire and serve one purpose. None of them is a token of the API."""

import secrets
from datetime import datetime, timedelta
from typing import Literal

from intentd.store.connection import Connection
from intentd.store.moments import to_us
from intentd.store.tokens import hash_of

Purpose = Literal["invitation", "console_link", "console_browser", "console_cookie"]

# A clock that is ahead for a moment must not erase secrets that are still good.
_KEPT_AFTER_EXPIRY = timedelta(days=400)


def issue(
    db: Connection, purpose: Purpose, holder: str, expires_at: datetime, now: datetime
) -> str:
    secret = new_secret()
    keep(db, purpose, secret, holder, expires_at, now)
    return secret


def new_secret() -> str:
    return f"itp_{secrets.token_urlsafe(32)}"


def keep(
    db: Connection, purpose: Purpose, secret: str, holder: str, expires_at: datetime, now: datetime
) -> None:
    """Store a secret, or renew it."""
    db.run("DELETE FROM passes WHERE expires_at_us <= ?", (to_us(now - _KEPT_AFTER_EXPIRY),))
    revoke(db, purpose, secret)
    row = (hash_of(secret), purpose, holder, to_us(expires_at))
    db.run("INSERT INTO passes VALUES (?, ?, ?, ?)", row)


def holder_of(db: Connection, purpose: Purpose, secret: str, now: datetime) -> str | None:
    rows = db.rows(
        "SELECT holder FROM passes WHERE pass_hash = ? AND purpose = ? AND expires_at_us > ?",
        (hash_of(secret), purpose, to_us(now)),
    )
    return rows[0][0] if rows else None


def take(db: Connection, purpose: Purpose, secret: str, now: datetime) -> str | None:
    """Use up a one-time secret, and give its holder."""
    holder = holder_of(db, purpose, secret, now)
    revoke(db, purpose, secret)
    return holder


def revoke(db: Connection, purpose: Purpose, secret: str) -> None:
    db.run("DELETE FROM passes WHERE pass_hash = ? AND purpose = ?", (hash_of(secret), purpose))


def revoke_all(db: Connection, purpose: Purpose, holder: str) -> None:
    db.run("DELETE FROM passes WHERE holder = ? AND purpose = ?", (holder, purpose))
