"""What each client must be told so that it reaches us. Install writes it; doctor checks it."""

from typing import NamedTuple

SERVER_NAME = "intentd"
# An unlisted tool. Calling it tells a bridge of a Codex thread that it serves.
INTRODUCTION = "introduce_window"


class Callback(NamedTuple):
    """One entry of a client's `hooks`. Without a `matcher` it runs for every tool."""

    event: str
    matcher: str | None
    timeout_seconds: int


# A dialog can block for as long as the user is away. JavaScript's timers end at 24 days.
PROMPT_SECONDS = 14 * 24 * 3600

CALLBACKS: dict[str, tuple[Callback, ...]] = {
    "claude-code": (
        Callback("SessionStart", None, 15),
        Callback("UserPromptSubmit", None, 15),
        Callback("PreToolUse", "Write|Edit|MultiEdit|NotebookEdit", 15),
        Callback("PermissionRequest", None, PROMPT_SECONDS),
        Callback("PostToolUse", None, 15),
        Callback("PostToolUseFailure", None, 15),
        Callback("SubagentStart", None, 15),
        Callback("SubagentStop", None, 15),
        Callback("Stop", None, 15),
        Callback("SessionEnd", None, 3),
    ),
    "codex": (
        Callback("SessionStart", None, 15),
        Callback("UserPromptSubmit", None, 15),
        Callback("PreToolUse", "apply_patch", 15),
        Callback("PermissionRequest", None, PROMPT_SECONDS),
        Callback("PostToolUse", None, 15),
        Callback("Stop", None, 15),
        Callback("SessionEnd", None, 3),
    ),
}
