"""A task's worktree on this machine: finding its repository, making it, saving it, removing it."""

import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

from intentd.client.project_names import repository_of
from intentd.home import Home
from intentd.protocol.workers import (
    MOST_FILES_LISTED,
    Assignment,
    Saved,
    Tidied,
    Tidying,
    branches_for,
    snapshot_ref,
)
from intentd.repositories import merging, snapshots
from intentd.repositories.git import GitError, Repository, names
from intentd.repositories.worktrees import Worktree
from intentd.runner.activity import fit_to_store
from intentd.runner.clones import note_of
from intentd.runner.environment import persons_places
from intentd.runner.locks import holding

_LOCK_SECONDS = 60


class Start(NamedTuple):
    """A worktree's files, its HEAD, and the commit from which its changes are counted."""

    files: str
    head: str
    base: str


def clone_for(home: Home, assignment: Assignment) -> Path | None:
    """The git folder of the task's project. An agent cannot name another repository for it."""
    if assignment.project and (known := repository_of(assignment.project, home)):
        return known
    checkout = assignment.checkout if assignment.by_person else None
    folder = Path(checkout.folder) if checkout else home.folder_of(assignment.requester)
    return Repository.git_folder_of(folder) if folder else None


class Workplace:
    """Use it in a `with` block. That waits until every earlier process of the task has gone."""

    def __init__(
        self, home: Home, assignment: Assignment, check: Callable[[], None] = lambda: None
    ) -> None:
        self._home, self._assignment, self._check = home, assignment, check
        self.notes = home.workers_folder / assignment.key
        self.folder = Path(assignment.folder or home.worktrees_folder / assignment.key)
        self.target, self.base = assignment.target, assignment.base
        self._index, self._unfinished = self.notes / "index", self.notes / "being-made"
        self._ref = snapshot_ref(assignment.key)
        # Whether it has just been made, and if so from nothing but the target's tip.
        self.is_new = self.is_targets_own = False

    def __enter__(self) -> Self:
        assignment = self._assignment
        if (git_folder := clone_for(self._home, assignment)) is None:
            raise GitError(_no_repository(assignment))
        deadline, self._held = time.monotonic() + _LOCK_SECONDS, ExitStack()

        def check() -> None:
            if time.monotonic() > deadline:
                raise GitError("an earlier process of this task is still running")
            self._check()

        self.lock = self._held.enter_context(holding(self.notes / "lock", check))
        self.repository = Repository(git_folder, persons_places(self._home)["PATH"], [self.lock])
        self.worktree = Worktree(self.repository, self.folder)
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @property
    def is_ready(self) -> bool:
        return bool(self.base) and self.worktree.exists and not self._unfinished.exists()

    @property
    def trusted(self) -> str:
        """A commit that no agent can have made unseen."""
        if self.target and (tip := self.repository.tip_of(self.target)):
            return tip
        assert self.base
        # With `here`, the base is the requester's uncommitted work.
        return f"{self.base}^" if self._assignment.here else self.base

    # --- Making it ---

    def prepare(self) -> dict[str, str]:
        """Make the worktree unless it is there. Gives what could not be brought along."""
        if self.is_ready:
            return {}
        repository = self.repository
        repository.require_version()
        self.target = self.target or self._target()
        tip = repository.tip_of(self.target) if self.target else None
        start, left_out = self._start(tip)
        self.base = start.base
        self.is_new, self.is_targets_own = True, start.files == tip
        self._unfinished.touch()
        noted = note_of(self._home, self._assignment.key)
        noted.unlink(missing_ok=True)
        noted.symlink_to(repository.git_folder)  # for its change's steps
        try:
            self.worktree.make(self.trusted)
            if start.files != tip:
                self.worktree.move_to(start.files, head=start.head, trusted=self.trusted)
                repository.run("update-ref", self._ref, start.files)
            # With its time kept, git can tell which files have changed without reading them all.
            shutil.copy2(self.worktree.own_folder / "index", self._index)
        except (GitError, OSError):
            with suppress(OSError):
                self.worktree.remove()
            raise
        self._unfinished.unlink()
        return left_out

    def _requesters_folder(self) -> Path | None:
        checkout = self._assignment.checkout
        folder = (
            Path(checkout.folder) if checkout else self._home.folder_of(self._assignment.requester)
        )
        return self._if_ours(folder)

    def _if_ours(self, folder: Path | None) -> Path | None:
        is_ours = (
            folder and Repository.git_folder_of(folder) == self.repository.git_folder.resolve()
        )
        return folder if is_ours else None

    def _target(self) -> str | None:
        checkout = self._assignment.checkout
        if checkout and checkout.branch and self._requesters_folder():
            return checkout.branch
        return self.repository.branch_in(self.repository.git_folder)

    def _start(self, tip: str | None) -> tuple[Start, dict[str, str]]:
        repository, assignment = self.repository, self._assignment
        if assignment.base:  # its folder has been deleted, so it starts from its last snapshot
            saved = repository.commit_of(self._ref)
            return Start(saved or assignment.base, assignment.base, assignment.base), {}
        if assignment.here:
            snapshot, left_out = self._requesters_work(tip)
            return Start(snapshot, f"{snapshot}^", snapshot), left_out
        if self.target is None:
            raise GitError(
                "no branch is checked out. Name one with `intentd project set --target BRANCH`, "
                "and reassign the task"
            )
        if tip is None:
            has_commits = repository.text("for-each-ref", "--count=1", "refs/heads")
            if has_commits:
                raise GitError("its target branch does not exist", self.target)
            raise GitError("the repository has no commit yet. Make one, and reassign the task")
        window = assignment.taken_from and self._if_ours(
            self._home.folder_of(assignment.taken_from)
        )
        if not window:
            start = merging.with_predecessors(repository, tip, assignment.builds_on)
            return Start(start, start, start), {}
        snapshot, left_out = snapshots.of_checkout(repository, window, tip)
        return Start(
            snapshot, f"{snapshot}^", repository.merge_base(snapshot, tip) or tip
        ), left_out

    def _requesters_work(self, tip: str | None) -> tuple[str, dict[str, str]]:
        checkout = self._assignment.checkout
        if checkout and checkout.snapshot and self.repository.commit_of(f"{checkout.snapshot}^"):
            return checkout.snapshot, {}
        if (folder := self._requesters_folder()) is None:
            raise GitError(
                "`here` needs the requester's checkout, which is not on the runner's machine"
            )
        return snapshots.of_checkout(self.repository, folder, tip)

    def catch_up(self) -> None:
        """Merge the target into the worktree, so that its author sees what the checks saw."""
        repository, saved = self.repository, self.save()
        tip = repository.tip_of(self.target) if self.target else None
        if not (tip and saved and saved.commit):
            return
        builds_on = self._assignment.builds_on if self._assignment.settings.land == "branch" else ()
        onto = merging.with_predecessors(repository, tip, builds_on)
        base = merging.base_of(repository, saved.commit, onto, self.base)
        if repository.tree_of(base) == repository.tree_of(onto):
            return
        tree = merging.merge(repository, base, onto, saved.commit).tree
        if self._would_lose_unsaved(saved.commit, tree):
            return
        merged = repository.own_commit(tree, [onto, saved.commit], "Merge the target")
        self.worktree.move_to(merged, head=onto, trusted=tip, index=self._index)
        repository.run("update-ref", self._ref, merged)
        self.base = onto

    def _would_lose_unsaved(self, *trees: str) -> bool:
        """A checkout overwrites the files that it knows, and leaves a submodule's alone."""
        found = (self.repository.files_in(each, *self._unsaved) for each in trees if self._unsaved)
        return any(mode != "160000" for files in found for mode, _ in files.values())

    # --- Saving it ---

    def save(self) -> Saved | None:
        """A failure is reported, and is no reason to stop: the worktree itself stays."""
        if not self.is_ready:
            return None
        try:
            return self._save()
        except (GitError, OSError) as error:
            return Saved(unsaved=fit_to_store(f"No snapshot could be taken: {error}"))

    def _save(self) -> Saved:
        repository, own_folder = self.repository, self.worktree.own_folder
        assert self.base
        tree, unsaved = snapshots.take(
            repository, self.folder, own_folder, self._index, self.trusted
        )
        head, commit = repository.head_in(own_folder) or self.base, repository.commit_of(self._ref)
        if not (
            commit and repository.tree_of(commit) == tree and repository.is_ancestor(head, commit)
        ):
            # Its own commits and the earlier snapshots stay within reach of the one ref.
            message = f"Snapshot of {self._assignment.task_id}"
            commit = repository.own_commit(tree, filter(None, [head, commit]), message)
            self._forget_stale_lock()
            repository.run("update-ref", self._ref, commit)
        files, self._unsaved = repository.changed_files(self.base, commit), list(unsaved)
        return Saved(
            commit=commit,
            changed_files=len(files),
            files=tuple(fit_to_store(each)[:4096] for each in files[:MOST_FILES_LISTED]),
            unsaved=fit_to_store(snapshots.described(unsaved)) or None,
            skips_filter=snapshots.FILTER_FAILED in unsaved.values(),
        )

    def _forget_stale_lock(self) -> None:
        """Only we write this ref, so a lock on it is from a git that was killed."""
        (self.repository.git_folder / f"{self._ref}.lock").unlink(missing_ok=True)

    # --- Removing it ---

    def tidy(self, tidying: Tidying) -> Tidied:
        if tidying.is_scrap:
            self._unfinished.touch()
            self.repository.run("update-ref", "-d", self._ref)
        saved = self.save()
        if saved is None:  # it was never made, or an earlier try has removed it in part
            self.worktree.remove()
            return Tidied()
        branch = self._offer_branch(tidying, saved)
        if kept := saved.unsaved or self._ignored_among(tidying.artifacts):
            return Tidied(kept=fit_to_store(f"{self.folder}\n{kept}"), branch=branch, saved=saved)
        self._unfinished.touch()
        self.worktree.remove()
        self._index.unlink(missing_ok=True)
        return Tidied(branch=branch, saved=saved)

    def _offer_branch(self, tidying: Tidying, saved: Saved) -> str | None:
        """For edits that were made after the submission, and so have not landed."""
        if not (saved.commit and saved.changed_files and self.base):
            return None
        repository, assignment = self.repository, tidying.assignment
        tree = repository.tree_of(saved.commit)
        if tidying.accepted and repository.tree_of(tidying.accepted) == tree:
            return None
        for branch in (f"{each}-rest" for each in branches_for(assignment.task_id, assignment.key)):
            if (existing := repository.tip_of(branch)) is None:
                commit = repository.own_commit(tree, [self.base], tidying.title)
                done = repository.run(
                    "update-ref", f"refs/heads/{branch}", commit, "", allowed=(0, 128)
                )
                return None if done.returncode else branch
            if repository.tree_of(existing) == tree:
                return branch
        return None

    def _ignored_among(self, artifacts: tuple[str, ...]) -> str | None:
        root, inside = self.folder.resolve(), []
        for each in artifacts:
            with suppress(ValueError, OSError):
                path = (root / each.strip()).resolve()
                if path != root and path.exists():
                    inside.append(path.relative_to(root).as_posix())
        query = ("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory", "--", *inside)
        found = (
            names(self.repository.run(*query, tree=self.folder, index=self._index).stdout)
            if inside
            else []
        )
        return (
            snapshots.described(dict.fromkeys(found, "the result names it, and git ignores it"))
            or None
        )


def _no_repository(assignment: Assignment) -> str:
    if assignment.project:
        return "the runner's machine has no clone of its project. Reassign the task from inside one"
    return "the task was requested outside any git repository. Reassign it from inside one"
