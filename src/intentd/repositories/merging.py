"""Putting one commit's changes on top of another, with no checkout."""

from collections.abc import Iterable
from typing import NamedTuple

from intentd.repositories.git import GitError, Repository, names

# Each names a commit on a target, and points to the commit that it was squashed from.
_SOURCES = "refs/intentd/landed/"


class Merged(NamedTuple):
    """With `conflicts`, those files of the tree have markers."""

    tree: str
    conflicts: list[str]


def merge(repository: Repository, base: str, onto: str, commit: str) -> Merged:
    """Apply to `onto` what changed from `base` to `commit`, whatever their histories are."""
    if base == onto:
        return Merged(repository.tree_of(commit), [])
    if repository.merge_base(onto, commit) != base:  # git can be told a base only from 2.40 on
        root = repository.own_commit(f"{base}^{{tree}}", [], "Base")
        onto, commit = (
            repository.own_commit(f"{each}^{{tree}}", [root], name)
            for each, name in ((onto, "Target"), (commit, "Change"))
        )
    command = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", onto, commit)
    done = repository.run(*command, allowed=(0, 1))
    if not done.stdout:
        raise GitError("`git merge-tree` failed", done.stderr.decode(errors="replace"))
    tree, *conflicts = names(done.stdout)
    return Merged(tree, conflicts or ["(a renamed folder)"] * done.returncode)


def base_of(repository: Repository, commit: str, onto: str, started_from: str | None) -> str:
    """Where a change begins.

    That is where its author started, so what the user has since dropped from the target does not
    come back. An author who has merged a later state of the target begins there.
    """
    shared = repository.merge_base(commit, onto)
    if started_from:
        is_later = shared not in (None, started_from) and repository.is_ancestor(
            started_from, str(shared)
        )
        return str(shared) if is_later else started_from
    if shared is None:
        raise GitError("the commit has no history in common with the target")
    query = ("for-each-ref", "--format=%(refname) %(objectname)", f"--merged={commit}")
    for line in repository.text(*query, f"--no-merged={onto}", _SOURCES).splitlines():
        landed, source = line.removeprefix(_SOURCES).split()
        is_there = repository.commit_of(landed) and repository.is_ancestor(landed, onto)
        if is_there and repository.is_ancestor(shared, source):
            shared = source
    return shared


def note_source(repository: Repository, landed: str, source: str) -> None:
    """A window goes on from its own commit, which would then conflict with the squashed one."""
    repository.run("update-ref", _SOURCES + landed, source)


def with_predecessors(repository: Repository, tip: str, commits: Iterable[str]) -> str:
    """A commit that has the target's tip, and the changes that were left on other branches."""
    for commit in commits:
        if repository.commit_of(commit) is None:
            raise GitError("this clone lacks the commit of a task that it depends on", commit)
        shared = repository.merge_base(tip, commit)
        if shared == tip:
            tip = commit
        elif shared != commit:
            tree, conflicts = merge(repository, shared or tip, tip, commit)
            if conflicts:
                reason = "the work of a task that it depends on conflicts with the rest. Merge that"
                raise GitError(f"{reason} into the target first", "\n".join(conflicts[:20]))
            if tree != repository.tree_of(tip):
                tip = repository.own_commit(tree, [tip, commit], "Merge an earlier task's work")
    return tip
