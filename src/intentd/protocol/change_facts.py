"""The events of projects' settings and of changes."""

from typing import Literal

from intentd.protocol.changes import Fault, Flag, ProjectSettings
from intentd.protocol.facts import Facts, Told
from intentd.protocol.intents import Verdict


class ProjectSet(Facts, frozen=True, kw_only=True):
    """A person set how changes to a project are checked and landed on their runners."""

    KIND = "project_set"
    HEADLINE = "{who} sets up the project {name}"
    name: str
    settings: ProjectSettings


class ChangeProposed(Facts, frozen=True, kw_only=True):
    """A submission is the work from `base` to `commit`, less what the event `unsaved` names."""

    KIND = "change_proposed"
    HEADLINE = "the change for {task} is {commit:.10}, and is being checked"
    commit: str
    base: str | None = None
    unsaved: int | None = None


class ChangeInspected(Facts, frozen=True, kw_only=True):
    """A runner put the change `onto` its target, as `candidate`. The content has its diff."""

    KIND = "change_inspected"
    HEADLINE = "{task} changes {changed_files} file(s), +{added} -{removed}"
    IS_BOOKKEEPING = True
    runner_id: str
    onto: str
    candidate: str
    tree: str
    changed_files: int
    added: int
    removed: int
    target: str | None = None
    is_on_target: bool = False
    flags: tuple[Flag, ...] = ()


class ChangeChecked(Facts, frozen=True, kw_only=True):
    """A runner ran `count` checks on `tree`, by the settings of the event `checked_with`."""

    KIND = "change_checked"
    tree: str
    count: int
    passed: bool
    checked_with: int

    @staticmethod
    def headline(it: Told) -> str:
        if not it["passed"]:
            return "a check of {task} has failed"
        return "{task} passes its {count} check(s)" if it["count"] else "{task} is not checked"


class ChangeReviewed(Facts, frozen=True, kw_only=True):
    """A worker's `verdict` on the change, or the `reason` that there is none."""

    KIND = "change_reviewed"
    verdict: Verdict | None = None
    reviewer: str | None = None
    client: str | None = None
    reason: str | None = None

    @staticmethod
    def headline(it: Told) -> str:
        return {
            "approve": "{reviewer} has reviewed {task}, and approves",
            "changes": "{reviewer} has reviewed {task}, and asks for changes",
            "": "{task} has no review: {reason}",
        }[it.get("verdict", "")]


class ChangeQuestioned(Facts, frozen=True, kw_only=True):
    """A person is asked whether to `go_on` after many returns, the last for this `fault`; or to let
    the set-up of the manifests with this `digest` use the `network`.
    """

    KIND = "change_questioned"
    question: Literal["go_on", "network"]
    fault: Fault | None = None
    digest: str | None = None

    @staticmethod
    def headline(it: Told) -> str:
        if it["question"] == "network":
            return "the set-up of {task} fails offline, and may use the network with approval"
        return "{task} has been returned again and again, and goes on only with approval"


class ChangeResumed(Facts, frozen=True, kw_only=True):
    """A person has let the set-up of a change's manifests use the network."""

    KIND = "change_resumed"
    HEADLINE = "{task} is checked again, and its set-up has the network"


class ChangeCleared(Facts, frozen=True, kw_only=True):
    """A change may land."""

    KIND = "change_cleared"
    HEADLINE = "{task} is to land, {why}"
    why: str
    is_automatic: bool = False


class ChangeHeld(Facts, frozen=True, kw_only=True):
    """Something is in a change's way, which `text` names. It goes on once that is gone."""

    KIND = "change_held"
    HEADLINE = "the change for {task} has to wait"
    IS_NEWS = True
    runner_id: str


class LandingBegan(Facts, frozen=True, kw_only=True):
    """A runner has leave to move a branch to `commit`."""

    KIND = "landing_began"
    HEADLINE = "{task} is landing as {commit:.10}"
    IS_BOOKKEEPING = True
    commit: str


class LandingDropped(Facts, frozen=True, kw_only=True):
    """The branch was not moved, and will not be by that leave."""

    KIND = "landing_dropped"
    HEADLINE = "{task} has not landed"
    IS_BOOKKEEPING = True


class ChangeLanded(Facts, frozen=True, kw_only=True):
    """The change is `commit`, on its `target` or else on a `branch` of its own."""

    KIND = "change_landed"
    IS_NEWS = True
    commit: str
    target: str | None = None
    branch: str | None = None

    @staticmethod
    def headline(it: Told) -> str:
        if "branch" in it:
            return "{task} is on the branch {branch}, as {commit:.10}"
        return "{task} has landed on {target}, as {commit:.10}"
