"""Whether a command runs in the shell of an agent's window."""

import os

from intentd.agent_shell import (
    CLIENT_NAMES,
    WORKER_VARIABLE,
    AgentClient,
    agent_variable,
    all_clients,
    has_clients,
)
from intentd.agents.window.records import Host, RunningWorker, Session, Window, home_folder, key_of


def enclosing_window() -> Window | None:
    """A client started from another's shell inherits its variables, so the nearest one wins."""
    clients = sorted(all_clients(), key=lambda client: not client.hides_ancestors)
    found = [window for window in map(_window_of, clients) if window]
    if len(found) > 1:
        from intentd.agents.window.processes import ancestors

        by_pid = {window.pid: window for window in found}
        # With no ancestor in sight, the nearest is a client that hides them, which comes first.
        return next((by_pid[pid] for pid in ancestors() if pid in by_pid), found[0])
    return found[0] if found else None


def note_enclosing_worker() -> None:
    """Codex starts its MCP servers with hardly any variables, so ours may have to be put back."""
    running = {} if WORKER_VARIABLE in os.environ else {e.key: e for e in RunningWorker.every()}
    if running:
        from intentd.agents.window import processes

        for pid in processes.ancestors():
            if (worker := running.get(str(pid))) and worker.started == processes.started(pid):
                os.environ[WORKER_VARIABLE] = worker.name
                return


def sign_of_agent() -> str | None:
    """Why this process may be an agent's, in words, even if its window is not known."""
    from intentd.agents.window import processes

    if WORKER_VARIABLE in os.environ:
        return "a worker runs it"
    if enclosing_window():
        return "it runs in an agent's window"
    windows = (each for each in Window.every() if each.client in CLIENT_NAMES and each.session)
    running: list[Window | Host] = [*windows, *Host.every()]
    clients = {each.pid for each in running if processes.started(each.pid) == each.started}
    if (variable := agent_variable()) and (clients or has_clients(home_folder())):
        return f"{variable} is set"
    if clients and not clients.isdisjoint(processes.ancestors()):
        return "an agent's client started it"
    return None


def may_be_subagent(window: Window) -> bool:
    own = (client for client in all_clients() if client.name == window.client)
    return bool(window.subagents) or any(each.is_subagent_shell(window.session) for each in own)


def _window_of(client: AgentClient) -> Window | None:
    if hosted := os.environ.get(client.hosted_session_variable or ""):
        return next(filter(None, (host.window_of(hosted) for host in Host.every())), None)
    identifier = client.window_id()
    sessions = [os.environ.get(name, "") for name in client.session_variables]
    window = Window.load(key_of(client.name, identifier)) if identifier else None
    if window and (not sessions or window.session in sessions):
        return window
    return next(filter(None, (_by_session(client.name, each) for each in sessions)), None)


def _by_session(client: str, session_id: str) -> Window | None:
    session = Session.load(key_of(client, session_id)) if session_id else None
    window = Window.load(session.window) if session else None
    return window if window and session and window.agent == session.agent else None
