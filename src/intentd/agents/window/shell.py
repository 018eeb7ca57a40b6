"""Whether a command runs in the shell of an agent's window."""

import os
from pathlib import Path

from intentd.agent_shell import agent_variable, has_clients
from intentd.agents.window.callback import CLIENTS
from intentd.agents.window.records import Session, Window, home_folder, key_of


def enclosing_window() -> Window | None:
    """A client started from another's shell inherits its variables, so the nearest one wins."""
    found = [window for window in (_codex(), _claude_code(), _opencode()) if window]
    if len(found) > 1:
        from intentd.agents.window.processes import ancestors

        by_pid = {window.pid: window for window in found}
        # Codex's sandbox hides every ancestor, which is why it comes first.
        return next((by_pid[pid] for pid in ancestors() if pid in by_pid), found[0])
    return found[0] if found else None


def sign_of_agent() -> str | None:
    """Why this process may be an agent's, in words, even if its window is not known."""
    from intentd.agents.window import processes

    if enclosing_window():
        return "it runs in an agent's window"
    windows = (each for each in Window.every() if each.client in CLIENTS and each.session)
    clients = {each.pid for each in windows if processes.started(each.pid) == each.started}
    if (variable := agent_variable()) and (clients or has_clients(Path(home_folder()))):
        return f"{variable} is set"
    if clients and not clients.isdisjoint(processes.ancestors()):
        return "an agent's client started it"
    return None


def may_be_subagent(window: Window) -> bool:
    if window.client == "codex":
        return os.environ.get("CODEX_THREAD_ID", "") not in ("", window.session)
    if window.client == "opencode":
        return bool(os.environ.get("INTENTD_OPENCODE_ASIDE"))
    return bool(window.subagents)


def _by_session(client: str, session_id: str) -> Window | None:
    session = Session.load(key_of(client, session_id)) if session_id else None
    window = Window.load(session.window) if session else None
    return window if window and session and window.agent == session.agent else None


def _codex() -> Window | None:
    """A subagent has a thread of its own, in the session of the thread that a window shows."""
    ids = (os.environ.get(name, "") for name in ("CODEX_THREAD_ID", "CODEX_SESSION_ID"))
    return next(filter(None, (_by_session("codex", each) for each in ids)), None)


def _claude_code() -> Window | None:
    session_id, pid = os.environ.get("CLAUDE_CODE_SESSION_ID", ""), os.environ.get("CLAUDE_PID")
    window = Window.load(key_of("claude-code", pid)) if pid else None
    if window and window.session == session_id:
        return window
    return _by_session("claude-code", session_id)


def _opencode() -> Window | None:
    identifier = os.environ.get("INTENTD_OPENCODE_WINDOW")
    return Window.load(key_of("opencode", identifier)) if identifier else None
