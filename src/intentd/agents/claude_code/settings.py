"""What Claude Code's settings say of MCP servers: variables, approvals, policy and plugins."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from intentd.agents.config import client_config
from intentd.agents.config.document import Document, part, readable
from intentd.agents.config.launch import Launch, Stays, checked

Json = dict[str, Any]

REFERENCE = r"\$\{(\w+)(?::-([^}]*))?\}"

MANAGED_SETTINGS = (
    Path("/etc/claude-code/managed-settings.json"),
    Path("/Library/Application Support/ClaudeCode/managed-settings.json"),
)

_DEFAULT_PORTS = {"http": 80, "https": 443}


class ClaudeSettings:
    """The settings that apply to a window in `project`, or to one outside any project."""

    def __init__(self, user_folder: Path, state: Json, project: Path | None) -> None:
        self._user_folder, self._state, self.project = user_folder, state, project
        self._user = [(path := user_folder / "settings.json", Document(path).value)]
        self._managed = [(path, readable(path)) for path in _managed_files(user_folder)]
        names = ("settings.json", "settings.local.json") if project else ()
        paths = [project / ".claude" / name for name in names if project]
        self._of_project = [(path, readable(path)) for path in paths]
        # From the weakest to the strongest.
        self._layers = [*self._user, *self._of_project, *self._managed]
        folders = dict.fromkeys([project, client_config.main_checkout(project)] if project else [])
        self._choices = [part(part(state, "projects", dict), str(each), dict) for each in folders]

    @property
    def trusts_project(self) -> bool:
        return any(each.get("hasTrustDialogAccepted") is True for each in self._choices)

    @property
    def env(self) -> dict[str, str]:
        layers = [self._state, *(layer for _, layer in self._layers)]
        return {
            name: value if isinstance(value, str) else json.dumps(value)
            for layer in layers
            for name, value in part(layer, "env", dict).items()
        }

    def is_disabled(self, name: str, *, is_shared: bool) -> bool:
        keys = ["disabledMcpServers", *["disabledMcpjsonServers"] * is_shared]
        layers = [*self._choices, *(layer for _, layer in self._layers)]
        return any(name in part(layer, key, list) for layer in layers for key in keys)

    def approves(self, name: str) -> bool:
        """A repository's own files can approve its servers only once the user trusts it."""
        vouching = self._layers if self.trusts_project else [*self._user, *self._managed]
        layers = [*self._choices, *(layer for _, layer in vouching)]
        key = "enableAllProjectMcpServers"
        enables_all = next((layer[key] for layer in reversed(layers) if key in layer), False)
        listed = any(name in part(layer, "enabledMcpjsonServers", list) for layer in layers)
        return enables_all is True or listed

    def denied_tools(self, name: str) -> list[str]:
        """Patterns for the tools of this server that permission rules refuse."""
        server = "mcp__" + re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
        rules = [
            str(rule)
            for _, layer in self._layers
            for rule in part(part(layer, "permissions", dict), "deny", list)
        ]
        if any(_glob(rule, server) for rule in rules):
            return ["*"]
        own = (rule.removeprefix(f"{server}__") for rule in rules if rule.startswith(f"{server}__"))
        # A rule spells any unusual character of a tool's name as an underscore.
        return sorted({rule.replace("_", "[!a-zA-Z0-9-]") for rule in own})

    def require_allowed(self, name: str, launch: Launch, gate: list[str]) -> None:
        """Policy goes by URL and command too, so it would not know the server behind the gate."""
        for path, layer in self._layers:
            for rule in part(layer, "deniedMcpServers", list):
                if self._matches(rule, name, launch):
                    raise Stays(f"it is denied by deniedMcpServers in {path}")
                if self._matches(rule, name, Launch(command=gate)):
                    raise Stays(f"its gate would be denied by deniedMcpServers in {path}")
        only_managed = any(m.get("allowManagedMcpServersOnly") is True for _, m in self._managed)
        allowing = self._managed if only_managed else self._layers
        if paths := [path for path, layer in allowing if "allowedMcpServers" in layer]:
            rules = [r for _, layer in allowing for r in part(layer, "allowedMcpServers", list)]
            if not self._is_among(rules, name, launch):
                raise Stays(f"it is not allowed by allowedMcpServers in {paths[-1]}")
            if not self._is_among(rules, name, Launch(command=gate)):
                raise Stays(f"its gate would not be allowed by allowedMcpServers in {paths[-1]}")
        for path, layer in self._managed:
            locked = layer.get("strictPluginOnlyCustomization")
            if locked is True or (isinstance(locked, list) and "mcp" in locked):
                raise Stays(f"{path} allows only the servers of plugins")
            for other, entry in part(layer, "managedMcpServers", dict).items():
                if other == name or self._is_twin(entry, launch, path.parent):
                    raise Stays(f"{path} gives Claude Code a server in its place")
        for path in (each.with_name("managed-mcp.json") for each in MANAGED_SETTINGS):
            if os.path.exists(path):  # noqa: PTH110 (never raises)
                raise Stays(f"Claude Code uses only the servers of {path}")

    def require_no_twin(self, launch: Launch) -> None:
        """Claude Code leaves out a plugin's server while an entry has the same URL or command."""
        for plugin, folder in self._plugins():
            if any(self._is_twin(entry, launch, folder) for entry in self._servers(plugin, folder)):
                raise Stays(
                    f"the plugin {plugin} has the same server, "
                    "and Claude Code would start that twin outside the gate"
                )

    def _is_among(self, rules: list[Any], name: str, launch: Launch) -> bool:
        """A name counts only while no rule goes by command, or for a URL, by URL."""
        key = "serverCommand" if launch.command else "serverUrl"
        stricter = [rule for rule in rules if isinstance(rule, dict) and key in rule]
        return any(self._matches(rule, name, launch) for rule in stricter or rules)

    def _matches(self, rule: object, name: str, launch: Launch) -> bool:
        expand = self._expander({})
        match rule:
            case {"serverName": wanted}:
                return bool(wanted == name)
            case {"serverCommand": list(words)}:
                return [re.sub(REFERENCE, expand, str(word)) for word in words] == launch.command
            case {"serverUrl": str(pattern)} if launch.url:
                return _url_matches(re.sub(REFERENCE, expand, pattern), launch.url)
        return False

    def _expander(self, more: dict[str, str]) -> Callable[[re.Match[str]], str]:
        known = {**os.environ, **self.env, **more}
        return lambda found: known.get(found[1], found[0] if found[2] is None else found[2])

    def _plugins(self) -> Iterator[tuple[str, Path]]:
        """The plugins that are installed and not switched off, each with its folder."""
        switches = {
            k: v for _, s in self._layers for k, v in part(s, "enabledPlugins", dict).items()
        }
        installed = part(readable(self._plugin_folder / "installed_plugins.json"), "plugins", dict)
        for plugin, installs in installed.items():
            for install in installs if isinstance(installs, list) else [installs]:
                match install:
                    case {"installPath": str(path)} if switches.get(plugin) is not False:
                        yield plugin, Path(path)
        for manifest in self._user_folder.glob("skills/*/.claude-plugin/plugin.json"):
            folder = manifest.parent.parent
            if switches.get(plugin := f"{folder.name}@skills-dir") is not False:
                yield plugin, folder

    @property
    def _plugin_folder(self) -> Path:
        moved = self.env.get(name := "CLAUDE_CODE_PLUGIN_CACHE_DIR") or os.environ.get(name)
        return Path(moved) if moved else self._user_folder / "plugins"

    def _servers(self, plugin: str, folder: Path) -> Iterator[object]:
        """A plugin's servers, from its `.mcp.json`, its manifest and its marketplace listing."""
        name, _, market = plugin.partition("@")
        manifests = [readable(folder / ".claude-plugin" / "plugin.json")]
        known = part(readable(self._plugin_folder / "known_marketplaces.json"), market, dict)
        if isinstance(place := known.get("installLocation"), str):
            catalog = readable(Path(place, ".claude-plugin", "marketplace.json"))
            listed = part(catalog, "plugins", list)
            manifests += [
                each for each in listed if isinstance(each, dict) and each.get("name") == name
            ]
        sources: list[Any] = [".mcp.json"]
        for declared in (manifest.get("mcpServers") for manifest in manifests):
            sources += declared if isinstance(declared, list) else [declared]
        for source in sources:
            table = readable(folder / source) if isinstance(source, str) else source
            if isinstance(table, dict):
                yield from (part(table, "mcpServers", dict) or table).values()

    def _is_twin(self, entry: object, launch: Launch, folder: Path) -> bool:
        with suppress(Stays):
            match entry:
                case {"url": url}:
                    other = checked(url=url)
                case {"command": command}:
                    other = checked(command=[command, *part(entry, "args", list)])
                case _:
                    return False
            other.expand(REFERENCE, self._expander({"CLAUDE_PLUGIN_ROOT": str(folder)}))
            if other.url and launch.url:
                return _endpoint(other.url) == _endpoint(launch.url)
            return other.command is not None and other.command == launch.command
        return False


def _managed_files(user_folder: Path) -> list[Path]:
    found = []
    for path in MANAGED_SETTINGS:
        found += [path, *sorted(path.with_suffix(".d").glob("*.json"))]
    return [*found, user_folder / "remote-settings.json"]


def _glob(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, re.split(r"\*+", pattern))), text))


def _endpoint(url: str) -> tuple[str, str, str, str, str]:
    """A URL's scheme, host, port, path and query, in one standard spelling."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        raise Stays("its URL is not valid") from None
    host = (parts.hostname or "").rstrip(".")
    return parts.scheme, host, str(port), parts.path.rstrip("/"), parts.query


def _url_matches(pattern: str, url: str) -> bool:
    """With no path a pattern takes any. With no port it takes the usual one, or with a `*` any."""
    scheme, host, port, path, query = _endpoint(url)
    wanted = re.fullmatch(r"(?:([^/]*)://)?(\[.*?\]|[^/:]*)(?::([^/]*))?(/.*)?", pattern.strip())
    if wanted is None or _glob(pattern, url):
        return wanted is not None
    ports = wanted[3] or ("*" if "*" in wanted[2] else str(_DEFAULT_PORTS.get(scheme)))
    return (
        _glob((wanted[1] or "*").lower(), scheme)
        and _glob(wanted[2].lower().strip("[]").rstrip("."), host)
        and _glob(ports, port)
        and any(_glob(wanted[4] or "*", each) for each in (path, f"{path}/", f"{path}?{query}"))
    )
