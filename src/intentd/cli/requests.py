"""`intentd request ...`"""

from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli import printing, tool_calls
from intentd.cli.context import Invocation, speaks
from intentd.cli.groups import group
from intentd.protocol.gateway import ACTION_WORDS, FINAL_REQUEST_STATUSES, Verdict
from intentd.protocol.gateway_views import Request
from intentd.text.gateway import request_card, request_standing, wanted

_request = click.argument("request_id", metavar="REQUEST", type=p.REQUEST)
_wait = click.option(
    "--wait", type=p.DURATION, default=0.0, help="Wait this long for it to be approved and done."
)


@group
def request() -> None:
    """Follow, cancel and make requests through the gateway."""


def print_request(session: Invocation, found: Request) -> None:
    if found.status in ("awaiting_approval", "awaiting_release"):
        step = f"An approver reads it with `intentd show {found.approval_id}`, and decides."
    elif found.status not in FINAL_REQUEST_STATUSES:
        step = f"Follow it with `intentd request show {found.delegation_id} --wait 10m`."
    elif found.status != "done":
        step = f"`intentd why {found.delegation_id}` has its whole story."
    else:
        step = ""
    session.emit(found, lambda: printing.with_next(request_card(found), step))


@request.command("list")
@click.option("--provider", type=p.PROVIDER)
@click.option("--session", "session_id", type=p.SESSION)
@click.option("--caller", type=p.NAME)
@click.option("--verdict", type=p.one_of(Verdict), metavar="VERDICT")
@p.limit_option
@speaks
def list_requests(session: Invocation, **filters: Any) -> None:
    """List the newest requests: whether each ran, and its verdict."""
    page = session.client().requests(order="newest", **filters)
    page.items.reverse()
    rows = [
        (
            printing.bold(each.delegation_id),
            printing.local_time(each.created_at),
            each.caller,
            wanted(each),
            ACTION_WORDS[each.action],
            each.standing,
            printing.coloured(each.verdict),
        )
        for each in page.items
    ]
    empty = "No requests. Try `intentd request call PROVIDER TOOL`."
    session.emit(page, printing.listing(rows, page.more, empty))


@request.command()
@_request
@_wait
@speaks
def show(session: Invocation, request_id: str, wait: float) -> None:
    """Show a request with its verdict and its result."""
    print_request(session, session.client().request(request_id, wait=wait))


@request.command()
@_request
@speaks
def cancel(session: Invocation, request_id: str) -> None:
    """Call a request off. If it is running, its provider is told."""
    found = session.client().cancel_request(request_id)
    session.emit(found, request_standing(found))


@request.command()
@click.argument("provider", type=p.PROVIDER)
@click.argument("tool")
@click.argument("words", nargs=-1, type=p.TEXT, metavar="[ARGUMENTS]...")
@click.option("--request-id", metavar="ID", help="Makes the command safe to repeat.")
@_wait
@speaks
def call(
    session: Invocation,
    provider: str,
    tool: str,
    words: tuple[str, ...],
    request_id: str | None,
    wait: float,
) -> None:
    """Call a pinned tool. Exits with 0 only if it gave a result that is no error.

    ARGUMENTS are NAME=VALUE pairs, or one JSON object, or `-` to read that from standard input.
    Without a terminal, say who calls: --as NAME.
    """
    client = session.client(decides=True)
    found = client.call_tool(
        **tool_calls.parse_call(client, provider, tool, words), request_id=request_id
    )
    if wait and found.status not in FINAL_REQUEST_STATUSES:
        found = client.request(found.delegation_id, wait=wait)
    print_request(session, found)
    if found.result is None or found.result.get("isError"):
        raise SystemExit(1)
