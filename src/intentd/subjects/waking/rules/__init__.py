"""The rules of waking: nudges with their brakes, and windows that cannot go on."""

from intentd.kernel.rules import Rules
from intentd.subjects.waking.rules import nudges, stops

rules = Rules(nudges.rules, stops.rules)
