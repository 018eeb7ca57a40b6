"""Reporting tokens once each, even if the broker is down or its reply is lost."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from intentd.agents.window import request
from intentd.agents.window.callback import keep_traceback
from intentd.agents.window.records import Ledger, Lock

_FIELDS = ("input_tokens", "output_tokens", "cached_tokens")
_MOST_UNSENT = 200

# It moves the ledger on, and gives a name for what it counted and the counts in _FIELDS' order.
Counter = Callable[[Ledger], tuple[str, list[int]]]


@contextmanager
def _sparing_the_callback() -> Iterator[None]:
    """The rest of its work, such as passing on a notice, matters more than a count."""
    try:
        yield
    except Exception:
        keep_traceback()


@_sparing_the_callback()
def report(token: str, session_key: str, count: Counter) -> None:
    with Lock():
        ledger = Ledger.load(session_key) or Ledger(session_key)
        name, counts = count(ledger)
        if any(counts):
            unsent = [*ledger.unsent.items(), (f"usage-{session_key}-{name}"[-256:], counts)]
            ledger.unsent = dict(unsent[-_MOST_UNSENT:])
        ledger.save()
    settled = set()
    for intent_id, counts in ledger.unsent.items():
        body = dict(zip(_FIELDS, counts, strict=True))
        intent = {"intent_id": intent_id, "kind": "report_usage", "body": body}
        try:
            request.call(token, "POST", "/intents", intent)
        except request.Down as error:
            if not (isinstance(error, request.Refused) and error.status in (409, 422)):
                break
        settled.add(intent_id)
    if settled:
        with Lock():
            ledger = Ledger.load(session_key) or ledger
            ledger.unsent = {k: v for k, v in ledger.unsent.items() if k not in settled}
            ledger.save()


@_sparing_the_callback()
def skip_history(session_key: str, count: Counter) -> None:
    """What a session used before we first saw it is no task's cost."""
    with Lock():
        if Ledger.load(session_key) is None:
            ledger = Ledger(session_key)
            count(ledger)
            ledger.save()


def with_subagents(
    ledger: Ledger, own: Counter, subagents: dict[str, Counter]
) -> tuple[str, list[int]]:
    """Count a session and its subagents, each of which has a transcript of its own."""
    name, counts = own(ledger)
    read = dict(ledger.subagents)
    for key, count in subagents.items():
        part = Ledger("subagent")
        vars(part).update(read.get(key, {}))
        counts = [sum(pair) for pair in zip(counts, count(part)[1], strict=True)]
        read[key] = {"offset": part.offset, "last_reply": part.last_reply, "totals": part.totals}
    ledger.subagents = read
    return "-".join([name, str(sum(each.get("offset", 0) for each in read.values()))]), counts


@_sparing_the_callback()
def note_subagent(session_key: str, transcript: str, count: Counter) -> None:
    """What its transcript holds already was copied from its parent, and is not counted."""
    with Lock():
        ledger = Ledger.load(session_key) or Ledger(session_key)
        if transcript not in ledger.subagents:
            with_subagents(ledger, lambda _: ("", [0] * len(_FIELDS)), {transcript: count})
            ledger.save()


def new_entries(transcript: str, ledger: Ledger, holding: bytes) -> Iterator[dict[str, Any]]:
    """The whole lines past the ledger's offset that hold these bytes. The offset moves on."""
    path = Path(transcript)
    if not path.is_file():
        return
    with path.open("rb") as file:
        ledger.offset = file.seek(min(ledger.offset, path.stat().st_size))
        for text in file:
            if not text.endswith(b"\n"):
                return
            ledger.offset += len(text)
            try:
                entry = json.loads(text) if holding in text else None
            except (ValueError, RecursionError):
                continue
            if isinstance(entry, dict):
                yield entry


def total_of_new(ledger: Ledger, replies: dict[str, Any]) -> Callable[..., int]:
    """Sums the named counts of these replies, less the last one counted, which may recur."""
    replies.pop(ledger.last_reply, None)
    ledger.last_reply = next(reversed(replies), ledger.last_reply)
    return lambda *names: sum(number(each, name) for each in replies.values() for name in names)


def number(holder: object, *names: str) -> int:
    """The count at this path into a client's JSON, or 0."""
    for name in names:
        holder = holder.get(name) if isinstance(holder, dict) else None
    return holder if type(holder) is int and holder > 0 else 0
