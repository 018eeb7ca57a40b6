"""What a phone is to be sent next.

It is worked out afresh from the store each time, so a restart, an outage or another broker needs
no catching up of its own.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from intentd.kernel.state import StoredState
from intentd.server.notifying import news
from intentd.server.notifying.phone import messages, records
from intentd.server.notifying.phone.quota import Quota
from intentd.server.notifying.phone.records import Card, Phone, Progress
from intentd.store import log
from intentd.store.log import COLUMNS, EventRow
from intentd.subjects.approvals.records import Approval
from intentd.subjects.tasks.records import Stake, Task

CODES_LAST = timedelta(days=1)
LONGEST_HOLD = timedelta(minutes=1)

_CARDS_AT_ONCE = 5
_BURST_LASTS = timedelta(minutes=1)
_ALERT_GAP = timedelta(seconds=10)
_MOST_ALERTS_READ = 200


class Step(NamedTuple):
    """Messages to publish or ids to clear, and what `settle` changes once that is done."""

    settle: Callable[[Progress], Progress]
    publish: Sequence[messages.Message] = ()
    clear: Sequence[str] = ()
    # It is stored before it is sent, so that its buttons work the moment that they arrive.
    card: tuple[str, Card] | None = None


class Plan(NamedTuple):
    phone: Phone
    quota: Quota
    # The next step, or else when to look again even if nothing happens.
    next: Step | datetime | None


class _Waiting(NamedTuple):
    event_id: int
    key: str
    since: datetime


# The earliest moment for a step, and how to make it.
_Option = tuple[datetime, Callable[[], Step]]


def plan(
    state: StoredState, phone: Phone, now: datetime, delay: timedelta, console: str | None
) -> Plan:
    sharers = sum(each.server == phone.server for each in records.every(state.db))
    quota, held_until = Quota.of(phone.daily_messages, sharers), phone.progress.held_until
    if held_until and now < held_until <= now + LONGEST_HOLD:  # or the clock has been set back
        return Plan(phone, quota, held_until)
    later = []
    for moment, make in _Planner(state, phone, quota, now, delay, console).options():
        if moment <= now:
            return Plan(phone, quota, make())
        later.append(moment)
    return Plan(phone, quota, min(later, default=None))


def has_expired(card: Card, now: datetime) -> bool:
    return bool(card.answers) and now >= card.sent_at + CODES_LAST


def without_card(key: str, progress: Progress) -> Progress:
    cards = {each: card for each, card in progress.cards.items() if each != key}
    return replace(progress, cards=cards)


def _approves(card: Card) -> bool:
    return any(each.decision == "approved" for each in card.answers.values())


def _delivered(key: str, turns: int, progress: Progress) -> Progress:
    cards = progress.cards
    if key in cards:  # unless it has been answered already
        cards = cards | {key: replace(cards[key], is_delivered=True)}
    return replace(progress, cards=cards, turns_owed=max(0, progress.turns_owed - turns))


def _setting(**fields: Any) -> Callable[[Progress], Progress]:
    return lambda progress: replace(progress, **fields)


def _waiting_for(state: StoredState, person: str) -> list[_Waiting]:
    found = [
        _Waiting(each.event_id, each.approval_id, each.created_at)
        for each in state.find(Approval, status="pending")
        if person in each.approvers
    ]
    for stake in state.find(Stake, participant=person, relation="asked", active=True):
        for each in state.require(Task, stake.task_id).questions:
            if person in each.asked:
                asked_at = log.to_entry(log.require(state.db, each.event_id)).at
                found.append(_Waiting(each.event_id, f"q-{each.event_id}", asked_at))
    return sorted(found)


class _Planner:
    def __init__(
        self,
        state: StoredState,
        phone: Phone,
        quota: Quota,
        now: datetime,
        delay: timedelta,
        console: str | None,
    ) -> None:
        self._state, self._phone, self._progress = state, phone, phone.progress
        self._quota, self._now, self._delay, self._console = quota, now, delay, console
        self._allowance = quota.allowance(phone.progress, now)

    def options(self) -> Iterator[_Option]:
        """The most urgent first."""
        progress, waiting = self._progress, _waiting_for(self._state, self._phone.person)
        keys = {each.key for each in waiting}
        shown = {key: card for key, card in progress.cards.items() if card.is_delivered}
        live = [card for key, card in shown.items() if key in keys and not card.is_used]
        unshown = [each for each in waiting if each.key not in shown]
        grouped = [each for each in unshown if each.event_id <= progress.grouped_through]
        yield from self._alerts()
        yield from self._new(unshown[len(grouped) :], grouped, live)
        if grouped and (progress.turns_owed or not live):
            quiet_at = self._now if progress.turns_owed else self._after(progress.sent_at)
            yield max(quiet_at, self._affords(1)), partial(self._card, grouped[0], turns=1)
        elif grouped and self._phone.may_approve and not any(map(_approves, live)):
            # No press may ever come, since these cards can only be rejected from a phone.
            moment = max(self._spaced(progress.sent_at, _BURST_LASTS), self._affords(1))
            yield moment, partial(self._card, grouped[0])
        # Clearing leaves a part of the allowance for news.
        spare_at = self._affords(1 + self._quota.burst / 4)
        for key, card in progress.cards.items():
            clear = partial(self._clear, key, card)
            if key not in keys or card.is_used:
                yield spare_at, clear
            elif card.answers:  # the decision then counts as one that has no card
                yield max(spare_at, card.sent_at + CODES_LAST), clear
        if progress.shows_summary and not grouped:
            gone = _setting(shows_summary=False, turns_owed=0)
            yield spare_at, lambda: Step(gone, clear=[messages.SUMMARY])

    def _new(
        self, new: list[_Waiting], grouped: list[_Waiting], live: list[Card]
    ) -> Iterator[_Option]:
        """A burst gets a few cards, and one summary for the rest."""
        if not new:
            return
        # A time in the future is from a clock that has since been set back.
        due = [e for e in new if not self._now - self._delay < e.since <= self._now]
        if not due:
            yield new[0].since + self._delay, partial(self._card, new[0])
            return
        recent = sorted((each.sent_at for each in live), reverse=True)[:_CARDS_AT_ONCE]
        room_at = self._after(recent[-1]) if len(recent) == _CARDS_AT_ONCE else self._now
        card = max(room_at, self._affords(1)), partial(self._card, due[0])
        summary = (
            max(self._spaced(self._progress.summary_at, _BURST_LASTS), self._affords(1)),
            partial(self._summary, grouped + due),
        )
        has_one_message_for_many = self._allowance < 2 and len(due) > 1
        yield from (summary, card) if has_one_message_for_many else (card, summary)

    def _alerts(self) -> Iterator[_Option]:
        kinds = sorted(news.ALERT_KINDS)
        rows = self._state.db.rows(
            f"SELECT {COLUMNS} FROM events e WHERE kind IN ({', '.join('?' * len(kinds))}) "
            "AND event_id > ? ORDER BY event_id LIMIT ?",
            (*kinds, self._progress.alerted_through, _MOST_ALERTS_READ),
        )
        entries = [log.to_entry(EventRow._make(row)) for row in rows]
        told = (news.alert(self._state, each) for each in entries if news.is_alert(each))
        if found := [each for each in told if each and self._phone.person in each.to]:
            done = _setting(alerted_through=entries[-1].event_id, alert_at=self._now)
            moment = max(self._spaced(self._progress.alert_at, _ALERT_GAP), self._affords(1))
            yield moment, lambda: Step(done, [messages.alerts(self._phone, self._console, found)])
        elif len(entries) >= _MOST_ALERTS_READ // 4:
            yield self._now, lambda: Step(_setting(alerted_through=entries[-1].event_id))

    def _card(self, waiting: _Waiting, turns: int = 0) -> Step:
        card, sent = messages.card(
            self._state, self._phone, self._console, waiting.key, waiting.event_id, self._now
        )
        return Step(partial(_delivered, waiting.key, turns), sent, card=(waiting.key, card))

    def _summary(self, listed: list[_Waiting]) -> Step:
        event_ids = [each.event_id for each in listed]
        done = _setting(grouped_through=max(event_ids), shows_summary=True, summary_at=self._now)
        return Step(done, [messages.summary(self._state, self._phone, self._console, event_ids)])

    def _clear(self, key: str, card: Card) -> Step:
        return Step(partial(without_card, key), clear=messages.sequence_ids(key, card.parts))

    def _affords(self, count: float) -> datetime:
        return self._quota.reaches(count, self._progress, self._now)

    def _after(self, moment: datetime | None, gap: timedelta = _BURST_LASTS) -> datetime:
        return moment + gap if moment and moment <= self._now else self._now

    def _spaced(self, last: datetime | None, gap: timedelta) -> datetime:
        """While the allowance is low, messages without buttons get only a third of it."""
        long_gap_ends = self._after(last, max(gap, 3 * self._quota.interval))
        return min(long_gap_ends, max(self._after(last, gap), self._affords(self._quota.burst / 2)))
