"""Telling the broker what a window's context holds, since its agent's taint follows from that.

An empty context ends the taint. A conversation that is resumed or forked brings the taint of the
agents that took part in it. The broker must hear of either before the window reads or does anything
more, so whoever is about to act for the window settles what is owed first.
"""

from __future__ import annotations

import time

from intentd import checkouts
from intentd.agent_shell import client_named
from intentd.agents.window import request
from intentd.agents.window.records import (
    CONTEXT_CLEARED,
    CONTEXT_RESTORED,
    Agent,
    Lock,
    Name,
    Roll,
    Session,
    Window,
    key_of,
)

# Stands for the conversation that a fork was made from, when the client does not say which.
UNKNOWN_ORIGIN = "?"

_TRANSCRIPT_SECONDS = 2
_MOST_SOURCES = 50


def note_empty(window: Window) -> None:
    window.owed_context = CONTEXT_CLEARED
    Window.change(window.key, owed_context=CONTEXT_CLEARED)
    Session.change(window.session_key, is_traced=True)


def is_traced(window: Window) -> bool:
    session = Session.load(window.session_key)
    return session is None or session.is_traced


def note_origin(window: Window, origin: str, *, transcript: str = "") -> None:
    """Record which session this one was forked from, if any.

    `transcript` is for a fork whose origin will be known only once that file is written.
    """
    origins = [key_of(window.client, origin)] if origin else []
    with Lock("context"):
        Session.change(window.session_key, is_traced=True, origins=origins, transcript=transcript)
        if origin or transcript:
            window.owed_context = CONTEXT_RESTORED
            Window.change(window.key, owed_context=CONTEXT_RESTORED)


def settle(window: Window, token: str, *, is_acting: bool) -> None:
    """Tell the broker if the window's context was emptied or restored. Raises `request.Down`.

    If the origin of a fork is not known yet, the news stays owed, unless the window `is_acting`:
    then we wait briefly for the origin, and otherwise assume the worst.
    """
    if not window.owed_context:
        return
    if is_acting:
        _await_origin(window)
    with Lock("context"):
        now = Window.load(window.key)
        if now and now.owed_context:
            if now.owed_context == CONTEXT_CLEARED:
                _tell_cleared(now, token)
            elif not _tell_inherited(now, token):
                return
            with Lock():
                latest = Window.load(window.key)
                if latest and latest.session == now.session:
                    latest.owed_context = ""
                    latest.save()
    window.owed_context = ""


def _tell(window: Window, token: str, **fields: object) -> None:
    request.call(token, "POST", "/window/signals", {"signal": "session_started", **fields})
    if window.turn_began:  # the broker has just taken it to be at rest
        request.signal(token, "turn_started")


def _tell_cleared(window: Window, token: str) -> None:
    me = request.call(token, "GET", "/me")
    if not me.get("taint") or _is_shared(window, me["participant_id"]):
        return
    with Lock():
        name = Name.called(me["participant_id"])
        name.cleared_before, name.cleared_in = Roll.read().sessions + 1, window.session_key
        name.save()
    _tell(window, token, context_cleared=True)


def _is_shared(window: Window, name: str) -> bool:
    """Whether another open window acts as this participant, and so still holds its context."""
    from intentd.agents.window.identifying import is_open

    others = (each for each in Window.every() if each.key != window.key)
    return any(_name_of(each.agent) == name and is_open(each) for each in others)


def _name_of(agent_key: str) -> str:
    agent = Agent.load(agent_key)
    return agent.name if agent else ""


def _tell_inherited(window: Window, token: str) -> bool:
    """Name the agents whose taint the session brings. False if its origin is still unknown."""
    session = _traced(window.client, window.session_key)
    if session is None:
        return True
    sources = _sources(session, window) - {(_name_of(window.agent), False)}
    for has_left in (False, True):
        names = sorted(name for name, left in sources if left == has_left)
        for start in range(0, len(names), _MOST_SOURCES):
            some = names[start : start + _MOST_SOURCES]
            _tell(window, token, context_from=some, context_restored=has_left)
    if session.transcript:
        return False
    if session.origins and session.agent == window.agent:  # that agent has their taint from here on
        Session.change(session.key, origins=[])
    return True


def _sources(own: Session, window: Window) -> set[tuple[str, bool]]:
    """Each agent that took part in the session, and whether a clear has since ended its taint."""
    found: set[tuple[str, bool]] = set()
    waiting, seen = [own], {own.key}
    while waiting:
        session = waiting.pop()
        for name in filter(None, map(_name_of, (session.agent, *session.other_agents))):
            found.add((name, session.left_tainted or Name.called(name).has_left(session)))
        is_lost = session is not own and session.transcript and not session.origins
        if is_lost or key_of(window.client, UNKNOWN_ORIGIN) in session.origins:
            found |= {(name, True) for name in _neighbours(window)}
        unseen = (key for key in session.origins if key not in seen)
        waiting += filter(None, (_traced(window.client, key) for key in unseen))
        seen.update(session.origins)
    return found


def _neighbours(window: Window) -> list[str]:
    """The agents whose conversation a fork of unknown origin may be."""

    def repository(folder: str) -> str:
        root = checkouts.worktree(folder) if folder else None
        return checkouts.repository(root) if root else folder

    here = repository(window.folder)
    return [
        agent.name
        for agent in filter(None, map(Agent.load, Roll.read().joined.values()))
        if agent.client == window.client and (not agent.folder or repository(agent.folder) == here)
    ]


def _traced(client_name: str, key: str) -> Session | None:
    """The session, with its origin filled in if its transcript has come to name one."""
    session = Session.load(key)
    if session and session.transcript:
        client = client_named(client_name)
        if origin := client.fork_origin(session.transcript):
            return Session.change(key, origins=[key_of(client.name, origin)], transcript="")
    return session


def _await_origin(window: Window) -> None:
    """The transcript is written a moment after the first prompt, or with some options never."""
    deadline = time.monotonic() + _TRANSCRIPT_SECONDS
    while (session := _traced(window.client, window.session_key)) and session.transcript:
        if time.monotonic() > deadline:
            origins = session.origins or [key_of(window.client, UNKNOWN_ORIGIN)]
            Session.change(session.key, origins=origins, transcript="")
        time.sleep(0.05)
