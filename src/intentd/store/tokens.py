"""Bearer tokens. Only their hashes are stored, and not in the log."""

import secrets
from hashlib import sha256

from intentd.store.connection import Connection

JOIN_HOLDER = ""
# These prefixes cannot begin a participant's name.
HOST_HOLDER = "host:"
SESSION_HOLDER = "session:"
PERSONS_JOIN_HOLDER = "join:"
RUNNER_HOLDER = "runner:"


def join_holder(person: str | None) -> str:
    return PERSONS_JOIN_HOLDER + person if person else JOIN_HOLDER


def mint() -> str:
    # The prefix lets secret scanners and people recognise one.
    return f"itd_{secrets.token_urlsafe(32)}"


def hash_of(secret: str) -> str:
    """Unsalted, since a secret of ours is too random to be guessed."""
    return sha256(secret.encode()).hexdigest()


def add(db: Connection, token: str, holder: str) -> None:
    db.run("INSERT INTO tokens VALUES (?, ?)", (hash_of(token), holder))


def revoke(db: Connection, token: str) -> None:
    db.run("DELETE FROM tokens WHERE token_hash = ?", (hash_of(token),))


def revoke_all(db: Connection, holder: str) -> None:
    """The holder's expiring secrets go too, since each would lead to a new token. So does
    their phone, which decides in their name.
    """
    db.run("DELETE FROM tokens WHERE holder = ?", (holder,))
    db.run("DELETE FROM passes WHERE holder = ?", (holder,))
    db.run("DELETE FROM phones WHERE person = ?", (holder,))
