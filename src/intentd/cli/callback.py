"""`intentd callback`, for the help. A client's call is taken in `__main__`, before click loads."""

import click

from intentd.agent_shell import CLIENT_NAMES
from intentd.agents.window.callback import run


@click.command()
@click.argument("client", type=click.Choice(CLIENT_NAMES))
def callback(client: str) -> None:
    """Take one event from an agent's client, as JSON on stdin.

    The client runs this; `intentd install` sets that up. With the broker down, or with input that
    it does not know, it prints nothing and exits 0.
    """
    run(client)
