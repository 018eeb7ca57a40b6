"""Whether a worktree would make a client run something that the target does not have.

Clients run the hooks, plugins and MCP servers that they find in their folder, outside any sandbox.
"""

import difflib
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from intentd.checkout_paths import CONFIG_PATHS
from intentd.repositories.git import Repository

_LARGEST_READ_BYTES = 256 * 1024
_MOST_FILES_SHOWN = 50
_SETTINGS_FILES = (".json", ".jsonc", ".toml")
_LIKE_A_PATH = re.compile(r"[\w.@+-]+(?:/[\w.@+-]+)*")


class Difference(NamedTuple):
    digest: str
    diff: str


def difference(repository: Repository, folder: Path, trusted: Iterable[str]) -> Difference | None:
    """A file counts as unchanged if it is as any of the `trusted` commits has it."""
    watched = _watched(folder)
    known = [repository.files_in(commit, *watched) for commit in dict.fromkeys(trusted)]
    algorithm = repository.text("rev-parse", "--show-object-format") if any(known) else "sha1"
    found = {path: _blob_of(folder / path, algorithm) for path in _files_under(folder, watched)}
    differing = {
        path: found.get(path)
        for path in sorted({*found, *(path for files in known for path in files)})
        if all(found.get(path) != _blob_in(files, path, algorithm) for files in known)
    }
    if not differing:
        return None
    diffs = [
        _diff(repository, folder, path, known[0]) for path in list(differing)[:_MOST_FILES_SHOWN]
    ]
    more = f"and {len(differing) - len(diffs)} more files\n" * (len(differing) > len(diffs))
    listed = "".join(f"changed: {path}\n" for path in list(differing)[:_MOST_FILES_SHOWN])
    return Difference(
        hashlib.sha256(ascii(differing).encode()).hexdigest(), listed + more + "".join(diffs)
    )


def _watched(folder: Path) -> list[str]:
    """The clients' own files, what those link to, and the scripts that their settings name."""
    watched, root = list(CONFIG_PATHS), folder.resolve()
    for path in _files_under(folder, watched):  # `watched` grows meanwhile
        file, named = folder / path, []
        if file.is_symlink():
            named = [Path(os.path.realpath(file))]
        elif path.endswith(_SETTINGS_FILES) and "node_modules" not in path:
            words = _LIKE_A_PATH.findall(_read(file).decode(errors="replace"))
            # A script may follow a variable, as in "$CLAUDE_PROJECT_DIR/lint.sh".
            paths = (root / each for word in words for each in (word, word.partition("/")[2]))
            named = [each for each in paths if len(each.name) < 200 and os.path.isfile(each)]  # noqa: PTH113
        for each in (Path(os.path.normpath(each)) for each in named):
            if (
                each != root
                and each.is_relative_to(root)
                and (inside := each.relative_to(root).as_posix()) not in watched
            ):
                watched.append(inside)
    return watched


def _files_under(folder: Path, paths: list[str]) -> Iterator[str]:
    for path in paths:
        top = folder / path
        if top.is_symlink() or top.is_file():
            yield path
            continue
        for parent, folders, files in os.walk(top):
            links = (name for name in folders if Path(parent, name).is_symlink())
            for name in sorted((*files, *links)):
                yield Path(parent, name).relative_to(folder).as_posix()


def _read(file: Path) -> bytes:
    if file.is_symlink():
        return os.fsencode(file.readlink())
    if not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.read(_LARGEST_READ_BYTES)


def _blob_of(file: Path, algorithm: str) -> str | None:
    """Its name as a git object. An empty file counts as none, since it runs nothing."""
    about = file.lstat()
    if not about.st_size or not (stat.S_ISREG(about.st_mode) or stat.S_ISLNK(about.st_mode)):
        return None
    start = hashlib.new(algorithm, b"blob %d\0" % about.st_size)
    if stat.S_ISLNK(about.st_mode):
        start.update(_read(file))
        return start.hexdigest()
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, lambda: start).hexdigest()


def _blob_in(files: dict[str, tuple[str, str]], path: str, algorithm: str) -> str | None:
    mode, blob = files.get(path, ("", None))
    is_empty = blob == hashlib.new(algorithm, b"blob 0\0").hexdigest()
    return None if is_empty or mode == "160000" else blob


def _diff(
    repository: Repository, folder: Path, path: str, known: dict[str, tuple[str, str]]
) -> str:
    is_blob = path in known and known[path][0] != "160000"
    before = repository.run("cat-file", "blob", known[path][1]).stdout if is_blob else b""
    old, new = (
        each[:_LARGEST_READ_BYTES].decode(errors="replace").splitlines()
        for each in (before, _read(folder / path))
    )
    return "".join(
        f"{line}\n"
        for line in difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="")
    )
