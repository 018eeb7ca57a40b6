"""The requests of a host that the broker serves itself, from the host's own project alone.

A query only reads. Each of the others changes the broker's state, in the commit that starts it.
"""

from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple, get_args

import msgspec

from intentd.kernel import presenting
from intentd.kernel.state import StoredState
from intentd.kernel.submit import origin_of
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State, World
from intentd.protocol import gateway_facts as g
from intentd.protocol import payloads
from intentd.protocol.decoding import to_intent
from intentd.protocol.gateway import QueryName
from intentd.protocol.intents import BODIES, Envelope
from intentd.protocol.payloads import Query
from intentd.protocol.problems import CODES, Refusal
from intentd.protocol.requests import Paging, TaskQuery
from intentd.settings import GatewaySettings
from intentd.store import blobs
from intentd.store.entries import Entry
from intentd.store.errors import StoreError
from intentd.store.log import COLUMNS, EventRow, Origin
from intentd.store.select import Select
from intentd.subjects.gateway import asking
from intentd.subjects.gateway.inspection import Held, Inspected
from intentd.subjects.gateway.records import CallerSession, Delegation
from intentd.subjects.gateway.rules import delegations, suggestions
from intentd.subjects.gateway.rules.firewall import Ruling, failed_check, ruling
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.visible_events import only_visible_events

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
            _require_answerable(world.state, session, payload)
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


_ITEMS_PER_ANSWER = 50


def _require_answerable(state: State, session: CallerSession, asked: Query) -> None:
    if asked.query not in session.policy.queries:
        allowed = ", ".join(session.policy.queries) or "none"
        detail = f"This session may not ask `{asked.query}`; it may ask: {allowed}."
        raise Refusal("not_permitted", detail, "Ask one of those.")
    host = state.roster()[session.principal]
    if asked.query == "task":
        suggestions.task_within(state, host, asked.task_id)
    elif asked.query == "thread":
        suggestions.thread_within(state, host, asked.task_id, asked.thread_id)


def answer_query(session_id: str | None, asked: Query, state: StoredState) -> Any:
    session = state.require(CallerSession, session_id)
    _require_answerable(state, session, asked)
    host = state.roster()[session.principal]
    if asked.query == "task":
        return task_reads.present(state, suggestions.task_within(state, host, asked.task_id))
    if asked.query == "tasks":
        tasks = task_reads.visible(
            state.db, host, TaskQuery(project=host.project, after=asked.after)
        )
        return presenting.page(tasks, _ITEMS_PER_ANSWER, partial(_summary, state))
    if asked.query == "thread":
        thread = suggestions.thread_within(state, host, asked.task_id, asked.thread_id)
        events = Select(f"SELECT {COLUMNS} FROM events e").equal("e.thread_id", thread.thread_id)
        visible = only_visible_events(events, host)
        rows = map(EventRow._make, visible.page(state.db, "e.event_id", Paging(after=asked.after)))
        return presenting.page(rows, _ITEMS_PER_ANSWER, partial(_message, state))
    members = [
        {"participant_id": each.name, "kind": each.kind, "roles": each.roles}
        for each in state.roster().values()
        if each.project == host.project and not each.retired
    ]
    return {"items": members, "more": False}


def _summary(state: StoredState, task: Task) -> dict[str, Any]:
    shown = task_reads.present(state, task)
    names = ("task_id", "title", "status", "requester", "assignees", "event_id")
    return {name: getattr(shown, name) for name in names}


def _message(state: StoredState, row: EventRow) -> dict[str, Any]:
    event = presenting.event(state, row)
    said: dict[str, Any] = {
        name: event.body[name] for name in ("title", "text") if name in event.body
    }
    return {"event_id": event.event_id, "kind": event.kind, "from": event.sender, **said}
