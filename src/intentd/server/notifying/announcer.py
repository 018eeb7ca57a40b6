"""Passing news on, without ever holding up a commit."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from intentd.kernel.broker import Broker
from intentd.kernel.state import StoredState
from intentd.server.notifying import chats, desktop, news, webhooks
from intentd.server.notifying.phone import service as phones
from intentd.settings import Chat, Webhook
from intentd.store.entries import Entry
from intentd.store.errors import StoreError

# More than this at once would bury the screen, and the inbox has them all.
_MOST_AT_ONCE = 10
_MOST_WAITING = 1000

_Wording = Callable[[StoredState, Entry], news.Notice | None]

logger = logging.getLogger(__name__)


class _Channel:
    """Each has its own queue, so that a slow one delays no other."""

    def __init__(
        self,
        wants: Callable[[Entry], bool],
        tell: Callable[[Entry], Awaitable[bool]],
        delay_seconds: float = 0,
    ) -> None:
        self._wants, self._tell, self._delay_seconds = wants, tell, delay_seconds
        self._waiting: asyncio.Queue[tuple[float, list[Entry]]] = asyncio.Queue(_MOST_WAITING)

    def after_commit(self, entries: Sequence[Entry]) -> None:
        if wanted := [entry for entry in entries if self._wants(entry)]:
            due = asyncio.get_running_loop().time() + self._delay_seconds
            with suppress(asyncio.QueueFull):
                self._waiting.put_nowait((due, wanted))

    async def run(self) -> None:
        told_in_a_row = 0
        while True:
            due, entries = await self._waiting.get()
            if (early_seconds := due - asyncio.get_running_loop().time()) > 0:
                await asyncio.sleep(early_seconds)
            for entry in entries:
                try:
                    if told_in_a_row < _MOST_AT_ONCE:
                        told_in_a_row += await self._tell(entry)
                except StoreError as error:
                    logger.warning("A notification was lost: %s", error)
                except Exception:  # such as from a proxy's setting; the next may still get through
                    logger.exception("A notification was lost")
            if self._waiting.empty() or early_seconds > 1:
                told_in_a_row = 0


async def _show(broker: Broker, word: _Wording, entry: Entry) -> bool:
    def look(state: StoredState) -> news.Notice | None:
        notice = word(state, entry)
        return notice if notice and news.any_local(state, notice.to) else None

    if notice := await broker.readers.lookup(look):
        await asyncio.to_thread(desktop.show, notice.title, notice.body)
    return bool(notice)


async def _send(broker: Broker, chat: Chat, word: _Wording, entry: Entry) -> bool:
    notice = await broker.readers.lookup(lambda state: word(state, entry))
    if notice is None or not {*chat.people} & {*notice.to}:
        return False
    await chats.send(chat.url, notice)
    return True


async def _post(broker: Broker, webhook: Webhook, entry: Entry) -> bool:
    decision = await broker.readers.lookup(lambda state: news.decision(state, entry))
    if decision is None or (webhook.people and not {*webhook.people} & {*decision.to}):
        return False
    await webhooks.post(webhook, decision)
    return True


@asynccontextmanager
async def announcing(broker: Broker, public_url: str | None) -> AsyncIterator[None]:
    phones.attend(broker, public_url)
    settings = broker.settings.notifications
    for_decisions = partial(
        _Channel, news.asks_for_a_decision, delay_seconds=settings.delay_seconds
    )
    channels = [for_decisions(partial(_post, broker, each)) for each in settings.webhooks]
    for chat in settings.chats:
        channels.append(for_decisions(partial(_send, broker, chat, news.what_is_asked)))
        channels.append(_Channel(news.is_alert, partial(_send, broker, chat, news.alert)))
    if settings.desktop and desktop.is_available():
        channels.append(for_decisions(partial(_show, broker, news.what_is_asked)))
        channels.append(_Channel(news.is_reminder, partial(_show, broker, news.alert)))
        channels.append(_Channel(news.is_failure, partial(_show, broker, news.alert)))
    broker.after_own_commit += (channel.after_commit for channel in channels)
    running = [asyncio.create_task(channel.run()) for channel in channels]
    try:
        yield
    finally:
        for task in running:
            task.cancel()
