"""The kinds of event, each with its facts: the part of its body that rules read.

These are stored. A kind's name and the meaning of its fields never change, and a new field
needs a default.
"""

from datetime import date, datetime
from typing import Any, ClassVar, Literal

from msgspec import Struct

from intentd.protocol.intents import Addressees, Assignment, Decision, GrantScope, RequestTask
from intentd.protocol.taint import Taint

ParticipantKind = Literal["human", "agent"]
Subject = Literal[
    "request", "claim", "result", "hook", "tool_call", "evidence", "provider", "permission"
]

Route = Literal["wake", "turn_end", "tool_result", "resume"]

FACTS: dict[str, type["Facts"]] = {}


class ApprovalTerms(Struct, frozen=True, omit_defaults=True):
    subject: Subject
    approvers: tuple[str, ...]
    expires_at: datetime | None = None
    asker: str | None = None  # if not the event's sender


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
    FREE_TEXT: ClassVar[tuple[str, ...]] = ()
    # Whether it changes who holds a token, or the record of a token's holder.
    CHANGES_IDENTITY: ClassVar[bool] = False

    opens: ApprovalTerms | None = None
    rejection: Rejection | None = None
    taint: Taint | None = None

    def __init_subclass__(cls) -> None:
        FACTS[cls.KIND] = cls

    @classmethod
    def quoted_body(cls, body: dict[str, Any]) -> dict[str, Any]:
        """What it shows of the content of an event that it quotes."""
        return body


def kinds(*classes: type[Facts]) -> frozenset[str]:
    """With their subclasses'. For what looks at every event, since `isinstance` is slow here."""
    return frozenset(kind for kind, each in FACTS.items() if issubclass(each, classes))


class ParticipantRegistered(Facts, frozen=True, kw_only=True):
    """Someone joined. An agent with a `person` is confined as that person is."""

    KIND = "participant_registered"
    participant_id: str
    participant_kind: ParticipantKind
    roles: tuple[str, ...]
    capabilities: tuple[str, ...]
    client: str | None = None
    branch: str | None = None
    person: str | None = None
    confined_to: tuple[str, ...] = ()


class ParticipantChanged(Facts, frozen=True, kw_only=True):
    """The owner changed someone's roles or capabilities."""

    KIND = "participant_changed"
    CHANGES_IDENTITY = True
    participant_id: str
    roles: tuple[str, ...]
    capabilities: tuple[str, ...]


class ParticipantRetired(Facts, frozen=True, kw_only=True):
    """A window has been gone so long that selections leave it out."""

    KIND = "participant_retired"
    CHANGES_IDENTITY = True
    participant_id: str


class ParticipantReturned(Facts, frozen=True, kw_only=True):
    """A retired window came back."""

    KIND = "participant_returned"
    CHANGES_IDENTITY = True
    participant_id: str


class ParticipantAdopted(Facts, frozen=True, kw_only=True):
    """One participant's work and unread items went to another."""

    KIND = "participant_adopted"
    participant_id: str
    into: str


class TokenIssued(Facts, frozen=True, kw_only=True):
    """A participant was given another token."""

    KIND = "token_issued"
    participant_id: str


class TokensRevoked(Facts, frozen=True, kw_only=True):
    """All of a participant's tokens were revoked."""

    KIND = "tokens_revoked"
    CHANGES_IDENTITY = True
    participant_id: str


class ParticipantInvited(Facts, frozen=True, kw_only=True):
    """The owner made a code with which a participant logs in, once."""

    KIND = "participant_invited"
    participant_id: str
    expires_at: datetime


class LoggedIn(Facts, frozen=True, kw_only=True):
    """An invitation's code was used."""

    KIND = "logged_in"
    participant_id: str


class LoggedOut(TokensRevoked, frozen=True, kw_only=True):
    """The tokens that a person or an agent had on one machine were given up."""

    KIND = "logged_out"


class TaskRequested(Facts, frozen=True, kw_only=True):
    """A task was opened. `candidates` may accept it once its dependencies are completed."""

    KIND = "request_task"
    assignment: Assignment
    to: Addressees
    candidates: tuple[str, ...]
    stale_seconds: float
    depends_on: tuple[str, ...] = ()
    follow_up_of: str | None = None
    lease_seconds: float | None = None

    @classmethod
    def quoted_body(cls, body: dict[str, Any]) -> dict[str, Any]:
        """A hook opened the task, and that hook's params are the request."""
        return {k: v for k, v in body["params"].items() if k not in ("to", *RequestTask.RULED)}


class TaskOffered(Facts, frozen=True, kw_only=True):
    """A task became available to the recipients. The body repeats the request's content."""

    KIND = "task_offered"
    reason: Literal["ready", "queued", "reopened"]
    requester: str


class TaskAccepted(Facts, frozen=True, kw_only=True):
    """Someone took the task, or claimed it if the event opens an approval."""

    KIND = "accept_task"


class TaskDeclined(Facts, frozen=True, kw_only=True):
    """Someone turned the task down, or left it if they `held` it."""

    KIND = "decline_task"
    failed: bool
    held: bool


class TaskUnclaimed(Facts, frozen=True, kw_only=True):
    """Everyone who was offered the task has declined it."""

    KIND = "task_unclaimed"


class QuestionAsked(Facts, frozen=True, kw_only=True):
    """A question to the recipients."""

    KIND = "ask_clarification"
    blocking: bool


class QuestionAnswered(Facts, frozen=True, kw_only=True):
    """The answer to the question with that event id."""

    KIND = "answer_clarification"
    question: int


class ProgressReported(Facts, frozen=True, kw_only=True):
    """An assignee's report."""

    KIND = "report_progress"
    percent: int | float | None = None


class ResultSubmitted(Facts, frozen=True, kw_only=True):
    """An assignee's result."""

    KIND = "submit_result"


class TaskCompleted(Facts, frozen=True, kw_only=True):
    """The submission with that event id was accepted."""

    KIND = "task_completed"
    submission: int


class TaskFailed(Facts, frozen=True, kw_only=True):
    """The last assignee gave up."""

    KIND = "task_failed"


class TaskCancelled(Facts, frozen=True, kw_only=True):
    """The requester or the owner ended the task."""

    KIND = "cancel_task"


class TaskReassigned(Facts, frozen=True, kw_only=True):
    """The task was taken from its assignees and offered to `candidates`."""

    KIND = "reassign_task"
    to: Addressees
    candidates: tuple[str, ...]


class TaskHandedOver(Facts, frozen=True, kw_only=True):
    """An adoption moved one participant's part in the task to another."""

    KIND = "task_handed_over"
    participant_id: str
    into: str


class TaskStalled(Facts, frozen=True, kw_only=True):
    """An assignee has been silent for long, so the task is flagged `stale`."""

    KIND = "task_stalled"
    assignee: str


class LeaseExpired(Facts, frozen=True, kw_only=True):
    """An assignee made no request for a whole lease, and lost the task."""

    KIND = "lease_expired"
    assignee: str


class DependencyFailed(Facts, frozen=True, kw_only=True):
    """A task that this one depends on failed or was cancelled."""

    KIND = "dependency_failed"
    dependency: str
    status: str


class ApprovalRequested(Facts, frozen=True, kw_only=True):
    """A request for a decision."""

    KIND = "request_approval"


class ApprovalAnswered(Facts, frozen=True, kw_only=True):
    """The decision on an approval."""

    KIND = "respond_approval"
    decision: Decision
    subject: Subject
    digest: str
    grant: GrantScope | None = None


class ApprovalExpired(Facts, frozen=True, kw_only=True):
    """Nobody decided an approval in its lifetime."""

    KIND = "approval_expired"


class ApprovalCancelled(Facts, frozen=True, kw_only=True):
    """An approval no longer has anything to decide."""

    KIND = "approval_cancelled"
    reason: str


class ApprovalWithdrawn(ApprovalCancelled, frozen=True, kw_only=True):
    """Whoever asked for an approval no longer needs it."""

    KIND = "cancel_approval"


class MessageSent(Facts, frozen=True, kw_only=True):
    """A note in a thread. One that is `kept` also goes to whoever is offered its task later."""

    KIND = "send_message"
    wake: bool
    kept: bool = False


class ThreadEnded(Facts, frozen=True, kw_only=True):
    """Its starter or the owner ended a thread."""

    KIND = "end_thread"


class InboxAcked(Facts, frozen=True, kw_only=True):
    """The sender has read its inbox up to `cursor`, and these later `items`."""

    KIND = "inbox_acked"
    cursor: int
    items: tuple[int, ...] = ()


class ItemForwarded(Facts, frozen=True, kw_only=True):
    """An adopted participant's unread item, or a note that was `kept` for whoever is offered its
    task. The body repeats its content.
    """

    KIND = "item_forwarded"
    item: int
    item_kind: str
    author: str
    kept: bool = False


class WorkWaiting(Facts, frozen=True, kw_only=True):
    """A window finished with one task and ended its turn, while it had these others."""

    KIND = "work_waiting"
    held: tuple[str, ...] = ()
    offered: tuple[str, ...] = ()


class EventRedacted(Facts, frozen=True, kw_only=True):
    """The owner erased the content of the event with that id."""

    KIND = "event_redacted"
    event: int


class BranchChanged(Facts, frozen=True, kw_only=True):
    """A window is now on another git branch."""

    KIND = "branch_changed"
    CHANGES_IDENTITY = True
    participant_id: str
    branch: str


class WindowNudged(Facts, frozen=True, kw_only=True):
    """A window was given the notice, for its items up to `through`.

    It is wake number `depth` of the agent-to-agent chain that began with the event `chain`.
    """

    KIND = "window_nudged"
    participant_id: str
    through: int
    route: Route
    depth: int
    chain: int
    offers: tuple[str, ...] = ()


class NudgesWithdrawn(Facts, frozen=True, kw_only=True):
    """A notice did not arrive, or its context is gone, so the unread items are queued again."""

    KIND = "nudges_withdrawn"
    participant_id: str


class ChainBroken(Facts, frozen=True, kw_only=True):
    """A human typed in a window, which ends its chain of wakes."""

    KIND = "chain_broken"
    participant_id: str


class WakesHeld(Facts, frozen=True, kw_only=True):
    """A brake, `chain` or `hourly`, has begun to hold a window's wakes."""

    KIND = "wakes_held"
    participant_id: str
    brake: str
    chain: int | None = None


class WakesPaused(Facts, frozen=True, kw_only=True):
    """The wakes of one participant, of a person's agents, or of all were paused."""

    KIND = "wakes_paused"
    participant_id: str | None = None


class WakesResumed(Facts, frozen=True, kw_only=True):
    """The brakes of one participant, of a person's agents, or of all were lifted.

    With `keeps_pauses` it undid a pause of them all, and those who were paused singly stay so.
    """

    KIND = "wakes_resumed"
    participant_id: str | None = None
    keeps_pauses: bool = False


class AwayChanged(Facts, frozen=True, kw_only=True):
    """The sender left their windows, or came back."""

    KIND = "away_changed"
    away: bool


class PermissionRequested(Facts, frozen=True, kw_only=True):
    """A window's permission prompt. One that `lasts_while_open` expires only once the window has
    gone.
    """

    KIND = "request_permission"
    hides_dialog: bool = False
    lasts_while_open: bool = False


class PathsReserved(Facts, frozen=True, kw_only=True):
    """The sender reserved these globs."""

    KIND = "reserve_paths"
    FREE_TEXT = ("paths",)
    paths: tuple[str, ...]
    project: str | None = None
    expires_at: datetime | None = None


class PathsReleased(Facts, frozen=True, kw_only=True):
    """These globs are free again."""

    KIND = "release_paths"
    FREE_TEXT = ("paths",)
    holder: str
    paths: tuple[str, ...]


class ReservationEnded(PathsReleased, frozen=True, kw_only=True):
    """A reservation ran out, or went with its task."""

    KIND = "reservation_ended"
    reason: str


class UsageReported(Facts, frozen=True, kw_only=True):
    """Tokens that the sender's model used."""

    KIND = "report_usage"
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    for_task: str | None = None
    for_day: date | None = None  # set when it is charged to a hook's run
    for_runs: tuple[int, ...] = ()  # the runs whose estimates it replaces; default: the latest
