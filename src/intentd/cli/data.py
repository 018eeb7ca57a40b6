"""`intentd backup`, `export`, `import`, `verify`, `rebuild` and `reset-tokens`.

They work on the home's store itself, and need no broker.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from intentd.cli.context import Invocation, prints
from intentd.client import ClientError
from intentd.client.daemon import is_locked
from intentd.home import Home, write_private
from intentd.protocol.names import OWNER
from intentd.remote import login_of
from intentd.text.quoting import visible

_PATH = click.Path(path_type=Path, allow_dash=True)
_STREAM = Path("-")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@prints
def backup(session: Invocation, folder: Path) -> None:
    """Copy the store and the home's files to a new FOLDER.

    The broker may keep running. The copy holds tokens and providers' keys, so keep it private.
    `intentd import FOLDER` restores it.
    """
    from intentd.server.subjects import fold
    from intentd.store import backups

    folder = folder.expanduser().absolute()
    with store_work() as progress:
        done = backups.back_up(storing_home(), folder, fold, progress)
    session.emit(done, f"Backed up {done.events} events to {visible(str(folder))}.")


@click.command()
@click.argument("file", type=_PATH)
@prints
def export(session: Invocation, file: Path) -> None:
    """Write the store to a new FILE, as JSON Lines.

    With - it goes to standard output. The broker may keep running. It holds the log, evidence,
    artifacts and the hashes of tokens; `backup` takes the home's files too.
    """
    from intentd.store import transfer

    with store_work() as progress, _new_file(file.expanduser()) as opened:
        done = transfer.export(storing_home().store, opened, progress)
    if file != _STREAM:
        session.emit(done, f"Exported {done.events} events to {visible(str(file))}.")


@contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    """The file is private, and gets its name only once it is whole."""
    if path == _STREAM:
        yield sys.stdout.buffer
        return
    if path.exists():
        raise ClientError(f"{path} exists already. Name a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


@click.command("import")
@click.argument("source", type=_PATH)
@click.option(
    "--database",
    metavar="URL",
    help="A postgresql:// URL, or `sqlite`, which the home then remembers. Default: its own store.",
)
@prints
def import_(session: Invocation, source: Path, database: str | None) -> None:
    """Fill an empty store from an export or a backup.

    SOURCE is a file, a backup's folder, or - for standard input. It is checked on the way, and
    all of it is stored or none. Ids, hashes, cursors and tokens stay the same.
    """
    from intentd.server.subjects import fold
    from intentd.store import backups, export_format, restored_inboxes, transfer

    home, source = Home(), source.expanduser()
    if is_locked(home):
        raise ClientError(f"A broker runs for {home.path}. Run `intentd stop` first.")
    home.create()
    if database:
        home.use_database(database)
    kept: list[Path] = []
    with store_work() as progress:
        if source.is_dir():
            done, kept = backups.restore(Home(source), home, fold, progress)
        else:
            with sys.stdin.buffer if source == _STREAM else source.open("rb") as file:
                done = transfer.fill(home.store, export_format.read(file), fold, progress)
    restored_inboxes.note_import(home)
    home.remember_database()
    lines = [f"Imported {done.events} events, chain intact. Head {done.head}"]
    lines += (f"Kept this home's {visible(str(name))}; the backup's differs." for name in kept)
    session.emit(done, "\n".join(lines))


def storing_home() -> Home:
    """This home, with a warning if it is logged in to a team, whose store is elsewhere."""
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
    """Revoke the owner's, the runner's and the join tokens, and make new ones.

    For when one is lost or has leaked. The new ones go to this home; each other broker on the
    same database gets its own at its next start. Participants keep theirs.
    """
    from intentd.kernel.holders import LONGEST_TRUST_SECONDS
    from intentd.store import schema, tokens

    home = storing_home()
    files = {OWNER: home.owner_token, tokens.JOIN_HOLDER: home.path / home.join_token.name}
    files[tokens.RUNNER_HOLDER + OWNER] = home.path / home.runner_token.name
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
