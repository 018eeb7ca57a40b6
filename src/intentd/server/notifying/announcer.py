"""Passing news on, without ever holding up a commit."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from intentd.kernel.broker import Broker
from intentd.kernel.state import StoredState
from intentd.server.notifying import desktop, news, webhooks
from intentd.settings import Webhook
from intentd.store.entries import Entry
from intentd.store.errors import StoreError

# More than this at once would bury the screen, and the inbox has them all.
_MOST_AT_ONCE = 10
_MOST_WAITING = 1000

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


async def _show(
    broker: Broker, word: Callable[[StoredState, Entry], tuple[str, str] | None], entry: Entry
) -> bool:
    if words := await broker.readers.lookup(lambda state: word(state, entry)):
        await asyncio.to_thread(desktop.show, *words)
    return bool(words)


async def _ask(broker: Broker, entry: Entry) -> bool:
    def look(state: StoredState) -> str | None:
        decision = news.decision(state, entry)
        return decision.text if decision and news.any_local(state, decision.to) else None

    if text := await broker.readers.lookup(look):
        await asyncio.to_thread(desktop.show, text, "Decide it with `intentd open`.")
    return bool(text)


async def _post(broker: Broker, webhook: Webhook, entry: Entry) -> bool:
    decision = await broker.readers.lookup(lambda state: news.decision(state, entry))
    if decision is None or (webhook.people and not {*webhook.people} & {*decision.to}):
        return False
    await webhooks.post(webhook, decision)
    return True


@asynccontextmanager
async def announcing(broker: Broker) -> AsyncIterator[None]:
    settings = broker.settings.notifications
    for_decisions = partial(
        _Channel, news.asks_for_a_decision, delay_seconds=settings.delay_seconds
    )
    channels = [for_decisions(partial(_post, broker, each)) for each in settings.webhooks]
    if settings.desktop and desktop.is_available():
        channels.append(for_decisions(partial(_ask, broker)))
        channels.append(_Channel(news.is_reminder, partial(_show, broker, news.reminder)))
        channels.append(_Channel(news.is_failure, partial(_show, broker, news.failure)))
    broker.after_own_commit += (channel.after_commit for channel in channels)
    running = [asyncio.create_task(channel.run()) for channel in channels]
    try:
        yield
    finally:
        for task in running:
            task.cancel()
