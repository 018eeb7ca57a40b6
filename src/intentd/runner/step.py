"""One change's checking or landing. It has its own thread, and does what the broker's step says."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from intentd.client import ClientError, Refusal
from intentd.client.runner import RunnerClient
from intentd.home import Home
from intentd.protocol.changes import CheckResult, Step, StepReport
from intentd.protocol.workers import branches_for, submission_ref
from intentd.repositories import diffs, landing, merging
from intentd.repositories.git import GitError, Repository
from intentd.repositories.landing import InTheWay
from intentd.runner import inspection
from intentd.runner.activity import fit_to_store
from intentd.runner.checking import Checker, NeedsNetwork
from intentd.runner.clones import clone_of
from intentd.runner.environment import persons_places
from intentd.runner.locks import holding
from intentd.text.quoting import one_line

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 3
# After an error, trying again may mean running all the checks again.
_LONGEST_PAUSE_SECONDS = 120
_MOST_NAMED = 30

logger = logging.getLogger(__name__)


class _Over(Exception):
    """The step is done, or is no longer wanted."""


class _Candidate(NamedTuple):
    """`tree` is the change put `onto` a commit. `trusted` is the target's tip."""

    trusted: str
    onto: str
    tree: str
    landed: str | None = None  # where the target has it already


class Steps:
    """A runner's threads for changes. At most `places` of them run checks at once."""

    def __init__(self, home: Home, broker: RunnerClient, places: int) -> None:
        self._home, self._broker, self.places = home, broker, threading.Semaphore(places)
        self._runs: dict[str, StepRun] = {}
        self._ending: list[StepRun] = []
        self.has_others = False
        self.clients: tuple[str, ...] = ()

    def obey(self, steps: Sequence[Step]) -> None:
        """One that is replaced ends by itself, and its successor waits for its lock."""
        wanted = {each.task_id: each for each in steps}
        for task_id, run in list(self._runs.items()):
            if not (run.is_alive() and run.is_for(wanted.get(task_id))):
                run.stop()
                self._ending.append(self._runs.pop(task_id))
        self._ending = [each for each in self._ending if each.is_alive()]
        for task_id in (each for each in wanted if each not in self._runs):
            self._runs[task_id] = StepRun(self._home, self._broker, wanted[task_id], self)
            self._runs[task_id].start()

    def interrupt(self) -> None:
        self.obey(())
        for run in self._ending:
            run.join()


class StepRun(threading.Thread):
    def __init__(self, home: Home, broker: RunnerClient, step: Step, machine: Steps) -> None:
        super().__init__(name=f"change {step.task_id}")
        self._home, self._broker, self._machine, self.step = home, broker, machine, step
        self._is_unwanted = threading.Event()

    def stop(self) -> None:
        self._is_unwanted.set()

    def is_for(self, step: Step | None) -> bool:
        return step is not None and (step.ticket, step.action) == (
            self.step.ticket,
            self.step.action,
        )

    def run(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        with suppress(_Over), self._broker:
            while True:
                try:
                    with holding(
                        self._home.workers_folder / self.step.key / "step", self._check
                    ) as lock:
                        self._work(lock)
                except _Over:
                    raise
                except (ClientError, Refusal) as error:
                    logger.warning("The change for %s is tried again: %s", self.step.task_id, error)
                except Exception as error:
                    if isinstance(error, InTheWay):
                        pause = min(pause, _LONGEST_WAIT_SECONDS)
                    with suppress(ClientError, Refusal):
                        self._report("held", text=fit_to_store(_in_words(error)))
                self._is_unwanted.wait(pause)
                self._check()
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _check(self) -> None:
        if self._is_unwanted.is_set():
            raise _Over

    def _report(self, kind: Any, **fields: Any) -> None:
        """It returns only if the same step still stands."""
        report = StepReport(kind=kind, ticket=self.step.ticket, **fields)
        step = self._broker.report_step(self.step.task_id, report)
        if step is None or not self.is_for(step):
            raise _Over
        self.step = step

    def _work(self, lock: int) -> None:
        step, git_folder = self.step, self._clone()
        repository = git_folder and Repository(
            git_folder, persons_places(self._home)["PATH"], [lock]
        )
        if not (repository and repository.commit_of(step.commit)):
            if step.action == "check" and not (step.base or self._machine.has_others):
                self._report("faulted", fault="missing", text=f"It is {step.commit}.")
            raise InTheWay(f"The runner {self._broker.runner_id} has no clone with {step.commit}.")
        self._repository = repository
        if step.action == "check":
            self._report("asking")
            repository.require_version()
            if step.base is None:  # a window may rewrite its branch, and git would then drop this
                repository.run("update-ref", submission_ref(step.key), step.commit)
            return self._inspect_and_check()
        # Another home's runner may be landing in this repository too.
        with holding(repository.git_folder / "intentd-landing.lock", self._check) as queue:
            repository.held = [lock, queue]
            self._report("asking")  # the order may be older than what an earlier thread has done
            self._settle()
            candidate = None
            while step.action == "land":
                self._check()
                self._land(candidate := self._candidate(candidate))
        return None

    def _clone(self) -> Path | None:
        return clone_of(self._home, self.step.key, self.step.project)

    # --- What would land ---

    def _target_branch(self) -> str | None:
        return self.step.target or self._repository.branch_in(self._repository.git_folder)

    def _candidate(self, earlier: _Candidate | None = None) -> _Candidate:
        step, repository, target = self.step, self._repository, self._target_branch()
        tip = repository.tip_of(target) if target else None
        if earlier and earlier.trusted == tip:
            return earlier
        if step.here and step.base:
            return _Candidate(tip or f"{step.base}^", step.base, repository.tree_of(step.commit))
        if tip is None:
            what = (
                f"The target branch {target} does not exist"
                if target
                else "No branch is checked out"
            )
            raise InTheWay(f"{what}. Name one with `intentd project set --target BRANCH`.")
        if step.base is None and repository.is_ancestor(step.commit, tip):
            tree = repository.tree_of(step.commit)
            return _Candidate(tip, self._parent_of(step.commit), tree, step.commit)
        onto = merging.with_predecessors(repository, tip, step.builds_on) if self._is_apart else tip
        base = merging.base_of(repository, step.commit, onto, step.base)
        tree, conflicts = merging.merge(repository, base, onto, step.commit)
        if conflicts:
            merged = f"{target} is merged into your worktree before your next turn. Resolve these"
            advice = merged if step.base else f"Merge {target} into your branch, and resolve these"
            self._report("faulted", fault="conflict", text=_listed(advice, conflicts))
        if onto == tip and tree == repository.tree_of(tip):
            return _Candidate(tip, tip, tree, tip)
        return _Candidate(tip, onto, tree)

    def _parent_of(self, commit: str) -> str:
        repository = self._repository
        parent = repository.commit_of(f"{commit}^")
        return parent or repository.own_commit(repository.text("mktree"), [], "Nothing")

    @property
    def _is_apart(self) -> bool:
        return self.step.here or self.step.settings.land == "branch"

    # --- Checking ---

    def _inspect_and_check(self) -> None:
        step, repository, candidate = self.step, self._repository, self._candidate()
        changed = diffs.differences(repository, candidate.onto, candidate.tree)
        commit = repository.own_commit(candidate.tree, [candidate.onto], one_line(step.title, 200))
        if not candidate.landed:
            self._require_fit(candidate, changed)
        seen = inspection.inspect(
            repository,
            step,
            changed,
            target=self._target_branch(),
            onto=candidate.onto,
            candidate=commit,
            tree=candidate.tree,
            is_on_target=candidate.landed is not None,
        )
        self._report("inspected", inspection=seen)
        self._run_checks(candidate, commit)

    def _require_fit(self, candidate: _Candidate, changed: Sequence[diffs.Difference]) -> None:
        step, repository = self.step, self._repository
        if marked := diffs.with_new_markers(repository, candidate.onto, candidate.tree, changed):
            self._report("faulted", fault="markers", text=_listed("They are in these", marked))
        blobs = {each.path: each.blob for each in changed if each.blob}
        with repository.attributes_of(candidate.trusted) as attributes:
            filters = attributes.filters_of(list(blobs))
            if filters and step.base:  # our own snapshot has put those through, as of its start
                with repository.attributes_of(step.base) as earlier:
                    filters = dict(filters.items() - earlier.filters_of(list(filters)).items())
            around = [p for p, name in filters.items() if not attributes.made(p, name, blobs[p])]
        if around:
            advice = "The target's attributes put these through a filter. Write or add them again"
            self._report("faulted", fault="filter", text=_listed(advice, around))

    def _run_checks(self, candidate: _Candidate, commit: str) -> None:
        step = self.step
        checker = Checker(
            self._home, self._repository, step.settings, step.key, candidate.trusted, self._check
        )
        while not self._machine.places.acquire(timeout=0.1):
            self._check()
        try:
            results: list[CheckResult] = checker.check(commit, step.networked)
            if results and not results[-1].passed and results[-1].command in step.settings.checks:
                results[-1].on_target = checker.failure_on(candidate.onto, results[-1].command)
        except NeedsNetwork as need:
            self._report("needs_network", digest=need.digest, text=need.failed.output)
            return
        finally:
            self._machine.places.release()
        self._report(
            "checked", tree=candidate.tree, checks=tuple(results), clients=self._machine.clients
        )

    # --- Landing ---

    def _branches(self) -> tuple[str, str]:
        return branches_for(self.step.task_id, self.step.key)

    def _settle(self) -> None:
        """An earlier runner had leave to land, and did not say what came of it."""
        if (attempt := self.step.attempt) is None:
            return
        for branch in filter(None, (self._target_branch(), *self._branches())):
            if landing.has(self._repository, branch, attempt):
                self._report_landed(attempt, branch)
        if self.step.action == "settle":
            self._report("not_landed", commit=attempt)

    def _land(self, candidate: _Candidate) -> None:
        """It returns if it had to check again, or if the target has moved meanwhile."""
        repository, target = self._repository, str(self._target_branch())
        if candidate.landed:
            self._report("landed", commit=candidate.landed)

        def clear_way() -> landing.Checkout | None:
            ours = self._home.worktrees_folder
            return landing.clear_way(repository, target, candidate.onto, candidate.tree, ours)

        if candidate.tree != self.step.passed_tree:
            if self.step.settings.checks and not self._is_apart:  # or they might run in vain
                clear_way()
            self._require_fit(
                candidate, diffs.differences(repository, candidate.onto, candidate.tree)
            )
            commit = repository.own_commit(candidate.tree, [candidate.onto], "To be checked")
            return self._run_checks(candidate, commit)
        checkout, commit = None if self._is_apart else clear_way(), self._commit_for(candidate)
        self._report("landing", commit=commit, tree=candidate.tree)
        if self._is_apart:
            free = (each for each in self._branches() if not repository.tip_of(each))
            branch = next(free, self._branches()[-1])  # git refuses to replace one
            repository.run("update-ref", f"refs/heads/{branch}", commit, "")
            self._report_landed(commit, branch)
        elif landing.move(repository, target, candidate.onto, commit, checkout):
            self._report_landed(commit, target)
        return None

    def _commit_for(self, candidate: _Candidate) -> str:
        step, repository = self.step, self._repository
        if step.attempt and repository.commit_of(step.attempt):
            made_of = (repository.commit_of(f"{step.attempt}^"), repository.tree_of(step.attempt))
            if made_of == (candidate.onto, candidate.tree):
                return step.attempt
        message = f"{one_line(step.title, 200)}\n\nIntentd-Task: {step.task_id}\n"
        return landing.user_commit(repository, candidate.tree, candidate.onto, message)

    def _report_landed(self, commit: str, branch: str) -> None:
        is_apart = branch != self._target_branch()
        if self.step.base is None and not is_apart:
            merging.note_source(self._repository, commit, self.step.commit)
        self._report("landed", commit=commit, branch=branch if is_apart else None)
        raise _Over


def _listed(advice: str, paths: Sequence[str]) -> str:
    more = [f"and {len(paths) - _MOST_NAMED} more"] * (len(paths) > _MOST_NAMED)
    return fit_to_store("\n".join([f"{advice}:", *paths[:_MOST_NAMED], *more]))


def _in_words(error: Exception) -> str:
    if isinstance(error, InTheWay | GitError | OSError):
        return str(error)[:1].upper() + str(error)[1:]
    logger.error("A step failed", exc_info=error)
    return f"The runner hit a bug ({type(error).__name__}); its log has the details."
