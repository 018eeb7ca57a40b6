"""`intentd callback CLIENT`: one event on stdin, and at most one answer on stdout."""

from __future__ import annotations

import json
import os
import sys

from intentd.agents.window.records import create, is_key, place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Event = dict[str, Any]

CLIENTS = ("claude-code", "codex", "opencode")
FAULT_FILE = "callback-error.txt"

_LONGEST_ID = 128


def run(client: str) -> None:
    """It never fails: clients show a failure to the user, and some let it block the agent."""
    try:
        event = json.loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError, OSError, AttributeError):
        return
    try:
        if isinstance(event, dict) and (answer := _answer(client, event)):
            os.write(1, json.dumps(answer).encode() + b"\n")
    except Exception:
        keep_traceback()


def _answer(client: str, event: Event) -> Event | None:
    if client == "claude-code":
        from intentd.agents.claude_code.callbacks import answer
    elif client == "codex":
        from intentd.agents.codex.callbacks import answer
    else:
        from intentd.agents.opencode.callbacks import answer
    return answer(event)


def keep_traceback() -> None:
    import traceback
    from contextlib import suppress

    with suppress(OSError), os.fdopen(create(place(FAULT_FILE), os.O_TRUNC), "w") as file:
        traceback.print_exc(file=file)


def text(event: Event, *names: str) -> str:
    """The text at this path into an event. Anything else that is there counts as none."""
    found: object = event
    for name in names:
        found = found.get(name) if isinstance(found, dict) else None
    return found if isinstance(found, str) else ""


def identifier(event: Event, name: str) -> str:
    """An id becomes part of a file's name, so one that cannot counts as none."""
    found = text(event, name)
    return found if is_key(found) and len(found) <= _LONGEST_ID else ""
