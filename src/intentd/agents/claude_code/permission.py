"""Relaying a prompt while Claude Code shows its own dialog for it."""

import os
from pathlib import Path
from typing import Any

from intentd.agents.claude_code.open_prompts import mark_of
from intentd.agents.claude_code.session_files import status_of
from intentd.agents.window.callback import text
from intentd.agents.window.records import create, remove
from intentd.agents.window.relay import Answer, relay, told_to_end
from intentd.agents.window.turns import Turn

# These dialogs want a choice, which a yes or no cannot stand for.
_NOT_YES_OR_NO = ("AskUserQuestion", "ExitPlanMode")


def ask(turn: Turn, event: dict[str, Any]) -> Answer | None:
    window, tool, tool_input = turn.window, text(event, "tool_name"), event.get("tool_input")
    # A headless run has no dialog to fall back on, so it would hang on us.
    if not (turn.token and window.attended and tool and isinstance(tool_input, dict)):
        return None
    if tool in _NOT_YES_OR_NO:
        return None
    ended, mark, was_shown = told_to_end(), mark_of(window, event), False

    def withdrawn() -> bool:
        # A refusal in the window ends this process, but after a yes it is left running.
        nonlocal was_shown
        word = status_of(window.pid).word
        was_shown = was_shown or word == "waiting"
        return ended() or not Path(mark).exists() or (was_shown and word in ("busy", "idle"))

    os.close(create(mark))
    try:
        return relay(turn.token, tool, tool_input, withdrawn=withdrawn)
    finally:
        remove(mark)
