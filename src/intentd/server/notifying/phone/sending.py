"""Carrying out a phone's plan. Of several brokers, the one that claims a step sends it."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from intentd.kernel.broker import Broker
from intentd.kernel.state import StoredState
from intentd.kernel.transaction import Transaction
from intentd.server.notifying.phone import planning, records
from intentd.server.notifying.phone.ntfy import Ntfy, NtfyError
from intentd.server.notifying.phone.planning import LONGEST_HOLD, Plan, Step
from intentd.server.notifying.phone.records import Phone

# However many commits and pending decisions there are, planning takes little of the broker's time.
_REST_SECONDS = 0.2
_REST_PER_SECOND_OF_PLANNING, _LONGEST_REST_SECONDS = 20, 5
# Waits follow the broker's clock, which also counts the time that the machine sleeps.
_LOOK_SECONDS = 1
# Trying again would not help: the message is malformed, or the server is too old to clear one.
_HOPELESS_TO_PUBLISH, _HOPELESS_TO_CLEAR = (400, 413), (400, 404, 405)

logger = logging.getLogger(__name__)


async def keep_sending(
    broker: Broker, phone: Phone, ntfy: Ntfy, stirred: asyncio.Event, console: str | None
) -> None:
    """Until the phone is turned off or replaced."""
    delay = timedelta(seconds=broker.settings.notifications.delay_seconds)

    def look(state: StoredState) -> Plan | None:
        latest = records.latest(state.db, phone)
        now = broker.clock.now()
        return planning.plan(state, latest, now, delay, console) if latest else None

    while True:
        stirred.clear()
        began = time.monotonic()
        if (plan := await broker.readers.scan(look)) is None:
            return
        if isinstance(plan.next, Step):
            await _take(broker, ntfy, plan, plan.next)
        else:
            rest = (time.monotonic() - began) * _REST_PER_SECOND_OF_PLANNING
            await asyncio.sleep(min(max(_REST_SECONDS, rest), _LONGEST_REST_SECONDS))
            # Another broker's step ends with no event to say so.
            is_held = broker.is_shared and plan.next and plan.next == plan.phone.progress.held_until
            await _wait(broker, stirred, broker.clock.now() if is_held else plan.next)


async def _wait(broker: Broker, stirred: asyncio.Event, until: datetime | None) -> None:
    while not stirred.is_set():
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS if until else None):
                await stirred.wait()
        if until and broker.clock.now() >= until:
            return


async def _take(broker: Broker, ntfy: Ntfy, plan: Plan, step: Step) -> None:
    if not await broker.writer.write(partial(_claim, plan, step)):
        return
    failure = None
    try:
        for message in step.publish:
            await ntfy.publish(message)
        for sequence_id in step.clear:
            await ntfy.delete(plan.phone.topic, sequence_id)
    except NtfyError as error:
        if str(error) != plan.phone.progress.trouble:
            logger.warning("A notice to the phone of %s failed: %s.", plan.phone.person, error)
        if error.status not in (_HOPELESS_TO_CLEAR if step.clear else _HOPELESS_TO_PUBLISH):
            failure = error
    await broker.effects.record(partial(_record, plan, step, failure))


def _claim(plan: Plan, step: Step, transaction: Transaction) -> bool:
    phone, now = plan.phone, transaction.world.now
    if records.latest(transaction.db, phone) != phone:
        return False
    cards = phone.progress.cards | dict([step.card] if step.card else [])
    claimed = replace(phone.progress, cards=cards, held_until=now + LONGEST_HOLD)
    records.put_progress(transaction.db, phone, claimed)
    return True


def _record(plan: Plan, step: Step, failure: NtfyError | None, transaction: Transaction) -> None:
    if (phone := records.latest(transaction.db, plan.phone)) is None:
        return
    progress, now = phone.progress, transaction.world.now
    allowance = plan.quota.allowance(progress, now)
    if failure is None:
        allowance -= len(step.publish) + len(step.clear)
        sent_at = now if step.publish else progress.sent_at
        progress = replace(
            step.settle(progress), sent_at=sent_at, held_until=None, failures=0, trouble=None
        )
    else:
        if step.card and not failure.may_have_arrived and len(step.publish) == 1:
            progress = planning.without_card(step.card[0], progress)
        pause = min(LONGEST_HOLD, timedelta(seconds=2 ** min(progress.failures, 6)))
        progress = replace(
            progress, held_until=now + pause, failures=progress.failures + 1, trouble=str(failure)
        )
    records.put_progress(
        transaction.db, phone, replace(progress, allowance=allowance, counted_at=now)
    )
