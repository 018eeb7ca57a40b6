"""`intentd show`"""

import re
from collections.abc import Callable
from typing import TypeVar

import click

from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import Invocation, speaks
from intentd.cli.requests import print_request, show_evidence
from intentd.cli.tasks import print_task
from intentd.client import Client, Refusal, every
from intentd.client.lookup import event_by_id, id_kind, timeline
from intentd.protocol import views
from intentd.protocol.names import fold, nearest
from intentd.text.approvals import approval_card
from intentd.text.hooks import hook_card
from intentd.text.workers import worker_card

T = TypeVar("T")


@click.command()
@click.argument("identifier", metavar="ID", type=p.ANY_ID)
@speaks
def show(session: Invocation, identifier: str) -> None:
    """Show any id in full.

    ID is a task, thread, approval, hook, rule, request, session, evidence or event, or the name of
    a participant or a provider.
    """
    client = session.client()
    match id_kind(identifier):
        case "task":
            print_task(session, client, identifier)
        case "thread":
            events = list(timeline(client, identifier))
            words = "\n".join(map(printing.event_with_receipts, events))
            session.emit(views.Page(events, more=False), words)
        case "hook":
            hook = client.hook(identifier)
            session.emit(hook, hook_card(hook))
        case "approval":
            approval = client.approval(identifier)
            session.emit(approval, approval_card(approval))
        case "request":
            print_request(session, client.request(identifier))
        case "evidence":
            show_evidence(session, identifier)
        case _ if re.fullmatch(r"s-\d+", fold(identifier)):
            from intentd.cli.providers import session_row

            found = client.session(identifier)
            session.emit(found, printing.table([session_row(found)]))
        case _ if re.fullmatch(r"r-\d+", fold(identifier)):
            _show_rule(session, client, fold(identifier))
        case _ if fold(identifier).isdecimal():
            event = event_by_id(client, identifier)
            session.emit(event, printing.event_block(event))
        case _:
            _show_named(session, client, identifier)


def _show_rule(session: Invocation, client: Client, rule_id: str) -> None:
    from intentd.cli.rules import with_its_text

    found = next((each for each in client.rules().items if each.rule_id == rule_id), None)
    if found is None:
        hint = f"If it has ended, `intentd why {rule_id}` says what it was."
        raise Refusal("not_found", f"No rule {rule_id} holds.", hint)
    session.emit(found, with_its_text(found))


def _show_named(session: Invocation, client: Client, name: str) -> None:
    # An id, which is the usual case, need not wait for these.
    from intentd.cli.participants import print_participant
    from intentd.cli.providers import print_provider

    if worker := _if_found(client.worker, name):
        session.emit(worker, worker_card(worker))
    elif participant := _if_found(client.participant, name):
        print_participant(session, client, participant)
    elif provider := _if_found(client.provider, name):
        print_provider(session, provider)
    else:
        known = [each.participant_id for each in every(client.participants)]
        known += (each.provider_id for each in every(client.providers))
        near = nearest(fold(name), known)
        raise Refusal(
            "not_found",
            f"{name[:80]!r} is not an id, a participant or a provider.",
            f"Did you mean `{near}`?"
            if near
            else "Ids look like t-1 (task), a-1 (approval), h-1 (hook) or 17 (event).",
        )


def _if_found(read: Callable[[str], T], name: str) -> T | None:
    try:
        return read(name)
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
        return None
