"""Making sure that a home has an owner."""

from intentd.kernel import timer_table
from intentd.kernel.broker import Lifecycle
from intentd.kernel.transaction import Transaction
from intentd.subjects.participants import rules


def _start(transaction: Transaction) -> None:
    if entries := rules.found_owner(transaction.state):
        transaction.append(entries)
    # The setting that these timers follow may have changed.
    timer_table.look_again(transaction.db, rules.RETIRE_TIMER)


lifecycle = Lifecycle(at_start=_start)
