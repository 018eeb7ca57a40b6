"""The one road by which anything that a participant asks for reaches the writer."""

from collections.abc import Callable, Sequence
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from intentd.kernel.broker import Broker
from intentd.kernel.presenting import rejection_in
from intentd.kernel.records import Participant
from intentd.kernel.rights import require_keeper, require_owner, require_user
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.protocol.facts import MessageSent, Rejection
from intentd.protocol.intents import Intent, Reply, new_intent_id
from intentd.protocol.problems import Refusal
from intentd.store.errors import StoreError
from intentd.store.log import EventRow, Origin

_canonical = msgspec.json.Encoder(order="sorted").encode
T = TypeVar("T")

# It raises a Refusal unless the sender may do the action, which is named for the refusal's words.
Right = Callable[[State, Participant, str], None]

# Stands for whoever has only the join token, or an invitation's code.
STRANGER = Participant(name="", event_id=0, kind="agent")

_NOTHING: tuple[str, ...] = ()


class _Ready(NamedTuple):
    """`origin` is of the intent with its credentials `masked`, and `as_sent` of the original."""

    intent: Intent
    origin: Origin
    as_sent: Origin
    masked: tuple[str, ...]


def the_owner(state: State, sender: Participant, action: str) -> None:
    require_owner(sender, action)


def a_user(state: State, sender: Participant, action: str) -> None:
    require_user(sender, action)


def keeper_of(*names: str) -> Right:
    """The owner, or the person whose agents these are."""

    def require(state: State, sender: Participant, action: str) -> None:
        for name in names:
            require_keeper(state, sender, name, action)

    return require


def anyone(state: State, sender: Participant, action: str) -> None:
    """Every sender may submit it, and the job's own rules decide."""


async def submit(
    broker: Broker,
    sender: Participant,
    action: str,
    job: Callable[[Transaction], T],
    *,
    may: Right = the_owner,
    cost: int = 1,
    confined: bool = True,
    intent_keys: Sequence[tuple[str, str]] = (),
) -> T:
    """Run `job` in the next commit, on behalf of `sender`.

    Unless a command says otherwise, it is for the owner alone, it counts towards the sender's rate
    limit, and its `transaction.world` has only what the sender may see.
    """
    if cost:
        broker.rate_limit.charge(sender.name, cost)

    def run(transaction: Transaction) -> T:
        may(transaction.state, sender, action)
        if confined and sender.confined_to:
            return transaction.run_confined(sender, job)
        return job(transaction)

    return await broker.writer.write(run, intent_keys)


async def send(broker: Broker, sender: Participant, intent: Intent) -> Reply:
    [(event, reply)] = await send_together(broker, sender, [intent])
    if event.hook_id and (rejection := rejection_in(event)):
        raise Refusal(**rejection, status=422, hook_id=event.hook_id)
    return reply


async def send_together(
    broker: Broker, sender: Participant, intents: Sequence[Intent]
) -> list[tuple[EventRow, Reply]]:
    """Each intent's event and reply. If one is refused, none is stored."""
    broker.rate_limit.charge(sender.name, len(intents))  # before the checks, which cost too
    broker.attendance.act(sender.name)
    ready, keys = [], []
    for sent in intents:
        origin = origin_of(sent)
        intent, masked = sent, _NOTHING
        for screen in broker.screens:
            if origin.content:
                intent, found = await screen(intent, origin.content)
                masked += found
        ready.append(
            _Ready(intent, origin if intent is sent else origin_of(intent), origin, masked)
        )
        if chosen_id := intent.envelope.intent_id:
            keys.append((sender.name, chosen_id))
    job = partial(_admit_all, broker, sender.name, ready)
    return await submit(broker, sender, "send intents", job, may=anyone, cost=0, intent_keys=keys)


def _admit_all(
    broker: Broker, name: str, ready: list[_Ready], transaction: Transaction
) -> list[tuple[EventRow, Reply]]:
    admitted = []
    for intent, origin, as_sent, masked in ready:
        chosen_id = intent.envelope.intent_id
        first = transaction.earlier_intent(name, chosen_id) if chosen_id else None
        if first and not _is_same(first, origin):
            # It may have been stored by a release whose checks did not see this credential.
            if not _is_same(first, as_sent):
                raise _reused(first)
            masked = _NOTHING
        event = first or _admit(transaction, name, intent, origin)
        admitted.append((event, _reply(broker, transaction, event, first is not None, masked)))
    return admitted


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


def written(body: dict[str, Any]) -> Origin:
    """The content of an event that no intent caused."""
    return Origin(content=_canonical({"body": body}).decode() if body else None)


def _admit(transaction: Transaction, name: str, intent: Intent, origin: Origin) -> EventRow:
    sender = transaction.state.roster()[name]
    entries = transaction.rulebook.decide(transaction.world, sender, intent)
    if rejection := entries[0].facts.rejection:
        entries[0].facts = replace(entries[0].facts, rejection=Rejection(rejection.code))
        words = {"detail": rejection.detail, "hint": rejection.hint}
        content = _stored_content(origin.content) | {"rejection": words}
        origin = replace(origin, content=_canonical(content).decode())
    return transaction.append(entries, origin)


def _stored_content(content: str | None) -> dict[str, Any]:
    stored: dict[str, Any] = msgspec.json.decode(content) if content else {"body": {}}
    stored.pop("rejection", None)
    return stored


def _is_same(first: EventRow, repeat: Origin) -> bool:
    same_content = first.redacted or _canonical(_stored_content(first.content)) == _canonical(
        _stored_content(repeat.content)
    )
    return first.intent_digest == repeat.digest and same_content


def _reused(first: EventRow) -> Refusal:
    return Refusal(
        "intent_id_reused",
        f"You already used this intent_id for a different intent (event {first.event_id}).",
        "Give every new intent a new intent_id.",
    )


def _reply(
    broker: Broker,
    transaction: Transaction,
    row: EventRow,
    duplicate: bool,
    masked: tuple[str, ...],
) -> Reply:
    assert row.intent_id
    roster, recipients = transaction.state.roster(), row.recipient_names
    return Reply(
        event_id=row.event_id,
        intent_id=row.intent_id,
        task_id=row.task_id,
        thread_id=row.thread_id,
        approval_id=row.approval_id,
        hook_id=row.hook_id,
        recipients=recipients,
        duplicate=duplicate,
        closed_windows=tuple(
            [name for name in recipients if broker.attendance.is_closed(roster[name])]
        ),
        kept=row.kind == MessageSent.KIND and msgspec.json.decode(row.facts).get("kept", False),
        masked=masked,
    )


async def scrub(broker: Broker) -> None:
    try:
        await broker.scrubber.scrub()
    except StoreError as error:
        raise Refusal(
            "store_unavailable",
            f"The content is erased, but traces may be left on disk. {error}",
            "Clear that. The broker keeps trying, and repeating this shows when they are gone.",
        ) from error
