"""The rules of changes."""

from intentd.kernel.rules import Rules
from intentd.subjects.changes.rules import deciding, landing, projects, reviewing, road

rules = Rules(projects.rules, road.rules, deciding.rules, reviewing.rules, landing.rules)
