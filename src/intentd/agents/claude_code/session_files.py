"""Reading what Claude Code writes about a session.

The transcript has the tokens used, and a fork's origin. `sessions/<pid>.json` has the window's
status. That file is not documented, so we use it only to react sooner.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from intentd.agents.window.callback import text
from intentd.agents.window.records import Ledger
from intentd.agents.window.usage import Counter, new_entries, number, total_of_new, with_subagents

_WRITE_DELAY_SECONDS = 0.5
_TAIL_BYTES = 256 * 1024


def origin_of(transcript: str) -> str:
    """The session from which the last copied entry came. Empty if it is no fork, or not yet."""
    entries = new_entries(transcript, Ledger("unsaved"), b'"sessionId"')
    return next(reversed([*filter(None, map(_copied_from, entries))]), "")


def _copied_from(entry: dict[str, Any]) -> str:
    first = text(entry, "forkedFrom", "sessionId") or text(entry, "requestSessionId")
    return first if first != entry.get("sessionId") else ""


def counter(transcript: str) -> Counter:
    """The counter includes subagents, whose transcripts are in a folder beside the session's."""

    def count(ledger: Ledger) -> tuple[str, list[int]]:
        beside = Path(transcript.removesuffix(".jsonl"), "subagents")
        found = beside.rglob("agent-*.jsonl") if transcript else ()
        # By name, since the folder moves when the session enters a worktree.
        subagents = {path.name: _counter(str(path)) for path in found}
        return with_subagents(ledger, _counter(transcript), subagents)

    return count


def _counter(transcript: str) -> Counter:
    def count(ledger: Ledger) -> tuple[str, list[int]]:
        # A reply has a line for each of its blocks, and each repeats the reply's usage.
        replies = {
            reply: entry["message"].get("usage")
            for entry in new_entries(transcript, ledger, b'"usage"')
            if entry.get("type") == "assistant"
            and not _copied_from(entry)
            and (reply := text(entry, "message", "id"))
        }
        total = total_of_new(ledger, replies)
        fresh = total("input_tokens", "cache_creation_input_tokens")
        return str(ledger.offset), [fresh, total("output_tokens"), total("cache_read_input_tokens")]

    return count


def await_last_reply(transcript: str, last_words: str) -> None:
    """The transcript is written a moment late. What misses this is counted after the next turn."""
    path, deadline = Path(transcript), time.monotonic() + _WRITE_DELAY_SECONDS
    ending = json.dumps(last_words[-40:], ensure_ascii=False)[1:-1].encode(errors="replace")
    while ending and transcript and time.monotonic() < deadline:
        if ending in _last_reply(path):
            return
        time.sleep(0.02)


def latest_reset(transcript: str) -> int | None:
    """When the limit ends that its last reply hit. Only a subscription's reply says."""
    with suppress(ValueError, RecursionError):
        return number(json.loads(_last_reply(Path(transcript))), "quotaLimits", "resetsAt") or None
    return None


def _last_reply(path: Path) -> bytes:
    lines: list[bytes] = []
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
                lines = file.read().split(b"\n")[:-1]
    spoken = (each for each in reversed(lines) if b'"role":"' in each)
    last = next(spoken, b"")
    return last if b'"role":"assistant"' in last else b""


class Status(NamedTuple):
    """`word` is idle, busy or waiting."""

    word: str = ""
    since: float = 0.0


def status_of(pid: int) -> Status:
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    path = folder / "sessions" / f"{pid}.json"
    try:
        return Status(str(json.loads(path.read_bytes())["status"]), path.stat().st_mtime)
    except (OSError, ValueError, KeyError, TypeError):
        return Status()
