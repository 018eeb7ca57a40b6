"""Telling a busy window when its next tool call should ask for a notice."""

import asyncio
from contextlib import suppress

from intentd.kernel.broker import Broker
from intentd.kernel.state import StoredState
from intentd.kernel.waiters import WAKES, inbox_topic, tokens_topic
from intentd.subjects.waking.rules import stops
from intentd.subjects.waking.signals import plan_for

# Time alone can release an item that a brake or another's turn at an offer holds back.
_LOOK_AGAIN_SECONDS = 1.0


async def await_news(broker: Broker, name: str, seconds: float) -> None:
    """Return once the signal `tool_finished` might do more than show that the window is at work."""
    attendance = broker.attendance
    # Nobody waits for this request, so it can arrive after the end of the turn that sent it.
    if attendance.presence(name) != "online":
        return
    attendance.request_began(name)
    attendance.request_ended(name)
    attendance.work(name)

    def is_due(state: StoredState) -> bool:
        plan = plan_for(broker, broker.world(state), state, name, "tool_result")
        return bool(plan.entries or stops.recover(state, name))

    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    with broker.waiters.listening(inbox_topic(name), tokens_topic(name), WAKES) as news:
        while not (news.is_set() or broker.waiters.closing) and loop.time() < deadline:
            if await broker.readers.lookup(is_due):
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_LOOK_AGAIN_SECONDS, deadline - loop.time())):
                    await news.wait()
