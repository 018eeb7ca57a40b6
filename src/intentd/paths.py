"""Telling a file that is absent from one that is out of reach.

A link whose target is gone reads as "no such file", and must not pass for "use the default".
Callbacks use this too, so it does without pathlib.
"""

# ruff: noqa: PTH100, PTH110, PTH112, PTH113, PTH114, PTH115, PTH120
from __future__ import annotations

import errno
import os


def require_reachable(path: str | os.PathLike[str]) -> None:
    """The path may be absent, but not because it, or a folder above it, is a broken link."""
    nearest = os.path.abspath(path)
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if os.path.islink(nearest) and not os.path.exists(nearest):
        cause = f"It is a link to {os.readlink(nearest)}, which is gone"
        # Not ENOENT, which callers take for absence.
        raise OSError(errno.ENOLINK, f"{cause}; put that back, or remove the link", nearest)


def require_file(path: str | os.PathLike[str]) -> None:
    """Or nothing at all. A link to the null device counts as an empty file."""
    if os.path.isfile(path):
        return
    require_reachable(path)
    if os.path.exists(path) and os.path.realpath(path) != os.devnull:
        found = "a folder" if os.path.isdir(path) else "not a regular file"
        raise OSError(errno.EINVAL, f"It is {found}; move it away", os.fspath(path))


def require_folder(path: str | os.PathLike[str]) -> None:
    """Or nothing at all."""
    require_reachable(path)
    if os.path.exists(path) and not os.path.isdir(path):
        raise OSError(errno.EINVAL, "It is not a folder; move it away", os.fspath(path))
