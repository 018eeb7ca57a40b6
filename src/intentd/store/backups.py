"""A backup is a home of its own: a checked SQLite copy of the store, and the home's other files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from intentd.home import Home
from intentd.paths import require_file
from intentd.store import restored_inboxes, transfer
from intentd.store.errors import StoreError
from intentd.store.schema import Fold
from intentd.store.verify import Audit, Progress

# The store itself, where it is, and what belongs to a running broker.
_LEFT_OUT: tuple[str, ...] = (
    "intentd.db*",
    "database.url",
    "server.*",
    "history.*",
    "builds.json",
    "*.lock",
)
# And what belongs to a runner: its logs, and its notes on worktrees that will have moved on.
_LEFT_OUT += ("runner.log*", "workers/*/*")


def back_up(home: Home, folder: Path, fold: Fold, progress: Progress) -> Audit:
    """The folder appears only once it is whole."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise StoreError(f"{folder} exists already. Name a new folder.")
    if folder.resolve().is_relative_to(home.path.resolve()):
        raise StoreError(f"{folder} is inside the home, and would be lost with it.")
    with transfer.snapshot_of(home.store) as found:
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Home(tempfile.mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))
        try:
            done = transfer.fill(draft.database, found, fold, progress)
            # After the snapshot, so that every provider and token in it has its file.
            for name in _own_files(home):
                with suppress(FileNotFoundError):
                    _copy(home.path / name, draft.path / name)
            restored_inboxes.note_import(draft)
            with suppress(FileNotFoundError):
                folder.rmdir()
            draft.path.rename(folder)
        except BaseException:
            shutil.rmtree(draft.path)
            raise
    return done


def restore(backup: Home, home: Home, fold: Fold, progress: Progress) -> tuple[Audit, list[Path]]:
    """Also gives the files that the home had in another version, which stay as they were."""
    if not backup.database.exists():
        raise StoreError(f"{backup.path} is not a backup: it has no {backup.database.name}.")
    copied: list[Path] = []
    kept: list[Path] = []

    def copy_files() -> None:
        for name in _own_files(backup):
            source, target = backup.path / name, home.path / name
            if not os.path.lexists(target):
                copied.append(target)
                _copy(source, target)
            elif _content(target) != _content(source):
                kept.append(name)

    try:
        with transfer.snapshot_of(backup.database) as found:
            return transfer.fill(home.store, found, fold, progress, copy_files), kept
    except BaseException:
        for each in copied:
            each.unlink(missing_ok=True)
        raise


def _own_files(home: Home) -> Iterator[Path]:
    """What a link leads to counts as the home's, except for the repositories in `projects/`."""
    for folder, folders, files in os.walk(home.path, followlinks=True):
        here = Path(folder)
        repositories = [each for each in folders if _names_a_project(here / each)]
        # A link that leads back up would be followed for ever.
        above = {each.resolve() for each in (here, *here.parents)}
        folders[:] = sorted(
            each
            for each in set(folders) - set(repositories)
            if (here / each).resolve() not in above
        )
        for path in (here / each for each in sorted(files + repositories)):
            name = path.relative_to(home.path)
            if any(fnmatch(name.as_posix(), each) for each in _LEFT_OUT):
                continue
            if _names_a_project(path) or path.is_file():
                yield name
            elif path.is_symlink():
                require_file(path)


def _names_a_project(path: Path) -> bool:
    return path.parent.name == "projects" and path.is_symlink()


def _content(path: Path) -> Path | bytes:
    return path.readlink() if _names_a_project(path) else path.read_bytes()


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if _names_a_project(source):
        target.symlink_to(source.readlink())
        return
    shutil.copy(source, target)
    with target.open("rb") as file:
        os.fsync(file.fileno())
