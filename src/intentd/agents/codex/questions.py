"""Codex's question dialog, in the broker's terms and back."""

from collections.abc import Sequence
from typing import Any

from intentd.agents.window.relay import question

METHOD = "item/tool/requestUserInput"


def read_questions(about: dict[str, Any]) -> list[dict[str, Any]]:
    """Empty if the shape is unknown, or if an answer is a secret, which the log would keep."""
    try:
        if any(each.get("isSecret") or "id" not in each for each in about["questions"]):
            return []
        return [question(each["question"], each.get("options")) for each in about["questions"]]
    except (KeyError, TypeError, AttributeError):
        return []


def reply_with(about: dict[str, Any], answers: Sequence[Sequence[str]]) -> dict[str, Any]:
    """With no `answers`, the model reads that none was given."""
    pairs = zip(about["questions"], answers, strict=False)
    return {"answers": {asked["id"]: {"answers": given} for asked, given in pairs}}
