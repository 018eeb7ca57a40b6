"""Claude Code's question dialog, in the broker's terms and back."""

from collections.abc import Sequence
from typing import Any

from intentd.agents.window.relay import question


def read_questions(tool_input: dict[str, Any]) -> list[dict[str, Any]]:
    """Empty if the input has a shape that we do not know."""
    try:
        return [
            question(each["question"], each.get("options"), multiple=each.get("multiSelect"))
            for each in tool_input["questions"]
        ]
    except (KeyError, TypeError, AttributeError):
        return []


def with_answers(tool_input: dict[str, Any], answers: Sequence[Sequence[str]]) -> dict[str, Any]:
    """The input with which the tool runs once its dialog has been answered."""
    pairs = zip(tool_input["questions"], answers, strict=True)
    return tool_input | {"answers": {asked["question"]: ", ".join(given) for asked, given in pairs}}
