"""`intentd backup`, `export` and `import`, which need no broker and do not disturb one."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from intentd.cli.context import Invocation, prints
from intentd.cli.store import store_work, storing_home
from intentd.client import ClientError
from intentd.client.daemon import is_locked
from intentd.home import Home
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
    """Private, and under its name only once it is whole."""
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
