"""What other subjects and the server do to a participant."""

from collections.abc import Callable
from functools import partial
from typing import Any

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.submit import anyone, submit
from intentd.kernel.transaction import Transaction
from intentd.protocol import views
from intentd.subjects.participants import rules


async def welcome(broker: Broker, caller: Participant) -> Participant:
    """A retired window that shows up is brought back."""
    if not caller.retired:
        return caller
    return await submit(
        broker, caller, "come back", partial(_bring_back, caller.name), may=anyone, cost=0
    )


def _bring_back(name: str, transaction: Transaction) -> Participant:
    if entries := rules.come_back(transaction.state, name):
        transaction.append(entries)
    return transaction.state.roster()[name]


async def submit_and_show(
    broker: Broker,
    sender: Participant,
    action: str,
    job: Callable[[Transaction], str],
    **options: Any,
) -> views.Participant:
    """Submit a job that gives a participant's name, and show that participant afterwards."""

    def run(transaction: Transaction) -> Participant:
        name = job(transaction)
        return transaction.state.roster()[name]

    shown = await submit(broker, sender, action, run, **options)
    return presenting.participant(shown, broker.attendance)
