"""Dropping the records of agents long gone.

It reads every record, so it runs once a day in a process of its own, for which nobody waits.
"""

import time
from pathlib import Path

from intentd.agents.window import processes
from intentd.agents.window.records import (
    Agent,
    Ledger,
    Lock,
    Name,
    Session,
    Window,
    home_folder,
    place,
)

KEPT_SECONDS = 90 * 24 * 3600

_EVERY_SECONDS = 24 * 3600


def start_if_due() -> None:
    """The caller holds the lock of the records."""
    stamp = Path(place("pruned"))
    if not stamp.exists():
        stamp.touch()
    elif abs(time.time() - stamp.stat().st_mtime) >= _EVERY_SECONDS:
        stamp.touch()
        processes.start_detached(__spec__.name, home_folder())


def prune() -> None:
    """Each drop is decided again under the lock, since windows open meanwhile."""
    names = set()
    for agent in Agent.every():
        if _is_spent(agent):
            with Lock():
                is_in_use = any(window.agent == agent.key for window in Window.every())
                if not is_in_use and _is_spent(Agent.load(agent.key) or agent):
                    agent.drop()
                    continue
        names.add(Name.called(agent.name).key)
    for session in filter(_is_orphaned, Session.every()):
        with Lock():
            if _is_orphaned(Session.load(session.key) or session):
                session.drop()
    for name in Name.every():
        if name.key not in names and _is_old(name):
            name.drop()
    for ledger in Ledger.every():
        if Session.load(ledger.key) is None:
            ledger.drop()


def _is_old(record: Agent | Session | Name) -> bool:
    return time.time() - record.saved_at() > KEPT_SECONDS


def _is_spent(agent: Agent) -> bool:
    return not agent.token or _is_old(agent)


def _is_orphaned(session: Session) -> bool:
    """A fork that never joined is kept for the taint that it would bring if it were resumed."""
    brings_taint = session.origins or session.transcript or session.other_agents
    return Agent.load(session.agent) is None and (not brings_taint or _is_old(session))


if __name__ == "__main__":
    prune()
