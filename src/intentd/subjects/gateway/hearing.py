"""Recording that an agent has read how its waiting call ended. The same call is then a new one."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.transaction import Transaction
from intentd.protocol.views import Event
from intentd.store.errors import StoreError
from intentd.subjects.gateway.rules import delegations


async def note_items(broker: Broker, reader: Participant, items: Iterable[Event]) -> None:
    """For the items of the reader's own inbox, oldest first."""
    await note(broker, reader, {x.delegation_id: x.event_id for x in items if x.delegation_id})


async def note(broker: Broker, reader: Participant, shown: Mapping[str, int]) -> None:
    """`shown` has, for each request in a reply, the newest of its events that the reply covers."""

    def job(transaction: Transaction) -> None:
        if entries := delegations.heard(transaction.state, reader.name, shown):
            transaction.append(entries)

    if shown and reader.kind == "agent":
        # Reading must work on a full disk. A gate then hands the outcome over once more.
        with suppress(StoreError):
            if await broker.readers.lookup(lambda s: delegations.heard(s, reader.name, shown)):
                await broker.writer.write(job)
