"""Events, and all that they are about, in words. The CLI and the MCP bridge tell them alike."""

from intentd.text.approvals import approval_card, approval_heading, approval_state
from intentd.text.events import event_block, event_text, headline
from intentd.text.gateway import (
    evidence_card,
    provider_card,
    provider_standing,
    request_card,
    request_standing,
)
from intentd.text.hooks import hook_card
from intentd.text.phrases import ago, closed_windows, delivered, globs, names, span, with_text
from intentd.text.tasks import artifact_line, standing, state_of, task_card, task_line, waits_on

__all__ = [
    "ago",
    "approval_card",
    "approval_heading",
    "approval_state",
    "artifact_line",
    "closed_windows",
    "delivered",
    "event_block",
    "event_text",
    "evidence_card",
    "globs",
    "headline",
    "hook_card",
    "names",
    "provider_card",
    "provider_standing",
    "request_card",
    "request_standing",
    "span",
    "standing",
    "state_of",
    "task_card",
    "task_line",
    "waits_on",
    "with_text",
]
