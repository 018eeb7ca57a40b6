"""`intentd request ...`, `evidence ...` and `taint ...`"""

from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli import printing, tool_calls
from intentd.cli.context import Invocation, speaks
from intentd.cli.groups import group
from intentd.client import every
from intentd.protocol import views
from intentd.protocol.gateway import ACTION_WORDS, FINAL_REQUEST_STATUSES, EvidenceStatus, Verdict
from intentd.protocol.gateway_views import Request
from intentd.text.gateway import (
    evidence_card,
    evidence_source,
    request_card,
    request_standing,
    wanted,
)
from intentd.text.quoting import one_line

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


_evidence = click.argument("evidence_id", metavar="EVIDENCE", type=p.EVIDENCE)


@group
def evidence() -> None:
    """Read, release or purge what the firewall has held.

    It is for approvers. Without a terminal, all but `list` need --as owner.
    """


@evidence.command("list")
@click.option("--status", type=p.one_of(EvidenceStatus), help="Default: held.")
@click.option("--all", "everything", is_flag=True, help="Whatever their status.")
@click.option("--provider", type=p.PROVIDER)
@p.limit_option
@speaks
def list_evidence(
    session: Invocation, status: str | None, everything: bool, **filters: Any
) -> None:
    """List what is held and why, without its content."""
    wanted = status or (None if everything else "held")
    page = session.client().list_evidence(status=wanted, order="newest", **filters)
    page.items.reverse()
    rows = [
        (
            printing.bold(each.evidence_id),
            printing.coloured(each.status),
            evidence_source(each),
            printing.coloured(each.verdict),
            one_line(each.reason, 70),
        )
        for each in page.items
    ]
    words = printing.listing(rows, page.more, f"No evidence is {wanted or 'on record'}.")
    step = f"Read one with `intentd evidence show {page.items[-1].evidence_id}`." if rows else ""
    session.emit(page, printing.with_next(words, step))


def show_evidence(session: Invocation, evidence_id: str) -> None:
    """Held content must not reach an agent whose shell speaks as the owner."""
    found = session.client(decides=True).evidence(evidence_id)
    steps = [f"`intentd evidence release {found.evidence_id}` lets it through."] * found.releasable
    if found.status != "purged":
        steps.append(f"`intentd evidence purge {found.evidence_id}` erases it.")
    session.emit(found, lambda: printing.with_next(evidence_card(found), " ".join(steps)))


@evidence.command("show")
@_evidence
@speaks
def show_held(session: Invocation, evidence_id: str) -> None:
    """Show held content as it came, credentials and all."""
    show_evidence(session, evidence_id)


@evidence.command()
@_evidence
@speaks
def release(session: Invocation, evidence_id: str) -> None:
    """Let held content through after all."""
    found = session.client(decides=True).release_evidence(evidence_id)
    then = (
        f"{found.caller} can now read the result of {found.delegation_id}"
        if found.phase == "result"
        else f"{found.delegation_id} goes on"
    )
    session.emit(found, f"{found.evidence_id} is released, and {then}.")


@evidence.command()
@_evidence
@speaks
def purge(session: Invocation, evidence_id: str) -> None:
    """Erase held content for good, from the store and the disk."""
    found = session.client(decides=True).purge_evidence(evidence_id)
    session.emit(found, f"{found.evidence_id} is erased. Its verdict stays in the log.")


@group
def taint() -> None:
    """See which agents have read untrusted output, and clear that."""


@taint.command("list")
@speaks
def list_tainted(session: Invocation) -> None:
    """List tainted agents, each with the source."""
    tainted = [each for each in every(session.client().participants) if each.taint]
    rows = [(printing.bold(each.participant_id), one_line(str(each.taint))) for each in tainted]
    step = (
        "Their side effects need approval, until a cleared context or `intentd taint clear NAME`."
    )
    words = printing.with_next(printing.table(rows), step) if rows else "No agent is tainted."
    session.emit(views.Page(tainted, more=False), words)


@taint.command()
@click.argument("name", type=p.NAME)
@speaks
def clear(session: Invocation, name: str) -> None:
    """Trust an agent again, though what it read is still in its context.

    Without a terminal, say --as owner.
    """
    found = session.client(decides=True).clear_taint(name)
    session.emit(found, f"{found.participant_id} is not tainted, so grants count for it again.")
