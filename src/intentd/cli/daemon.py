"""`intentd serve` and `intentd stop`"""

import os
from collections.abc import Callable
from typing import Any

import click

from intentd.cli.context import Invocation, prints, speaks
from intentd.client import ClientError
from intentd.client import daemon as client_daemon
from intentd.client.project_names import mark_known
from intentd.home import Home
from intentd.remote import login_of

_PEM_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="Default: 7468, or a free one if that is taken. 0 picks a free one.",
)
@click.option(
    "--database",
    metavar="URL",
    envvar="INTENTD_DATABASE",
    help="A postgresql:// URL, which the home then remembers. Default: SQLite, in the home.",
)
@click.option("--host", metavar="ADDRESS", help="Default: 127.0.0.1. Any other takes TLS.")
@click.option("--tls-certificate", type=_PEM_FILE, help="The certificate and its chain, as PEM.")
@click.option("--tls-key", type=_PEM_FILE, help="Its key, as PEM.")
@click.option("--behind-proxy", is_flag=True, default=None, help="A proxy provides TLS.")
@click.option("--public-url", metavar="URL", help="The https:// URL by which others come.")
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), help="json also logs each request."
)
@prints
def serve(session: Invocation, port: int | None, database: str | None, **flags: Any) -> None:
    """Run the broker in the foreground.

    Other commands start it in the background when they need it. To make an option last, put it
    under [server] in config.toml.
    """
    home = Home()
    if database:
        home.use_database(database)

    def announce(url: str) -> None:
        session.emit({"url": url, "pid": os.getpid()}, f"intentd serves {home.path} at {url}")

    run_broker(home, port, announce, **flags)


def run_broker(home: Home, port: int | None, on_ready: Callable[[str], None], **flags: Any) -> None:
    """Serve until told to stop, and start the home's runner whenever that has work."""
    from intentd.runner.starting import Starter
    from intentd.server import daemon
    from intentd.server.listening import CannotServe
    from intentd.settings import SettingsError
    from intentd.store.errors import StoreError

    def ready(url: str) -> None:
        mark_known(home)
        on_ready(url)

    try:
        daemon.serve(home, port, ready, Starter(home), **flags)
    except (CannotServe, SettingsError, StoreError) as error:
        raise ClientError(str(error)) from None


@click.command()
@speaks
def stop(session: Invocation) -> None:
    """Stop the broker, once it has finished the requests in hand."""
    home, elsewhere = Home(), os.environ.get("INTENTD_URL", "").strip()
    if not elsewhere and (login := login_of(home.path)):
        raise ClientError(f"This home uses the broker at {login.urls[0]}; stop it where it runs.")
    if not elsewhere and not client_daemon.is_locked(home):
        session.emit({"stopped": False}, "No broker is running.")
        return
    client_daemon.accept_as_it_is(home)
    pid = session.client().shut_down().pid
    if not elsewhere:
        client_daemon.await_stop(home, pid)
    session.emit({"stopped": True, "pid": pid}, "The broker has stopped.")
