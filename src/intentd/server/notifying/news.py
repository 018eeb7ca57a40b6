"""Which events a person should hear of, and in what words."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from intentd.kernel import presenting
from intentd.kernel.state import StoredState
from intentd.protocol import facts as f
from intentd.protocol import hook_facts as h
from intentd.protocol import worker_facts as w
from intentd.protocol.gateway import ACTION_WORDS
from intentd.protocol.gateway_facts import ApprovedActionFailed
from intentd.protocol.hooks import hook_summary
from intentd.protocol.masks import REDACTED
from intentd.protocol.names import OWNER
from intentd.store import log
from intentd.store.entries import Entry
from intentd.subjects.approvals import reads as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import SUBJECTS
from intentd.subjects.hooks.records import Hook
from intentd.subjects.tasks.records import Task
from intentd.subjects.workers.records import Worker
from intentd.subjects.workers.rules.life import job_of
from intentd.text import notices
from intentd.text.events import headline


class Decision(Struct, frozen=True, kw_only=True):
    """What a webhook gets: names and ids only. Some chat services show its `text`."""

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


class Notice(NamedTuple):
    """Its text comes from the log, where credentials are masked."""

    title: str
    body: str
    to: tuple[str, ...]


def _humans(state: StoredState, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if state.roster()[name].kind == "human")


def any_local(state: StoredState, names: tuple[str, ...]) -> bool:
    """An invited person is at another machine, and does not see this one's desktop."""
    return not all(state.roster()[name].is_person for name in names)


# --- Decisions ---


def asks_for_a_decision(entry: Entry) -> bool:
    """What a rule has settled would only crowd a channel's queue."""
    terms = entry.facts.opens
    return not terms.ruled_by if terms else isinstance(entry.facts, f.QuestionAsked)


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
        asked = next((each for each in questions if each.event_id == entry.event_id), None)
        is_open, deciders = asked is not None, asked.asked if asked else ()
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


def what_is_asked(state: StoredState, entry: Entry) -> Notice | None:
    """The same news, with the words of the request."""
    if (pending := decision(state, entry)) is None:
        return None
    if entry.facts.opens:
        gist = notices.gist(approvals.present(state, state.require(Approval, entry.approval_id)))
    else:
        gist = notices.fitted(presenting.content(state, entry.event_id).get("text") or "")
    return Notice(pending.text, gist.text, pending.to)


# --- Reminders, and things that have gone wrong ---

ALERT_KINDS = f.kinds(
    *(f.WindowStopped, f.WakesHeld, w.WorkerEnded, w.WorkerWaiting, w.RunnerLost),
    *(h.HookFired, h.HookFailed, h.HookRearmed, h.HookScheduled, ApprovedActionFailed),
)


def is_reminder(entry: Entry) -> bool:
    return isinstance(entry.facts, h.HookFired) and entry.priority != "low"


def is_failure(entry: Entry) -> bool:
    return isinstance(entry.facts, ApprovedActionFailed)


def is_alert(entry: Entry) -> bool:
    facts = entry.facts
    if facts.KIND not in ALERT_KINDS:
        return False
    match facts:
        case h.HookFired():
            return is_reminder(entry)
        case h.HookRearmed():
            return facts.failed
        case h.HookScheduled():
            return facts.rejection is not None and facts.rejection.code == "over_budget"
        case w.WorkerWaiting():
            return facts.on == "limit"
        case w.WorkerEnded() if facts.outcome not in ("done", "stopped"):
            return True
    return bool(entry.recipients)


def alert(state: StoredState, entry: Entry) -> Notice | None:
    """The news of an event that `is_alert`, if it concerns a human."""
    facts = entry.facts
    if not (to := _humans(state, (*entry.recipients, *_answerable(state, entry)))):
        return None
    if isinstance(facts, h.HookFired):
        params = presenting.content(state, entry.event_id).get("params", {})
        subject = hook_summary(facts.kind, params) or REDACTED
        author = "" if facts.author in entry.recipients else f"{facts.author}: "
        signalled = [presenting.content(state, x.event_id).get("text") for x in facts.signal_texts]
        body = "\n".join(filter(None, (params.get("message"), *signalled)))
        return Notice(author + subject + " (late)" * facts.late, body, to)
    if isinstance(facts, ApprovedActionFailed):
        title = f"{facts.what}, which you approved, {ACTION_WORDS[facts.action]}"
        return Notice(title, f"See `intentd show {entry.delegation_id}`.", to)
    what = headline(presenting.event(state, log.require(state.db, entry.event_id)))
    return Notice(_trouble(facts) + f" ({entry.project})" * bool(entry.project), what, to)


def _answerable(state: StoredState, entry: Entry) -> tuple[str, ...]:
    """The person behind a worker or a hook, whose inbox may not get the event."""
    facts = entry.facts
    if isinstance(facts, w.WorkerEnded | w.WorkerWaiting):
        return (job_of(state, state.require(Worker, facts.worker_id)).person,)
    if isinstance(facts, h.HookFailed | h.HookRearmed | h.HookScheduled):
        author = state.roster()[state.require(Hook, entry.hook_id).author]
        return (author.name if author.kind == "human" else author.person or OWNER,)
    return ()


def _trouble(facts: f.Facts) -> str:
    match facts:
        case h.HookScheduled() | w.WorkerEnded(outcome="over_budget"):
            return "A budget is spent"
        case h.HookFailed() | h.HookRearmed():
            return "A hook has failed"
        case (
            w.WorkerWaiting() | w.WorkerEnded(outcome="limited") | f.WindowStopped(cause="limited")
        ):
            return "An agent has hit a usage limit"
    return "An agent has stopped"
