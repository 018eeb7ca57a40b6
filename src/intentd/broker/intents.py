"""The road of an intent: limit, recognise a repeat, decide, append."""

from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from intentd.broker.core import Broker
from intentd.broker.presenting import rejection_in
from intentd.broker.transaction import Transaction
from intentd.protocol.facts import Rejection
from intentd.protocol.intents import Intent, Reply, ScheduleHook, new_intent_id
from intentd.protocol.problems import Refusal
from intentd.rules import confinement, machine
from intentd.rules.records import Participant
from intentd.store.log import EventRow, Origin

_canonical = msgspec.json.Encoder(order="sorted").encode


async def send(broker: Broker, sender: Participant, intent: Intent) -> Reply:
    [(event, duplicate)] = await send_together(broker, sender, [intent])
    if event.hook_id and (rejection := rejection_in(event)):
        raise Refusal(**rejection, status=422, hook_id=event.hook_id)
    return _reply(event, duplicate=duplicate)


async def send_together(
    broker: Broker, sender: Participant, intents: Sequence[Intent]
) -> list[tuple[EventRow, bool]]:
    """Each intent's event, and whether it is a repeat. If one is refused, none is stored."""
    broker.rate_limit.charge(sender.name, len(intents))
    broker.attendance.act(sender.name)
    parted, keys = [], []
    for sent in intents:
        screen = broker.screen if type(sent.body) is ScheduleHook else None
        intent = await screen(sent) if screen else sent
        parted.append((intent, origin_of(intent)))
        if chosen_id := intent.envelope.intent_id:
            keys.append((sender.name, chosen_id))
    return await broker.writer.write(partial(_admit_all, sender.name, parted), keys)


def _admit_all(
    name: str, parted: list[tuple[Intent, Origin]], transaction: Transaction
) -> list[tuple[EventRow, bool]]:
    return [_admit(transaction, name, intent, origin) for intent, origin in parted]


def origin_of(intent: Intent) -> Origin:
    """Part the content, which can be erased, from the rest, which is only fingerprinted."""
    envelope = intent.envelope
    body = msgspec.to_builtins(intent.body)
    ruled = {name: body.pop(name) for name in intent.body.RULED if name in body}
    content = {"body": body, "metadata": envelope.metadata} if envelope.metadata else {"body": body}
    fingerprinted = replace(envelope, intent_id=None, metadata=None, body=ruled)
    return Origin(
        intent_id=envelope.intent_id or new_intent_id(),
        digest=sha256(_canonical(fingerprinted)).hexdigest()[:32],
        content=_canonical(content).decode() if body or envelope.metadata else None,
    )


def _admit(
    transaction: Transaction, name: str, intent: Intent, origin: Origin
) -> tuple[EventRow, bool]:
    chosen_id = intent.envelope.intent_id
    if chosen_id and (first := transaction.earlier_intent(name, chosen_id)):
        _require_same(first, origin)
        return first, True
    sender = transaction.state.roster()[name]
    entries = machine.decide(confinement.world_of(transaction.world, sender), sender, intent)
    if rejection := entries[0].facts.rejection:
        entries[0].facts = replace(entries[0].facts, rejection=Rejection(rejection.code))
        words = {"detail": rejection.detail, "hint": rejection.hint}
        content = _as_sent(origin.content) | {"rejection": words}
        origin = replace(origin, content=_canonical(content).decode())
    return transaction.append(entries, origin), False


def _as_sent(content: str | None) -> dict[str, Any]:
    stored: dict[str, Any] = msgspec.json.decode(content) if content else {"body": {}}
    stored.pop("rejection", None)
    return stored


def _require_same(first: EventRow, repeat: Origin) -> None:
    same_content = first.redacted or _canonical(_as_sent(first.content)) == _canonical(
        _as_sent(repeat.content)
    )
    if first.intent_digest != repeat.digest or not same_content:
        raise Refusal(
            "intent_id_reused",
            f"You already used this intent_id for a different intent (event {first.event_id}).",
            "Give every new intent a new intent_id.",
        )


def _reply(row: EventRow, *, duplicate: bool) -> Reply:
    assert row.intent_id
    return Reply(
        event_id=row.event_id,
        intent_id=row.intent_id,
        task_id=row.task_id,
        thread_id=row.thread_id,
        approval_id=row.approval_id,
        hook_id=row.hook_id,
        recipients=row.recipient_names,
        duplicate=duplicate,
    )
