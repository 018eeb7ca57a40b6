"""Moving one of the user's branches forward, without losing or rewriting anything of theirs."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from intentd import checkouts
from intentd.repositories.git import GitError, Repository, names

_MOST_NAMED = 10
_MOST_PATHS_AT_ONCE = 400
# The files in a checkout's git folder that show an operation under way.
_UNDER_WAY = {
    "MERGE_HEAD": "a merge is under way",
    "CHERRY_PICK_HEAD": "a cherry-pick is under way",
    "REVERT_HEAD": "a revert is under way",
    "sequencer": "a cherry-pick or a revert is under way",
    "rebase-merge": "a rebase is under way",
    "rebase-apply": "a rebase or `git am` is under way",
    "index.lock": "another git is at work, or has left its index.lock",
}
# During these, HEAD is detached, and the branch is reset or checked out again at the end.
_CLAIMS = {
    "rebase-merge/head-name": "a rebase",
    "rebase-merge/update-refs": "a rebase",
    "rebase-apply/head-name": "a rebase",
    "BISECT_START": "a bisection",
}


class InTheWay(Exception):
    """Landing must wait for this, which is a sentence."""


class Checkout(NamedTuple):
    folder: Path
    own_folder: Path


def user_commit(repository: Repository, tree: str, parent: str, message: str) -> str:
    """A commit in the user's identity, which is signed if theirs are."""
    signs = repository.text("config", "--type=bool", "commit.gpgsign", allowed=(0, 1)) == "true"
    command = ("commit-tree", *["-S"] * signs, "-p", parent, tree)
    try:
        return repository.text(*command, stdin=message.encode())
    except GitError as error:
        how = "and sign it without a terminal" if signs else "in your name"
        raise InTheWay(f"git could not make a commit {how}: {error.said}") from None


def clear_way(
    repository: Repository, branch: str, tip: str, tree: str, ours: Path
) -> Checkout | None:
    """The user's checkout that has the branch, if nothing there is in the way. It changes no file.

    Worktrees under `ours` are workers', so one that has taken the branch only loses it.
    """
    holders = []
    for folder, has_branch in _worktrees(repository, branch):
        if folder.resolve().is_relative_to(ours.resolve()):
            if has_branch:
                repository.run("update-ref", "--no-deref", f"worktrees/{folder.name}/HEAD", tip)
            continue
        checkout = Checkout(folder, Path(checkouts.git_folder(str(folder))))
        for name, operation in _CLAIMS.items():
            with suppress(OSError):
                claimed = os.fsdecode((checkout.own_folder / name).read_bytes()).split()
                if {branch, f"refs/heads/{branch}"} & set(claimed):
                    raise InTheWay(f"In {folder}, {operation} of {branch} is under way.")
        holders += [checkout] * has_branch
    if len(holders) > 1:
        folders = " and ".join(str(each.folder) for each in holders)
        raise InTheWay(f"{branch} is checked out twice, in {folders}.")
    for checkout in holders:
        _require_clear(repository, checkout, tip, tree)
    return next(iter(holders), None)


def _worktrees(repository: Repository, branch: str) -> list[tuple[Path, bool]]:
    listed = os.fsdecode(repository.run("worktree", "list", "--porcelain", "-z").stdout)
    found = []
    for first, *about in (each.split("\0") for each in listed.split("\0\0") if each):
        folder, has_branch = (
            Path(first.removeprefix("worktree ")),
            f"branch refs/heads/{branch}" in about,
        )
        if "bare" in about:
            continue
        if (
            folder.resolve() == repository.git_folder.resolve()
        ):  # it is a submodule's, or lies apart
            folder = folder / repository.text("config", "core.worktree", allowed=(0, 1))
        if (folder / ".git").exists():
            found.append((folder, has_branch))
        elif has_branch:
            raise InTheWay(
                f"{branch} is checked out in {folder}, which cannot be found. Bring that back, or "
                "run `git worktree prune`."
            )
    return found


def _require_clear(repository: Repository, checkout: Checkout, tip: str, tree: str) -> None:
    """git would refuse too, but trying takes the user's lock and overwrites ORIG_HEAD."""
    folder = checkout.folder
    for name, what in _UNDER_WAY.items():
        if (checkout.own_folder / name).exists():
            raise InTheWay(f"In {folder}, {what}.")
    fields = names(repository.run("diff-tree", "-r", "-z", "--name-status", tip, tree).stdout)
    changes = dict(zip(fields[1::2], fields[::2], strict=True))
    found = {
        blocker
        for path, status in changes.items()
        if status == "A" and (blocker := _occupied(folder, path, changes))
    }
    paths = list(changes) if len(changes) <= _MOST_PATHS_AT_ONCE else []
    query = ("status", "--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all")
    listed = repository.run(
        *query, "--", *paths, tree=folder, own_folder=checkout.own_folder, filters=True
    )
    found |= {each[3:] for each in names(listed.stdout)} & changes.keys()
    if found:
        more = f", and {len(found) - _MOST_NAMED} more" * (len(found) > _MOST_NAMED)
        raise InTheWay(
            f"It would overwrite files of yours in {folder}. Commit, stash or move them: "
            + ", ".join(sorted(found)[:_MOST_NAMED])
            + more
        )


def _occupied(folder: Path, path: str, changes: dict[str, str]) -> str | None:
    """An untracked or ignored file that is where a new file, or one of its folders, would go."""
    for parent in Path(path).parents[-2::-1]:
        if changes.get(parent.as_posix()) == "D":
            return None
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            return parent.as_posix()
    if (folder / path).is_symlink() or (folder / path).is_file():
        return path
    inside = (Path(top, name) for top, _, files in os.walk(folder / path) for name in files)
    others = (each.relative_to(folder).as_posix() for each in inside)
    return next((each for each in others if changes.get(each) != "D"), None)


def move(repository: Repository, branch: str, tip: str, commit: str, at: Checkout | None) -> bool:
    """False if the branch is no longer at `tip`, or no longer checked out there."""
    reflog = {"GIT_REFLOG_ACTION": "intentd"}
    try:
        if at is None:
            repository.run(
                "update-ref", "-m", "intentd: landed", f"refs/heads/{branch}", commit, tip
            )
            return True
        # A merge would also bring back what the user has just reset away.
        query = ("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
        if repository.text(*query, own_folder=at.own_folder).split() != [
            tip,
            f"refs/heads/{branch}",
        ]:
            return False
        careful = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash")
        command = ("merge", "--quiet", *careful, "--no-verify-signatures", commit)
        repository.run(
            *command, tree=at.folder, own_folder=at.own_folder, filters=True, variables=reflog
        )
    except GitError as error:
        if repository.tip_of(branch) == tip:
            raise InTheWay(f"git would not move {branch}: {error.said}") from None
    return has(repository, branch, commit)


def has(repository: Repository, branch: str, commit: str) -> bool:
    tip = repository.tip_of(branch)
    return tip == commit or bool(
        tip and repository.commit_of(commit) and repository.is_ancestor(commit, tip)
    )
