"""`intentd mcp`"""

import click

from intentd.cli import parameters as p


@click.command()
@click.option("--name", type=p.NEW_NAME, help="Join, or come back, as NAME. Default: a new name.")
@click.option("--role", "roles", multiple=True, metavar="ROLE", help="Default: coder.")
@click.option("--capability", "--cap", "capabilities", multiple=True, metavar="SKILL")
@click.option(
    "--client", type=p.NEW_NAME, default="agent", help="The client that starts this bridge."
)
def mcp(
    name: str | None, roles: tuple[str, ...], capabilities: tuple[str, ...], client: str
) -> None:
    """Run the MCP server through which an agent takes part.

    An agent's client starts it, over stdio.
    """
    from intentd.agents.window.joining import JoinOptions
    from intentd.bridge.caller import callers_for
    from intentd.bridge.server import serve

    callers = callers_for(client, JoinOptions(name, p.split(roles), p.split(capabilities)))
    callers.start()
    serve(callers)
