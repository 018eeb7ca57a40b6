"""Providers: what each may do, who uses it, and what the firewall has said and held."""

from typing import Any

from intentd.console.visit import Page, Visit
from intentd.protocol.gateway import (
    ACTION_WORDS,
    EvidenceQuery,
    ProviderQuery,
    RequestQuery,
    SessionQuery,
)
from intentd.protocol.names import APPROVER
from intentd.subjects.gateway import evidence, provider_reading, requests, sessions

_ROWS = 30


async def _traffic(visit: Visit) -> dict[str, Any]:
    """The traffic of the provider that the path names, or else of all providers."""
    newest = {"order": "newest", "limit": _ROWS}
    verdicts = visit.query(RequestQuery, "provider_id", "after", **newest)
    live = visit.query(SessionQuery, "provider_id", state="live", **newest)
    held = visit.query(EvidenceQuery, "provider_id", status="held", **newest)
    approves = APPROVER in visit.reader.roles
    return {
        "action_words": ACTION_WORDS,
        "requests": await requests.listing(visit.gateway, visit.reader, verdicts),
        "sessions": await sessions.listing(visit.broker, visit.reader, live),
        "held": await evidence.listing(visit.broker, visit.reader, held) if approves else None,
    }


async def show_all(visit: Visit) -> Page:
    found = await provider_reading.listing(visit.gateway, visit.reader, ProviderQuery())
    return Page("providers", {"providers": found, **await _traffic(visit)})


async def show_one(visit: Visit) -> Page:
    found = await provider_reading.get(visit.gateway, visit.reader, visit.fields["provider_id"])
    return Page("provider", {"provider": found, **await _traffic(visit)})


async def show_evidence(visit: Visit) -> Page:
    found = await evidence.get(visit.broker, visit.reader, visit.fields["evidence_id"])
    return Page("evidence", {"evidence": found, "action_words": ACTION_WORDS})
