"""The rules of tasks."""

from intentd.kernel.rules import Rules
from intentd.subjects.tasks.rules import machine, reactions

rules = Rules(machine.rules, reactions.rules)
