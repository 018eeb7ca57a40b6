"""Decisions: all that waits for the reader, oldest first, so that what is new moves nothing.

A page that is open says in `kept` which cards it has, as in `12 15.18 20.21+`. Each is drawn again
with the same prompts, or says how it ended. Only one that has a `+` may take in further prompts.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import dropwhile
from typing import Any, NamedTuple

from intentd.console import cards, reads
from intentd.console.cards import Card
from intentd.console.visit import Page, Visit
from intentd.kernel import presenting
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol.names import fold
from intentd.protocol.problems import not_found
from intentd.protocol.requests import EXPIRES_SOON, ApprovalQuery, Paging
from intentd.store import log
from intentd.subjects.approvals import reads as approval_reads
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import sees_approval
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Question, Task
from intentd.subjects.tasks.rules.machine import sees_task
from intentd.text import alike

_MOST_CARDS = 50
# With this many event ids in `kept`, an address is still short enough for any proxy.
_MOST_PROMPTS = 500
_MOST_NOTICES = 20
_FILTERS = ("agent", "project", "subject")


class Waiting(NamedTuple):
    """An approval, or a question with its task."""

    event_id: int
    agent: str
    project: str | None
    subject: str
    expires_at: datetime | None
    record: Approval | Question
    task: Task | None = None


class Settled(NamedTuple):
    """A card that the page has, and that no longer waits."""

    event_id: int
    outcome: str


async def show(visit: Visit) -> Page:
    return Page("decisions", await visit.broker.readers.scan(partial(_read, visit)))


async def show_one(visit: Visit) -> Page:
    def look(state: StoredState) -> Card:
        record = state.get(Approval, visit.fields["approval_id"])
        if record is None or not sees_approval(state, visit.reader, record):
            raise not_found("approval", visit.fields["approval_id"])
        return cards.of_approvals(state, visit.reader, [record])

    return Page("decision", {"each": await visit.broker.readers.scan(look)})


def _read(visit: Visit, state: StoredState) -> dict[str, Any]:
    reader = visit.reader
    waiting = sorted(_waiting(state, reader), key=lambda each: each.event_id)
    soon = [e for e in waiting if e.expires_at and e.expires_at - visit.now <= EXPIRES_SOON]
    soon.sort(key=lambda each: (each.expires_at, each.event_id))
    wanted = _wanted(visit)
    chosen = [
        each
        for each in (soon if "soon" in visit.fields else waiting)
        if all(fold(getattr(each, name) or "") == fold(it) for name, it in wanted.items())
    ]
    live, settled = _arranged(visit, state, chosen)
    page = presenting.page(_within_limit(live), _MOST_CARDS, partial(_card, state, reader))
    shown = {event_id for each in page.items for event_id in each.event_ids}
    return _notices(visit, state) | {
        "cards": page.items,
        "settled": settled,
        "total": len(waiting),
        "matching": len(chosen),
        "later": sum(map(len, live[len(page.items) :])),
        "wanted": wanted,
        "choices": {name: _choices(waiting, name, wanted.get(name)) for name in _FILTERS},
        "soon": [each for each in soon if each.event_id not in shown],
    }


def _wanted(visit: Visit) -> dict[str, str]:
    query = visit.query(ApprovalQuery, "project", "subject", requester=visit.fields.get("agent"))
    given = zip(_FILTERS, (query.requester, query.project, query.subject), strict=True)
    return {name: value for name, value in given if value}


def _choices(waiting: list[Waiting], name: str, wanted: str | None) -> list[tuple[str, int, bool]]:
    """Each value of one filter, how many have it, and whether it is chosen."""
    counts = Counter(filter(None, (getattr(each, name) for each in waiting)))
    if wanted and fold(wanted) not in map(fold, counts):
        counts[wanted] = 0
    return [(it, count, fold(it) == fold(wanted or "")) for it, count in sorted(counts.items())]


def _waiting(state: StoredState, reader: Participant) -> Iterator[Waiting]:
    for each in reads.pending_approvals(state, reader):
        yield _of_approval(each)
    for task, asked in task_reads.questions_for(state.db, reader.name):
        yield Waiting(asked.event_id, asked.asker, task.project, "question", None, asked, task)


def _of_approval(it: Approval) -> Waiting:
    return Waiting(it.event_id, it.asker, it.project, it.subject, it.expires_at, it)


def _arranged(
    visit: Visit, state: StoredState, chosen: list[Waiting]
) -> tuple[list[list[Waiting]], list[Settled]]:
    """What each card covers: first those that are kept, and then the rest from `after` on."""
    unplaced = {each.event_id: each for each in chosen}
    live: list[list[Waiting]] = []
    settled: list[Settled] = []
    open_cards: dict[bytes, list[Waiting]] = {}

    def likeness(each: Waiting) -> bytes | None:
        if isinstance(each.record, Approval) and each.subject == "permission":
            return alike.likeness(approval_reads.present(state, each.record))
        return None

    for event_ids, is_open in _kept(visit.fields.get("kept", "")):
        found = [unplaced.pop(n, None) or _gone(state, visit.reader, n) for n in event_ids]
        members = [each for each in found if isinstance(each, Waiting)]
        if not any(map(_waits, members)):
            if outcomes := [_outcome(state, visit.reader, each) for each in found if each]:
                settled.append(Settled(event_ids[0], "; ".join(dict.fromkeys(outcomes))))
        elif len(members) == 1 or len({likeness(e) or e.event_id for e in members}) == 1:
            live.append(members)
            if is_open and (key := likeness(members[0])):
                open_cards[key] = members
        else:  # one of them was redacted
            live += ([each] for each in members if _waits(each))
    kept = len(live)
    for each in unplaced.values():
        key = likeness(each)
        if key in open_cards and len(open_cards[key]) < _MOST_PROMPTS:
            open_cards[key].append(each)
        else:
            live.append([each])
            open_cards |= {key: live[-1]} if key else {}
    return live[:kept] + _from_after(visit, live[kept:]), settled


def _from_after(visit: Visit, rest: list[list[Waiting]]) -> list[list[Waiting]]:
    """The soonest to expire are not in the order of their ids, so they are paged by number."""
    after = visit.query(Paging, "after").after
    if "soon" in visit.fields:
        return rest[after:]
    return [each for each in rest if each[0].event_id > after]


def _kept(told: str) -> Iterator[tuple[list[int], bool]]:
    room = _MOST_PROMPTS + _MOST_CARDS
    for card in re.finditer(r"([0-9]{1,15}(?:\.[0-9]{1,15})*)(\+?)", told):
        event_ids = list(dict.fromkeys(map(int, card[1].split("."))))
        if (room := room - len(event_ids)) < 0:
            return
        yield event_ids, bool(card[2])


def _gone(state: StoredState, reader: Participant, event_id: int) -> Waiting | Settled | None:
    """An approval or a question that has ended, if the reader may see it."""
    row = log.by_id(state.db, event_id)
    approval = state.get(Approval, row.approval_id) if row and row.approval_id else None
    if approval and approval.event_id == event_id and approval.status != "pending":
        return _of_approval(approval) if sees_approval(state, reader, approval) else None
    if row and row.kind == "ask_clarification":
        task = state.require(Task, row.task_id)
        if sees_task(reader, task) and all(each.event_id != event_id for each in task.questions):
            return Settled(event_id, cards.outcome_of_question(state, reader, task, event_id))
    return None


def _waits(each: Waiting) -> bool:
    return isinstance(each.record, Question) or each.record.status == "pending"


def _outcome(state: StoredState, reader: Participant, each: Waiting | Settled) -> str:
    if isinstance(each, Settled):
        return each.outcome
    assert isinstance(each.record, Approval)
    return cards.outcome(state, reader, each.record)


def _within_limit(live: Iterable[list[Waiting]]) -> Iterator[list[Waiting]]:
    room = _MOST_PROMPTS + _MOST_CARDS
    for members in live:
        if (room := room - len(members)) < 0:
            return
        yield members


def _card(state: StoredState, reader: Participant, members: list[Waiting]) -> Card:
    first = members[0]
    if first.task and isinstance(first.record, Question):
        return cards.of_question(state, reader, first.task, first.record)
    records = [each.record for each in members if isinstance(each.record, Approval)]
    return cards.of_approvals(state, reader, records)


def _notices(visit: Visit, state: StoredState) -> dict[str, Any]:
    """The newest of each sort, so that a flood of messages hides no reminder."""
    paging = visit.query(Paging, after=visit.fields.get("before", 0))
    pages = []
    for kinds in (reads.REMINDERS, reads.NEWS):
        rows = reads.unread(state, visit.reader, kinds)
        older = dropwhile(lambda row: 0 < paging.after <= row.event_id, rows)
        pages.append(presenting.page(older, _MOST_NOTICES, partial(presenting.event, state)))
    return {
        "notices": sorted((e for each in pages for e in each.items), key=lambda e: e.event_id),
        "older_notices": max((each.items[-1].event_id for each in pages if each.more), default=0),
    }
