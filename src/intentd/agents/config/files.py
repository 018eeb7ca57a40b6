"""Changing several of the user's files as one step."""

import os
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from intentd.client import ClientError
from intentd.paths import require_reachable


class LeftAlone(ClientError):
    def __init__(self, path: Path, cause: str, fix: str) -> None:
        super().__init__(f"{path} was left alone: {cause}. {fix}")
        self.path, self.cause, self.fix = path, cause, fix


class ChangedMeanwhile(LeftAlone):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "another program keeps changing it", "Close it, and try again.")


class Change(NamedTuple):
    """None stands for no file. `notes` describe it, since a diff could show the user's secrets."""

    path: Path
    before: bytes | None
    after: bytes | None
    notes: Sequence[str] = ()


@contextmanager
def _naming(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"it cannot be {verb} ({error.strerror})"
        raise LeftAlone(path, cause, "Put that right, and try again.") from None


def real(path: Path) -> Path:
    """A link into a dotfiles folder stays a link, and its target changes."""
    return Path(os.path.realpath(path))


def read(path: Path) -> bytes | None:
    with _naming(path, "read"):
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise LeftAlone(path, "it is not a regular file", "Move it away, and try again.")
            return path.read_bytes()
        except FileNotFoundError:
            try:
                require_reachable(path)
            except OSError as error:
                cause = f"{error.filename} is a link to {real(Path(error.filename))}, which is gone"
                raise LeftAlone(path, cause, "Put that back, or remove the link.") from None
            return None


def missing_parts(path: Path) -> list[Path]:
    """What writing `path` would create, innermost first."""
    target = real(path)
    return [part for part in (target, *target.parents) if not part.exists()]


def require_writable(change: Change) -> None:
    # A rename would get past the file's mode, which is how the user says "hands off".
    with _naming(change.path, "read"):
        if change.before is not None and not change.path.stat().st_mode & 0o222:
            raise LeftAlone(change.path, "it is read-only", "Make it writable, and try again.")


def apply(changes: Sequence[Change]) -> None:
    """Make all of the changes or none. A file that is no longer as it was read is not replaced."""
    with ExitStack() as undo, ExitStack() as drafts:
        # All that is slow or likely to fail comes before the first rename.
        for change in changes:
            for folder in missing_parts(change.path)[:0:-1]:
                with _naming(change.path, "written"):
                    folder.mkdir()
                undo.callback(remove_if_empty, folder)
        ready = [drafts.enter_context(_draft(change)) for change in changes]
        for change, draft in zip(changes, ready, strict=True):
            _swap(change, draft)
            undo.callback(_take_back, change)
        undo.pop_all()


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _draft(change: Change) -> Iterator[Path | None]:
    if change.after is None:
        yield None
        return
    target = real(change.path)
    with _naming(change.path, "written"):
        descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with _naming(change.path, "written"), os.fdopen(descriptor, "wb") as file:
            file.write(change.after)
            file.flush()
            with suppress(FileNotFoundError):
                original = target.stat()
                with suppress(PermissionError):
                    os.fchown(descriptor, original.st_uid, original.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(original.st_mode))
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _swap(change: Change, draft: Path | None) -> None:
    if read(change.path) != change.before:
        raise ChangedMeanwhile(change.path)
    with _naming(change.path, "written"):
        if draft:
            draft.replace(real(change.path))
        else:
            real(change.path).unlink()


def _take_back(change: Change) -> None:
    reverse = Change(change.path, change.after, change.before)
    with _draft(reverse) as draft, suppress(ChangedMeanwhile):
        _swap(reverse, draft)
