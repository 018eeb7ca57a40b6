"""Changes and projects' settings as views, and the card on which a change is decided."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from intentd.kernel import presenting
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.routing import known_project
from intentd.kernel.state import StoredState
from intentd.kernel.world import State
from intentd.protocol import views
from intentd.protocol.changes import ChangedFile, ChangeDiff, Project
from intentd.protocol.masks import REDACTED
from intentd.protocol.names import OWNER
from intentd.protocol.problems import Refusal, not_found
from intentd.store import log
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import Texts
from intentd.subjects.changes.records import Change, ProjectSetup
from intentd.subjects.changes.rules import deciding, road
from intentd.subjects.changes.rules.projects import setup_of
from intentd.subjects.tasks import reads as task_reads
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules import machine as tasks
from intentd.subjects.waking.rules.nudges import is_paused
from intentd.subjects.workers.records import Worker

_MOST_FILES_SHOWN = 200
# Approvals are listed by the hundred. The whole diff has a route of its own.
_MOST_DIFF_SHOWN = 48_000


def project(state: StoredState, reader: Participant, name: str) -> Project:
    asked, name = name, known_project(state, name) or name
    if not (reader.is_owner or reader.belongs_to(name)):
        raise not_found("project", asked)  # its true spelling would show that it exists
    own = setup_of(state, reader.person or OWNER, name)
    others = (each for each in state.find(ProjectSetup, project=own.project) if each != own)
    return Project(
        project=name,
        person=own.person,
        is_set=own.event_id > 0,
        settings=own.settings,
        others={each.person: each.settings for each in others},
    )


def diff(state: StoredState, reader: Participant, task_id: str) -> ChangeDiff:
    task, change = state.get(Task, task_id), state.get(Change, task_id)
    if task is None or not tasks.sees_task(reader, task):
        raise not_found("task", task_id)
    if change is None or change.inspection is None:
        how = "has not been read yet" if change and change.is_under_way else "does not exist"
        hint = f"`intentd show {task_id}` says where the task stands."
        raise Refusal("not_found", f"A change for {task_id} {how}.", hint)
    inspected = _body(state, change.inspection)
    return ChangeDiff(
        task_id=task_id,
        commit=str(change.commit),
        files=msgspec.convert(inspected.get("files", ()), tuple[ChangedFile, ...]),
        changed_files=inspected["changed_files"],
        diff=_diff_in(inspected),
        since=inspected.get("since"),
    )


def _diff_in(inspected: dict[str, Any]) -> str:
    is_erased = inspected["changed_files"] and "files" not in inspected
    return REDACTED if is_erased else str(inspected.get("diff", ""))


def _body(state: StoredState, event_id: int | None) -> dict[str, Any]:
    return presenting.event(state, log.require(state.db, event_id)).body if event_id else {}


def _reviews(body_of: Callable[[int], dict[str, Any]], events: Any) -> tuple[views.Review, ...]:
    return tuple(
        views.Review(
            reviewer=each.get("reviewer"),
            client=each.get("client"),
            verdict=each.get("verdict"),
            text=each.get("reason") or each.get("text"),
        )
        for each in map(body_of, events)
    )


def present(state: StoredState, change: Change) -> views.Change:
    inspected, checked = _body(state, change.inspection), _body(state, change.checks)
    waits_for = _body(state, change.held).get("text") if change.is_under_way else None
    if change.stage in ("checking", "landing") and is_paused(state, change.person):
        waits_for = "Its person's agents are paused. `intentd resume` ends that."
    question = change.question.approval_id if change.question else change.approval_id
    return views.Change(
        stage=change.stage,
        round=change.round,
        author=road.author_of(state, change).name,
        base=change.base or inspected.get("onto"),
        commit=change.commit,
        target=change.target,
        files=tuple(each["path"] for each in inspected.get("files", ())[:_MOST_FILES_SHOWN]),
        changed_files=inspected.get("changed_files", 0),
        added=inspected.get("added", 0),
        removed=inspected.get("removed", 0),
        flags=deciding.flags_of(state, change),
        checks=msgspec.convert(checked.get("checks", ()), tuple[views.Check, ...]),
        is_checked=bool(change.passed_tree and change.check_count),
        reviews=_reviews(lambda event_id: _body(state, event_id), change.reviews),
        review_task=change.review_task if change.stage == "reviewing" else None,
        approval_id=question if change.is_under_way else None,
        waits_for=waits_for,
        landed=change.landed,
        branch=change.branch,
    )


def _with_change(broker: Broker, state: StoredState, task: Task, shown: views.Task) -> views.Task:
    has_one = any(each.is_change for each in task.submissions)
    change = state.get(Change, task.task_id) if has_one else None
    return replace(shown, change=present(state, change)) if change else shown


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_DIFF_SHOWN else text[:_MOST_DIFF_SHOWN].rpartition("\n")[0]


def _card(state: State, approval: Approval, texts: Texts) -> dict[str, Any]:
    asked = texts.body(approval.event_id)
    if "inspection" not in asked:
        return {}
    inspected, checked = texts.body(asked["inspection"]), texts.body(asked["checks"])
    files, whole = inspected.get("files", ()), _diff_in(inspected)
    # Some clients count their tokens only after their verdict, so the cost is as it now stands.
    jobs = [
        approval.task_id,
        *(each.task_id for each in state.find(Task, reviews=approval.task_id)),
    ]
    spent = sum(
        (it.spent for each in jobs for it in state.find(Worker, task_id=each)), views.Spending()
    )
    shown = {name: it for name, it in asked.items() if name in ("commit", "round")}
    shown |= {name: inspected[name] for name in ("changed_files", "added", "removed")}
    return shown | {
        "lands_on": asked.get("lands_on"),
        "is_final": asked.get("is_final", True),
        "tokens": spent.tokens,
        "cost_usd": spent.cost_usd,
        "flags": asked.get("flags", []),
        "files": sorted(files, key=lambda each: not each.get("flags"))[:_MOST_FILES_SHOWN],
        "unsaved": texts.content(asked["unsaved"]).get("text") if "unsaved" in asked else None,
        "is_checked": checked["count"] > 0,
        "checks": checked.get("checks", []),
        "reviews": msgspec.to_builtins(_reviews(texts.body, asked.get("reviews", ()))),
        "since": _cut(inspected.get("since", "")),
        "diff": _cut(whole),
        "is_diff_cut": len(whole) > _MOST_DIFF_SHOWN,
    }


task_reads.ADDITIONS.append(_with_change)
tasks.TERMS_ADDITIONS.append(_card)
