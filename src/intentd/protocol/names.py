"""Names, roles and ids, and the forms in which people type them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

OWNER = "owner"
BROKER = "intentd"
# A host takes part as `provider:NAME`, a name that nobody can join under.
HOST_PREFIX = "provider:"
APPROVER = "approver"
DEFAULT_WINDOW_ROLE = "coder"

# `new:codex` addresses a worker that has yet to be started.
WORKER_PREFIX = "new:"
ANY_CLIENT = "any"
# The clients that can be workers with no setting, in the order in which `any` tries them.
WORKER_CLIENTS = ("claude-code", "codex", "opencode", "gemini")
_CLIENT_SPELLINGS = {"claude": "claude-code", "claudecode": "claude-code", "geminicli": "gemini"}

LARGEST_ID = 2**63 - 1
_LONGEST_LABEL = 80
_PRINTABLE = r"^[^\x00-\x1f\x7f]*$(?!\n)"

Label = Annotated[str, Meta(min_length=1, max_length=_LONGEST_LABEL, pattern=_PRINTABLE)]
Labels = Annotated[tuple[Label, ...], Meta(max_length=100)]
Line = Annotated[str, Meta(min_length=1, max_length=256, pattern=_PRINTABLE)]
EventId = Annotated[int, Meta(ge=0, le=LARGEST_ID)]

# Names become file names and URL segments, so they are stricter than roles.
_NAME = re.compile(r"\w[\w.-]{0,63}")


def fold(typed: str) -> str:
    """The one spelling of a name, role, capability or id. Folding it again changes nothing."""
    while True:
        folded = unicodedata.normalize("NFKC", typed).casefold().lstrip("@ ").strip()
        if folded == typed:
            return folded
        typed = folded


@lru_cache(maxsize=1024)  # the same few names come with every intent
def fold_label(typed: str, what: str = "A name, role or id") -> str:
    folded = fold(typed)
    if not 0 < len(folded) <= _LONGEST_LABEL:
        raise ValueError(f"{what} is blank, or over {_LONGEST_LABEL} characters")
    return folded


def fold_all(typed: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(fold_label, typed))) if typed else ()


def fold_fields(holder: object, *names: str) -> None:
    for name in names:
        if (typed := getattr(holder, name)) is not None:
            setattr(holder, name, fold_label(typed, f"`{name}`"))


def fold_project(typed: str | None) -> str | None:
    return (typed or "").strip() or None


def new_name(typed: str) -> str:
    name = fold(typed)
    if not _NAME.fullmatch(name):
        raise ValueError(f"{typed!r} is not a name: use up to 64 letters, digits, '.', '_' or '-'")
    return name


def worker_client(typed: str) -> str:
    """A client's name as people type it, such as `Claude Code`."""
    name = fold(typed).removeprefix(WORKER_PREFIX).strip()
    letters = re.sub(r"[\s_-]", "", name)
    return _CLIENT_SPELLINGS.get(letters) or new_name(
        letters if letters in WORKER_CLIENTS else name
    )


def agent_name(person: str, name: str) -> str:
    """A person's agents carry that person's name, so that no two people's names collide."""
    return f"{person}.{name.removeprefix(f'{person}.')}"


def nearest(typed: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # only a mistake pays for this import

    return next(iter(get_close_matches(typed, list(known), n=1, cutoff=0.5)), None)
