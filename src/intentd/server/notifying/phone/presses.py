"""Hearing a phone's buttons. Each broker listens, and a code works for the first that hears it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.submit import a_user, origin_of, submit
from intentd.kernel.transaction import Transaction
from intentd.protocol.intents import Envelope, Intent, RespondApproval
from intentd.protocol.problems import Refusal
from intentd.server.notifying.phone import planning, records
from intentd.server.notifying.phone.ntfy import Ntfy, NtfyError
from intentd.server.notifying.phone.records import Phone
from intentd.store import tokens

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1, 30

logger = logging.getLogger(__name__)


async def keep_listening(
    broker: Broker, phone: Phone, ntfy: Ntfy, note_hearing: Callable[[bool], None]
) -> None:
    """It starts with all that the server still has, since a code that was used does nothing."""
    since, pause_seconds, trouble = "all", _FIRST_PAUSE_SECONDS, None
    while True:
        try:
            async with aclosing(ntfy.listen(phone.answer_topic, since)) as events:
                async for event in events:
                    if event.event == "message":
                        await _hear(broker, phone, tokens.hash_of(event.message.strip()))
                        since = event.id
                    elif event.event == "open":
                        note_hearing(True)
                    elif event.event == "keepalive":  # so the connection has lasted
                        pause_seconds, trouble = _FIRST_PAUSE_SECONDS, None
        except NtfyError as error:
            if trouble != str(error):
                logger.warning("The phone of %s cannot be heard: %s.", phone.person, error)
            trouble = str(error)
        finally:
            note_hearing(False)
        await asyncio.sleep(pause_seconds)
        pause_seconds = min(2 * pause_seconds, _LONGEST_PAUSE_SECONDS)


def _key_of(phone: Phone, code_hash: str) -> str | None:
    cards = phone.progress.cards.items()
    return next((key for key, card in cards if code_hash in card.answers), None)


async def _hear(broker: Broker, phone: Phone, code_hash: str) -> None:
    def presser(state: StoredState) -> Participant | None:
        latest = records.latest(state.db, phone)
        return state.roster()[phone.person] if latest and _key_of(latest, code_hash) else None

    await asyncio.sleep(0)  # so that a flood of junk cannot keep the loop
    # Junk must not take the writer's time.
    if person := await broker.readers.lookup(presser):
        job = partial(_press, phone, code_hash)
        await submit(broker, person, "decide by phone", job, may=a_user, cost=0)


def _press(listened_for: Phone, code_hash: str, transaction: Transaction) -> None:
    """A press uses up all the codes of its card, even if the decision is then refused."""
    phone, world = records.latest(transaction.db, listened_for), transaction.world
    if phone is None or (key := _key_of(phone, code_hash)) is None:
        return
    progress, card = phone.progress, phone.progress.cards[key]
    if planning.has_expired(card, world.now):
        return
    answer = card.answers[code_hash]
    if card.parts == 1:  # the app has cleared it
        progress = planning.without_card(key, progress)
    else:
        used = replace(card, answers={}, is_used=True)
        progress = replace(progress, cards=progress.cards | {key: used})
    turns = progress.turns_owed + progress.shows_summary
    # The press may have counted towards the same quota.
    progress = replace(progress, turns_owed=turns, allowance=progress.allowance - 1)
    records.put_progress(transaction.db, phone, progress)
    body = RespondApproval(decision=answer.decision, digest=card.digest, via="phone")
    if answer.choice is not None:
        body.answers = ((answer.choice,),)
    intent = Intent(Envelope(kind=body.KIND, approval_id=key), body)
    person = transaction.state.roster()[phone.person]
    try:
        entries = transaction.rulebook.decide(world, person, intent)
    except Refusal:
        return
    transaction.append(entries, origin_of(intent))
