"""The unlisted tool through which a client makes a callback without starting a process."""

import json

from intentd.agents.window.callback import keep_traceback
from intentd.bridge.caller import Callers
from intentd.client import ClientError
from intentd.mcp_wire.server import ToolCall

# Clients put one of these in the `_meta` of a call that their model makes, and not of a callback.
_MARKS_OF_A_MODEL = ("claudecode/toolUseId", "callId")


def is_from_a_model(call: ToolCall) -> bool:
    """Clients refuse a model's call of an unlisted tool. This is for one that ever passes it on."""
    return any(mark in call.meta for mark in _MARKS_OF_A_MODEL)


def answer(callers: Callers, call: ToolCall) -> str:
    """What `intentd callback` would print. Like that command, it never fails."""
    try:
        link = callers.link_for(call.meta)
        if link and (found := link.call_back(call.arguments, call.meta)):
            return json.dumps(found)
    except ClientError:  # the call names no window
        pass
    except Exception:
        keep_traceback()
    return "{}"
