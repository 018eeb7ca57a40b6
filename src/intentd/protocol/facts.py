"""The kinds of event, each with its facts: the part of its body that rules read.

These are stored. A kind's name and the meaning of its fields never change, and a new field
needs a default.

Each kind has one headline, which the terminal, the model and the console all show. It is a
template, such as "{who} reserves {paths}[ on {about}]", and `intentd.text.events` fills it in:

- `{name}` is one of the kind's facts, or `who`, `to`, `task`, `thread`, `approval`, `hook`,
  `request`, `project`, `workers` (the clients addressed), `about` (the task or request) or
  `where` (the task, thread or approval). It cannot be content. A list is joined with commas, and
  `FREE_TEXT` is quoted.
- `{name:style}` takes a style of `intentd.text.events`, or a format such as `g`.
- A part in square brackets is left out if a value in it is empty or has its default.
"""

from datetime import date, datetime
from typing import Any, ClassVar, Literal

from msgspec import Struct

from intentd.protocol.changes import FAULT_WORDS, Fault, Flag
from intentd.protocol.intents import (
    Addressees,
    Assignment,
    Decision,
    GrantScope,
    RequestTask,
    Verdict,
)
from intentd.protocol.taint import Taint

ParticipantKind = Literal["human", "agent"]
Subject = Literal[
    "request",
    "claim",
    "result",
    "hook",
    "tool_call",
    "evidence",
    "provider",
    "permission",
    "worker",
    "change",
    "sign_in",
    "question",
]

Route = Literal["wake", "turn_end", "tool_result", "resume"]

# What a headline may name. A fact that has its default is left out.
Told = dict[str, Any]

FACTS: dict[str, type["Facts"]] = {}


class ApprovalTerms(Struct, frozen=True, omit_defaults=True):
    subject: Subject
    approvers: tuple[str, ...]
    expires_at: datetime | None = None
    asker: str | None = None  # if not the event's sender
    ruled_by: tuple[str, ...] = ()  # the standing rules that decide it at once


class Rejection(Struct, frozen=True, omit_defaults=True):
    """A refusal that is on record, and is given again if the intent is repeated.

    Its words may quote the intent, so they are stored as the event's content.
    """

    code: str
    detail: str | None = None
    hint: str | None = None


class Facts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Any event may open an approval, which is then bound to that event's hash.

    An agent that is handed the content of an event with a `taint` is tainted in turn. So it is
    by an event with `FREE_TEXT`: facts that its sender worded.
    """

    KIND: ClassVar[str]
    HEADLINE: ClassVar[str]
    # Whether `intentd log` leaves it out, unless it is asked for all.
    IS_BOOKKEEPING: ClassVar[bool] = False
    # Whether the console lists it among a recipient's unread messages.
    IS_NEWS: ClassVar[bool] = False
    FREE_TEXT: ClassVar[tuple[str, ...]] = ()
    # Whether it changes who holds a token, or the record of a token's holder.
    CHANGES_IDENTITY: ClassVar[bool] = False

    opens: ApprovalTerms | None = None
    rejection: Rejection | None = None
    taint: Taint | None = None

    def __init_subclass__(cls) -> None:
        if ("HEADLINE" in vars(cls)) == ("headline" in vars(cls)):
            raise TypeError(f"{cls.__name__} needs either a HEADLINE or a headline() of its own.")
        FACTS[cls.KIND] = cls

    @staticmethod
    def headline(it: Told) -> str:
        """In place of `HEADLINE`, to choose a template by the facts. It fills in none of them."""
        raise NotImplementedError

    @classmethod
    def quoted_body(cls, body: dict[str, Any]) -> dict[str, Any]:
        """What it shows of the content of an event that it quotes."""
        return body


def kinds(*classes: type[Facts]) -> frozenset[str]:
    """With their subclasses'. For what looks at every event, since `isinstance` is slow here."""
    return frozenset(kind for kind, each in FACTS.items() if issubclass(each, classes))


class ParticipantRegistered(Facts, frozen=True, kw_only=True):
    """Someone joined. An agent with a `person` is confined as that person is.

    A worker has `worker_of`, which is its client.
    """

    KIND = "participant_registered"
    HEADLINE = "{participant_id} joins[ as {roles:traits}][ in {project}]"
    participant_id: str
    participant_kind: ParticipantKind
    roles: tuple[str, ...]
    capabilities: tuple[str, ...]
    client: str | None = None
    branch: str | None = None
    person: str | None = None
    confined_to: tuple[str, ...] = ()
    worker_of: str | None = None


class ParticipantChanged(Facts, frozen=True, kw_only=True):
    """The owner changed someone's roles or capabilities."""

    KIND = "participant_changed"
    HEADLINE = "{participant_id} now has roles {roles:list}"
    CHANGES_IDENTITY = True
    participant_id: str
    roles: tuple[str, ...]
    capabilities: tuple[str, ...]


class ParticipantRetired(Facts, frozen=True, kw_only=True):
    """A window has been gone so long that selections leave it out."""

    KIND = "participant_retired"
    HEADLINE = "{participant_id} is retired"
    CHANGES_IDENTITY = True
    participant_id: str


class ParticipantReturned(Facts, frozen=True, kw_only=True):
    """A retired window came back."""

    KIND = "participant_returned"
    HEADLINE = "{participant_id} is back"
    CHANGES_IDENTITY = True
    participant_id: str


class ParticipantAdopted(Facts, frozen=True, kw_only=True):
    """One participant's work and unread items went to another."""

    KIND = "participant_adopted"
    HEADLINE = "{into} adopts the work of {participant_id}"
    participant_id: str
    into: str


class TokenIssued(Facts, frozen=True, kw_only=True):
    """A participant was given another token."""

    KIND = "token_issued"
    HEADLINE = "{who} issues a token for {participant_id}"
    participant_id: str


class TokensRevoked(Facts, frozen=True, kw_only=True):
    """All of a participant's tokens were revoked."""

    KIND = "tokens_revoked"
    HEADLINE = "{who} revokes the tokens of {participant_id}"
    CHANGES_IDENTITY = True
    participant_id: str


class ParticipantInvited(Facts, frozen=True, kw_only=True):
    """The owner made a code with which a participant logs in, once."""

    KIND = "participant_invited"
    HEADLINE = "{who} invites {participant_id}"
    participant_id: str
    expires_at: datetime


class LoggedIn(Facts, frozen=True, kw_only=True):
    """An invitation's code was used."""

    KIND = "logged_in"
    HEADLINE = "{participant_id} logs in from another machine"
    participant_id: str


class LoggedOut(TokensRevoked, frozen=True, kw_only=True):
    """The tokens that a person or an agent had on one machine were given up."""

    KIND = "logged_out"
    HEADLINE = "{participant_id} logs a machine out"


class TaskRequested(Facts, frozen=True, kw_only=True):
    """A task was opened. `candidates` may accept it once its dependencies are completed."""

    KIND = "request_task"
    IS_NEWS = True
    assignment: Assignment
    to: Addressees
    candidates: tuple[str, ...]
    stale_seconds: float
    depends_on: tuple[str, ...] = ()
    follow_up_of: str | None = None
    lease_seconds: float | None = None
    tokens: int | None = None
    here: bool = False
    review: str | None = None
    reviews: str | None = None  # the task whose change it is to review

    @classmethod
    def quoted_body(cls, body: dict[str, Any]) -> dict[str, Any]:
        """A hook opened the task, and that hook's params are the request."""
        return {k: v for k, v in body["params"].items() if k not in ("to", *RequestTask.RULED)}

    @staticmethod
    def headline(it: Told) -> str:
        if "reviews" in it:
            return "{task} is opened for a worker ({workers}) to review {reviews}"
        if it["workers"]:
            return "{who} opens {task} for a worker ({workers})[, after {depends_on}]"
        line = "{who} offers {task} to {to}" if it["to"] else "{who} queues {task}"
        mode = "" if it["assignment"] == "first" else " ({assignment})"
        return line + mode + "[, after {depends_on}]"


class TaskOffered(Facts, frozen=True, kw_only=True):
    """A task became available to the recipients. The body repeats the request's content."""

    KIND = "task_offered"
    HEADLINE = "{task} from {requester} is now offered to {to} ({reason})"
    IS_NEWS = True
    reason: Literal["ready", "queued", "reopened"]
    requester: str


class TaskAccepted(Facts, frozen=True, kw_only=True):
    """Someone took the task, or claimed it if the event opens an approval."""

    KIND = "accept_task"

    @staticmethod
    def headline(it: Told) -> str:
        return "{who} claims {task}" if "opens" in it else "{who} accepts {task}"


class TaskDeclined(Facts, frozen=True, kw_only=True):
    """Someone turned the task down, or left it if they `held` it."""

    KIND = "decline_task"
    failed: bool
    held: bool

    @staticmethod
    def headline(it: Told) -> str:
        if it["failed"]:
            return "{who} gives up on {task}"
        return "{who} hands back {task}" if it["held"] else "{who} declines {task}"


class TaskUnclaimed(Facts, frozen=True, kw_only=True):
    """Everyone who was offered the task has declined it."""

    KIND = "task_unclaimed"
    HEADLINE = "nobody is left to take {task}; reassign or cancel it"
    IS_NEWS = True


class QuestionAsked(Facts, frozen=True, kw_only=True):
    """A question to the recipients."""

    KIND = "ask_clarification"
    HEADLINE = "{who} asks {to} about {task}"
    blocking: bool


class QuestionAnswered(Facts, frozen=True, kw_only=True):
    """The answer to the question with that event id."""

    KIND = "answer_clarification"
    HEADLINE = "{who} answers question {question} on {task}"
    question: int


class ProgressReported(Facts, frozen=True, kw_only=True):
    """An assignee's report."""

    KIND = "report_progress"
    percent: int | float | None = None

    @staticmethod
    def headline(it: Told) -> str:
        return "{who} reports " + ("{percent:g}%" if "percent" in it else "progress") + " on {task}"


class ResultSubmitted(Facts, frozen=True, kw_only=True):
    """An assignee's result. One that `is_change` is checked before anyone is asked about it."""

    KIND = "submit_result"
    HEADLINE = "{who} submits {task}[ as {commit:.10}][, with the verdict {verdict}]"
    is_change: bool = False
    commit: str | None = None
    verdict: Verdict | None = None


class ReviewRequested(Facts, frozen=True, kw_only=True):
    """A worker's `submission` changed no file, so it is a plain result. The body repeats it."""

    KIND = "review_requested"
    HEADLINE = "the result of {task} is put to {to}"
    submission: int


class ChangeReturned(Facts, frozen=True, kw_only=True):
    """A `submission` goes back to its author. `text` says more."""

    KIND = "change_returned"
    submission: int
    fault: Fault

    @staticmethod
    def headline(it: Told) -> str:
        why = FAULT_WORDS[it["fault"]]
        return "the change for {task} is returned, since " + why + "; mend it, and submit again"


class ChangeShown(ReviewRequested, frozen=True, kw_only=True):
    """A change is put to a person, or first to the agent that requested it. The events that it
    names have the rest of what is decided.
    """

    KIND = "change_shown"
    HEADLINE = "the change for {task} is put to {to}"
    commit: str
    round: int
    inspection: int
    checks: int
    reviews: tuple[int, ...] = ()
    unsaved: int | None = None
    flags: tuple[Flag, ...] = ()
    is_final: bool = True
    lands_on: str | None = None


class TaskCompleted(Facts, frozen=True, kw_only=True):
    """The submission with that event id was accepted."""

    KIND = "task_completed"
    HEADLINE = "{task} is completed"
    submission: int


class TaskFailed(Facts, frozen=True, kw_only=True):
    """The last assignee gave up."""

    KIND = "task_failed"
    HEADLINE = "{task} has failed"
    IS_NEWS = True


class TaskCancelled(Facts, frozen=True, kw_only=True):
    """The requester or the owner ended the task."""

    KIND = "cancel_task"
    HEADLINE = "{who} cancels {task}"


class TaskReassigned(Facts, frozen=True, kw_only=True):
    """The task was taken from its assignees and offered to `candidates`, or given to a worker.

    That worker starts from the work of the window that it was `taken_from`.
    """

    KIND = "reassign_task"
    to: Addressees
    candidates: tuple[str, ...]
    tokens: int | None = None
    taken_from: str | None = None

    @staticmethod
    def headline(it: Told) -> str:
        whom = "a worker ({workers})" if it["workers"] else "{candidates}"
        return "{who} reassigns {task} to " + whom


class TaskDropped(Facts, frozen=True, kw_only=True):
    """The worker that held the task has ended, and none follows it."""

    KIND = "task_dropped"
    HEADLINE = "{assignee} no longer holds {task}"
    IS_BOOKKEEPING = True
    assignee: str


class TaskHandedOver(Facts, frozen=True, kw_only=True):
    """An adoption moved one participant's part in the task to another. If that took the task from
    a worker, it `leaves_workers`.
    """

    KIND = "task_handed_over"
    HEADLINE = "{into} takes the place of {participant_id} on {task}"
    participant_id: str
    into: str
    leaves_workers: bool = False


class TaskStalled(Facts, frozen=True, kw_only=True):
    """An assignee has been silent for long, so the task is flagged `stale`."""

    KIND = "task_stalled"
    HEADLINE = "{task} is stale: {assignee} has gone silent"
    IS_NEWS = True
    assignee: str


class LeaseExpired(Facts, frozen=True, kw_only=True):
    """An assignee made no request for a whole lease, and lost the task."""

    KIND = "lease_expired"
    HEADLINE = "the lease of {assignee} on {task} has lapsed"
    IS_NEWS = True
    assignee: str


class DependencyFailed(Facts, frozen=True, kw_only=True):
    """A task that this one depends on failed or was cancelled."""

    KIND = "dependency_failed"
    HEADLINE = "{task} cannot start: it depends on {dependency}, which is {status}"
    IS_NEWS = True
    dependency: str
    status: str


class DependencyDropped(Facts, frozen=True, kw_only=True):
    """The task no longer waits for that one."""

    KIND = "drop_dependency"
    HEADLINE = "{who} lets {task} go on without {dependency}"
    dependency: str


class ApprovalRequested(Facts, frozen=True, kw_only=True):
    """A request for a decision."""

    KIND = "request_approval"
    HEADLINE = "{who} asks for approval[ on {about}]"


class QuestionPut(Facts, frozen=True, kw_only=True):
    """`count` questions, which are answered together. One that `is_dialog` lives as a permission
    prompt does.
    """

    KIND = "ask_question"
    HEADLINE = "{who} has a question[ on {about}]"
    count: int = 1
    blocking: bool = True
    is_dialog: bool = False
    lasts_while_open: bool = False


class ApprovalAnswered(Facts, frozen=True, kw_only=True):
    """The decision on an approval. If standing `rules` gave it, its sender made the first."""

    KIND = "respond_approval"
    decision: Decision
    subject: Subject
    digest: str
    grant: GrantScope | None = None
    via: Literal["phone"] | None = None
    rules: tuple[str, ...] = ()

    @staticmethod
    def headline(it: Told) -> str:
        if it["subject"] == "question":
            verb = "answers" if it["decision"] == "approved" else "declines to answer"
            return "{who} " + verb + " {approval}[ on {about}][, by {via}]"
        line = "{who} approves" if it["decision"] == "approved" else "{who} rejects"
        line += " {approval}" if it["subject"] == "request" else " {approval}, the {subject}"
        return (
            line
            + "[ on {about}][, by {via}][, by the rule {rules}][, and grants it for the {grant}]"
        )


class ApprovalExpired(Facts, frozen=True, kw_only=True):
    """Nobody decided an approval in its lifetime."""

    KIND = "approval_expired"
    HEADLINE = "{approval} expired with no decision"


class ApprovalCancelled(Facts, frozen=True, kw_only=True):
    """An approval no longer has anything to decide."""

    KIND = "approval_cancelled"
    HEADLINE = "{approval} is cancelled: {reason}"
    reason: str


class ApprovalWithdrawn(ApprovalCancelled, frozen=True, kw_only=True):
    """Whoever asked for an approval no longer needs it."""

    KIND = "cancel_approval"
    HEADLINE = "{who} withdraws {approval}"


class MessageSent(Facts, frozen=True, kw_only=True):
    """A note in a thread. One that is `kept` also goes to whoever is offered its task later."""

    KIND = "send_message"
    IS_NEWS = True
    wake: bool
    kept: bool = False

    @staticmethod
    def headline(it: Told) -> str:
        if it.get("kept"):
            return "{who} writes to [{to}, ]whoever is offered the task in {where}"
        return "{who} writes to {to} in {where}"


class ThreadEnded(Facts, frozen=True, kw_only=True):
    """Its starter or the owner ended a thread."""

    KIND = "end_thread"
    HEADLINE = "{who} ends {where}"


class InboxAcked(Facts, frozen=True, kw_only=True):
    """The sender has read its inbox up to `cursor`, and these later `items`."""

    KIND = "inbox_acked"
    IS_BOOKKEEPING = True
    cursor: int
    items: tuple[int, ...] = ()

    @staticmethod
    def headline(it: Told) -> str:
        if it["cursor"]:
            return "{who} has read up to #{cursor}[, {items:events}]"
        return "{who} has read {items:events}"


class ItemForwarded(Facts, frozen=True, kw_only=True):
    """An adopted participant's unread item, a decision that its reader was not sent, or a note
    that was `kept` for whoever is offered its task. The body repeats its content.
    """

    KIND = "item_forwarded"
    IS_NEWS = True
    item: int
    item_kind: str
    author: str
    kept: bool = False

    @staticmethod
    def headline(it: Told) -> str:
        if it.get("kept"):
            return "{author} wrote #{item} in {where} for whoever is offered it"
        if it["item_kind"] == ApprovalAnswered.KIND:
            return "forwarded: #{item}, a decision by {author} in {where}"
        return "forwarded from an adopted inbox: #{item} {item_kind} by {author} in {where}"


class WorkWaiting(Facts, frozen=True, kw_only=True):
    """A window finished with one task and ended its turn, while it had these others."""

    KIND = "work_waiting"
    held: tuple[str, ...] = ()
    offered: tuple[str, ...] = ()

    @staticmethod
    def headline(it: Told) -> str:
        both = ", and " if "held" in it and "offered" in it else ""
        return "{to} still has [{held} to finish]" + both + "[{offered} to accept or decline]"


class EventRedacted(Facts, frozen=True, kw_only=True):
    """The owner erased the content of the event with that id."""

    KIND = "event_redacted"
    HEADLINE = "{who} redacts #{event}"
    event: int


class ContentPruned(Facts, frozen=True, kw_only=True):
    """The owner erased the content of these old `events`."""

    KIND = "content_pruned"
    HEADLINE = "{who} prunes the content of {count} old event(s)"
    count: int
    events: tuple[int, ...]


class BranchChanged(Facts, frozen=True, kw_only=True):
    """A window is now on another git branch."""

    KIND = "branch_changed"
    HEADLINE = "{participant_id} is now on the branch {branch}"
    IS_BOOKKEEPING = True
    CHANGES_IDENTITY = True
    participant_id: str
    branch: str


class WindowNudged(Facts, frozen=True, kw_only=True):
    """A window was given the notice, for its items up to `through`.

    It is wake number `depth` of the agent-to-agent chain that began with the event `chain`.
    """

    KIND = "window_nudged"
    HEADLINE = "{participant_id} is nudged about its items up to #{through} ({route})"
    participant_id: str
    through: int
    route: Route
    depth: int
    chain: int
    offers: tuple[str, ...] = ()


class NudgesWithdrawn(Facts, frozen=True, kw_only=True):
    """A notice did not arrive, or its context is gone, so the unread items are queued again."""

    KIND = "nudges_withdrawn"
    HEADLINE = "{participant_id} is owed its notice again"
    IS_BOOKKEEPING = True
    participant_id: str


class WindowStopped(Facts, frozen=True, kw_only=True):
    """A window cannot go on: it is `limited`, its turn has `failed`, or it is `at_prompt`."""

    KIND = "window_stopped"
    IS_NEWS = True
    participant_id: str
    cause: Literal["limited", "failed", "at_prompt"]
    resets_at: datetime | None = None
    tasks: tuple[str, ...] = ()

    @staticmethod
    def headline(it: Told) -> str:
        what = {
            "limited": "has hit a usage limit[, which resets {resets_at:moment}]",
            "failed": "has had a turn fail",
            "at_prompt": "is stuck at a permission prompt",
        }[it["cause"]]
        return "{participant_id} " + what + "[; it holds {tasks}]"


class WindowRecovered(Facts, frozen=True, kw_only=True):
    """A window that was limited, or whose turn had failed, is at work again."""

    KIND = "window_recovered"
    HEADLINE = "{participant_id} is at work again"
    participant_id: str


class ChainBroken(Facts, frozen=True, kw_only=True):
    """A human typed in a window, which ends its chain of wakes."""

    KIND = "chain_broken"
    HEADLINE = "a human typed in the window of {participant_id}"
    IS_BOOKKEEPING = True
    participant_id: str


class WakesHeld(Facts, frozen=True, kw_only=True):
    """A brake, `chain` or `hourly`, has begun to hold a window's wakes."""

    KIND = "wakes_held"
    HEADLINE = "the {brake} brake holds the wakes of {participant_id}; its items are kept"
    IS_NEWS = True
    participant_id: str
    brake: str
    chain: int | None = None


class WakesPaused(Facts, frozen=True, kw_only=True):
    """The wakes of one participant, of a person's agents, or of all were paused."""

    KIND = "wakes_paused"
    participant_id: str | None = None

    @staticmethod
    def headline(it: Told) -> str:
        return "{who} pauses wakes for " + ("{participant_id}" if "participant_id" in it else "all")


class WakesResumed(Facts, frozen=True, kw_only=True):
    """The brakes of one participant, of a person's agents, or of all were lifted.

    With `keeps_pauses` it undid a pause of them all, and those who were paused singly stay so.
    """

    KIND = "wakes_resumed"
    participant_id: str | None = None
    keeps_pauses: bool = False

    @staticmethod
    def headline(it: Told) -> str:
        whom = "{participant_id}" if "participant_id" in it else "all"
        return "{who} resumes wakes for " + whom


class AwayChanged(Facts, frozen=True, kw_only=True):
    """The sender left their windows, or came back."""

    KIND = "away_changed"
    away: bool

    @staticmethod
    def headline(it: Told) -> str:
        return "{who} is away" if it["away"] else "{who} is back"


class PermissionRequested(Facts, frozen=True, kw_only=True):
    """A window's permission prompt. One that `lasts_while_open` expires only once the window has
    gone.
    """

    KIND = "request_permission"
    HEADLINE = "{who} needs a permission"
    hides_dialog: bool = False
    lasts_while_open: bool = False


class PathsReserved(Facts, frozen=True, kw_only=True):
    """The sender reserved these globs."""

    KIND = "reserve_paths"
    HEADLINE = "{who} reserves {paths}[ on {about}]"
    FREE_TEXT = ("paths",)
    paths: tuple[str, ...]
    project: str | None = None
    expires_at: datetime | None = None
    ignore_case: bool = False


class PathsReleased(Facts, frozen=True, kw_only=True):
    """These globs are free again."""

    KIND = "release_paths"
    HEADLINE = "{who} releases {paths}"
    FREE_TEXT = ("paths",)
    holder: str
    paths: tuple[str, ...]


class ReservationEnded(PathsReleased, frozen=True, kw_only=True):
    """A reservation ran out, or went with its task."""

    KIND = "reservation_ended"
    HEADLINE = "{holder} lets go of {paths}: {reason}"
    reason: str


class UsageReported(Facts, frozen=True, kw_only=True):
    """Tokens that the sender's model used."""

    KIND = "report_usage"
    HEADLINE = "{who} used {input_tokens} input and {output_tokens} output tokens"
    IS_BOOKKEEPING = True
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost_usd: float | None = None
    for_task: str | None = None
    workers_day: date | None = None  # set when it is charged to `workers.daily_tokens`
    for_day: date | None = None  # set when it is charged to a hook's run
    for_runs: tuple[int, ...] = ()  # the runs whose estimates it replaces; default: the latest
