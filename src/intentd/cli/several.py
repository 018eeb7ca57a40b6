"""Commands that take an id and a note, when they are given several ids: `approve a-3 a-4`."""

import re
from collections.abc import Callable
from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli.context import Invocation
from intentd.client import Refusal
from intentd.protocol.names import fold

# What a command did with one id and the note: the value for --json, and the words otherwise.
Act = Callable[[str, str | None], tuple[Any, str | Callable[[], str]]]


def ids_and_note(kind: p.Typed, first: str, words: p.Words) -> tuple[list[str], str | None]:
    """The ids of this kind that come first, and the note after them.

    Bare numbers are ids only if no unquoted word follows, as in `3 4` but not `3 2 typos remain`.
    """
    prefix = kind.convert("0", None, None).removesuffix("-0")
    ids = [kind.convert(each, None, None) for each in p.split([first])] or [first]
    rest = list(words)
    unquoted = [word for word in rest if len(word.split()) == 1]
    only_numbers = all(re.fullmatch(rf"(?:{prefix}-?)?[\d,]+|and", fold(w)) for w in unquoted)
    one_id = rf"(?:{prefix}-?){'?' * only_numbers}\d+"
    while rest:
        joiner = len(rest) > 1 and fold(rest[0]) in ("and", ",")
        typed = p.split([rest[joiner]])
        if not typed or not all(re.fullmatch(one_id, fold(each)) for each in typed):
            break
        ids += (kind.convert(each, None, None) for each in typed)
        del rest[: 1 + joiner]
    return list(dict.fromkeys(ids)), p.joined(rest)


def for_each(session: Invocation, kind: p.Typed, first: str, words: p.Words, act: Act) -> None:
    """A refusal for one id does not stop the others, but the command then fails."""
    ids, note = ids_and_note(kind, first, words)
    if len(ids) == 1:
        session.emit(*act(ids[0], note))
        return
    refused = False
    for each in ids:
        try:
            session.emit(*act(each, note))
        except Refusal as refusal:
            session.report(refusal)
            refused = True
    if refused:
        raise SystemExit(1)


def only_one(kind: p.Typed, first: str, words: p.Words) -> str | None:
    """The text of a command that is about one thing. Nothing but further ids is a mistake."""
    ids, note = ids_and_note(kind, first, words)
    if len(ids) > 1 and note is None and not any(each.isdigit() for each in words):
        raise click.UsageError(f"This command takes one {kind.name}; run it once for each.")
    return p.joined(words)
