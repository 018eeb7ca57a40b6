"""Which events a person should hear of, and in what words."""

from datetime import datetime

from msgspec import Struct

from intentd.kernel import presenting
from intentd.kernel.state import StoredState
from intentd.protocol.facts import QuestionAsked
from intentd.protocol.gateway import ACTION_WORDS
from intentd.protocol.gateway_facts import ApprovedActionFailed
from intentd.protocol.hook_facts import HookFired
from intentd.protocol.hooks import hook_summary
from intentd.protocol.masks import REDACTED
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import SUBJECTS
from intentd.subjects.tasks.records import Task


class Decision(Struct, frozen=True, kw_only=True):
    """Names and ids only, since this leaves the machine. Some chat services show its `text`."""

    event: str = "decision_pending"
    text: str
    subject: str
    requester: str
    to: tuple[str, ...]
    project: str | None
    task_id: str | None
    approval_id: str | None
    event_id: int
    expires_at: datetime | None


def is_reminder(entry: Entry) -> bool:
    return isinstance(entry.facts, HookFired) and entry.priority != "low"


def is_failure(entry: Entry) -> bool:
    return isinstance(entry.facts, ApprovedActionFailed)


def asks_for_a_decision(entry: Entry) -> bool:
    return entry.facts.opens is not None or isinstance(entry.facts, QuestionAsked)


def _humans(state: StoredState, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if state.roster()[name].kind == "human")


def any_local(state: StoredState, names: tuple[str, ...]) -> bool:
    """An invited person is at another machine, and does not see this one's desktop."""
    return not all(state.roster()[name].is_person for name in names)


def reminder(state: StoredState, entry: Entry) -> tuple[str, str] | None:
    """Its title and body, if it is for a human at the broker's machine."""
    assert isinstance(entry.facts, HookFired)
    if not any_local(state, _humans(state, entry.recipients)):
        return None
    params = presenting.content(state, entry.event_id).get("params", {})
    subject = hook_summary(entry.facts.kind, params) or REDACTED
    author = "" if entry.facts.author in entry.recipients else f"{entry.facts.author}: "
    return author + subject + (" (late)" if entry.facts.late else ""), params.get("message") or ""


def failure(state: StoredState, entry: Entry) -> tuple[str, str] | None:
    """The title and body for an approved action that went wrong."""
    facts = entry.facts
    assert isinstance(facts, ApprovedActionFailed)
    if not any_local(state, _humans(state, entry.recipients)):
        return None
    title = f"{facts.what}, which you approved, {ACTION_WORDS[facts.action]}"
    return title, f"See `intentd show {entry.delegation_id}`."


def decision(state: StoredState, entry: Entry) -> Decision | None:
    """The news of a decision, if a person has yet to make it."""
    subject, asker, deciders, expires_at = "question", entry.sender, entry.recipients, None
    words = "{asker} has a question"
    if entry.facts.opens:
        approval = state.require(Approval, entry.approval_id)
        is_open = approval.status == "pending"
        subject, asker, deciders = approval.subject, approval.asker, approval.approvers
        expires_at, words = approval.expires_at, SUBJECTS[subject].announced_as
    else:
        questions = state.require(Task, entry.task_id).questions
        is_open = any(each.event_id == entry.event_id for each in questions)
    if not is_open or not (people := _humans(state, deciders)):
        return None
    where = ", ".join(filter(None, (entry.approval_id, entry.task_id, entry.project)))
    return Decision(
        text=f"{words.format(asker=asker)} ({where})",
        subject=subject,
        requester=asker,
        to=people,
        project=entry.project,
        task_id=entry.task_id,
        approval_id=entry.approval_id,
        event_id=entry.event_id,
        expires_at=expires_at,
    )
