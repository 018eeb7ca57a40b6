"""Reading Gemini CLI's record of a session, for what its callbacks leave out.

The record is a file of JSON lines, and a message is written again whenever it changes. Each tool
call reads its new part, so this module does without pathlib and typing.
"""

# ruff: noqa: PTH123
from __future__ import annotations

import json
import os

from intentd.agents.window.callback import text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from intentd.agents.window.callback import Event
    from intentd.agents.window.records import Ledger
    from intentd.agents.window.usage import Counter

# The model's part in the exchange that stands for a compressed history.
_AFTER_SUMMARY = "Got it. Thanks for the additional context!"
_OPENING = "<session_context>"
_CANCELLED = ("Request cancelled.", "User cancelled the request.")
_LIMITED = ("quota", "usage limit", "rate limit", "resource_exhausted", "exhausted your")
_TAIL_BYTES = 1024 * 1024


class Stretch:
    """The whole lines of a transcript from `start` on. A negative `start` counts from its end."""

    def __init__(self, path: str, start: int) -> None:
        self._lines, self.end = b"", max(start, 0)
        if os.path.isfile(path):  # noqa: PTH113
            with open(path, "rb") as file:
                size = file.seek(0, os.SEEK_END)
                begin = file.seek(max(0, size + start) if start < 0 else min(start, size))
                read = file.read()
            self._lines = read[: read.rfind(b"\n") + 1]
            self.end = begin + len(self._lines)

    def messages(self, kind: str, holding: str = "") -> Iterator[Event]:
        marks = (f'"type":"{kind}"'.encode(), holding.encode())
        for line in self._lines.split(b"\n"):
            try:
                entry = json.loads(line) if all(mark in line for mark in marks) else None
            except (ValueError, RecursionError):
                continue
            if isinstance(entry, dict) and entry.get("type") == kind:
                yield entry

    def was_compressed(self) -> bool:
        return any(_words(e) == _AFTER_SUMMARY for e in self.messages("gemini", _AFTER_SUMMARY))

    def has_checkpoint(self) -> bool:
        """`/chat resume` writes out another conversation from its start, under ids of its own."""
        openings = (e for e in self.messages("user", _OPENING) if _words(e).startswith(_OPENING))
        return any("-" in text(each, "id") for each in openings)

    def is_import(self) -> bool:
        """`--session-file` copies a conversation into a new session."""
        return any(text(each, "id").startswith("import-") for each in self.messages("info"))

    def failure(self, since: float) -> str | None:
        """What the window showed for a call of the model that failed, if one did."""
        errors = (each for each in self.messages("error") if _time(each) >= since)
        return next((said for said in map(_words, errors) if said.startswith("[API Error")), None)

    def cancelled_at(self) -> float:
        """When the user last stopped a turn or refused a tool call, or 0."""
        return max((_time(e) for e in self.messages("info") if _words(e) in _CANCELLED), default=0)


def tail(path: str) -> Stretch:
    return Stretch(path, -_TAIL_BYTES)


def is_limit(failure: str) -> bool:
    return any(mark in failure.lower() for mark in _LIMITED)


def _words(message: Event) -> str:
    content = message.get("content")
    first = content[0] if isinstance(content, list) and content else None
    return content if isinstance(content, str) else text({"part": first}, "part", "text")


def _time(message: Event) -> float:
    from datetime import datetime

    try:
        return datetime.fromisoformat(text(message, "timestamp")).timestamp()
    except ValueError:
        return 0


def counter(transcript: str, session: str) -> Counter:
    """The counter includes subagents, whose transcripts are in a folder named after the session."""
    from pathlib import Path

    from intentd.agents.window.usage import with_subagents

    def count(ledger: Ledger) -> tuple[str, list[int]]:
        found = (Path(transcript).parent / session).glob("*.jsonl") if transcript else ()
        subagents = {path.name: _counter(str(path)) for path in found}
        return with_subagents(ledger, _counter(transcript), subagents)

    return count


def _counter(transcript: str) -> Counter:
    from intentd.agents.window.usage import new_entries, total_of_new

    def count(ledger: Ledger) -> tuple[str, list[int]]:
        replies = {
            text(entry, "id"): entry["tokens"]
            for entry in new_entries(transcript, ledger, b'"tokens"')
            if entry.get("type") == "gemini" and entry.get("tokens")
        }
        total = total_of_new(ledger, replies)
        # Google's input includes what was cached.
        fresh = max(0, total("input", "tool") - total("cached"))
        return str(ledger.offset), [fresh, total("output", "thoughts"), total("cached")]

    return count
