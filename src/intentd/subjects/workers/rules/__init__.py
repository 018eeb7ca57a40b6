"""The rules of workers."""

from intentd.kernel.rules import Rules
from intentd.subjects.workers.rules import admission, caps, life, reports, stopping

rules = Rules(life.rules, admission.rules, caps.rules, stopping.rules, reports.rules)
