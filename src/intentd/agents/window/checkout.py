"""The checkout that a window is in, its branch, and the paths that an edit touches."""

# ruff: noqa: PTH112, PTH118, PTH120
import os

from intentd.checkouts import first_line, git_folder, repository, worktree

_DETACHED = "detached HEAD"
_LONGEST_BRANCH = 256
_LONGEST_PATH = 4096
_MOST_PATHS = 500


def branch_of(folder: str) -> str | None:
    root = worktree(os.path.realpath(folder))
    head = first_line(git_folder(root), "HEAD") if root else ""
    if head and not head.startswith("ref:"):
        return _DETACHED
    branch = head.partition("ref: refs/heads/")[2]
    usable = branch.isprintable() and len(branch) <= _LONGEST_BRANCH and branch != ".invalid"
    return branch if branch and usable else None


def folder_for(cwd: str, opened_in: str) -> str | None:
    """The folder of a window that was opened in one place, now that its shell is in `cwd`.

    It is another worktree of the same repository, or else where the window was opened. A subfolder
    or a submodule is no move. None when `cwd` is outside the repository, and so says nothing.
    """
    if "\0" in cwd or not os.path.isabs(cwd):  # noqa: PTH117
        return None
    here = worktree(os.path.realpath(cwd))
    if not os.path.isdir(opened_in):  # it was moved, or was a worktree that has been removed
        return (here or cwd) if os.path.isdir(cwd) else None
    own = worktree(os.path.realpath(opened_in))
    while own and here and repository(here) != repository(own):
        parent = os.path.dirname(here)
        here = worktree(parent) if parent != here else None
    if not (own and here):
        return None
    return opened_in if here == own else here


def project_paths(paths: list[str], cwd: str, project_folder: str) -> list[str]:
    """The paths, each relative to its worktree's root. Paths outside the project are left out."""
    project_folder = os.path.realpath(project_folder)
    own = worktree(project_folder)
    found = []
    for each in (path for path in paths if "\0" not in path):
        path = os.path.realpath(os.path.join(cwd, each))
        theirs = worktree(path)
        is_sibling = own and theirs and repository(theirs) == repository(own)
        root = os.path.join((theirs if is_sibling else own) or project_folder, "")
        if path.startswith(root) and len(path) <= _LONGEST_PATH:
            found.append(path.removeprefix(root))
    return list(dict.fromkeys(found))[:_MOST_PATHS]
