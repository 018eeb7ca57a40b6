"""The clients that we know, and choosing among them."""

import re
from pathlib import Path

from intentd import checkouts
from intentd.agents.claude_code.install import ClaudeCode
from intentd.agents.codex.install import Codex
from intentd.agents.opencode.install import OpenCode
from intentd.client.project import worktree_of
from intentd.install.site import Site
from intentd.protocol.names import fold, nearest

CLIENTS: dict[str, type[Site]] = {each.name: each for each in (ClaudeCode, Codex, OpenCode)}


def client_named(typed: str) -> type[Site]:
    """`Claude`, `claude code` and `open-code` will do."""
    letters = re.sub(r"[\W_]", "", fold(typed)).removesuffix("cli")
    for client in CLIENTS.values():
        if letters in (client.program, client.name.replace("-", "")):
            return client
    near = nearest(letters, CLIENTS)
    raise ValueError(
        f"{typed!r} is not one of {', '.join(CLIENTS)}. "
        + (f"Did you mean {near}?" if near else "Give any other MCP client `intentd mcp`.")
    )


def main_checkout(project: Path) -> Path:
    """Clients keep their choices for all the worktrees of a repository under this folder."""
    shared = Path(checkouts.repository(str(project)))
    return shared.parent if shared.name == ".git" else project


def project_folder() -> Path | None:
    """None in the user's home, where a project's files would be the user's own."""
    home, top = Path.home().resolve(), worktree_of(Path.cwd())
    folder = top if top and top != home else Path.cwd()
    return None if folder == home else folder
