"""Our callbacks under `hooks`, which Claude Code and Codex lay out alike.

Each event has a list of groups, and each group a matcher and a list of handlers.
"""

from collections.abc import Mapping
from typing import Any

from intentd.agents import wiring
from intentd.install import launcher as install_launcher
from intentd.install.document import Document
from intentd.install.launcher import Launcher

Group = dict[str, Any]

_VACANT: Group = {"hooks": []}
_FREE = object()


def for_client(client: str, launcher: Launcher) -> dict[str, list[Group]]:
    line = launcher.shell_line("callback", client)
    wanted: dict[str, list[Group]] = {}
    for event, matcher, timeout_seconds in wiring.CALLBACKS[client]:
        handler = {"type": "command", "command": line, "timeout": timeout_seconds}
        group = {"matcher": matcher} if matcher else {}
        wanted.setdefault(event, []).append({**group, "hooks": [handler]})
    return wanted


def command_of(handler: Any) -> tuple[str, ...] | None:
    """The intentd that this handler calls back, if it is one of ours."""
    match install_launcher.split_line(
        handler.get("command") if isinstance(handler, dict) else None
    ):
        case command, ["callback", _]:
            return command
    return None


def _handlers(group: Any) -> list[Any]:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return handlers if isinstance(handlers, list) else []


def _events(document: Document) -> dict[str, list[Any]]:
    events = document.find(("hooks",), dict) or {}
    return {event: groups for event, groups in events.items() if isinstance(groups, list)}


def find(document: Document) -> list[dict[str, Any]]:
    groups = [group for listed in _events(document).values() for group in listed]
    return [handler for group in groups for handler in _handlers(group) if command_of(handler)]


def put(document: Document, wanted: Mapping[str, list[Group]], *, keep_positions: bool) -> None:
    """Make ours exactly `wanted`. Codex trusts a handler by its position, so with
    `keep_positions` no other tool's group moves.
    """
    touched: dict[str, list[str]] = {"add": [], "update": [], "remove": []}
    for event in dict.fromkeys([*wanted, *_events(document)]):
        old = document.find(("hooks", event), list) or []
        had_ours = any(command_of(handler) for group in old for handler in _handlers(group))
        if not had_ours and event not in wanted:
            continue
        new = _merge(old, wanted.get(event, []), keep_positions)
        if new != old:
            (old or document.make(("hooks", event), list))[:] = new
            document.prune(("hooks", event))
            verb = "add" if not had_ours else "update" if event in wanted else "remove"
            touched[verb].append(event)
    document.notes += [
        f"{verb} callbacks: {', '.join(events)}" for verb, events in touched.items() if events
    ]


def _merge(old: list[Any], wanted: list[Group], keep_positions: bool) -> list[Any]:
    waiting = list(wanted)
    groups: list[Any] = []
    for group in old:
        handlers = _handlers(group)
        theirs = [handler for handler in handlers if not command_of(handler)]
        if theirs:
            shared = {**group, "hooks": [each for each in handlers if each not in theirs]}
            if shared in waiting:
                waiting.remove(shared)
                groups.append(group)
            else:
                groups.append({**group, "hooks": theirs})
        elif handlers or (keep_positions and group == _VACANT):
            groups.append(_FREE)
        else:
            groups.append(group)
    groups = [waiting.pop(0) if group is _FREE and waiting else group for group in groups]
    while groups and groups[-1] is _FREE:
        groups.pop()
    if keep_positions:
        groups = [_VACANT if group is _FREE else group for group in groups]
    return [group for group in groups if group is not _FREE] + waiting
