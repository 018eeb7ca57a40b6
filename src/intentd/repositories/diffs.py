"""Reading what differs between two trees. No attribute of either can hide anything."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from intentd.repositories.git import Repository, names
from intentd.text.diffs import sections

LARGEST_TEXT_BYTES = 1024 * 1024

_MOST_BYTES_READ = 32 * 1024 * 1024
_MOST_PATHS_AT_ONCE = 400
_SUBMODULE = "160000"
_MARKER = "^(<{7}|>{7})([[:space:]]|$)"


@dataclass
class Difference:
    """`patch` is None if it was not read. `status` is git's letter."""

    path: str
    was: str
    status: str
    blob: str | None
    is_submodule: bool
    size_bytes: int
    patch: str | None = None


def _run(repository: Repository, *arguments: str, allowed: Sequence[int] = (0,)) -> bytes:
    # With an index, git would look there for attributes.
    nowhere = Path(repository.git_folder, "no-such-index")
    return repository.run(*arguments, index=nowhere, allowed=allowed).stdout


def differences(repository: Repository, before: str, after: str) -> list[Difference]:
    compared = ("diff-tree", "-r", "-M", "--ignore-submodules=none", before, after)
    fields, rows = iter(names(_run(repository, *compared, "-z", "--raw"))), []
    for about in fields:
        old_mode, mode, old, new, status = about.lstrip(":").split()
        was = next(fields)
        path = next(fields) if status[0] == "R" else was
        blobs = [b for m, b in ((old_mode, old), (mode, new)) if m not in (_SUBMODULE, "000000")]
        blob = new if mode.startswith("100") else None
        rows.append(
            (Difference(path, was, status[0], blob, _SUBMODULE in (old_mode, mode), 0), blobs)
        )
    asked = "".join(f"{blob}\n" for _, blobs in rows for blob in blobs).encode()
    sizes = iter(repository.text("cat-file", "--batch-check=%(objectsize)", stdin=asked).split())
    for difference, blobs in rows:
        difference.size_bytes = max((int(next(sizes)) for _ in blobs), default=0)
    found = [difference for difference, _ in rows]
    small = [each for each in found if each.size_bytes <= LARGEST_TEXT_BYTES]
    totals = accumulate(each.size_bytes for each in small)
    wanted = [each for each, total in zip(small, totals, strict=True) if total <= _MOST_BYTES_READ]
    for start in range(0, len(wanted), _MOST_PATHS_AT_ONCE):
        _read_patches(repository, compared, wanted[start : start + _MOST_PATHS_AT_ONCE])
    return found


def _read_patches(repository: Repository, compared: Sequence[str], some: list[Difference]) -> None:
    paths = dict.fromkeys(path for each in some for path in (each.was, each.path))
    options = ("-p", "--no-textconv", "--no-ext-diff", "--no-color", "--", *paths)
    text = _run(repository, *compared, *options).decode(errors="replace")
    by_heading = {each.partition("\n")[0]: each for each in sections(text)}
    for each in some:
        each.patch = by_heading.get(
            f"diff --git {_quoted('a/' + each.was)} {_quoted('b/' + each.path)}"
        )


def _quoted(path: str) -> str:
    """As git writes a path in a heading."""
    escapes = {n: f"\\{n:03o}" for n in (*range(32), 127)} | dict(
        zip(b'\a\b\t\n\v\f\r"\\', (f"\\{each}" for each in 'abtnvfr"\\'), strict=True)
    )
    plain = os.fsencode(path).decode(errors="replace")
    return plain if (escaped := plain.translate(escapes)) == plain else f'"{escaped}"'


def with_new_markers(
    repository: Repository, before: str, after: str, changed: Sequence[Difference]
) -> list[str]:
    """The files that have more conflict markers than they had."""
    files = [each for each in changed if each.blob]
    now = dict(_marker_counts(repository, after, [each.path for each in files]))
    marked = [each for each in files if each.path in now]
    earlier = dict(_marker_counts(repository, before, [each.was for each in marked]))
    return [each.path for each in marked if now[each.path] > earlier.get(each.was, 0)]


def _marker_counts(
    repository: Repository, tree: str, paths: list[str]
) -> Iterator[tuple[str, int]]:
    for start in range(0, len(paths), _MOST_PATHS_AT_ONCE):
        some = paths[start : start + _MOST_PATHS_AT_ONCE]
        query = ("grep", "-c", "-z", "-I", "-E", "--no-color", "--full-name", "-e", _MARKER, tree)
        listed = _run(repository, *query, "--", *some, allowed=(0, 1))
        while listed:
            name, _, listed = listed.partition(b"\0")
            count, _, listed = listed.partition(b"\n")
            yield os.fsdecode(name).removeprefix(f"{tree}:"), int(count)
