"""`intentd provider login` and `logout`. The browser is here, and the tokens stay in the broker."""

import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qs, urlsplit

import click

from intentd.cli import parameters as p
from intentd.cli.context import Invocation, speaks
from intentd.client import Client, ClientError
from intentd.protocol.gateway_views import Provider
from intentd.text.quoting import one_line

_WAIT_SECONDS = 600
_PAGE = b"intentd has had the answer. You can close this page, and go back to the terminal.\n"


def sign_in(
    client: Client, name: str, *, port: int = 0, use_browser: bool = True, **registration: Any
) -> Provider:
    """It takes whichever comes first: the browser itself, or its last address, pasted."""
    import webbrowser

    redirects: queue.Queue[str] = queue.Queue()
    with _listening(port, redirects) as (redirect_uri, expect):
        address = client.begin_login(name, redirect_uri, **registration)
        expect.update(parse_qs(urlsplit(address).query).get("state", ()))
        click.echo(
            f"Sign in to {name} at this address:\n\n  {one_line(address)}\n\n"
            "If your browser is on another machine, it ends at a page that does not load. "
            "Paste that page's address here.",
            err=True,
        )
        if use_browser:  # a browser in the terminal returns only when it is closed
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        redirected_to = _first_redirect(redirects)
    return client.finish_login(name, redirected_to)


def _first_redirect(redirects: "queue.Queue[str]") -> str:
    """It polls, since a thread that was left reading would take the answer to a later question."""
    import select
    import time

    inputs, gives_up_at = [sys.stdin], time.monotonic() + _WAIT_SECONDS
    while redirects.empty():
        if time.monotonic() > gives_up_at:
            raise ClientError("The sign-in was not finished in ten minutes.")
        if select.select(inputs, [], [], 0.05)[0]:
            if not (line := sys.stdin.readline()):
                inputs = []
            elif line.strip():
                return str(line.strip().strip("<>\"'"))
    return redirects.get()


@contextmanager
def _listening(port: int, redirects: "queue.Queue[str]") -> Iterator[tuple[str, set[str]]]:
    """Gives its address, and a set for the `state` to expect. Any page could call it otherwise."""
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    expected: set[str] = set()

    class Callback(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if not expected.intersection(parse_qs(urlsplit(self.path).query).get("state", ())):
                return self.send_error(404)
            self.send_response(200)
            self.send_header("content-type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(_PAGE)
            return redirects.put(self.path)

        def log_message(self, format: str, *args: Any) -> None:
            pass  # the address holds the code

    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Callback)
    except OSError as error:
        raise ClientError(f"Cannot listen on port {port}: {error.strerror}.") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            # A client that was registered by hand most often has this name in its address.
            host = "localhost" if port else "127.0.0.1"
            yield f"http://{host}:{server.server_port}/callback", expected
        finally:
            server.shutdown()


def _secret(variable: str) -> str:
    if variable not in os.environ:
        raise ValueError("It names no variable that is set here.")
    return os.environ[variable]


@click.command()
@click.argument("name", type=p.PROVIDER)
@click.option("--no-browser", is_flag=True, help="Only print the address to open.")
@click.option(
    "--scope", "scopes", multiple=True, metavar="SCOPE", help="Default: what it asks for."
)
@click.option("--client-id", metavar="ID", help="Of a client that you have registered with it.")
@click.option(
    "--client-secret-env",
    "client_secret",
    type=p.Typed("VARIABLE", _secret),
    help="The variable that holds that client's secret.",
)
@click.option("--client-metadata-url", metavar="URL", help="A document that describes the client.")
@click.option(
    "--port", type=click.IntRange(1, 65535), help="Be sent back to http://localhost:PORT/callback."
)
@speaks
def login(
    session: Invocation,
    name: str,
    no_browser: bool,
    port: int | None,
    scopes: tuple[str, ...],
    **registration: Any,
) -> None:
    """Sign in to a server that uses OAuth.

    The broker keeps the tokens and refreshes them. No agent sees them.
    """
    if registration["client_secret"] and not registration["client_id"]:
        raise click.UsageError("--client-secret-env goes with --client-id.")
    found = sign_in(
        session.client(decides=True),
        name,
        port=port or 0,
        use_browser=not no_browser,
        scopes=[scope for each in scopes for scope in each.replace(",", " ").split()],
        **registration,
    )
    lines = [f"Signed in to {found.provider_id}."]
    if found.reason and found.state != "READY":
        lines.append(f"It is {found.state}: {one_line(found.reason)}.")
    elif not found.descriptor_hash:
        lines.append(f"Choose what it may do: `intentd provider pin {found.provider_id}`.")
    session.emit(found, "\n".join(lines))


@click.command()
@click.argument("name", type=p.PROVIDER)
@speaks
def logout(session: Invocation, name: str) -> None:
    """Erase its OAuth tokens. Its pins are kept."""
    found = session.client(decides=True).log_out_of(name)
    session.emit(found, f"Signed out of {found.provider_id}.")
