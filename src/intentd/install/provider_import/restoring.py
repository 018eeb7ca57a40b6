"""Putting a server back as it was, and removing the provider that nothing uses any more."""

from pathlib import Path

from intentd.client import Client, ClientError, Refusal
from intentd.home import Home
from intentd.install.files import LeftAlone
from intentd.install.provider_import import editing, moves
from intentd.install.provider_import.dialects import Dialect, Server
from intentd.install.provider_import.editing import Outcome
from intentd.install.provider_import.launch import Stays
from intentd.install.provider_import.moves import Move
from intentd.protocol.gateway_views import Provider


def restore(
    home: Home, owner: Client | None, dialect: Dialect, move: Move, *, is_named: bool, dry_run: bool
) -> Outcome:
    """Without an `owner` the broker is away, which must not keep anyone from their tools."""
    outcome = Outcome(move.client, move.server, move.path, "restored", move.provider)
    try:
        entry = dialect.open(Path(move.path)).find(move.keys, dict)
        if entry and (gate := dialect.gate_in(entry)) and gate[1] == move.provider:
            server = Server(Path(move.path), move.keys, entry)
            original = dialect.with_launch(entry, move.original)
            if dry_run:
                editing.rehearse(dialect, server, original)
            else:
                editing.rewrite(dialect, server, original, undoing=move.splice)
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
        moves.drop(home, move)
        if not remove_unused_provider(home, owner, move):
            outcome.notes.append(f"The provider stays: `intentd provider remove {move.provider}`.")
    return outcome


def remove_unused_provider(home: Home, owner: Client | None, move: Move) -> bool:
    """False if it should have gone, and could not."""
    if moves.is_in_use(home, move):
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
