"""The requests of a host that change only the broker's own state, and so happen in one commit."""

from hashlib import sha256
from typing import Any, NamedTuple, get_args

import msgspec

from intentd.kernel.submit import origin_of
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import World
from intentd.protocol import gateway_facts as g
from intentd.protocol import payloads
from intentd.protocol.decoding import to_intent
from intentd.protocol.gateway import QueryName
from intentd.protocol.intents import BODIES, Envelope
from intentd.protocol.problems import CODES, Refusal
from intentd.settings import GatewaySettings
from intentd.store import blobs
from intentd.store.entries import Entry
from intentd.store.errors import StoreError
from intentd.store.log import Origin
from intentd.subjects.gateway import asking, queries
from intentd.subjects.gateway.inspection import Held, Inspected
from intentd.subjects.gateway.records import CallerSession, Delegation
from intentd.subjects.gateway.rules import delegations, suggestions
from intentd.subjects.gateway.rules.firewall import Ruling, failed_check, ruling

Json = dict[str, Any]


class _Plan(NamedTuple):
    entries: list[Entry]
    origin: Origin
    data: bytes | None = None


def with_body(**body: Any) -> Origin:
    given = {name: value for name, value in body.items() if value is not None}
    return Origin(content=msgspec.json.encode({"body": given}).decode())


def as_result(answer: Any, *, is_error: bool = False) -> Json:
    """In MCP's spelling, as the result of any other request is."""
    text = msgspec.json.encode(answer)
    return {
        "content": [{"type": "text", "text": text.decode()}],
        "structuredContent": msgspec.json.decode(text),
        "isError": is_error,
    }


def subject_of(kind: str, content: Json, settings: GatewaySettings) -> str | None:
    """Which intent, query or test is wanted, if the broker knows it: a grant is for just that."""
    field, known = {
        "SUGGEST_INTENT": ("kind", tuple(BODIES)),
        "QUERY": ("query", get_args(QueryName)),
        "CONTROLLED_TEST": ("name", tuple(settings.tests)),
    }.get(kind, ("", ()))
    payload = content.get("payload")
    wanted = payload.get(field) if isinstance(payload, dict) else None
    return wanted if wanted in known else None


def _payload(asked: Delegation, held: Held) -> payloads.Payload:
    """Credentials never go into the log, even when approved. An artifact is kept outside it."""
    is_file = asked.kind == "CREATE_ARTIFACT"
    payload = asking.typed_payload(asked.kind, held.original if is_file else held.cleared)
    if isinstance(payload, payloads.CreateArtifact):
        cleared = held.cleared["payload"]
        payload.name, payload.media_type = cleared["name"], cleared.get("media_type")
    return payload


def _plan(world: World, asked: Delegation, payload: payloads.Payload) -> _Plan:
    state = world.state
    if isinstance(payload, payloads.Observe):
        entry = suggestions.observe(state, asked, payload)
        return _Plan([entry], with_body(text=payload.text, data=payload.data))
    if isinstance(payload, payloads.SuggestPresentation):
        entry = suggestions.attach(state, asked, payload.task_id, g.CardShown())
        return _Plan([entry], with_body(card=payload.card))
    if isinstance(payload, payloads.CreateArtifact):
        data = (payload.text or "").encode() if payload.blob is None else payload.blob
        facts = g.ArtifactCreated(sha256=sha256(data).hexdigest(), size_bytes=len(data))
        entry = suggestions.attach(state, asked, payload.task_id, facts)
        return _Plan([entry], with_body(name=payload.name, media_type=payload.media_type), data)
    assert isinstance(payload, Envelope)
    payload.intent_id = asked.delegation_id
    intent = to_intent(payload)
    return _Plan(suggestions.send_intent(world, asked, intent), origin_of(intent))


def rehearse(
    world: World, session: CallerSession, asked: Delegation, inspected: Inspected
) -> Ruling | None:
    """Nobody is asked to approve what the broker would then refuse."""
    try:
        payload = _payload(asked, inspected.held)
        if isinstance(payload, payloads.Query):
            queries.require_answerable(world.state, session, payload)
        elif isinstance(payload, payloads.ControlledTest):
            if asked.tool is None:
                declared = ", ".join(world.settings.gateway.tests) or "none"
                reason = f"the owner has declared no such test; there are: {declared}"
                return ruling("POLICY_BLOCKED", "test_not_declared", reason, blames=True)
        else:
            _plan(world, asked, payload)
    except Refusal as refusal:
        is_clean = not (inspected.found.classes or inspected.found.poison)
        reason = refusal.detail if is_clean else CODES[refusal.code].title
        blames = refusal.code == "not_permitted"
        return ruling("POLICY_BLOCKED", refusal.code, reason.removesuffix("."), blames=blames)
    except StoreError:
        raise
    except Exception as error:
        return failed_check(error)
    return None


def apply(transaction: Transaction, asked: Delegation, held: Held) -> None:
    """Things may have changed since the rehearsal, and then the action fails."""
    try:
        plan = _plan(transaction.world, asked, _payload(asked, held))
    except Refusal as refusal:
        result = as_result(refusal.to_problem(), is_error=True)
        transaction.append([delegations.finish(asked, "failed")], with_body(result=result))
        return
    row = transaction.append(plan.entries, plan.origin)
    names = ("event_id", "task_id", "thread_id", "approval_id", "hook_id")
    answer = {name: value for name in names if (value := getattr(row, name))}
    if isinstance(facts := plan.entries[0].facts, g.ArtifactCreated) and plan.data is not None:
        blobs.put(transaction.db, facts.sha256, blobs.pack(plan.data))
        answer["sha256"] = facts.sha256
    transaction.append(
        [delegations.finish(asked, "succeeded")], with_body(result=as_result(answer))
    )
