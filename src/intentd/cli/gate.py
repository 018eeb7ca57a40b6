"""`intentd gate`"""

import click

from intentd.cli import parameters as p


@click.command()
@click.argument("provider", type=p.NEW_NAME)
@click.option("--name", type=p.NEW_NAME, help="Speak as NAME. Default: as the window's agent.")
@click.option(
    "--client", type=p.NEW_NAME, default="agent", help="The client that starts this gate."
)
def gate(provider: str, name: str | None, client: str) -> None:
    """Serve what PROVIDER has pinned over MCP, behind the firewall.

    An agent's client starts it, over stdio. `intentd provider import` sets that up.
    """
    from intentd.gate.server import serve

    serve(provider, client, name)
