"""Workers on the wire: their states, and what a runner and the broker tell each other."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from intentd.protocol.changes import ProjectSettings, Step
from intentd.protocol.intents import YEAR_SECONDS, Checkout, Commit, Strict
from intentd.protocol.names import EventId, Label, Labels, Line, fold_all, fold_fields
from intentd.protocol.requests import Moment, Paging

WorkerState = Literal["queued", "starting", "working", "waiting", "ended"]
Outcome = Literal["done", "limited", "crashed", "stalled", "over_budget", "stopped"]

# What a `waiting` worker waits on, and what a `queued` one may wait for besides.
Wait = Literal["answer", "review", "follow_up", "prompt", "approval", "pause", "limit"]
Blocker = Literal[Wait, "dependencies", "budget", "place", "runner"]

WAIT_WORDS: dict[str, str] = {
    "answer": "an answer",
    "review": "the review of its result",
    "follow_up": "its follow-up",
    "prompt": "an answer to its permission prompt",
    "approval": "an approval",
    "pause": "the end of a pause",
    "limit": "the end of a usage limit",
    "dependencies": "the task's dependencies",
    "budget": "tokens to spend",
    "place": "a free place",
    "runner": "a runner",
}

# Which of the runner's fixed texts begins a turn.
Prompt = Literal["begin", "take_over", "go_on", "news", "nudge"]

# Why a worker's process has ended. `ordered` is that the broker no longer wanted it.
Cause = Literal[
    "ordered",
    "interrupted",
    "limited",
    "crashed",
    "stalled",
    "out_of_time",
    "cannot_start",
    "no_worktree",
    "config_differs",
]

MOST_FILES_LISTED = 200
MOST_TEXT = 16_000
MOST_ACTIVITY_LINES = 20

Text = Annotated[str, Meta(max_length=MOST_TEXT)]
Sentence = Annotated[str, Meta(max_length=1000, pattern=r"^[^\x00]*$")]
Path = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Count = Annotated[int, Meta(ge=0, le=10**9)]


class WorkerQuery(Paging, kw_only=True):
    state: Literal[WorkerState, "active"] | None = None
    task_id: Label | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "task_id")


class RunnerToken(Struct, frozen=True):
    """The token is shown this once."""

    token: str


class Revoked(Struct, frozen=True):
    event_id: int


class CheckIn(Strict, kw_only=True):
    """`instance` is new with each start of the runner. `clients` is what `any` means there.

    `claims` are the tasks, of the last reply's `offers`, that it could run. The request is held
    open while the reply would be the one that it has `seen`.
    """

    instance: Line
    places: Annotated[int, Meta(ge=1, le=1000)]
    clients: Labels = ()
    claims: Annotated[tuple[Label, ...], Meta(max_length=1000)] = ()
    seen: Line | None = None

    def __post_init__(self) -> None:
        self.clients = fold_all(self.clients)


class Assignment(Struct, frozen=True, kw_only=True):
    """Where a task's work comes from and where it lies. `key` names its worktree and its ref.

    `builds_on` are its predecessors' commits that the target lacks. `catch_up` is the event that
    returned its change, if the target has not been merged into the worktree since.
    """

    task_id: str
    key: str
    project: str | None
    clients: tuple[str, ...]
    requester: str
    by_person: bool
    checkout: Checkout | None
    here: bool
    taken_from: str | None
    folder: str | None
    target: str | None
    base: str | None
    settings: ProjectSettings = field(default_factory=ProjectSettings)
    builds_on: tuple[str, ...] = ()
    catch_up: int | None = None


class Order(Struct, frozen=True, kw_only=True):
    """One process that the broker takes to be on this runner. If it is not `wanted`, end it.

    `run` counts the worker's processes, and `turn` its prompts. `agreed` are the digests of changes
    to the clients' config that a person has allowed.
    """

    worker_id: str
    client: str
    assignment: Assignment
    state: WorkerState
    outcome: Outcome | None
    wanted: bool
    run: int
    turn: int
    prompt: Prompt
    session: str | None
    seconds_left: float
    agreed: tuple[str, ...]
    version: int


class Tidying(Struct, frozen=True, kw_only=True):
    """A completed task's worktree may go. `artifacts` are what its submissions named.

    `accepted` is the commit that was its change. What is in a reviewer's worktree `is_scrap`.
    """

    assignment: Assignment
    title: str
    artifacts: tuple[str, ...]
    accepted: str | None = None
    is_scrap: bool = False


class Orders(Struct, frozen=True, kw_only=True):
    """`has_others` says that another runner of the same person is connected."""

    seen: str = ""
    orders: list[Order]
    offers: list[Assignment]
    tidyings: list[Tidying]
    has_others: bool
    steps: list[Step] = []


class Saved(Strict, kw_only=True):
    """A snapshot. `files` has the first of its changed files, and `unsaved` what it lacks.

    It `skips_filter` if it lacks a file on which one of the user's filters failed.
    """

    commit: Commit | None = None
    changed_files: Count = 0
    files: Annotated[tuple[Path, ...], Meta(max_length=MOST_FILES_LISTED)] = ()
    unsaved: Text | None = None
    skips_filter: bool = False


class Report(Strict, kw_only=True):
    """What happened to a worker's process.

    - `prepared` has `folder`, `base` and `target`, and `began` has `session`.
    - `parked` has the `approval_id` of the prompt at which it waits.
    - `turn_ended` and `exited` have `saved`, `last_words`, and the `seconds` not yet reported.
    - `exited` also has its `cause`, with the runner's `reason` and what the client `said`.
    - `activity` has `lines`, which are shown live and are not logged.
    """

    kind: Literal["prepared", "began", "parked", "turn_ended", "exited", "activity"]
    run: EventId
    turn: EventId = 0
    folder: Path | None = None
    base: Commit | None = None
    target: Line | None = None
    session: Line | None = None
    approval_id: Label | None = None
    saved: Saved | None = None
    last_words: Text | None = None
    seconds: Annotated[float, Meta(ge=0, le=YEAR_SECONDS)] = 0
    cause: Cause = "crashed"
    reason: Sentence | None = None
    said: Text | None = None
    resets_at: Moment | None = None
    digest: Line | None = None
    lines: Annotated[tuple[Sentence, ...], Meta(max_length=MOST_ACTIVITY_LINES)] = ()


class Reported(Struct, frozen=True):
    """The worker's order as it now stands, unless it has no process."""

    order: Order | None = None


class Tidied(Strict, kw_only=True):
    """The worktree is gone, unless there is a reason that it was `kept`."""

    kept: Text | None = None
    branch: Line | None = None
    saved: Saved | None = None


class Resumption(Strict, kw_only=True):
    """A closed window's headless run has begun, or has ended with `exit_code`."""

    participant_id: Label
    exit_code: Annotated[int, Meta(ge=-255, le=255)] | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "participant_id")


def plausible_reset(resets_at: datetime | None, now: datetime) -> datetime | None:
    """No vendor's limit lasts over five weeks, so a later moment was misread."""
    is_plausible = resets_at and 0 < (resets_at - now).total_seconds() < 35 * 24 * 3600
    return resets_at if is_plausible else None


def snapshot_ref(key: str) -> str:
    return f"refs/intentd/{key}"


def submission_ref(key: str) -> str:
    return f"{snapshot_ref(key)}-submitted"


def branches_for(task_id: str, key: str) -> tuple[str, str]:
    """The second is for when the first is taken."""
    return f"intentd/{task_id}", f"intentd/{key}"
