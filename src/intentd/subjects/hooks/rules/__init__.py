"""The rules of hooks."""

from intentd.kernel.rules import Rules
from intentd.subjects.hooks.rules import admission, calls, conditions, evolve, firing, reactions

rules = Rules(
    admission.rules, evolve.rules, firing.rules, conditions.rules, reactions.rules, calls.rules
)
