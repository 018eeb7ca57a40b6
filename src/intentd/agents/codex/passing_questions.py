"""The questions that Codex's newer models ask in passing, while they work on.

Nothing waits for the answer, and the window stops offering its choices when the turn ends. So each
goes in the queue as if it had been put with the `ask` tool, and its answer comes to the inbox.
"""

from __future__ import annotations

import json
from contextlib import suppress

from intentd.agents.window import request
from intentd.agents.window.callback import identifier
from intentd.agents.window.records import Lock, Window
from intentd.agents.window.turns import NOT_TYPED, Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from intentd.agents.window.callback import Event

TOOL = "request_user_input_async"

_REPLY_TAG = "<send_user_message_question_reply>"


def read_questions(holder: Any) -> list[dict[str, Any]]:
    """`holder` is the tool's input, or the item that stands for its call."""
    try:
        return [
            {"text": each["title"], "choices": each.get("options") or []}
            for each in holder["questions"]
        ]
    except (KeyError, TypeError, AttributeError):
        return []


def relay(turn: Turn, event: Event) -> None:
    """One approval for each question, since the window takes their answers one by one."""
    # Nobody reads a headless run's questions, and it would have ended before any answer.
    if not (turn.token and turn.window.attended):
        return
    call_id = identifier(event, "tool_use_id")
    for number, question in enumerate(read_questions(event.get("tool_input"))):
        with suppress(request.Down):
            asked = request.send(turn.token, "ask_question", {"questions": [question]})
            name = json.dumps([TOOL, call_id, number], separators=(",", ":"))
            with Lock():
                if window := Window.load(turn.window.key):
                    window.questions = window.questions | {name: asked["approval_id"]}
                    window.save()


def withdraw_answered(turn: Turn, prompt: str) -> None:
    """The user has written in the window. Unless that names a question, it answers them all."""
    if not turn.window.questions or any(mark in prompt for mark in NOT_TYPED):
        return
    left = dict(turn.window.questions)
    for name, approval_id in turn.window.questions.items():
        if _REPLY_TAG not in prompt or json.dumps(name) in prompt:
            del left[name]
            with suppress(request.Down):  # such as for one that was answered from the queue
                settled = {"text": "It was settled in the window."}
                request.send(turn.token, "cancel_approval", settled, approval_id=approval_id)
    Window.change(turn.window.key, questions=left)
