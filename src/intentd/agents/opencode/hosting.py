"""Which window each session of OpenCode 2's service works for.

The service's bridge, gates and shells are told only a session, so the plugin has this written down.
"""

from __future__ import annotations

from intentd.agents.opencode import CLIENT
from intentd.agents.window.records import Host, Lock, Window, key_of

_MOST_SESSIONS = 500


def run_id(conversation: str) -> str:
    """A turn that no window has is a headless run, which the plugin names like this."""
    return f"run-{conversation}"


def screens() -> list[str]:
    """The sockets at which windows say which sessions they show. Version 1's have none."""
    inboxes = (each.inbox for each in Window.every() if each.client == CLIENT.name and each.inbox)
    return [f"{inbox.removesuffix('inbox')}screen" for inbox in inboxes]


def likely_caller(folder: str) -> Window | None:
    """Of this folder's windows, the one whose turn began last, or else the one last heard of."""
    from intentd.agents.window.identifying import is_open

    here = (each for each in Window.every() if (each.client, each.folder) == (CLIENT.name, folder))
    return max(filter(is_open, here), key=lambda it: (it.turn_began, it.saved_at()), default=None)


def note_sessions(pid: int, conversation: str, sessions: list[str], window: Window) -> None:
    from intentd.agents.window import processes

    with Lock():
        for ended in (each for each in Host.every() if processes.started(each.pid) != each.started):
            ended.drop()
        key = key_of(CLIENT.name, pid)
        host = Host.load(key) or Host(key)
        host.pid, host.started = pid, processes.started(pid)
        earlier = [each for each in host.sessions.items() if each[0] not in sessions]
        noted = [(each, [conversation, window.key, window.agent]) for each in sessions]
        host.sessions = dict([*earlier, *noted][-_MOST_SESSIONS:])
        host.save()


def end_stray_run(conversation: str, window: Window | None) -> None:
    """A tab that worked on after its window became another agent was a run of its own."""
    run = Window.load(key_of(CLIENT.name, run_id(conversation)))
    if run and not (window and window.key == run.key):
        run.drop()
