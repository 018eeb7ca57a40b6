"""How a bridge or a gate gets a client of the broker."""

import os
from collections.abc import Sequence
from pathlib import Path

from intentd.agent_shell import WORKER_VARIABLE
from intentd.client import Client, ClientError
from intentd.client.base import Connection
from intentd.client.project import branch_of, project_of
from intentd.home import Home

CONNECTION: Connection = {"retry_seconds": 3}


def given_token() -> str:
    return Home().given_token()


def given_agent(connection: Connection) -> Client:
    """The holder of INTENTD_TOKEN. A user's own token, inherited from their shell, is refused."""
    client = Client(**connection)
    if client.me().kind != "agent":
        client.close()
        raise ClientError("INTENTD_TOKEN is a person's token, and a model may not speak with it.")
    return client


def join_in(
    folder: Path,
    client: str,
    name: str | None,
    roles: Sequence[str] = (),
    capabilities: Sequence[str] = (),
    connection: Connection = CONNECTION,
) -> Client:
    """Join as an agent that works in `folder`, or act as the agent that INTENTD_TOKEN names."""
    if given_token() or WORKER_VARIABLE in os.environ:
        return given_agent(connection)
    return Client.join(
        name,
        roles=roles,
        capabilities=capabilities,
        project=project_of(folder, Home()),
        client=client,
        branch=branch_of(folder),
        **connection,
    )


def join_by_pull(
    client: str, name: str | None, roles: Sequence[str] = (), capabilities: Sequence[str] = ()
) -> Client:
    """Join as an agent that has no known window, and works in the current folder."""
    agent = join_in(Path.cwd(), client, name, roles, capabilities)
    agent.folder = Path.cwd()
    Home().note_folder(agent.name, agent.folder)
    return agent


def background_client(token: str | None) -> Client:
    """Work that nobody asked for must not bring back a broker that was stopped on purpose."""
    return Client(token, start_broker=False, retry_seconds=0)
