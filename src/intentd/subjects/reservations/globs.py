"""Whether two globs can name the same file, without looking at any disk.

`*` and `?` stay within a folder, `**` crosses folders, and `{a,b}` is either. Brackets are
ordinary characters, since web frameworks put them in file names. A path whose last part has no
wildcard also covers what is under it; but it is taken for a file beside `**`, or `README.md` would
overlap `**/*.py`. A trailing slash says that it is a folder.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache

MAX_EXPANSIONS = 32
MAX_DEPTH = 32

_WILDCARD = re.compile(r"[*?]")
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")


def normalise(typed: str) -> list[str]:
    """The plain globs that `typed` stands for. Raises ValueError outside the project."""
    text = typed.strip().replace("\\", "/")
    if text.startswith(("/", "~")) or re.match(r"[A-Za-z]:/", text):
        raise ValueError(f"{typed!r} is not relative to the project's root")
    globs = []
    for choice in _expand(text):
        parts = [part for part in choice.split("/") if part not in ("", ".")]
        if ".." in parts or not choice or len(parts) > MAX_DEPTH:
            raise ValueError(f"{typed!r} is blank, holds `..`, or is over {MAX_DEPTH} folders deep")
        if not parts or (choice.endswith("/") and parts[-1] != "**"):
            parts.append("**")
        globs.append("/".join(parts))
    return globs


def _expand(text: str) -> list[str]:
    done, pending = [], [text]
    while pending:
        each = pending.pop(0)
        if found := _CHOICE.search(each):
            before, after = each[: found.start()], each[found.end() :]
            pending += (before + option.strip() + after for option in found[1].split(","))
        else:
            done.append(each)
        if len(done) + len(pending) > MAX_EXPANSIONS:
            raise ValueError(f"{text!r} stands for more than {MAX_EXPANSIONS} globs")
    return done


@lru_cache(maxsize=4096)
def spelling(path: str, ignore_case: bool) -> str:
    """What is compared. A disk that ignores case also takes `é` and `e` with an accent for one."""
    if not ignore_case:
        return path
    # Letter by letter, since `?` stands for one, and a final sigma depends on what follows it.
    letters = unicodedata.normalize("NFC", path)
    return "".join(folded if len(folded := each.casefold()) == 1 else each for each in letters)


def overlap(one: str, other: str) -> bool:
    first, second = one.split("/"), other.split("/")
    return _paths_meet(first, second) or _holds(first, second) or _holds(second, first)


def part_ways(one: str, other: str) -> bool:
    """A quick no: most pairs differ before either has a wildcard, or in their file types."""
    start, other_start = _literal_start(one), _literal_start(other)
    if not (start.startswith(other_start) or other_start.startswith(start)):
        return True
    end, other_end = _wild_end(one), _wild_end(other)
    if end is None or other_end is None:
        return False
    return not (end.endswith(other_end) or other_end.endswith(end))


@lru_cache(maxsize=4096)
def _literal_start(glob: str) -> str:
    return _WILDCARD.split(glob, maxsplit=1)[0]


@lru_cache(maxsize=4096)
def _wild_end(glob: str) -> str | None:
    """What follows the last wildcard of its last part. With none there, it may be a folder."""
    *before, end = _WILDCARD.split(glob.rpartition("/")[2])
    return end if before else None


def covers(glob: str, path: str) -> bool:
    """Whether `glob` takes in the file at `path`, in whose name nothing is a wildcard."""
    pattern, parts = glob.split("/"), re.sub(r"[*?]", "\0", path).split("/")
    return _paths_meet(pattern, parts) or _holds(pattern, parts)


def _holds(folder: list[str], inner: list[str]) -> bool:
    if "*" in folder[-1] or "?" in folder[-1]:
        return False
    starts = (inner[:end] for end in range(1, len(inner)) if inner[end - 1] != "**")
    return any(_paths_meet(folder, start) for start in starts)


def _paths_meet(one: Sequence[str], other: Sequence[str]) -> bool:
    return _meet(one, other, "**", _names_meet)


@lru_cache(maxsize=4096)
def _names_meet(one: str, other: str) -> bool:
    return one == other or _meet(one, other, "*", lambda a, b: a == b or "?" in (a, b))


def _meet(
    one: Sequence[str], other: Sequence[str], star: str, agree: Callable[[str, str], bool]
) -> bool:
    """Whether some sequence fits both patterns, in which `star` is any run of items."""
    if star not in one and star not in other:
        return len(one) == len(other) and all(map(agree, one, other))
    if star in one and star in other:
        # Each one's star can swallow the other's middle, so only the two ends can disagree.
        return _ends_agree(one, other, star, agree) and _ends_agree(
            one[::-1], other[::-1], star, agree
        )
    pattern, fixed = (one, other) if star in one else (other, one)
    at = position = 0
    last_star: tuple[int, int] | None = None
    while position < len(fixed):
        if at < len(pattern) and pattern[at] == star:
            at += 1
            last_star = (at, position)
        elif at < len(pattern) and agree(pattern[at], fixed[position]):
            at, position = at + 1, position + 1
        elif last_star:
            at, position = last_star = (last_star[0], last_star[1] + 1)
        else:
            return False
    return all(item == star for item in pattern[at:])


def _ends_agree(
    one: Sequence[str], other: Sequence[str], star: str, agree: Callable[[str, str], bool]
) -> bool:
    return all(map(agree, one[: one.index(star)], other[: other.index(star)]))
