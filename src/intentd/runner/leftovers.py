"""What a task has left on this machine, whether its work is safe elsewhere, and removing it."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from intentd.home import Home
from intentd.protocol.pruning import Work
from intentd.protocol.workers import branches_for, snapshot_ref, submission_ref
from intentd.repositories import merging
from intentd.repositories.git import GitError, Repository
from intentd.repositories.worktrees import Worktree, remove_folder
from intentd.runner.clones import clone_of, note_of


def keys_in(home: Home) -> list[str]:
    """Oldest task first."""
    found = (each.name for each in home.workers_folder.glob("t-*-*") if each.is_dir())
    return sorted(found, key=lambda key: (len(key), key))


class Leftovers:
    """`work` is None if the log does not know the key, as after a restore."""

    def __init__(self, home: Home, key: str, work: Work | None) -> None:
        self.key, self.task_id, self.work = key, key.rpartition("-")[0], work
        self.notes, self.folder = home.workers_folder / key, home.worktrees_folder / key
        self._home = home

    @cached_property
    def _repository(self) -> Repository | None:
        found = clone_of(self._home, self.key, self.work.project if self.work else None)
        return Repository(found) if found else None

    def why_needed(self) -> str | None:
        """None if removing it would lose no work."""
        if self.work is None:
            return "the log does not know it"
        if self.folder.exists():
            return f"its worktree is still there, in {self.folder}"
        if (repository := self._repository) is None:
            was_used = self.work.submitted or note_of(self._home, self.key).is_symlink()
            return "its repository is not where it was" if was_used else None
        try:
            return _why_needed(repository, self.work)
        except GitError as error:
            return str(error)

    def commits(self) -> dict[str, str]:
        """Its refs, by which a person can find the work until git next collects garbage."""
        repository, refs = self._repository, (snapshot_ref(self.key), submission_ref(self.key))
        return {ref: it for ref in refs if repository and (it := repository.commit_of(ref))}

    def own_branches(self) -> Iterator[str]:
        """Those that are as intentd made them. One that someone has moved is theirs."""
        if (repository := self._repository) is None:
            return
        landed, snapshot = (
            self.work and self.work.landed,
            self.commits().get(snapshot_ref(self.key)),
        )
        for branch in branches_for(self.task_id, self.key):
            if landed and repository.tip_of(branch) == landed:
                yield branch
            rest = snapshot and repository.tip_of(f"{branch}-rest")
            if snapshot and rest and repository.tree_of(rest) == repository.tree_of(snapshot):
                yield f"{branch}-rest"

    def remove(self, branches: list[str]) -> None:
        """The notes go last, so that another try finds what this one has left."""
        if repository := self._repository:
            for branch in branches:
                repository.run("branch", "--delete", "--force", branch)  # unless it is checked out
            Worktree(repository, self.folder).remove()
            for ref in self.commits():
                repository.run("update-ref", "-d", ref)
        remove_folder(self.folder)
        remove_folder(self.notes)


def _why_needed(repository: Repository, work: Work) -> str | None:
    snapshot = repository.commit_of(snapshot_ref(work.key))
    submitted = repository.commit_of(submission_ref(work.key))
    if snapshot and work.base and repository.tree_of(snapshot) == repository.tree_of(work.base):
        snapshot = None
    if not (snapshot or submitted):
        return None
    target = work.target or repository.branch_in(repository.git_folder)
    if not (target and (tip := repository.tip_of(target))):
        return f"its target{f' {target}' * bool(target)} does not exist"
    has_landed = bool(work.landed and _has_commit(repository, tip, work.landed))
    if snapshot and has_landed and work.submitted and repository.commit_of(work.submitted):
        if repository.tree_of(snapshot) == repository.tree_of(work.submitted):
            snapshot = None
        elif not _has_changes(repository, tip, snapshot, work.base):
            return f"{target} lacks what its worker edited after the last submission"
    if (snapshot and not _has_changes(repository, tip, snapshot, work.base)) or (
        submitted and not has_landed and not _has_changes(repository, tip, submitted, None)
    ):
        return f"{target} does not have its work"
    return None


def _has_commit(repository: Repository, tip: str, commit: str) -> bool:
    """Or a copy of it, as a rebase or a squashed pull request makes."""
    if repository.commit_of(commit) is None:
        return False
    return repository.is_ancestor(commit, tip) or repository.text(
        "cherry", tip, commit, f"{commit}^"
    ).startswith("-")


def _has_changes(repository: Repository, tip: str, commit: str, base: str | None) -> bool:
    with suppress(GitError):  # they have no history in common
        begins = merging.base_of(repository, commit, tip, base)
        merged = merging.merge(repository, begins, tip, commit)
        return not merged.conflicts and merged.tree == repository.tree_of(tip)
    return False
