"""`intentd open`"""

import click

from intentd.cli.context import Invocation, speaks
from intentd.client import Client


def open_console(client: Client, *, print_only: bool) -> None:
    """Show the console in a browser; failing that, or with `print_only`, print its link."""
    import webbrowser

    link = client.console_link()
    if print_only:
        click.echo(link)
    elif webbrowser.open(link):
        click.echo(f"The console is opening in your browser: {link.partition('/enter?')[0]}")
    else:
        click.echo(f"No browser was found here. This link signs one in, once:\n{link}")


@click.command("open")
@click.option("--print", "print_only", is_flag=True, help="Only print the one-time link.")
@speaks
def open_(session: Invocation, print_only: bool) -> None:
    """Open the console in your browser, signed in.

    Whoever has the link can decide as you. Without a terminal, say who you are: --as owner.
    """
    client = session.client(decides=True)
    if session.json:
        session.emit({"url": client.console_link()}, "")
    else:
        open_console(client, print_only=print_only)
