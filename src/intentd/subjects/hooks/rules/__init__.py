"""The rules of hooks."""

from intentd.kernel.rules import Rules
from intentd.protocol.hooks import HOOK_KINDS
from intentd.subjects.hooks.rules import admission, budget, calls, firing, kinds, signals, table

rules = Rules(admission.rules, firing.rules, signals.rules, budget.rules, kinds.rules, calls.rules)

if _lacking := HOOK_KINDS.keys() - table.KINDS.keys():
    raise TypeError(f"The hook kind {min(_lacking)} has params, and needs a HookKind in kinds.py.")
