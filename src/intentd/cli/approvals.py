"""`intentd approvals`, `approve`, `reject` and `approval ...`"""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli import printing, several
from intentd.cli.context import Invocation, speaks
from intentd.cli.groups import group
from intentd.cli.rules import made_words
from intentd.client import Client, Refusal, every
from intentd.client.lookup import id_kind
from intentd.protocol import views
from intentd.protocol.facts import Subject
from intentd.protocol.gateway import ACTION_WORDS
from intentd.protocol.intents import Decision, GrantScope, Reply
from intentd.protocol.names import fold
from intentd.protocol.requests import MAX_PAGE_ITEMS, ApprovalStatus
from intentd.text.approvals import approval_card, approval_state
from intentd.text.phrases import closed_windows, names
from intentd.text.queue import queue_lines

_approval = click.argument("approval_id", metavar="APPROVAL", type=p.APPROVAL)
_note = click.argument("text", nargs=-1, type=p.TEXT)


@click.command()
@click.option("--status", type=p.one_of(ApprovalStatus), help="Default: pending.")
@click.option("--all", "everything", is_flag=True, help="Whatever their status.")
@click.option("--agent", "--from", "requester", type=p.NAME, help="Only those that it asks for.")
@p.project_filter
@click.option("--subject", type=p.one_of(Subject))
@p.limit_option
@speaks
def approvals(
    session: Invocation, status: str | None, everything: bool, limit: int, **filters: Any
) -> None:
    """Show pending approvals, with all that each one asks. Identical prompts share a card."""
    wanted = status or (None if everything else "pending")
    # What waits is decided oldest first; of what is over, the newest matter.
    is_queue = wanted == "pending"
    listing = partial(session.client().approvals, status=wanted, **filters)
    page = listing(order="oldest" if is_queue else "newest", limit=limit)
    if is_queue:
        found = list(islice(every(listing), MAX_PAGE_ITEMS)) if page.more else page.items
        lines = queue_lines(found, limit)
    else:
        page.items.reverse()
        lines = [approval_card(each) for each in page.items]
        lines += ["There are older ones; raise --limit."] * page.more
    waiting = [each for each in page.items if each.status == "pending"]
    if pending := next((each.approval_id for each in waiting if not each.questions), None):
        lines.append(printing.dim(f"Decide with `intentd approve {pending}` or `intentd reject`."))
    if asked := next((each.approval_id for each in waiting if each.questions), None):
        lines.append(printing.dim(f"Answer with `intentd answer {asked} ANSWER`."))
    none = f"No {wanted + ' ' if wanted else ''}approvals{' match' * any(filters.values())}."
    session.emit(page, "\n".join(lines) or none)


def _not_an_approval(client: Client, typed: str, decision: Decision) -> Refusal:
    """A task may wait on several approvals, so the refusal names them and decides none."""
    meant = [
        each.approval_id
        for each in every(client.approvals, status="pending")
        if fold(typed) in (each.task_id, each.delegation_id)
    ]
    hint = "No decision on it is pending. `intentd approvals` shows those that are."
    if meant:
        verb = "approve" if decision == "approved" else "reject"
        hint = f"It waits on {names(meant)}: `intentd {verb} {meant[0]}`."
    return Refusal("not_found", f"{fold(typed)} is a {id_kind(typed)}, not an approval.", hint)


def _decide(
    session: Invocation,
    first_id: str,
    decision: Decision,
    text: tuple[str, ...],
    grant: GrantScope | None = None,
    always: dict[str, Any] | None = None,
) -> None:
    client = session.client(decides=True)

    def decide(approval_id: str, note: str | None) -> tuple[Any, str | Callable[[], str]]:
        if id_kind(approval_id) in ("task", "request"):
            raise _not_an_approval(client, approval_id, decision)
        if grant or always is not None:  # the rule made of an earlier one may have settled it
            found = client.approval(approval_id)
            if found.rules and found.status == decision:
                return found, f"{found.approval_id} is {approval_state(found)}."
        if always is not None:
            made = client.approve_always(approval_id, text=note, **always)
            return made, f"{made.settled[0]} is approved.\n{made_words(made, but=made.settled[0])}"
        reply = client.respond_approval(approval_id, decision, note, grant=grant)
        return reply, lambda: _decided(reply, client.approval(approval_id), grant)

    several.for_each(session, p.APPROVAL, first_id, text, decide)


def _decided(reply: Reply, approval: views.Approval, grant: GrantScope | None) -> str:
    told = f"; {names(reply.recipients)} will hear" if reply.recipients else ""
    if approval.status == "approved" and "commit" in approval.shown:
        return f"{reply.approval_id} is approved. `intentd task wait {reply.task_id}` sees it land."
    if reply.closed_windows:
        told += f", but {closed_windows(reply.closed_windows)}"
    return f"{reply.approval_id} is {approval.status}{told}.{_consequence(approval, grant)}"


def _consequence(decided: views.Approval, grant: GrantScope | None) -> str:
    approved, asked = decided.status == "approved", decided.delegation_id
    name = decided.shown.get("provider_id")
    if decided.subject == "provider":
        return f" {name} " + ("takes calls again." if approved else "stays in quarantine.")
    if decided.subject == "evidence":
        result = "is released" if approved else "stays held"
        return f" The call {ACTION_WORDS[decided.shown['action']]}. The result of {asked} {result}."
    if decided.subject == "worker" and grant:
        return (
            " Agents in this project may now start workers, until `intentd worker revoke-grants`."
        )
    if decided.subject != "tool_call":
        return ""
    if not approved:
        return f" {asked} will not run."
    granted = f"\nIt is granted for the {grant}, until `intentd provider revoke-grants {name}`."
    return f" The broker runs it once: `intentd request show {asked}`." + granted * bool(grant)


@click.command()
@_approval
@_note
@click.option("--always", is_flag=True, help="Also make the standing rule that its card shows.")
@click.option(
    "--grant",
    type=p.one_of(GrantScope),
    help="Allow this tool again without asking, until its descriptor changes; or workers in this "
    "project.",
)
@p.rule_options
@speaks
def approve(
    session: Invocation,
    approval_id: str,
    text: tuple[str, ...],
    grant: GrantScope | None,
    always: bool,
    **reach: Any,
) -> None:
    """Approve one or several, with an optional note.

    Without a terminal, say who decides: --as owner.
    """
    if always and grant:
        raise click.UsageError("Give --always or --grant, not both.")
    if not always and any(reach.values()):
        raise click.UsageError("That option is about a rule, so it goes with --always.")
    _decide(session, approval_id, "approved", text, grant, reach if always else None)


@click.command()
@_approval
@_note
@speaks
def reject(session: Invocation, approval_id: str, text: tuple[str, ...]) -> None:
    """Reject one or several, with an optional note. A rejected result goes back to work.

    Without a terminal, say who decides: --as owner.
    """
    _decide(session, approval_id, "rejected", text)


@group
def approval() -> None:
    """Ask for an approval, wait for one, or withdraw it."""


@approval.command()
@click.argument("title", nargs=-1, required=True, type=p.TEXT)
@p.details_option
@click.option("--task", "task_id", type=p.TASK, help="If you hold it, it is blocked meanwhile.")
@click.option("--to", multiple=True, type=p.TARGET, help="Default: role:approver.")
@click.option("--ttl", "ttl_seconds", type=p.DURATION, help="Default: the policy's.")
@p.intent_id_option
@speaks
def request(session: Invocation, title: tuple[str, ...], **fields: Any) -> None:
    """Ask for a decision."""
    reply = session.client().request_approval(" ".join(title), **fields)
    session.emit(reply, f"{reply.approval_id} awaits {names(reply.recipients)}.")


@approval.command()
@_approval
@_note
@speaks
def cancel(session: Invocation, approval_id: str, text: tuple[str, ...]) -> None:
    """Withdraw an approval that you asked for."""
    client = session.client()

    def withdraw(each: str, note: str | None) -> tuple[Reply, str]:
        reply = client.cancel_approval(each, note)
        return reply, f"{reply.approval_id} is cancelled."

    several.for_each(session, p.APPROVAL, approval_id, text, withdraw)


@approval.command()
@_approval
@click.option("--timeout", type=p.DURATION, default="1h", show_default=True)
@speaks
def wait(session: Invocation, approval_id: str, timeout: float) -> None:
    """Wait for a decision. Exits with 0 only if it is approved."""
    outcome = session.client().approval(approval_id, wait=timeout)
    session.emit(outcome, approval_card(outcome))
    if outcome.status != "approved":
        raise SystemExit(1)
