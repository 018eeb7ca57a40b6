"""Erasing an event's content, from the log and from the disk under it."""

from functools import partial

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.submit import scrub, submit
from intentd.kernel.transaction import Transaction
from intentd.protocol import views
from intentd.protocol.facts import EventRedacted
from intentd.protocol.gateway_facts import ArtifactCreated
from intentd.protocol.problems import Refusal, not_found
from intentd.store import blobs, erasure, log
from intentd.store.entries import Entry
from intentd.store.log import EventRow
from intentd.subjects.gateway.evidence import erase
from intentd.subjects.gateway.records import Delegation, Evidence
from intentd.subjects.gateway.rules import delegations


async def redact(broker: Broker, caller: Participant, event_id: int) -> views.Redaction:
    """Safe to repeat, which finishes the job if scrubbing was cut short."""
    redaction = await submit(
        broker, caller, "redact an event", partial(_erase, caller.name, event_id)
    )
    await scrub(broker)
    return redaction


def _erase(sender: str, event_id: int, transaction: Transaction) -> views.Redaction:
    transaction.flush()
    db = transaction.db
    row = log.by_id(db, event_id)
    while row and row.quotes:  # it only shows another event's content
        row = log.by_id(db, row.quotes)
    if row is None:
        raise not_found("event", event_id)
    if row.content_digest is None:
        raise Refusal(
            "wrong_state",
            f"Event {event_id} ({row.kind}) has no content to erase.",
            "Find the event that holds the text.",
        )
    if row.delegation_id:
        _erase_copies(sender, row, transaction)
    return _erase_one(sender, row, transaction)


def _erase_copies(sender: str, row: EventRow, transaction: Transaction) -> None:
    """What a request brought in is also in its effect, its result and its evidence."""
    db, state = transaction.db, transaction.state
    assert row.delegation_id
    for held in state.find(Evidence, delegation_id=row.delegation_id):
        erase(transaction, sender, held)
    asked = state.require(Delegation, row.delegation_id)
    if entries := delegations.call_off(state, asked, "its content was redacted"):
        transaction.append(entries)
    for each in log.of_delegation(db, row.delegation_id):
        if isinstance(facts := log.to_entry(each).facts, ArtifactCreated):
            blobs.erase(db, facts.sha256)
        if each.plain is not None and each.event_id != row.event_id:
            _erase_one(sender, each, transaction)


def _erase_one(sender: str, row: EventRow, transaction: Transaction) -> views.Redaction:
    db, facts = transaction.db, EventRedacted(event=row.event_id)
    if row.redacted:
        for earlier in map(log.to_entry, log.of_kind(db, facts.KIND)):
            if earlier.facts == facts:
                return views.Redaction(row.event_id, earlier.event_id)
    else:
        erasure.erase_content(db, [row])
    entry = Entry(
        facts=facts,
        sender=sender,
        private=bool(row.private),
        project=row.project,
        task_id=row.task_id,
        thread_id=row.thread_id,
        caused_by=row.event_id,
    )
    return views.Redaction(row.event_id, transaction.append([entry]).event_id)
