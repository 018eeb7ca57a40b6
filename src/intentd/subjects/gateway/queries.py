"""Answering a host's typed questions, from its own project alone."""

from functools import partial
from typing import Any

from intentd.kernel import presenting
from intentd.kernel.state import StoredState
from intentd.kernel.world import State
from intentd.protocol.payloads import Query
from intentd.protocol.problems import Refusal
from intentd.protocol.requests import Paging, TaskQuery
from intentd.store.log import COLUMNS, EventRow
from intentd.store.select import Select
from intentd.subjects.gateway import reads
from intentd.subjects.gateway.records import CallerSession
from intentd.subjects.gateway.rules import suggestions
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Task

_ITEMS_PER_ANSWER = 50


def require_answerable(state: State, session: CallerSession, asked: Query) -> None:
    if asked.query not in session.policy.queries:
        allowed = ", ".join(session.policy.queries) or "none"
        detail = f"This session may not ask `{asked.query}`; it may ask: {allowed}."
        raise Refusal("not_permitted", detail, "Ask one of those.")
    host = state.roster()[session.principal]
    if asked.query == "task":
        suggestions.task_within(state, host, asked.task_id)
    elif asked.query == "thread":
        suggestions.thread_within(state, host, asked.task_id, asked.thread_id)


def answer(session_id: str | None, asked: Query, state: StoredState) -> Any:
    session = state.require(CallerSession, session_id)
    require_answerable(state, session, asked)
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
        visible = reads.only_visible_events(events, host)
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
