"""Whether this process may be an agent's, in which case it must not speak as a person."""

import json
import os
from pathlib import Path

# Clients set these for the commands that their models run.
_MARKS = (
    *("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_PID"),
    *("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
    *("CODEX_CI", "INTENTD_OPENCODE_WINDOW", "OPENCODE", "OPENCODE_PID"),
    *("GEMINI_CLI", "CURSOR_AGENT", "AI_AGENT"),
)

INSTALL_RECORD = "installed.json"


def agent_variable() -> str | None:
    """The name of a variable that shows an agent's client above this process."""
    # An editor's extension sets CLAUDECODE in the user's own terminals too, along with its port.
    in_editor = "CLAUDE_CODE_SSE_PORT" in os.environ
    names = _MARKS if in_editor else (*_MARKS, "CLAUDECODE")
    return next((name for name in names if os.environ.get(name)), None)


def has_clients(home: Path) -> bool:
    """Whether `intentd install` has connected a client to this home."""
    try:
        return bool(json.loads((home / INSTALL_RECORD).read_bytes())["sites"])
    except (FileNotFoundError, NotADirectoryError):
        return False
    except (ValueError, KeyError, TypeError):  # it does not say which, but an install wrote it
        return True


def may_be_agent(home: Path) -> bool:
    """A home with no client has no agent to mistake for its user, so any shell may try it out."""
    return agent_variable() is not None and has_clients(home)
