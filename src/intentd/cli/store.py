"""`intentd verify`, `rebuild` and `reset-tokens`, which work on the store itself."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import click

from intentd.cli.context import Invocation, prints
from intentd.client import ClientError
from intentd.client.daemon import is_locked
from intentd.home import Home, write_private
from intentd.protocol.names import OWNER
from intentd.remote import login_of


def storing_home() -> Home:
    """A login does not bring a team's store here, and nobody must take this home's for it."""
    home = Home()
    if login := login_of(home.path):
        uses = f"This home uses the broker at {login.urls[0]}"
        if isinstance(home.store, Path) and not home.store.exists():
            raise ClientError(f"{uses}; run this where that runs.")
        click.echo(f"intentd: {uses}, but this works on the home's own store.", err=True)
    return home


@contextmanager
def store_work() -> Iterator[Callable[[int, int], None]]:
    """Gives the function that moves a progress bar, which shows only on a terminal."""
    from intentd.store.errors import StoreError

    bar: Any = None
    with ExitStack() as stack:

        def progress(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:
                bar = stack.enter_context(click.progressbar(length=total, file=sys.stderr))
            bar.update(done - bar.pos)

        try:
            yield progress if sys.stderr.isatty() else lambda *_: None
        except StoreError as error:
            raise ClientError(str(error)) from None
        if bar is not None:
            bar.update(bar.length - bar.pos)


@click.command()
@prints
def verify(session: Invocation) -> None:
    """Check the hash chain, and every view against the log.

    The broker may keep running. Exits with 1 on a fault.
    """
    from intentd.server.subjects import fold
    from intentd.store import verify as store_verify

    with store_work() as progress:
        found = store_verify.verify(storing_home().store, fold, progress)
    if found.log_faults:
        lines = [*found.log_faults, "The store is damaged or was altered. Restore a copy of it."]
    elif found.view_faults:
        lines = [*found.view_faults, "The log is intact, so `intentd rebuild` repairs this."]
    else:
        redacted = f" ({found.redacted} redacted)" if found.redacted else ""
        lines = [
            f"OK: {found.events} events{redacted}, chain intact, views match. Head {found.head}"
        ]
    session.emit(found, "\n".join(lines))
    if not found.ok:
        raise SystemExit(1)


@click.command()
@prints
def rebuild(session: Invocation) -> None:
    """Make every view again from the log.

    A running broker answers writes with 503 meanwhile. The log is never changed.
    """
    from intentd.server.subjects import fold
    from intentd.store import verify as store_verify

    with store_work() as progress:
        done = store_verify.rebuild(storing_home().store, fold, progress)
    session.emit(done, f"Rebuilt the views from {done.events} events.")


@click.command("reset-tokens")
@prints
def reset_tokens(session: Invocation) -> None:
    """Revoke the owner's and the join tokens, and make new ones.

    For when one is lost or has leaked. The new ones go to this home; each other broker on the
    same database gets its own at its next start. Participants keep theirs.
    """
    from intentd.kernel.holders import LONGEST_TRUST_SECONDS
    from intentd.store import schema, tokens

    home = storing_home()
    files = {OWNER: home.owner_token, tokens.JOIN_HOLDER: home.path / home.join_token.name}
    fresh = {holder: tokens.mint() for holder in files}
    with store_work(), closing(schema.open_for_reading(home.store)) as db:
        if not db.is_shared and is_locked(home):  # it would go on trusting those that it knows
            raise ClientError(f"A broker runs for {home.path}. Run `intentd stop` first.")
        with db.writing():
            for holder, token in fresh.items():
                tokens.revoke_all(db, holder)
                tokens.add(db, token, holder)
    for holder, path in files.items():
        write_private(path, fresh[holder])
    if isinstance(home.store, str):
        time.sleep(LONGEST_TRUST_SECONDS)  # by then no broker takes the old ones
    session.emit({"reset": True}, f"The new tokens are in {home.path}.")
