"""Erasing the bulk of old events, a few at a time, so that other writes go on meanwhile."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from intentd.kernel.broker import Broker
from intentd.kernel.delivery import is_acked
from intentd.kernel.records import Participant
from intentd.kernel.rights import require_owner
from intentd.kernel.state import StoredState
from intentd.kernel.submit import scrub, submit
from intentd.kernel.transaction import Transaction
from intentd.protocol import change_facts as c
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.protocol.pruning import Amount, Bulk, Pruned, Pruning
from intentd.store import blobs, erasure, log
from intentd.store.entries import Entry
from intentd.store.log import EventRow
from intentd.subjects.approvals.records import Approval
from intentd.subjects.gateway import evidence
from intentd.subjects.gateway.records import Delegation, Evidence
from intentd.subjects.tasks.records import Task

_IDS_PER_STEP = 20_000
_MOST_PER_STEP = 200
_MOST_BYTES_PER_STEP = 1024 * 1024

_BULK: dict[str, Bulk] = {
    g.VerdictIssued.KIND: "results",
    g.MessageJudged.KIND: "results",
    f.PermissionRequested.KIND: "prompts",
    c.ChangeInspected.KIND: "diffs",
    c.ChangeChecked.KIND: "checks",
    c.ChangeQuestioned.KIND: "checks",
    f.ChangeReturned.KIND: "checks",
}


class _Old(NamedTuple):
    """An event's content, or the result that the firewall held in its place."""

    event_id: int
    bulk: Bulk
    size_bytes: int
    evidence_id: str | None


async def step(broker: Broker, caller: Participant, asked: Pruning) -> Pruned:
    require_owner(caller, "prune the store")
    found, pruned = await broker.readers.scan(partial(_look, asked))
    if found and not asked.dry_run:
        # It is free, since one command takes many steps.
        await submit(broker, caller, "prune the store", partial(_erase, caller.name, found), cost=0)
    if not asked.dry_run and (found or pruned.through == pruned.last):
        await scrub(broker)
    return pruned


def _look(asked: Pruning, state: StoredState) -> tuple[list[_Old], Pruned]:
    last = log.last_before(state.db, asked.before)
    through = min(last, asked.after + _IDS_PER_STEP)
    found: list[_Old] = []
    erased: dict[Bulk, Amount] = defaultdict(Amount)
    for row in log.of_kinds(state.db, list(_BULK), asked.after, through):
        for old in _bulk_of(state, row, asked):
            found.append(old)
            erased[old.bulk] += Amount(1, old.size_bytes)
        total = sum(erased.values(), Amount())
        if total.count >= _MOST_PER_STEP or total.size_bytes >= _MOST_BYTES_PER_STEP:
            through = row.event_id
            break
    return found, Pruned(erased=dict(erased), through=through, last=last)


def _bulk_of(state: StoredState, row: EventRow, asked: Pruning) -> Iterator[_Old]:
    entry, bulk = log.to_entry(row), _BULK[row.kind]
    evidence_id = getattr(entry.facts, "evidence_id", None)
    # A clock that was set back can put a young event among old ones.
    if (
        (row.plain is not None or evidence_id)
        and entry.at < asked.before
        and _is_spent(state, entry)
    ):
        if content := row.content:
            yield _Old(row.event_id, bulk, len(content.encode()), None)
        held = state.get(Evidence, evidence_id) if evidence_id else None
        if (
            held
            and held.event_id == row.event_id
            and (data := blobs.get(state.db, held.evidence_id))
        ):
            yield _Old(row.event_id, bulk, len(data), held.evidence_id)


def _is_spent(state: StoredState, entry: Entry) -> bool:
    """Whether it is bulk, and nobody has yet to read or decide it. That never becomes false."""
    match entry.facts:
        case g.VerdictIssued(phase="request"):
            return False
        case g.VerdictIssued() | g.MessageJudged():
            asked = state.require(Delegation, entry.delegation_id)
            is_awaited = asked.caller in entry.recipients and not (
                asked.heard
                or state.roster()[asked.caller].retired
                or is_acked(state, asked.caller, entry.event_id)
            )
            return not (asked.live or is_awaited)
        case f.PermissionRequested():
            return state.require(Approval, entry.approval_id).status != "pending"
        case f.ChangeReturned(fault=fault) if fault != "check":
            return False  # it has a reviewer's findings, or the names of a few files
    return state.require(Task, entry.task_id).is_final


def _erase(sender: str, found: list[_Old], transaction: Transaction) -> None:
    transaction.flush()
    db, erased = transaction.db, []
    for old in found:
        if old.evidence_id:
            evidence.erase(
                transaction, sender, transaction.state.require(Evidence, old.evidence_id)
            )
        elif not (row := log.require(db, old.event_id)).redacted:
            erased.append(row)
    if erased:
        erasure.erase_content(db, erased)
        facts = f.ContentPruned(count=len(erased), events=tuple(row.event_id for row in erased))
        transaction.append([Entry(facts=facts, sender=sender, private=True)])
