"""Providers: what each may do, who uses it, and what the firewall has said and held."""

from typing import Any, get_args

from intentd.console import held, pinning
from intentd.console.pages import rules
from intentd.console.visit import Page, Visit
from intentd.kernel.state import StoredState
from intentd.protocol.gateway import (
    ACTION_WORDS,
    Effect,
    EvidenceQuery,
    EvidenceStatus,
    PrivateClass,
    ProviderQuery,
    RequestQuery,
    SessionQuery,
    ToolLabel,
    Verdict,
)
from intentd.protocol.names import APPROVER
from intentd.subjects.approvals.records import Approval
from intentd.subjects.gateway import evidence, provider_reading, providers, requests, sessions
from intentd.subjects.standing_rules.records import StandingRule
from intentd.subjects.standing_rules.rules import is_for_reader

_ROWS = 30


async def _traffic(visit: Visit) -> dict[str, Any]:
    """The traffic of the provider that the path names, or else of all. Each list pages alone."""

    def newest(position: str) -> dict[str, Any]:
        return {"order": "newest", "limit": _ROWS, "after": visit.fields.get(position, 0)}

    status = visit.fields.get("evidence", "held")
    verdicts = visit.query(RequestQuery, "provider_id", "caller", "verdict", **newest("after"))
    live = visit.query(SessionQuery, "provider_id", state="live", **newest("sessions_after"))
    kept = visit.query(EvidenceQuery, "provider_id", status=status, **newest("held_after"))
    approves = APPROVER in visit.reader.roles
    return {
        "action_words": ACTION_WORDS,
        "verdicts": get_args(Verdict),
        "statuses": get_args(EvidenceStatus),
        "requests": await requests.listing(visit.gateway, visit.reader, verdicts),
        "sessions": await sessions.listing(visit.broker, visit.reader, live),
        "held": await evidence.listing(visit.broker, visit.reader, kept) if approves else None,
    }


async def show_all(visit: Visit) -> Page:
    query = visit.query(ProviderQuery, after=visit.fields.get("providers_after", 0))
    found = await provider_reading.listing(visit.gateway, visit.reader, query)
    return Page("providers", {"providers": found, **await _traffic(visit)})


async def show_one(visit: Visit) -> Page:
    found = await provider_reading.get(visit.gateway, visit.reader, visit.fields["provider_id"])

    def look(state: StoredState) -> dict[str, Any]:
        made = state.find(StandingRule, live=True, provider_id=found.provider_id)
        own = (each for each in made if is_for_reader(visit.reader, each))
        quarantine = state.get(Approval, found.approval_id) if found.approval_id else None
        return rules.newest(visit, state, own) | {"provider": found, "quarantine": quarantine}

    return Page("provider", await visit.broker.readers.scan(look) | await _traffic(visit))


async def show_pinning(visit: Visit) -> Page:
    choices = {"effects": Effect, "classes": PrivateClass, "labels": ToolLabel}
    found = await pinning.review(visit)
    return Page("pin", found._asdict() | {name: get_args(each) for name, each in choices.items()})


async def show_signed_in(visit: Visit) -> Page:
    """Where a server sends the browser back to. Another site leads here, so it changes nothing."""
    found = await providers.named(visit.gateway, visit.reader, visit.fields["provider_id"])
    return Page("signed-in", {"name": found.provider_id})


async def show_evidence(visit: Visit) -> Page:
    found = await evidence.get(visit.broker, visit.reader, visit.fields["evidence_id"])
    content = await visit.broker.readers.scan(
        lambda state: held.read(state, visit.reader, found.evidence_id)
    )
    return Page("evidence", {"evidence": found, "held": content, "action_words": ACTION_WORDS})
