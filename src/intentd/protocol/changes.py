"""Changes on the wire: a project's settings, and what a runner and the broker tell each other."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from intentd.protocol.intents import Commit, Seconds, Strict
from intentd.protocol.names import EventId, Label, Labels, Line, fold_project, worker_client

Stage = Literal["checking", "reviewing", "deciding", "landing", "landed", "returned", "withdrawn"]
Landing = Literal["merge", "branch"]

NO_REVIEW = "none"
OTHER_CLIENT = "other"

# What a person must look at. A change with any of them never lands by itself.
Flag = Literal[
    "protected",
    "deleted_tests",
    "credential",
    "unread",
    "incomplete",
    "taint",
    "no_review",
    "objection",
]
FLAG_WORDS: dict[str, str] = {
    "protected": "It touches protected paths",
    "deleted_tests": "It deletes tests",
    "credential": "It adds what looks like a credential, which the diff shows masked",
    "unread": "Some of it is too large for the diff",
    "incomplete": "It lacks work that cannot be committed, which stays in its worktree",
    "taint": "Its author has read untrusted output",
    "no_review": "A review was wanted, and there is none",
    "objection": "Its reviewer still asks for changes",
}

# Why a change goes back to its author.
Fault = Literal["check", "conflict", "markers", "unsaved", "filter", "missing", "review"]
FAULT_WORDS: dict[str, str] = {
    "check": "a check failed",
    "conflict": "it conflicts with the target",
    "markers": "it has conflict markers",
    "unsaved": "some of it cannot be committed",
    "filter": "it goes around one of the repository's filters",
    "missing": "its commit is not in the runner's clone",
    "review": "its reviewer asks for changes",
}

MOST_DIFF_BYTES = 1_500_000
MOST_FILES = 2000
MOST_OUTPUT = 6000

Command = Annotated[str, Meta(min_length=1, max_length=4000, pattern=r"^[^\x00]*$")]
Commands = Annotated[tuple[Command, ...], Meta(max_length=20)]
Globs = Annotated[tuple[Line, ...], Meta(max_length=200)]
Words = Annotated[str, Meta(max_length=16_000)]
Diff = Annotated[str, Meta(max_length=2 * MOST_DIFF_BYTES)]
Path = Annotated[str, Meta(min_length=1, max_length=4096)]
Count = Annotated[int, Meta(ge=0, le=10**12)]


class ProjectSettings(Struct, frozen=True, kw_only=True):
    """`protect` adds to the paths that are always protected."""

    target: str | None = None
    setup: str | None = None
    checks: tuple[str, ...] = ()
    check_seconds: float = 1800
    review: str = NO_REVIEW
    land: Landing = "merge"
    auto: bool = False
    protect: tuple[str, ...] = ()
    sandbox: bool = True


class ProjectQuery(Strict, kw_only=True):
    project: Line

    def __post_init__(self) -> None:
        self.project = fold_project(self.project) or ""
        if not self.project:
            raise ValueError("`project` is blank")


class ProjectChange(ProjectQuery, kw_only=True):
    """What is left out stays as it is, or becomes that of the person in `accept`."""

    accept: Label | None = None
    target: Line | UnsetType | None = UNSET
    setup: Command | UnsetType | None = UNSET
    checks: Commands | UnsetType = UNSET
    check_seconds: Seconds | UnsetType = UNSET
    review: Label | UnsetType = UNSET
    land: Landing | UnsetType = UNSET
    auto: bool | UnsetType = UNSET
    protect: Globs | UnsetType = UNSET
    sandbox: bool | UnsetType = UNSET

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.review is not UNSET:
            self.review = worker_client(self.review)
        if self.target:
            self.target = self.target.strip().removeprefix("refs/heads/") or None
        if self.setup:
            self.setup = self.setup.strip() or None
        if self.checks:
            self.checks = tuple(dict.fromkeys(each.strip() for each in self.checks))
            if "" in self.checks:
                raise ValueError("A check is blank, and would always pass")


class Project(Struct, frozen=True, kw_only=True):
    """One person's settings for a project. `others` are those of the other people who have some."""

    project: str
    person: str
    is_set: bool
    settings: ProjectSettings
    others: dict[str, ProjectSettings]


class Step(Struct, frozen=True, kw_only=True):
    """What a runner is to do next for a change. A new `ticket` means: begin again.

    To `settle` is only to find out whether the commit of an earlier `attempt` has landed. The
    change is from `base` to `commit`; a window's has no base. With `here`, it stays on that base.
    `networked` are the digests of the manifests whose set-up a person has allowed the network.
    """

    task_id: str
    key: str
    ticket: int
    action: Literal["check", "land", "settle"]
    project: str | None
    title: str
    commit: str
    base: str | None
    target: str | None
    here: bool
    builds_on: tuple[str, ...]
    settings: ProjectSettings
    networked: tuple[str, ...]
    earlier_candidate: str | None
    passed_tree: str | None
    attempt: str | None


class ChangedFile(Strict, kw_only=True):
    """`note` says why the diff lacks its lines."""

    path: Path
    status: Literal["added", "changed", "deleted", "renamed"]
    added: Count = 0
    removed: Count = 0
    was: Path | None = None
    note: Literal["binary", "too large", "submodule"] | None = None
    flags: tuple[Literal["protected", "deleted_tests", "credential"], ...] = ()


class Inspection(Strict, kw_only=True):
    """What would land: `candidate`, on top of `onto`. `since` is its diff from the last round."""

    target: Line | None = None
    onto: Commit
    candidate: Commit
    tree: Commit
    is_on_target: bool = False
    changed_files: Count
    added: Count
    removed: Count
    flags: tuple[Literal["protected", "deleted_tests", "credential", "unread"], ...] = ()
    files: Annotated[tuple[ChangedFile, ...], Meta(max_length=MOST_FILES)] = ()
    diff: Diff = ""
    since: Diff | None = None


class CheckResult(Strict, kw_only=True):
    """`output` is the end of what it printed. So is `on_target`, if it fails there too."""

    command: Command
    exit_code: Annotated[int, Meta(ge=-255, le=255)]
    seconds: Annotated[float, Meta(ge=0, le=10**9)] = 0
    timed_out: bool = False
    output: Words = ""
    on_target: Words | None = None

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


class StepReport(Strict, kw_only=True):
    """What came of a step.

    - `asking` says nothing, and gets the step as it now stands.
    - `inspected` has the `inspection`.
    - `checked` has the `tree`, its `checks` up to the first that failed, and the runner's
      `clients`.
    - `faulted` has the `fault`, with `text`. `held` has the `text` of what is in the way.
    - `needs_network` has the `digest` of the manifests, and the set-up's output as `text`.
    - `landing` asks leave to move a branch to the `commit` of this `tree`.
    - `landed` has the `commit`, and the `branch` if that is not the target.
    """

    kind: Literal[
        "asking",
        "inspected",
        "checked",
        "faulted",
        "held",
        "needs_network",
        "landing",
        "landed",
        "not_landed",
    ]
    ticket: EventId
    inspection: Inspection | None = None
    tree: Commit | None = None
    commit: Commit | None = None
    branch: Line | None = None
    checks: Annotated[tuple[CheckResult, ...], Meta(max_length=21)] = ()
    clients: Labels = ()
    fault: Literal["conflict", "markers", "filter", "missing"] | None = None
    digest: Line | None = None
    text: Words | None = None


class StepReported(Struct, frozen=True):
    """The change's step as it now stands, if this runner has one."""

    step: Step | None = None


class ChangeDiff(Struct, frozen=True, kw_only=True):
    """A change's latest diff, with credentials masked."""

    task_id: str
    commit: str
    files: tuple[ChangedFile, ...]
    changed_files: int
    diff: str
    since: str | None
