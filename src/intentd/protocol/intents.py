"""What a participant may propose. Validation, OpenAPI and the reference all come from here."""

import os
import time
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from intentd.protocol.names import (
    HOST_PREFIX,
    WORKER_PREFIX,
    EventId,
    Label,
    Labels,
    Line,
    fold,
    fold_all,
    fold_fields,
    fold_project,
    new_name,
    worker_client,
)

Priority = Literal["low", "normal", "high"]
Assignment = Literal["first", "pick", "collaborative"]
Decision = Literal["approved", "rejected"]
Verdict = Literal["approve", "changes"]
GrantScope = Literal["session", "project"]

YEAR_SECONDS = 366 * 24 * 3600
Seconds = Annotated[float, Meta(gt=0, le=YEAR_SECONDS)]
Percent = Annotated[int, Meta(ge=0, le=100)] | Annotated[float, Meta(ge=0, le=100)]


class Strict(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Input to the broker, where a misspelt field must not pass for an absent one."""


class Addressees(Struct, kw_only=True, omit_defaults=True):
    """An `Audience` as it is stored: with no limits that a later release might tighten."""

    participants: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    broadcast: bool = False
    project: str | None = None
    queue: bool = False
    workers: tuple[str, ...] = ()

    @property
    def selects(self) -> bool:
        return bool(self.roles or self.capabilities or self.broadcast)


class Audience(Addressees, kw_only=True, forbid_unknown_fields=True):
    """Who gets an intent: the participants named, and those that the other fields select."""

    participants: Labels = ()
    roles: Annotated[Labels, Meta(description="any of")] = ()
    capabilities: Annotated[Labels, Meta(description="all of")] = ()
    broadcast: bool = False
    project: Annotated[Line | None, Meta(description="default: the sender's")] = None
    queue: Annotated[bool, Meta(description="let a task wait for a match to join")] = False
    workers: Annotated[
        Labels, Meta(description="start a worker: the clients to try, in order")
    ] = ()

    def __post_init__(self) -> None:
        self.participants = fold_all(self.participants)
        self.roles = fold_all(self.roles)
        self.capabilities = fold_all(self.capabilities)
        self.project = fold_project(self.project)
        if self.workers:
            self.workers, self.queue = tuple(dict.fromkeys(map(worker_client, self.workers))), False
            if self.participants or self.selects:
                raise ValueError(
                    "A task goes to a new worker or to those who are here, not to both"
                )
        elif not (self.participants or self.selects):
            raise ValueError(
                "Give `participants`, `roles`, `capabilities`, `broadcast` or `workers`"
            )

    @classmethod
    def parse(cls, *targets: str, project: str | None = None, queue: bool = False) -> "Audience":
        """Read targets as people type them: `@bob`, `role:coder`, `cap:python`, `all`, or
        `new:codex,claude-code`.
        """
        found: dict[str, list[str]] = {
            name: [] for name in ("participants", *_TARGET_PREFIXES.values())
        }
        broadcast = False
        for target in filter(None, (fold(part) for each in targets for part in _parts(each))):
            prefix, colon, value = target.partition(":")
            if target in ("all", "*"):
                broadcast = True
            elif not colon or target.startswith(HOST_PREFIX):
                found["participants"].append(target)
            elif prefix.strip() in _TARGET_PREFIXES:
                found[_TARGET_PREFIXES[prefix.strip()]].append(value)
            else:
                raise ValueError(
                    f"{target!r} is not a name, role:NAME, cap:NAME, new:CLIENT or all"
                )
        return cls(
            participants=tuple(found["participants"]),
            roles=tuple(found["roles"]),
            capabilities=tuple(found["capabilities"]),
            broadcast=broadcast,
            project=project,
            queue=queue,
            workers=tuple(found["workers"]),
        )


_TARGET_PREFIXES = {
    "role": "roles",
    "cap": "capabilities",
    "capability": "capabilities",
    "new": "workers",
}


def _parts(listed: str) -> list[str]:
    """In `new:codex,gemini`, both are clients."""
    parts = [part for part in map(fold, listed.split(",")) if part]
    if parts and parts[0].startswith(WORKER_PREFIX):
        return [part if ":" in part else WORKER_PREFIX + part for part in parts]
    return parts


Commit = Annotated[str, Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$(?!\n)")]
TokenCap = Annotated[int, Meta(ge=1, le=10**10)]


class Checkout(Strict, kw_only=True):
    """Where a task for a worker was requested. Our clients fill it in."""

    folder: Annotated[str, Meta(max_length=4096, pattern=r"^[^\x00]+$")]
    branch: Line | None = None
    snapshot: Commit | None = None


BODIES: dict[str, type["Body"]] = {}


class Body(Strict, kw_only=True):
    """The part of an intent that its kind defines.

    Rules read only the fields in `RULED`. The rest is content, which redaction can erase.
    An outside AI may suggest only the kinds that are `OPEN_TO_HOSTS`.
    """

    KIND: ClassVar[str]
    RULED: ClassVar[tuple[str, ...]] = ()
    OPEN_TO_HOSTS: ClassVar[bool] = False

    text: str | None = None

    def __init_subclass__(cls) -> None:
        if "KIND" in vars(cls):
            BODIES[cls.KIND] = cls

    def check(self) -> None:
        """Tidy what people type, and raise ValueError for what types cannot refuse."""


class RequestTask(Body, kw_only=True):
    """Open a task and offer it to `to`.

    For a worker, `tokens` is its cap, and with `here` it starts from a snapshot of `checkout`.
    A person may say who is to `review` its change, in place of the project's setting.
    """

    KIND = "request_task"
    OPEN_TO_HOSTS = True
    RULED = (
        "assignment",
        "depends_on",
        "follow_up_of",
        "lease_seconds",
        "tokens",
        "here",
        "review",
    )

    title: str
    constraints: tuple[str, ...] | str | None = None
    deliverables: tuple[str, ...] | str | None = None
    assignment: Assignment | None = None
    depends_on: Labels = ()
    follow_up_of: Label | None = None
    lease_seconds: Seconds | None = None
    tokens: TokenCap | None = None
    here: bool = False
    checkout: Checkout | None = None
    review: Label | None = None

    def check(self) -> None:
        self.review = self.review and worker_client(self.review)
        self.title = self.title.strip()
        if not self.title:
            raise ValueError("`title` is blank")
        self.depends_on = fold_all(self.depends_on)
        fold_fields(self, "follow_up_of")


class AcceptTask(Body, kw_only=True):
    """Take a task that was offered to you; in `pick` mode, claim it."""

    KIND = "accept_task"
    OPEN_TO_HOSTS = True


class DeclineTask(Body, kw_only=True):
    """Turn down an offer, or hand back a task that you hold; `failed` gives it up for good."""

    KIND = "decline_task"
    OPEN_TO_HOSTS = True
    RULED = ("failed",)

    failed: bool = False


class AskClarification(Body, kw_only=True):
    """Ask about a task. An assignee's blocking question blocks it."""

    KIND = "ask_clarification"
    OPEN_TO_HOSTS = True
    RULED = ("blocking",)

    blocking: bool = True


class AnswerClarification(Body, kw_only=True):
    """Answer the `question` with that event id, or the oldest one open to you."""

    KIND = "answer_clarification"
    OPEN_TO_HOSTS = True
    RULED = ("question",)

    question: EventId | None = None


class ReportProgress(Body, kw_only=True):
    """Say how a task that you hold is going. It wakes nobody."""

    KIND = "report_progress"
    OPEN_TO_HOSTS = True
    RULED = ("percent",)

    percent: Percent | None = None


class SubmitResult(Body, kw_only=True):
    """Hand in a result for review; `artifacts` are paths, commits or URLs.

    With a `commit` it is a change, to be checked and landed. A reviewer gives its `verdict`.
    """

    KIND = "submit_result"
    OPEN_TO_HOSTS = True
    RULED = ("commit", "verdict")

    artifacts: tuple[str, ...] = ()
    commit: Commit | None = None
    verdict: Verdict | None = None


class RequestApproval(Body, kw_only=True):
    """Ask `to`, or the role `approver`, for a decision. An assignee's request blocks the task."""

    KIND = "request_approval"
    OPEN_TO_HOSTS = True
    RULED = ("ttl_seconds",)

    title: str | None = None
    ttl_seconds: Seconds | None = None

    def check(self) -> None:
        if not f"{self.title or ''}{self.text or ''}".strip():
            raise ValueError("Say in `title` or `text` what is to be approved")


class Question(Strict, kw_only=True):
    """An answer need not be one of the `choices`. With `multiple`, it may be several."""

    text: str
    choices: Annotated[tuple[str, ...], Meta(max_length=50)] = ()
    multiple: bool = False

    def choice_meant(self, typed: str) -> str:
        """The choice that a person means by its words in any case, or by its number."""
        typed = typed.strip()
        numbered = {str(number): each for number, each in enumerate(self.choices, 1)}
        worded = {each.casefold(): each for each in self.choices}
        return typed if typed in self.choices else (numbered | worded).get(typed.casefold(), typed)


class AskQuestion(Body, kw_only=True):
    """Put questions to `to`: by default a task's other parties, or else your person.

    An assignee's question blocks the task. One that `is_dialog` stands for a client's own dialog.
    """

    KIND = "ask_question"
    RULED = ("is_dialog", "blocking", "ttl_seconds")

    questions: Annotated[tuple[Question, ...], Meta(min_length=1, max_length=20)]
    is_dialog: bool = False
    blocking: bool = True
    ttl_seconds: Seconds | None = None

    def check(self) -> None:
        for each in self.questions:
            each.choices = tuple(dict.fromkeys(filter(None, map(str.strip, each.choices))))
            if not each.text.strip():
                raise ValueError("A question's `text` is blank")


class RespondApproval(Body, kw_only=True):
    """Decide an approval. With `digest`, only if it is the one that you saw.

    Approving a tool call or a worker with `grant` allows the like again without asking. Questions
    are answered by approving them, with a list in `answers` for each.
    """

    KIND = "respond_approval"
    RULED = ("decision", "digest", "grant", "via")

    decision: Decision
    digest: Line | None = None
    grant: GrantScope | None = None
    answers: tuple[tuple[str, ...], ...] = ()
    via: Literal["phone"] | None = None

    def check(self) -> None:
        for name in ("grant", "answers"):
            if getattr(self, name) and self.decision != "approved":
                raise ValueError(f"`{name}` goes only with the decision `approved`")
        if not all(each and all(map(str.strip, each)) for each in self.answers):
            raise ValueError("One of the `answers` is blank")


class CancelTask(Body, kw_only=True):
    """End a task that you requested, with its pending approvals."""

    KIND = "cancel_task"
    OPEN_TO_HOSTS = True


class ReassignTask(Body, kw_only=True):
    """Take a task from its assignees and offer it to `to`, with its history."""

    KIND = "reassign_task"
    OPEN_TO_HOSTS = True
    RULED = ("tokens",)

    tokens: TokenCap | None = None
    checkout: Checkout | None = None


class DropDependency(Body, kw_only=True):
    """Let a task that you requested start without one of the tasks that it waits for."""

    KIND = "drop_dependency"
    RULED = ("dependency",)

    dependency: Label

    def check(self) -> None:
        self.dependency = fold(self.dependency)


class SendMessage(Body, kw_only=True):
    """Leave a note in a thread, or start one with `to`. It moves no task."""

    KIND = "send_message"
    OPEN_TO_HOSTS = True
    RULED = ("wake",)

    wake: bool = True


class CancelApproval(Body, kw_only=True):
    """Withdraw a `request`, `question` or `permission` approval that you asked for."""

    KIND = "cancel_approval"
    OPEN_TO_HOSTS = True


class RequestPermission(Body, kw_only=True):
    """Relay a client's permission prompt. One that `hides_dialog` is taken only while away, or if
    a standing rule decides it.

    `edits` are the files that it writes, with links resolved: relative to the checkout, or absolute
    if they are outside it. A command may run `outside_checkout`, or ask to run `outside_sandbox`.
    """

    KIND = "request_permission"
    RULED = ("hides_dialog", "ttl_seconds")

    title: Annotated[str, Meta(min_length=1)]
    tool: str | None = None
    input: dict[str, Any] | None = None
    edits: tuple[str, ...] = ()
    outside_checkout: bool = False
    outside_sandbox: bool = False
    hides_dialog: bool = False
    ttl_seconds: Seconds | None = None


Globs = Annotated[tuple[Line, ...], Meta(max_length=50)]


class ReservePaths(Body, kw_only=True):
    """Reserve globs under the project's root: while you hold `task_id`, or for `ttl_seconds`.

    Only a sender without a project may name one. With `ignore_case`, for a checkout in which git
    ignores case, the globs also cover the names that differ from them only in case.
    """

    KIND = "reserve_paths"
    OPEN_TO_HOSTS = True
    RULED = ("paths", "ttl_seconds", "project", "ignore_case")

    paths: Globs
    ttl_seconds: Seconds | None = None
    project: Line | None = None
    ignore_case: bool = False

    def check(self) -> None:
        if not self.paths:
            raise ValueError("`paths` is empty")


class ReleasePaths(Body, kw_only=True):
    """Release these paths, or all of yours. The owner may name another `holder`."""

    KIND = "release_paths"
    OPEN_TO_HOSTS = True
    RULED = ("paths", "holder")

    paths: Globs = ()
    holder: Label | None = None

    def check(self) -> None:
        fold_fields(self, "holder")


Tokens = Annotated[int, Meta(ge=0, le=10**10)]


class ReportUsage(Body, kw_only=True):
    """Report the tokens used since your last report; `input_tokens` leaves out cached ones."""

    KIND = "report_usage"
    RULED = ("input_tokens", "output_tokens", "cached_tokens", "cost_usd")

    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    cached_tokens: Tokens = 0
    cost_usd: Annotated[float, Meta(ge=0, le=10**6)] | None = None


class EndThread(Body, kw_only=True):
    """End a thread that you started, for the hooks that wait on that. A task's ends with it."""

    KIND = "end_thread"
    OPEN_TO_HOSTS = True


class ScheduleHook(Body, kw_only=True):
    """Ask for a future action, in the scope of the envelope's `task_id` or `thread_id`.

    Admission checks `kind`, `params` and `schedule`, so that a rejection is typed and on record.
    """

    KIND = "schedule_hook"
    OPEN_TO_HOSTS = True
    RULED = ("kind", "schedule", "missed", "requires_approval", "token_estimate")

    kind: str
    params: Any = None
    schedule: Any = None
    missed: Literal["fire_once", "skip"] | None = None
    requires_approval: bool = False
    token_estimate: Tokens | None = None


class SendSignal(Body, kw_only=True):
    """Fire the hooks that wait for the signal `name` in your project. Their readers get `text`.

    Only a sender without a project may name one.
    """

    KIND = "send_signal"
    RULED = ("name", "project")

    name: Label
    project: Line | None = None

    def check(self) -> None:
        self.name, self.project = new_name(self.name), fold_project(self.project)


class RescheduleHook(Body, kw_only=True):
    """Change the schedule of a hook of yours; what `schedule` leaves out stays.

    `text` is the reason.
    """

    KIND = "reschedule_hook"
    OPEN_TO_HOSTS = True
    RULED = ("schedule",)

    schedule: Any = None


class CancelHook(Body, kw_only=True):
    """Cancel a hook of yours; `text` is the reason."""

    KIND = "cancel_hook"
    OPEN_TO_HOSTS = True


# The fields by which an envelope names a record, from the narrowest to the widest.
ENVELOPE_IDS = ("hook_id", "approval_id", "task_id", "thread_id")
_NO_IDS = (None, None, None, None)


class Envelope(Strict, kw_only=True):
    """An intent as it is sent. Its sender is the token's holder, never a field."""

    kind: str
    intent_id: Line | None = None
    priority: Priority = "normal"
    to: Audience | None = None
    task_id: Label | None = None
    thread_id: Label | None = None
    approval_id: Label | None = None
    hook_id: Label | None = None
    metadata: dict[str, Any] | None = None
    body: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if (self.task_id, self.thread_id, self.approval_id, self.hook_id) != _NO_IDS:
            fold_fields(self, *ENVELOPE_IDS)


def new_intent_id() -> str:
    # Ids that sort by time keep the broker's index of them growing at one end.
    return f"{time.time_ns() // 1000:x}{os.urandom(6).hex()}"


class Intent(Struct, frozen=True):
    """An envelope whose body has passed its kind's validation.

    `sensitive` says what was found in a hook's params, and has been taken out of `body`.
    If credentials were masked in `body`, then `unmasked` is as it was sent. It is never stored.
    """

    envelope: Envelope
    body: Body
    sensitive: tuple[str, ...] = ()
    unmasked: Body | None = None


class Reply(Struct, frozen=True, kw_only=True):
    """The broker's word that an intent is stored, and for whom.

    The recipients in `closed_windows` get it only when they come back. A note that is `kept` goes
    to whoever is offered its task later, too. `masked` names each credential that was taken out
    before it was stored, and where.
    """

    event_id: int
    intent_id: str
    task_id: str | None
    thread_id: str | None
    approval_id: str | None
    hook_id: str | None
    recipients: tuple[str, ...]
    duplicate: bool
    closed_windows: tuple[str, ...] = ()
    kept: bool = False
    masked: tuple[str, ...] = ()
