"""The rules of the gateway."""

from intentd.kernel.rules import Rules
from intentd.subjects.gateway.rules import (
    delegation_table,
    delegations,
    evidence,
    grants,
    provider_table,
    providers,
    sessions,
    taint,
)

rules = Rules(
    provider_table.rules,
    providers.rules,
    sessions.rules,
    delegation_table.rules,
    evidence.rules,
    delegations.rules,
    grants.rules,
    taint.rules,
)
