"""The events of workers and runners."""

from datetime import datetime
from typing import Literal

from intentd.protocol.facts import Facts, Told
from intentd.protocol.workers import WAIT_WORDS, Cause, Outcome, Prompt, Wait

Cap = Literal["tokens", "seconds", "daily_tokens"]
Question = Literal["start", "go_on", "config"]


class RunnerTokenIssued(Facts, frozen=True, kw_only=True):
    """A person made a token for a runner of their own."""

    KIND = "runner_token_issued"
    HEADLINE = "{who} issues a runner's token"


class RunnerTokensRevoked(Facts, frozen=True, kw_only=True):
    """The tokens of a person's runners were revoked."""

    KIND = "runner_tokens_revoked"
    HEADLINE = "{who} revokes their runners' tokens"
    CHANGES_IDENTITY = True


class RunnerStarted(Facts, frozen=True, kw_only=True):
    """A runner checked in for the first time since it started, or with other `places`."""

    KIND = "runner_started"
    HEADLINE = "the runner {runner_id} of {person} is ready, with {places} places"
    IS_BOOKKEEPING = True
    runner_id: str
    person: str
    instance: str
    places: int


class RunnerLost(Facts, frozen=True, kw_only=True):
    """A runner that had workers has not been heard from for a minute."""

    KIND = "runner_lost"
    HEADLINE = "the runner {runner_id} has gone; its workers go on when it is back"
    IS_NEWS = True
    runner_id: str


class WorkersRequested(Facts, frozen=True, kw_only=True):
    """A task is to be done by one of `clients`, on a runner of `person`, within these caps.

    It counts against the tokens of its `parent` too, if a worker asked for it.
    """

    KIND = "workers_requested"
    HEADLINE = "the workers of {task} ({clients}) may use {tokens:,} tokens"
    IS_BOOKKEEPING = True
    clients: tuple[str, ...]
    person: str
    requester: str
    request: int
    key: str
    tokens: int
    seconds: float
    in_project: str | None = None
    here: bool = False
    is_scheduled: bool = False
    parent: str | None = None
    taken_from: str | None = None


class WorkerApprovalRequested(Facts, frozen=True, kw_only=True):
    """A person is asked whether to `start` a worker, to `go_on` past a `cap`, or to run a client
    with the changed `config` that has this `digest`.
    """

    KIND = "worker_approval_requested"
    question: Question
    clients: tuple[str, ...]
    tokens: int
    cap: Cap | None = None
    digest: str | None = None
    grantable: bool = False

    @staticmethod
    def headline(it: Told) -> str:
        return {
            "start": "a worker for {task} needs approval",
            "go_on": "{task} can go on past its cap, with approval",
            "config": "the clients' config in the worktree of {task} has changed",
        }[it["question"]]


class WorkerGrantsRevoked(Facts, frozen=True, kw_only=True):
    """The sender's agents must ask again before they start workers."""

    KIND = "worker_grants_revoked"
    HEADLINE = "{who} revokes the grants to start workers"


class WorkerQueued(Facts, frozen=True, kw_only=True):
    """A new worker, or one that has reason to go on, needs a place. It will be given `prompt`."""

    KIND = "worker_queued"
    HEADLINE = "{worker_id} is queued[: {reason}][, as the rule {rule_id} allows]"
    worker_id: str
    client: str
    prompt: Prompt
    reason: str | None = None
    session: str | None = None  # that of a predecessor, which it resumes
    rule_id: str | None = None


class WorkerStarting(Facts, frozen=True, kw_only=True):
    """A runner is to start a worker's process. A new worker may get another name than it was
    `queued_as`, since only now is its client certain.
    """

    KIND = "worker_starting"
    HEADLINE = "{worker_id} is starting on the runner {runner_id}"
    worker_id: str
    client: str
    clients: tuple[str, ...]
    runner_id: str
    queued_as: str | None = None


class WorktreeMade(Facts, frozen=True, kw_only=True):
    """A task's worktree is ready. Its changes are counted from the commit `base`."""

    KIND = "worktree_made"
    HEADLINE = "{task} has a worktree, from {base:.10}[ for {target}]"
    folder: str
    base: str
    target: str | None = None


class WorkerWorking(Facts, frozen=True, kw_only=True):
    """A worker begins a turn with `prompt`, or goes on after a permission prompt."""

    KIND = "worker_working"
    worker_id: str
    prompt: Prompt | None = None
    session: str | None = None

    @staticmethod
    def headline(it: Told) -> str:
        if it.get("prompt") == "nudge":
            return "{worker_id} is nudged, since it has neither submitted nor asked"
        return "{worker_id} is working"


class TurnEnded(Facts, frozen=True, kw_only=True):
    """A worker's turn has ended. `text` is its last message."""

    KIND = "worker_turn_ended"
    HEADLINE = "{worker_id} ends its turn"
    worker_id: str
    seconds: float


class WorkSaved(Facts, frozen=True, kw_only=True):
    """A snapshot of a task's worktree, with its `files`. Unless it `is_whole`, `text` says what it
    lacks.
    """

    KIND = "work_saved"
    IS_NEWS = True  # it has recipients only when it is not whole
    commit: str | None = None
    changed_files: int = 0
    is_whole: bool = True
    has_failed: bool = False  # so that it cannot be a change

    @staticmethod
    def headline(it: Told) -> str:
        if "commit" in it and it.get("is_whole", True):
            return (
                "the work on {task} is saved as {commit:.10}, with {changed_files} changed file(s)"
            )
        return "some work on {task} could not be saved, so its worktree will be kept"


class WorkerWaiting(Facts, frozen=True, kw_only=True):
    """A worker gives up its place. After a limit, it waits `until` some client may be free."""

    KIND = "worker_waiting"
    worker_id: str
    on: Wait
    prompt_id: str | None = None
    until: datetime | None = None

    @staticmethod
    def headline(it: Told) -> str:
        return (
            "{worker_id} waits for " + WAIT_WORDS[it["on"]] + "[ ({prompt_id})][, {until:moment}]"
        )


class WorkerExited(Facts, frozen=True, kw_only=True):
    """A worker's whole process tree is gone. `text` is what its client said of the cause."""

    KIND = "worker_exited"
    HEADLINE = "the process of {worker_id} has ended[: {reason}]"
    CHANGES_IDENTITY = True  # its token has gone with it
    worker_id: str
    cause: Cause
    reason: str | None = None
    resets_at: datetime | None = None
    seconds: float = 0


class LastWords(Facts, frozen=True, kw_only=True):
    """What a worker last said in a turn that it did not finish."""

    KIND = "worker_last_words"
    HEADLINE = "{worker_id} had last said"
    worker_id: str


class WorkerEnded(Facts, frozen=True, kw_only=True):
    """A worker is over, for good."""

    KIND = "worker_ended"
    HEADLINE = "{worker_id} has ended on {task} ({outcome}): {reason}"
    IS_NEWS = True
    worker_id: str
    outcome: Outcome
    reason: str


class WorktreeTidied(Facts, frozen=True, kw_only=True):
    """A completed task's worktree was removed, or `kept` for the reason in `text`."""

    KIND = "worktree_tidied"
    IS_NEWS = True
    kept: bool = False
    branch: str | None = None

    @staticmethod
    def headline(it: Told) -> str:
        fate = "is kept" if it.get("kept") else "is removed"
        return "the worktree of {task} " + fate + "[; its changes are on the branch {branch}]"


class WindowResumed(Facts, frozen=True, kw_only=True):
    """A runner began a headless run of a closed window's session, or that run ended."""

    KIND = "window_resumed"
    participant_id: str
    runner_id: str
    exit_code: int | None = None

    @staticmethod
    def headline(it: Told) -> str:
        if "exit_code" in it:
            return "the headless run of {participant_id} has ended with the code {exit_code}"
        return "{participant_id} is resumed headless, on the runner {runner_id}"
