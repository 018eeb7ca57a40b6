"""`intentd callback CLIENT`: one event on stdin, and at most one answer on stdout."""

from __future__ import annotations

import json
import os
import sys

from intentd.agent_shell import WORKER_VARIABLE, client_named
from intentd.agents.window.records import create, is_key, place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from intentd.agents.window.relay import Answer

    Event = dict[str, Any]

FAULT_FILE = "callback-error.txt"

_LONGEST_ID = 128


def run(client: str) -> None:
    """Never fails, since clients show a failure to the user, and some let it block the agent."""
    try:
        event = json.loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError, OSError, AttributeError):
        return
    if WORKER_VARIABLE in os.environ:  # its runner hears of all this from the client itself
        return
    try:
        callbacks = client_named(client).part("callbacks")
        if isinstance(event, dict) and (answer := callbacks.answer(event)):
            os.write(1, json.dumps(answer).encode() + b"\n")
    except Exception:
        keep_traceback()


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


# The answers below are for clients that call back through `hooks`.


def _for(event_name: str, **fields: object) -> Event:
    return {"hookSpecificOutput": {"hookEventName": event_name, **fields}}


def add_context(event_name: str, context: str | None) -> Event | None:
    return _for(event_name, additionalContext=context) if context else None


def hold_edit(warning: str | None) -> Event | None:
    """A warning that let the edit through would be read only after the edit."""
    if not warning:
        return None
    return _for("PreToolUse", permissionDecision="deny", permissionDecisionReason=warning)


def extend_turn(notice: str | None) -> Event | None:
    return {"decision": "block", "reason": notice} if notice else None


def decide(answer: Answer | None, **if_allowed: object) -> Event | None:
    if answer is None:
        return None
    allow, deny = (
        {"behavior": "allow", **if_allowed},
        {"behavior": "deny", "message": answer.reason},
    )
    return _for("PermissionRequest", decision=allow if answer.allowed else deny)
