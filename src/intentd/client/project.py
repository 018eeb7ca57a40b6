"""Which project a folder belongs to."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from intentd import checkouts
from intentd.client.project_names import name_of
from intentd.home import Home
from intentd.protocol.intents import Checkout
from intentd.protocol.problems import invalid


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], capture_output=True, stdin=subprocess.DEVNULL
        )
    except OSError:
        return None
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else None


def branch_of(folder: Path) -> str | None:
    return _git(folder, "symbolic-ref", "--short", "--quiet", "HEAD")


def worktree_of(folder: Path) -> Path | None:
    top = _git(folder, "rev-parse", "--show-toplevel")
    return Path(top) if top else None


def ignores_case(folder: Path) -> bool:
    """Git notes this when it makes a repository on a disk that ignores case, as a Mac's does."""
    return _git(folder, "config", "--type=bool", "core.ignoreCase") == "true"


def project_of(folder: Path, home: Home) -> str | None:
    """INTENTD_PROJECT, or the name of the git repository, which all its worktrees share."""
    if chosen := os.environ.get("INTENTD_PROJECT", "").strip():
        return chosen
    common = _git(folder, "rev-parse", "--git-common-dir")
    if common is None:
        return None
    repository = (folder / common).resolve()
    named_after = repository.parent if repository.name.startswith(".") else repository
    stem = "".join(filter(str.isprintable, named_after.name.removesuffix(".git")))[:60] or "root"
    return name_of(repository, stem.lower(), home)


def checkout_of(folder: Path, *, snapshot: bool) -> Checkout | None:
    """Where a worker is being asked for. None if that cannot be written down."""
    root = worktree_of(folder)
    found = {"folder": str(root or folder.absolute()), "branch": root and branch_of(root)}
    if snapshot and root:
        found["snapshot"] = _snapshot(root)
    try:
        return msgspec.json.decode(msgspec.json.encode(found), type=Checkout)
    except (UnicodeEncodeError, msgspec.ValidationError):
        return None


def commit_named(folder: Path, revision: str) -> str | None:
    if "\0" in revision or revision.strip().startswith("-"):
        return None
    return _git(folder, "rev-parse", "--quiet", "--verify", f"{revision.strip()}^{{commit}}")


def commit_to_submit(folder: Path, revision: str, home: Home) -> str:
    if (commit := commit_named(folder, revision)) is None:
        raise invalid(
            f"git knows no commit {revision[:80]!r} here.", "Commit first, and name HEAD."
        )
    project_of(folder, home)  # which notes this clone, so that the runner finds it
    return commit


def task_of_commit(folder: Path, revision: str) -> tuple[str, str, str] | None:
    """The commit, its subject, and the task that its trailer names, which may be none."""
    if (commit := commit_named(folder, revision)) is None:
        return None
    form = "--format=%s%n%(trailers:key=Intentd-Task,valueonly)"
    subject, *tasks = (_git(folder, "log", "-1", "--no-show-signature", form, commit) or " ").split(
        "\n"
    )
    return commit, subject, tasks[-1] if tasks else ""


def _snapshot(root: Path) -> str | None:
    """If this fails, the runner tries again, and puts the reason on the task."""
    from intentd.repositories import snapshots
    from intentd.repositories.git import GitError, Repository

    repository = Repository(Path(checkouts.repository(str(root))))
    try:
        commit, unsaved = snapshots.of_checkout(repository, root)
    except (GitError, OSError):
        return None
    return None if unsaved else commit


def work_not_on(target: str | None, folder: Path) -> str | None:
    """What a checkout has that a worker who starts from the branch `target` will not see."""
    from intentd.repositories.git import GitError, Repository

    root = worktree_of(folder)
    if root is None or target is None:
        return None
    repository, own_folder = (
        Repository(Path(checkouts.repository(str(root)))),
        Path(checkouts.git_folder(str(root))),
    )
    with suppress(GitError):
        head, tip = repository.head_in(own_folder), repository.tip_of(target)
        if head and tip and not repository.is_ancestor(head, tip):
            return "commits"
        status = ("status", "--porcelain", "--ignore-submodules=all")
        if repository.text(*status, tree=root, own_folder=own_folder):
            return "uncommitted changes"
    return None


def project_globs(typed: Sequence[str], folder: Path) -> list[str]:
    """Paths as typed in `folder`, made relative to its worktree's root. A folder gets its slash."""
    folder = folder.resolve()
    own = worktree_of(folder) or folder
    globs = []
    for each in [typed] if isinstance(typed, str) else typed:
        text = each.strip().replace("\\", "/")
        path = Path(os.path.normpath(folder / text))
        # A path in another worktree of the repository names the same file of the project.
        theirs = checkouts.worktree(str(path)) if "\0" not in text else None
        is_sibling = theirs and checkouts.repository(theirs) == checkouts.repository(str(own))
        root = Path(theirs) if theirs and is_sibling else own
        if text and path.is_relative_to(root):
            is_folder = text.endswith("/") or os.path.isdir(path)  # noqa: PTH112 (never raises)
            text = path.relative_to(root).as_posix() + ("/" if is_folder else "")
        globs.append(text)
    return globs
