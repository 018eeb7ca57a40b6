"""Our MCP server among a client's servers."""

from collections.abc import Mapping
from typing import Any

from intentd.install import launcher as install_launcher
from intentd.install.document import SERVER, Document
from intentd.install.files import LeftAlone
from intentd.install.launcher import HOME_VARIABLE, Launcher


def ours(entry: Any) -> tuple[tuple[str, ...], list[str]] | None:
    """If the entry starts an intentd bridge: the command, and the options after `mcp`."""
    if not isinstance(entry, dict) or not isinstance(entry.get("args"), list):
        return None
    match install_launcher.split([entry.get("command"), *entry["args"]]):
        case command, ["mcp", *options]:
            return command, options
    return None


def find(document: Document, table: str) -> Any:
    return (document.find((table,), dict) or {}).get(SERVER)


def is_foreign(document: Document, table: str) -> bool:
    entry = find(document, table)
    return entry is not None and ours(entry) is None


def put(
    document: Document, table: str, launcher: Launcher, client: str, defaults: Mapping[str, Any]
) -> None:
    """What the user made of our entry stays: options such as --role, variables, other keys."""
    if is_foreign(document, table):
        cause = f"it has an MCP server called `{SERVER}` that is not ours"
        raise LeftAlone(document.path, cause, "Rename or remove that entry, and try again.")
    old = find(document, table)
    found = ours(old)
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


def remove(document: Document, table: str) -> None:
    if ours(find(document, table)):
        del document.value[table][SERVER]
        document.prune((table,))
        document.notes.append(f"remove MCP server {SERVER}")
