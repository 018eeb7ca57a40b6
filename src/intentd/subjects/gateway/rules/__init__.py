"""The rules of the gateway."""

from intentd.kernel.rules import Rules
from intentd.subjects.gateway.rules import (
    delegation_table,
    delegations,
    evidence,
    grants,
    provider_table,
    sessions,
    sign_in,
    taint,
)

rules = Rules(
    provider_table.rules,
    sign_in.rules,
    sessions.rules,
    delegation_table.rules,
    evidence.rules,
    delegations.rules,
    grants.rules,
    taint.rules,
)
