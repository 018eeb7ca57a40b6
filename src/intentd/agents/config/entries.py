"""Our entries in a client's config files: the MCP server, and the callbacks under `hooks`.

Under `hooks`, each event has a list of groups, and each group has a matcher and a list of handlers.
"""

from collections.abc import Mapping
from typing import Any

from intentd.agent_shell import SERVER, AgentClient
from intentd.agents.config import launcher as config_launcher
from intentd.agents.config.document import Document
from intentd.agents.config.files import LeftAlone
from intentd.agents.config.launcher import HOME_VARIABLE, Launcher
from intentd.agents.wiring import CALLBACK


def bridge_in(entry: Any) -> tuple[tuple[str, ...], list[str]] | None:
    """If the entry starts an intentd bridge: the command, and the options after `mcp`."""
    if not isinstance(entry, dict) or not isinstance(entry.get("args"), list):
        return None
    match config_launcher.split([entry.get("command"), *entry["args"]]):
        case command, ["mcp", *options]:
            return command, options
    return None


def find_server(document: Document, table: str) -> Any:
    return (document.find((table,), dict) or {}).get(SERVER)


def is_foreign(document: Document, table: str) -> bool:
    entry = find_server(document, table)
    return entry is not None and bridge_in(entry) is None


def put_server(
    document: Document, table: str, launcher: Launcher, client: str, defaults: Mapping[str, Any]
) -> None:
    """What the user made of our entry stays: options such as --role, variables, other keys."""
    if is_foreign(document, table):
        cause = f"it has an MCP server called `{SERVER}` that is not ours"
        raise LeftAlone(document.path, cause, "Rename or remove that entry, and try again.")
    old = find_server(document, table)
    found = bridge_in(old)
    arguments = ("mcp", "--client", client)
    words = [*launcher.command, *arguments]
    entry = {
        **(old or {}),
        "command": words[0],
        "args": [*words[1:], *_without_client(found[1] if found else [])],
    }
    for key, value in defaults.items():
        if isinstance(value, list):
            listed = document.find((table, SERVER, key), list) or []
            entry[key] = listed + [each for each in value if each not in listed]
        else:
            entry.setdefault(key, value)
    env = document.find((table, SERVER, "env"), dict) or {}
    if launcher.env or HOME_VARIABLE in env:
        entry["env"] = launcher.env_over(env)
        if not entry["env"]:
            del entry["env"]
    if entry != old:
        (document.find((table,), dict) or document.make((table,), dict))[SERVER] = entry
        verb = "update" if old else "add"
        document.notes.append(f"{verb} MCP server {SERVER}: {launcher.described(*arguments)}")


def _without_client(options: list[str]) -> list[str]:
    return [
        word
        for previous, word in zip(["", *options], options, strict=False)
        if "--client" not in (previous, word.partition("=")[0])
    ]


def remove_server(document: Document, table: str) -> None:
    if bridge_in(find_server(document, table)):
        del document.value[table][SERVER]
        document.prune((table,))
        document.notes.append(f"remove MCP server {SERVER}")


Group = dict[str, Any]

_VACANT: Group = {"hooks": []}
_FREE = object()
_IN_BRIDGE = {"type": "mcp_tool", "server": SERVER, "tool": CALLBACK}


def wanted_callbacks(client: AgentClient, launcher: Launcher) -> dict[str, list[Group]]:
    line = launcher.shell_line("callback", client.name)
    wanted: dict[str, list[Group]] = {}
    for event, matcher, timeout_seconds in client.callbacks:
        handler: dict[str, Any] = {"type": "command", "command": line}
        if fields := client.bridge_events.get(event):
            handler = {**_IN_BRIDGE, "input": {name: f"${{{name}}}" for name in fields}}
        handler["timeout"] = timeout_seconds
        group = {"matcher": matcher} if matcher else {}
        wanted.setdefault(event, []).append({**group, "hooks": [handler]})
    return wanted


def command_of(handler: Any) -> tuple[str, ...] | None:
    """The intentd that this handler calls back, if it is one of ours."""
    match config_launcher.split_line(handler.get("command") if isinstance(handler, dict) else None):
        case command, ["callback", _]:
            return command
    return None


def is_ours(handler: Any) -> bool:
    """Whether this handler runs `intentd callback`, or calls the bridge in its place."""
    named = (handler.get("server"), handler.get("tool")) if isinstance(handler, dict) else None
    return named == (SERVER, CALLBACK) or command_of(handler) is not None


def _handlers(group: Any) -> list[Any]:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return handlers if isinstance(handlers, list) else []


def _events(document: Document) -> dict[str, list[Any]]:
    events = document.find(("hooks",), dict) or {}
    return {event: groups for event, groups in events.items() if isinstance(groups, list)}


def find_callbacks(document: Document) -> list[dict[str, Any]]:
    groups = [group for listed in _events(document).values() for group in listed]
    return [handler for group in groups for handler in _handlers(group) if is_ours(handler)]


def put_callbacks(
    document: Document, wanted: Mapping[str, list[Group]], *, keep_positions: bool
) -> None:
    """Make our callbacks exactly `wanted`.

    `keep_positions` leaves every other tool's group where it is, for a client that trusts a handler
    by its position.
    """
    touched: dict[str, list[str]] = {"add": [], "update": [], "remove": []}
    for event in dict.fromkeys([*wanted, *_events(document)]):
        old = document.find(("hooks", event), list) or []
        had_ours = any(is_ours(handler) for group in old for handler in _handlers(group))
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
        theirs = [handler for handler in handlers if not is_ours(handler)]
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
