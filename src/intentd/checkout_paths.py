"""Whether what an agent wants to touch lies in its checkout, and is an ordinary file there."""

import os
from pathlib import Path, PurePosixPath
from typing import Any

from intentd.checkouts import worktree
from intentd.protocol.prompts import EDIT_TOOLS, FOLDER_KEYS, SHELL_TOOLS, edited_paths

# The files in a folder from which a client takes code to run, or its permissions.
CONFIG_PATHS = (
    *(".claude", ".mcp.json", ".codex", ".opencode", "opencode.json", "opencode.jsonc"),
    *(".gemini", ".env", "bunfig.toml", ".cursor", ".qwen", ".kiro", ".goose", ".github/hooks"),
)
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md")


def _root_of(folder: str) -> Path:
    real = Path(folder).resolve()
    return Path(worktree(str(real)) or real)


def resolved(path: str, folder: str, cwd: str | None = None) -> str:
    """With links resolved: relative to the checkout that `folder` is in, or else absolute.

    Programs differ on `~`, and on `..` after a link, so a path with either counts as outside. So
    does every path of a checkout that holds the home folder, with all its keys and config.
    """
    whole = Path(folder, cwd or "", path)
    try:
        root, found = _root_of(folder), whole.resolve()
        is_clear = not path.startswith("~") and ".." not in Path(path).parts
        if is_clear and not Path.home().resolve().is_relative_to(root):
            return found.relative_to(root).as_posix()
    except (ValueError, OSError, RuntimeError):
        pass
    return str(whole)


def names_of(path: str, folder: str, cwd: str | None = None) -> list[str]:
    """The `resolved` path. If links lead to it, also the name given, and any it has as config."""
    found = resolved(path, folder, cwd)
    if found.startswith("/"):
        return [found]
    whole, root, names = Path(folder, cwd or "", path), _root_of(folder), [found]
    if top := next((each for each in reversed(whole.parents) if each.resolve() == root), None):
        names.append(whole.relative_to(top).as_posix())
    for name in (*CONFIG_PATHS, *_INSTRUCTIONS):
        if (root / name).is_symlink():
            target = Path(os.path.realpath(root / name))
            if (root / found).is_relative_to(target):
                names.append(Path(name, (root / found).relative_to(target)).as_posix())
    return list(dict.fromkeys(names))


def is_ordinary(path: str) -> bool:
    """Whether a `resolved` path is in the checkout, and is neither git's nor an agent's config."""
    lowered = f"/{path.casefold()}/"  # on a Mac, `.GIT` is `.git`
    is_special = any(
        f"/{each.casefold()}/" in lowered for each in ("..", ".git", *CONFIG_PATHS, *_INSTRUCTIONS)
    )
    return not (is_special or PurePosixPath(path).is_absolute())


def is_plain_edit(path: str, folder: Path) -> bool:
    """Whether a worker may edit it unasked. That covers instructions, since a card flags those."""
    try:
        inside = (folder / path).resolve().relative_to(folder.resolve())
    except (ValueError, OSError, RuntimeError):
        return False
    lowered = Path(inside.as_posix().casefold())  # on a Mac, `.GIT` is `.git`
    is_config = any(lowered.is_relative_to(each) for each in CONFIG_PATHS)
    return bool(inside.parts) and ".git" not in lowered.parts and not is_config


def place_of_prompt(
    tool: str, tool_input: dict[str, Any], folder: str, cwd: str | None = None
) -> dict[str, Any]:
    """The fields of `request_permission` that only the agent's own machine can work out."""
    if tool.casefold() in EDIT_TOOLS:
        paths = (name for x in edited_paths(tool_input) for name in names_of(x, folder, cwd))
        return {"edits": tuple(dict.fromkeys(paths))}
    if tool.casefold() not in SHELL_TOOLS:
        return {}
    folders = [str(tool_input[key]) for key in FOLDER_KEYS if tool_input.get(key)] or ["."]
    return {
        "outside_checkout": any(resolved(each, folder, cwd).startswith("/") for each in folders)
    }
