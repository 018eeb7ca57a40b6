"""Reading a Codex transcript: the thread's tokens, a fork's origin, and why a turn failed."""

import json
import time
from pathlib import Path
from typing import Any

from intentd.agents.window.callback import text
from intentd.agents.window.records import Ledger
from intentd.agents.window.usage import Counter, new_entries, number, with_subagents

_WRITE_DELAY_SECONDS = 2
_TAIL_BYTES = 256 * 1024


def origin_of(transcript: str) -> str:
    """The thread that this one was forked from, or empty."""
    head = next(new_entries(transcript, Ledger("unsaved"), b'"session_meta"'), {})
    return text(head, "payload", "forked_from_id")


def last_failure(transcript: str) -> tuple[bool, int | None]:
    """Whether a usage limit ended its last turn, and its reset. Codex writes that a moment late."""
    from intentd.agents.codex.limits import reset_of

    path, deadline = Path(transcript), time.monotonic() + _WRITE_DELAY_SECONDS
    while True:
        ledger = Ledger("unsaved")
        ledger.offset = max(0, path.stat().st_size - _TAIL_BYTES) if path.is_file() else 0
        events = [
            each.get("payload") or {} for each in new_entries(transcript, ledger, b'"event_msg"')
        ]
        turns = [each for each in events if text(each, "type") in ("task_started", "task_complete")]
        if (turns and turns[-1]["type"] == "task_complete") or time.monotonic() > deadline:
            break
        time.sleep(0.05)
    error = json.dumps(turns[-1].get("error") if turns else None)
    limits: dict[str, Any] = next(
        (each["rate_limits"] for each in reversed(events) if each.get("rate_limits")), {}
    )
    return "limit_exceeded" in error or '"http_status_code": 429' in error, reset_of(limits)


def counter(transcript: str) -> Counter:
    """The counter includes the subagents that the ledger knows of."""

    def count(ledger: Ledger) -> tuple[str, list[int]]:
        subagents = {each: thread_counter(each) for each in ledger.subagents}
        return with_subagents(ledger, thread_counter(transcript), subagents)

    return count


def _tokens(entry: object, kind: str) -> list[int]:
    all_input, output, cached = (
        number(entry, "payload", "info", kind, name)
        for name in ("input_tokens", "output_tokens", "cached_input_tokens")
    )
    return [max(0, all_input - cached), output, cached]


def thread_counter(transcript: str) -> Counter:
    def count(ledger: Ledger) -> tuple[str, list[int]]:
        used = [0, 0, 0]
        for entry in new_entries(transcript, ledger, b'"token_count"'):
            totals, last = _tokens(entry, "total_token_usage"), _tokens(entry, "last_token_usage")
            if not any(totals):
                continue
            # A fork's totals begin where those of its origin ended.
            inherited = [now - own for now, own in zip(totals, last, strict=True)]
            before = ledger.totals or (inherited if any(last) else [0, 0, 0])
            if sum(totals) < sum(before):  # it has begun to count afresh
                before = [0, 0, 0]
            used = [
                n + max(0, now - then) for n, now, then in zip(used, totals, before, strict=True)
            ]
            ledger.totals = totals
        return str(ledger.offset), used

    return count
