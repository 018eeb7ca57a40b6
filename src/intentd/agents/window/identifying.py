"""Deciding which agent a window is. This reads and writes files, and never calls the broker."""

import os
import socket
from pathlib import Path

from intentd.agent_shell import all_clients, client_named
from intentd.agents.window import processes, pruning
from intentd.agents.window.records import (
    CONTEXT_RESTORED,
    Agent,
    Lock,
    Roll,
    Session,
    Window,
    key_of,
)

_MOST_OTHER_AGENTS = 50
# Where a client keeps its sessions and finds its tools. Keys and other secrets are never recorded.
_PLACES = ("PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


def describe(
    client: str, identifier: object, pid: int, *, session: str, folder: str, attended: bool
) -> Window:
    window = Window(key_of(client, identifier))
    window.client, window.session, window.folder = client, session, folder
    window.pid, window.started, window.attended = pid, processes.started(pid), attended
    return window


def is_open(window: Window) -> bool:
    if not window.started or processes.started(window.pid) != window.started:
        return False
    return not window.port or is_listening(window.port)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def register(window: Window) -> Window:
    """Record the window with its agent.

    A session that we know brings its own agent. Otherwise the window keeps the agent that it had,
    or gets a new one.
    """
    with Lock():
        pruning.start_if_due()
        windows = _drop_closed()
        before = next((each for each in windows if each.key == window.key), None)
        if before and before.session == window.session and Agent.load(before.agent):
            return before
        others = [each for each in windows if each.key != window.key]
        session = Session.load(window.session_key)
        holders = [each for each in others if session and each.agent == session.agent]
        taken = any(_keeps_its_agent(each, window) for each in holders)
        agent = Agent.load(session.agent) if session and not taken else None
        if agent:
            for each in holders:
                each.drop()
        agent = agent or Agent.load(before.agent if before else "") or Agent(os.urandom(8).hex())
        window.agent, window.owed_catch_up = agent.key, True
        window.owed_context = CONTEXT_RESTORED if session else ""
        window.has_callbacks = bool(before and before.has_callbacks)
        _note_last_window(agent, window)
        if window.session:
            if session is None:
                roll = Roll.read()
                roll.sessions += 1
                roll.save()
                session = Session(window.session_key)
                session.serial = roll.sessions
            is_second = taken and any(each.session == window.session for each in holders)
            _note_reader(session, window, is_second=is_second)
        window.save()
        return window


def _drop_closed() -> list[Window]:
    """Drop the records of the windows that have closed, and return the open ones."""
    still_open = []
    for window in Window.every():
        if is_open(window):
            still_open.append(window)
        else:
            window.drop()
    return still_open


def _note_reader(session: Session, window: Window, *, is_second: bool) -> None:
    """A session that is open in two windows stays the first one's."""
    readers = dict.fromkeys(filter(None, [*session.other_agents, session.agent, window.agent]))
    if not is_second:
        session.agent, session.window = window.agent, window.key
    session.other_agents = [key for key in readers if key != session.agent][-_MOST_OTHER_AGENTS:]
    session.save()


def _keeps_its_agent(holder: Window, newcomer: Window) -> bool:
    """Two open windows are two agents. A person's window takes over from a headless run."""
    thread_has_moved = holder.port and newcomer.port and holder.session == newcomer.session
    return not thread_has_moved and (holder.attended or not newcomer.attended)


def _note_last_window(agent: Agent, window: Window) -> None:
    agent.client = window.client
    if window.attended:
        agent.folder = window.folder
        agent.session = window.session or agent.session
        agent.program = processes.program(window.pid, client_named(window.client).program)
        names = (*_PLACES, *filter(None, (each.folder_variable for each in all_clients())))
        agent.environment = {name: os.environ[name] for name in names if name in os.environ}
    agent.save()


def move(window: Window, folder: str) -> None:
    """The window works in another folder from here on, and would be resumed there."""
    from intentd.home import Home

    window.folder = folder
    Window.change(window.key, folder=folder)
    agent = Agent.change(window.agent, folder=folder) if window.attended else None
    if (agent := agent or Agent.load(window.agent)) and agent.name:
        Home().note_folder(agent.name, Path(folder))
