"""Recording that an agent was handed untrusted content, and clearing that."""

from intentd.kernel.broker import Broker
from intentd.kernel.exposure import Exposure
from intentd.kernel.records import Participant
from intentd.kernel.transaction import Transaction
from intentd.protocol import views
from intentd.subjects.gateway.rules import taint
from intentd.subjects.participants import commands


async def hand_over(broker: Broker, name: str, shown: Exposure) -> None:
    """Call this before the reply leaves, so that the taint is stored before the agent can act."""

    def job(transaction: Transaction) -> None:
        if entries := taint.hand_over(transaction.state, name, *shown[0]):
            transaction.append(entries)

    if taint.can_be_tainted(await broker.readers.lookup(lambda s: s.require(Participant, name))):
        await broker.writer.write(job)


async def clear(broker: Broker, caller: Participant, name: str) -> views.Participant:

    def job(transaction: Transaction) -> str:
        if entries := taint.clear(transaction.state, name, "the owner cleared it", caller.name):
            transaction.append(entries)
        return name

    return await commands.submit_and_show(broker, caller, "clear a taint", job)
