"""Keeping a sender and a listener running for each phone."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial

from intentd.console.sign_in import ROOT
from intentd.kernel.broker import Broker, Lifecycle
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.protocol import facts as f
from intentd.protocol.names import OWNER
from intentd.protocol.phone_facts import PhoneSetUp, PhoneTurnedOff
from intentd.server.notifying import news
from intentd.server.notifying.phone import ntfy, presses, records, sending
from intentd.server.notifying.phone.records import Phone, Progress
from intentd.settings import Notifications
from intentd.store.entries import Entry
from intentd.store.errors import StoreError

_RETRY_SECONDS = 5
_CHANGES_PHONES = f.kinds(PhoneSetUp, PhoneTurnedOff, f.TokensRevoked)
# Whatever names an approval is news too.
_NEWS = news.ALERT_KINDS | f.kinds(
    *(f.QuestionAsked, f.QuestionAnswered, f.ParticipantAdopted, f.TaskDeclined, f.LeaseExpired),
    *(f.TaskCompleted, f.TaskFailed, f.TaskCancelled, f.TaskReassigned, f.TaskDropped),
)

logger = logging.getLogger(__name__)


def may_use(settings: Notifications, person: str, server: str) -> bool:
    """Otherwise an invited person could make the broker call any address that it can reach."""
    return person == OWNER or server in settings.phone_servers


class Phones:
    def __init__(self, broker: Broker, console: str | None) -> None:
        self._broker, self._console = broker, console
        # Each of these is by the phone's topic.
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._stirrings: dict[str, asyncio.Event] = {}
        self._deaf: set[str] = set()
        broker.effects.watch(self._follow, lambda entry: entry.facts.KIND in _CHANGES_PHONES)
        broker.after_commit.append(self._after_commit)

    def is_listening(self, phone: Phone) -> bool:
        return phone.topic not in self._deaf

    def _after_commit(self, entries: Sequence[Entry]) -> None:
        if self._stirrings and any(e.approval_id or e.facts.KIND in _NEWS for e in entries):
            for each in self._stirrings.values():
                each.set()

    def _follow(self, state: StoredState) -> None:
        settings = self._broker.settings.notifications
        wanted = {
            each.topic: each
            for each in records.every(state.db)
            if may_use(settings, each.person, each.server)
        }
        for topic in self._tasks.keys() - wanted.keys():
            self._tasks.pop(topic).cancel()
        for topic in wanted.keys() - self._tasks.keys():
            self._tasks[topic] = self._broker.effects.spawn(self._serve(wanted[topic]))

    async def _serve(self, phone: Phone) -> None:
        self._stirrings[phone.topic] = asyncio.Event()
        try:
            while not await self._has_served(phone):
                await asyncio.sleep(_RETRY_SECONDS)
        finally:
            del self._stirrings[phone.topic]
            self._deaf.discard(phone.topic)

    async def _has_served(self, phone: Phone) -> bool:
        """True once the phone is gone. After a failure, the store says where to go on."""
        broker, stirred, is_gone = self._broker, self._stirrings[phone.topic], False
        try:
            async with (
                ntfy.connected(phone.server, phone.token) as server,
                asyncio.TaskGroup() as group,
            ):
                note = partial(self._note_hearing, phone)
                listening = group.create_task(presses.keep_listening(broker, phone, server, note))
                await sending.keep_sending(broker, phone, server, stirred, self._console)
                is_gone = listening.cancel()
        except* StoreError as errors:
            logger.warning("The phone of %s waits: %s", phone.person, errors.exceptions[0])
        except* Exception:
            logger.exception("The phone of %s met a bug", phone.person)
        return is_gone

    def _note_hearing(self, phone: Phone, hears: bool) -> None:
        (self._deaf.discard if hears else self._deaf.add)(phone.topic)


def _start_afresh(broker: Broker, transaction: Transaction) -> None:
    """A restore brings back codes that were used, and the server may still have those presses."""
    for phone in records.every(transaction.db):
        fresh = Progress(
            alerted_through=transaction.head.event_id,
            allowance=phone.progress.allowance,
            counted_at=phone.progress.counted_at,
        )
        records.put_progress(transaction.db, phone, fresh)


lifecycle = Lifecycle(after_restore=_start_afresh)


def attend(broker: Broker, public_url: str | None) -> None:
    """Call it before the broker's effects begin to run."""
    broker.add_part(Phones(broker, public_url and public_url + ROOT))
