"""Changing one server's entry, while its client may be writing the same file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import filelock
from msgspec import Struct

from intentd.client import ClientError
from intentd.home import Home
from intentd.install import files
from intentd.install.files import ChangedMeanwhile
from intentd.install.provider_import.dialects import Dialect, Server
from intentd.install.provider_import.launch import Stays
from intentd.install.provider_import.server_file import Entry, Splice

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
    # At the user's level, since that is where Claude Code keeps a project's local servers too.
    with type(dialect.site)().excluding_client():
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
