"""The rules of tasks: the state machine, and what the broker does of its own accord."""

from intentd.kernel.rules import Rules
from intentd.subjects.tasks.rules import machine, reactions

rules = Rules(machine.rules, reactions.rules)
