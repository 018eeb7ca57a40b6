"""Asking OpenCode for its settings, which it merges from many files."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from intentd.install.doctor import programs
from intentd.install.doctor.programs import Misbehaved
from intentd.install.document import SERVER
from intentd.install.site import Obstacle

_A_TOOL = f"{SERVER}_inbox"


def obstacles(folder: Path) -> Iterator[Obstacle]:
    try:
        # --pure, so that no plugin runs.
        with programs.started(["opencode", "debug", "config", "--pure"], folder) as opencode:
            config = programs.as_object(opencode.output())
    except Misbehaved:
        # Its own words are left out, since they can quote a line of the user's settings.
        yield Obstacle("OpenCode cannot read its settings", "Run `opencode debug config` for why.")
        return
    own = config.get("mcp", {}).get(SERVER, {})
    if own.get("enabled") is False:
        yield Obstacle(f"mcp.{SERVER}.enabled is false in opencode.json", "Remove that setting.")
    elif "url" in own or "mcp" not in own.get("command", ["mcp"]):
        yield Obstacle(f"another server called {SERVER} in opencode.json hides ours", "Rename it.")
    if (action := _action(config.get("permission", {}))) in ("ask", "deny"):
        yield Obstacle(
            f'the permission for our tools is "{action}" in opencode.json',
            f'Add "{SERVER}_*": "allow" at the end of `permission`.',
        )


def _action(rules: Any) -> Any:
    """The last rule that matches decides."""
    if not isinstance(rules, dict):
        return rules
    matching = [action for pattern, action in rules.items() if fnmatchcase(_A_TOOL, pattern)]
    return _action(matching[-1]) if matching else None
