"""A file for each permission prompt that is being relayed. The tool's end removes it."""

from __future__ import annotations

import binascii
import json

from intentd.agents.window.records import Window, place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from intentd.agents.window.callback import Event


def mark_of(window: Window, event: Event) -> str:
    """A prompt has no id of its call, so the call's content stands for one."""
    call = json.dumps([event.get("tool_name"), event.get("tool_input")], sort_keys=True)
    return place("prompts", f"{window.key}-{binascii.crc32(call.encode()):x}")
