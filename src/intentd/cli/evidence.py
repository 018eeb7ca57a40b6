"""`intentd evidence ...` and `intentd taint ...`"""

from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import Invocation, speaks
from intentd.cli.groups import group
from intentd.client import every
from intentd.protocol import views
from intentd.protocol.gateway import EvidenceStatus
from intentd.text.gateway import evidence_card, evidence_source
from intentd.text.quoting import one_line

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
    """What was kept from an agent must not reach it through its shell, in the owner's name."""
    found = session.client(decides=True).evidence(evidence_id)
    steps = [f"`intentd evidence release {found.evidence_id}` lets it through."] * found.releasable
    if found.status != "purged":
        steps.append(f"`intentd evidence purge {found.evidence_id}` erases it.")
    session.emit(found, lambda: printing.with_next(evidence_card(found), " ".join(steps)))


@evidence.command()
@_evidence
@speaks
def show(session: Invocation, evidence_id: str) -> None:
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
