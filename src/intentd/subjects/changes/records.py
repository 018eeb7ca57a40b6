"""A project's settings, and each task's latest change."""

from intentd.protocol.changes import Fault, Flag, ProjectSettings, Stage
from intentd.protocol.taint import Taint
from intentd.store.records import Record
from intentd.store.views import view

_UNDER_WAY = ("checking", "reviewing", "deciding", "landing")


@view("project_setups", key="project TEXT, person TEXT", columns="event_id INTEGER")
class ProjectSetup(Record, frozen=True, kw_only=True):
    """A runner runs only what its own person has set, so each person has their own."""

    project: str  # casefolded
    person: str
    event_id: int
    settings: ProjectSettings
    checks_event_id: int = 0  # when its set-up or its checks last changed
    rules_event_id: int = 0  # when those, its review or its protected paths last changed
    networked: tuple[str, ...] = ()


class Question(Record, frozen=True, kw_only=True):
    approval_id: str
    event_id: int
    fault: Fault | None = None
    digest: str | None = None


class Attempt(Record, frozen=True, kw_only=True):
    """A runner may have moved a branch to `commit`. It outlasts its round, until that is known."""

    commit: str
    submission: int
    source: str


@view(
    "changes",
    key="task_id TEXT",
    columns="event_id INTEGER, live INTEGER",
    indexes=("(live, event_id) WHERE live = 1",),
)
class Change(Record, frozen=True, kw_only=True):
    """`event_id` is that of its submission. A worker's has no `commit` until it has exited."""

    task_id: str
    event_id: int
    key: str
    person: str
    project: str | None
    stage: Stage = "checking"
    round: int = 1
    returns: int = 0  # in a row, with no person asked
    is_from_worktree: bool = False
    runner_id: str | None = None
    ticket: int = 0
    commit: str | None = None
    base: str | None = None
    unsaved: int | None = None
    target: str | None = None
    earlier_candidate: str | None = None
    taint: Taint | None = None  # of any round: the code outlasts its author's context
    # From its inspection.
    inspection: int | None = None
    candidate: str | None = None
    tree: str | None = None
    is_on_target: bool = False
    flags: tuple[Flag, ...] = ()
    # From its latest checks.
    checks: int | None = None
    check_count: int = 0
    passed_tree: str | None = None
    checked_with: int = 0
    review_task: str | None = None
    reviews: tuple[int, ...] = ()  # of all rounds
    approval_id: str | None = None
    is_automatic: bool = False  # it is to land with no person's approval
    question: Question | None = None
    held: int | None = None
    attempt: Attempt | None = None
    landed: str | None = None
    branch: str | None = None

    @property
    def is_under_way(self) -> bool:
        return self.stage in _UNDER_WAY

    @property
    def live(self) -> bool:
        return self.is_under_way or self.attempt is not None
