"""Which git checkout and repository a folder is in, read from git's own files.

Callbacks and tool calls ask this each time, and running git would be too slow.
"""

# ruff: noqa: PTH118, PTH120, PTH123
import os

_LONGEST_LINE = 4096


def first_line(*names: str) -> str:
    try:
        with open(os.path.join(*names), "rb") as file:
            return file.readline(_LONGEST_LINE).decode(errors="replace").strip()
    except (OSError, ValueError):
        return ""


def worktree(path: str) -> str | None:
    """The root of the checkout that `path` is in."""
    # Sandboxes leave empty folders called .git behind, which git itself passes over.
    while not first_line(git_folder(path), "HEAD"):
        if (parent := os.path.dirname(path)) == path:
            return None
        path = parent
    return path


def git_folder(root: str) -> str:
    linked = first_line(root, ".git").removeprefix("gitdir: ")
    return os.path.join(root, linked or ".git")


def repository(root: str) -> str:
    """The git folder that all the worktrees of one repository share."""
    own = git_folder(root)
    return os.path.realpath(os.path.join(own, first_line(own, "commondir")))
