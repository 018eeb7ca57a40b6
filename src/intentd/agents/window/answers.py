"""A callback's answers, in the form that Claude Code and Codex share."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from intentd.agents.window.callback import Event
    from intentd.agents.window.relay import Answer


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


def decide(answer: Answer | None) -> Event | None:
    if answer is None:
        return None
    refusal = {"behavior": "deny", "message": answer.reason}
    return _for("PermissionRequest", decision={"behavior": "allow"} if answer.allowed else refusal)
