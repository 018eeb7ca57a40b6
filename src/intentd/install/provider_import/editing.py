"""Rewriting a server's entry while its client may write the same file, and putting it back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import filelock
from msgspec import Struct

from intentd.agents.config import files
from intentd.agents.config.client_config import config_of
from intentd.agents.config.dialect import Dialect, Server
from intentd.agents.config.document import Entry, Splice
from intentd.agents.config.files import ChangedMeanwhile, LeftAlone
from intentd.agents.config.launch import Stays
from intentd.client import Client, ClientError, Refusal
from intentd.home import Home
from intentd.install.provider_import import records
from intentd.install.provider_import.records import Move
from intentd.protocol.gateway_views import Provider

_ATTEMPTS = 5


class Outcome(Struct):
    """A server that is `left` cannot be moved as it is set up; one that `failed` could not be."""

    client: str
    server: str | None
    path: str
    status: Literal["moved", "restored", "forgotten", "unchanged", "left", "failed"]
    provider: str | None = None
    reason: str | None = None
    notes: list[str] = []


@contextmanager
def alone(home: Home) -> Iterator[None]:
    home.create()
    try:
        with filelock.FileLock(home.path / "import.lock", timeout=0):
            yield
    except filelock.Timeout:
        raise ClientError("Another `intentd provider import` is still running.") from None


def rehearse(dialect: Dialect, server: Server, entry: Entry) -> None:
    """Raises what `rewrite` would."""
    files.require_writable(dialect.open(server.path).replace(server.keys, entry)[0])


def rewrite(
    dialect: Dialect,
    server: Server,
    entry: Entry,
    *,
    undoing: Splice | None = None,
    before_writing: Callable[[Splice], None] = lambda _: None,
) -> None:
    # At the user's level, since a client may keep a project's servers in the user's file too.
    with config_of(dialect.client).excluding_client():
        for attempts_left in reversed(range(_ATTEMPTS)):
            file = dialect.open(server.path)
            if file.find(server.keys, dict) != server.entry:
                raise Stays("its entry was changed meanwhile")
            change, splice = file.replace(server.keys, entry, undoing)
            files.require_writable(change)
            before_writing(splice)
            try:
                files.apply([change])
                return
            except ChangedMeanwhile:
                if not attempts_left:
                    raise


def restore(
    home: Home, owner: Client | None, dialect: Dialect, move: Move, *, is_named: bool, dry_run: bool
) -> Outcome:
    """Put a server's entry back. This works without an `owner`, for when the broker is down."""
    outcome = Outcome(move.client, move.server, move.path, "restored", move.provider)
    try:
        entry = dialect.open(Path(move.path)).find(move.keys, dict)
        if entry and (gate := dialect.gate_in(entry)) and gate[1] == move.provider:
            server = Server(Path(move.path), move.keys, entry)
            original = dialect.with_launch(entry, move.original)
            if dry_run:
                rehearse(dialect, server, original)
            else:
                rewrite(dialect, server, original, undoing=move.splice)
        elif entry != move.original and is_named:
            outcome.status = "forgotten"
        elif entry != move.original:
            # The record may be the only copy of the entry's credentials.
            outcome.status = "left"
            outcome.reason = "its entry has since been replaced or removed; name it to forget it"
            return outcome
    except (LeftAlone, Stays) as error:
        outcome.status, outcome.reason = "failed", str(error)
        return outcome
    if not dry_run:
        records.drop(home, move)
        if not remove_unused_provider(home, owner, move):
            outcome.notes.append(f"The provider stays: `intentd provider remove {move.provider}`.")
    return outcome


def remove_unused_provider(home: Home, owner: Client | None, move: Move) -> bool:
    """Remove the provider unless another entry uses it. False if that failed."""
    if records.is_in_use(home, move):
        return True
    try:
        if owner and provider_of(owner, move):
            owner.remove_provider(move.provider)
    except (ClientError, Refusal):
        return False
    return owner is not None


def provider_of(owner: Client, move: Move) -> Provider | None:
    found = live_provider(owner, move.provider)
    return found if found and found.event_id == move.registered else None


def live_provider(owner: Client, name: str) -> Provider | None:
    try:
        found = owner.provider(name)
    except Refusal as refusal:
        if refusal.status != 404:
            raise
        return None
    return None if found.state == "REMOVED" else found
