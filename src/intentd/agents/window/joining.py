"""Giving a window's agent its name and token."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from intentd.agents.window import context, request
from intentd.agents.window.connecting import given_token, join_in
from intentd.agents.window.records import Agent, Lock, Name, Window
from intentd.client import Client, ClientError, Refusal, Unreachable
from intentd.client.base import Connection
from intentd.client.broker_start import ensure_broker
from intentd.home import Home, read_token
from intentd.remote import full_name


class JoinOptions(NamedTuple):
    """What the bridge's command line asks for."""

    name: str | None = None
    roles: Sequence[str] = ()
    capabilities: Sequence[str] = ()


def joined(
    window: Window, options: JoinOptions, connection: Connection, *, is_acting: bool = True
) -> Agent:
    """The window's agent, with a token that the broker has just accepted."""
    if connection.get("start_broker", True):
        ensure_broker()
    if (agent := _if_accepted(window, options, connection)) is None:
        with Lock("join"):
            agent = _if_accepted(window, options, connection) or _join(window, options, connection)
    if window.folder:
        Home().note_folder(agent.name, Path(window.folder))
    try:
        context.settle(window, agent.token, is_acting=is_acting)
    except request.Down as error:
        raise Unreachable(f"The broker does not answer ({error}).") from None
    return agent


def _database_mark() -> str:
    """A new database comes with a new join token."""
    return hashlib.sha256((read_token(Home().join_token) or "").encode()).hexdigest()[:16]


def _accepts(token: str, connection: Connection) -> bool:
    try:
        with Client(token, **connection) as client:
            return client.me().kind == "agent"
    except Refusal as refusal:
        if refusal.code != "unauthenticated":
            raise
        return False


def _if_accepted(window: Window, options: JoinOptions, connection: Connection) -> Agent | None:
    agent = Agent.load(window.agent)
    if agent is None or not agent.token:
        return None
    if given := given_token():
        return agent if agent.token == given else None
    if options.name and full_name(Home().path, options.name) != agent.name:
        return None
    if _accepts(agent.token, connection):
        return agent
    reissued = read_token(Home().saved_token(agent.name))
    if reissued and reissued != agent.token and _has_its_name(agent):
        return Agent.change(agent.key, token=reissued) if _accepts(reissued, connection) else None
    return None


def _has_its_name(agent: Agent) -> bool:
    """A new store, or a restored one, gives out again the names that it does not know."""
    if agent.joined != _database_mark():
        return False
    latest = Agent.load(Name.called(agent.name).agent)
    return latest is None or latest.key == agent.key or latest.token == agent.token


def _earlier_name(window: Window, options: JoinOptions) -> str | None:
    """A store restored from before the agent joined has this free. After a revocation it is not."""
    earlier = Agent.load(window.agent)
    if not (earlier and earlier.token and earlier.joined == _database_mark()) or given_token():
        return None
    if options.name:
        return earlier.name if full_name(Home().path, options.name) == earlier.name else None
    return earlier.name if _has_its_name(earlier) else None


def _join(window: Window, options: JoinOptions, connection: Connection) -> Agent:
    if earlier := _earlier_name(window, options):
        options = options._replace(name=earlier)
    try:
        with join_in(Path(window.folder), window.client, *options, connection) as client:
            called = client.name
    except Refusal as refusal:
        if not (earlier and refusal.code == "name_taken"):
            raise
        # Joining again under another name would undo what the owner decided.
        revoked = f"The owner has revoked the token of {earlier}, which this window is."
        raise ClientError(revoked) from None
    with Lock():
        agent = Agent.load(window.agent) or Agent(window.agent)
        agent.name, agent.token, agent.joined = called, client.token or "", _database_mark()
        agent.save()
        name = Name.called(agent.name)
        name.agent = agent.key
        name.save()
    return agent
