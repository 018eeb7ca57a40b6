"""OpenCode's config files: our plugin, which registers the bridge, and the user's MCP servers."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any, ClassVar

from intentd import checkouts
from intentd.agent_shell import SERVER
from intentd.agents.config import client_config, files, launcher, programs
from intentd.agents.config.client_config import (
    ClientConfig,
    Inquiry,
    Obstacle,
    Registered,
    folder_from,
)
from intentd.agents.config.dialect import (
    DISABLED,
    UNHURRIED_SECONDS,
    Dialect,
    Server,
    oauth_in,
)
from intentd.agents.config.document import (
    Entry,
    InstallRecord,
    Keys,
    ServerFile,
    part,
    readable,
)
from intentd.agents.config.files import Change, LeftAlone
from intentd.agents.config.launch import Launch, OAuth, Stays, Variables, checked, seconds
from intentd.agents.config.launcher import Launcher
from intentd.agents.config.programs import Misbehaved
from intentd.agents.opencode import inquiry
from intentd.agents.opencode.versions import major_version

_PLUGIN_SETTINGS = 'const INSTALLED = { command: ["intentd"], env: {} }'
# Both versions load the first. Version 2's windows load the last, which must be in a folder.
_MAIN_FILE = f"{SERVER}.js"
_PARTS = tuple(f"{SERVER}/{name}.js" for name in ("common", "version1", "service", "tui"))


def plugin_source(command: list[str], env: dict[str, str], name: str = _MAIN_FILE) -> str:
    """One of the plugin's files. `command` runs intentd, and `env` is added for it."""
    source = resources.files(__package__).joinpath(f"plugins/{name}").read_text(encoding="utf-8")
    settings = json.dumps({"command": command, "env": env})
    return source.replace(_PLUGIN_SETTINGS, f"const INSTALLED = {settings}", 1)


_SETTINGS_LINE = re.compile(rb"^const INSTALLED = (\{.*\})", re.MULTILINE)


class OpenCodeConfig(ClientConfig):
    @property
    def user_folder(self) -> Path:
        return (folder_from("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"

    @property
    def plugin_file(self) -> Path:
        folder = self.project / ".opencode" if self.project else self.user_folder
        return folder / "plugins" / _MAIN_FILE

    def additions(self, launcher: Launcher, record: InstallRecord) -> list[Change | None]:
        record.sites.add(self.key)
        before = files.read(self.plugin_file)
        if before is not None and not _command_in(before):
            cause = "it is a plugin that is not ours"
            raise LeftAlone(self.plugin_file, cause, "Rename or remove it, and try again.")
        changes: list[Change | None] = []
        # A running service loads the main file at once, so its parts come first.
        for name in (*_PARTS, _MAIN_FILE):
            path = self.plugin_file.parent / name
            now, due = files.read(path), plugin_source([*launcher.command], launcher.env, name)
            what = (
                f"the plugin: {launcher.described()}"
                if name == _MAIN_FILE
                else "a part of the plugin"
            )
            if now != due.encode():
                note = f"{'update' if now else 'add'} {what}"
                changes.append(Change(path, now, due.encode(), [note]))
        return changes

    def removals(self, record: InstallRecord) -> list[Change | None]:
        record.sites.discard(self.key)
        main = files.read(self.plugin_file)
        if main is not None and not _command_in(main):
            return []
        paths = [self.plugin_file.parent / name for name in (_MAIN_FILE, *_PARTS)]
        found = [(path, now) for path in paths if (now := files.read(path)) is not None]
        return [Change(path, now, None, ["remove the plugin"]) for path, now in found]

    def registered(self) -> Registered | None:
        command = _command_in(files.read(self.plugin_file))
        return Registered([command], ["--client", self.client.name]) if command else None

    def obstacles(self, folder: Path) -> Iterator[Obstacle]:
        if os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            yield Obstacle("OPENCODE_PURE is set, so no plugin loads", "Unset it.")

    @cached_property
    def _is_version_1(self) -> bool:
        return (major_version(self.client.program) or 1) == 1

    def inquiry(self) -> Inquiry:
        if self._is_version_1:  # its settings then have the entry that the plugin adds
            return Inquiry(["debug", "config"], client_config.prints("INTENTD_OPENCODE_BRIDGE"))
        return inquiry.of_version_2()

    def _settings(self, folder: Path) -> Entry:
        """OpenCode merges its settings from many files. They are given here in version 1's form."""
        if not self._is_version_1:  # it cannot be asked without running the project's plugins
            return _as_version_1([file for _, file, _ in OpenCodeDialect(self).merged_files()])
        command = [self.client.program, "debug", "config", "--pure"]  # so that no plugin runs
        with programs.started(command, folder) as opencode:
            return programs.as_object(opencode.output())

    def reported_obstacles(self, folder: Path) -> Iterator[Obstacle]:
        try:
            config = self._settings(folder)
        except Misbehaved:
            # Its own words are left out, since they can quote a line of the user's settings.
            yield Obstacle(
                "OpenCode cannot read its settings", "Run `opencode debug config` for why."
            )
            return
        own = config.get("mcp", {}).get(SERVER, {})
        if own.get("disabled") is True:
            yield Obstacle(f"the server {SERVER} is disabled in opencode.json", "Enable it.")
        elif own.get("enabled") is False:
            yield Obstacle(
                f"mcp.{SERVER}.enabled is false in opencode.json", "Remove that setting."
            )
        elif "url" in own or "mcp" not in own.get("command", ["mcp"]):
            yield Obstacle(
                f"another server called {SERVER} in opencode.json hides ours", "Rename it."
            )
        if (action := _action(config.get("permission", {}))) in ("ask", "deny"):
            yield Obstacle(
                f'the permission for our tools is "{action}" in opencode.json',
                f'Add "{SERVER}_*": "allow" at the end of `permission`, or the same rule at the '
                "end of `permissions`.",
            )
        if not self._is_version_1:
            window = readable(self.user_folder / "cli.json")
            for where, settings, name in (
                ("opencode.json", config, SERVER),
                ("cli.json", window, f"{SERVER}.window"),
            ):
                if _is_switched_off(name, part(settings, "plugins", list)):
                    yield Obstacle(f"`plugins` in {where} switches off {name}", "Change that.")

    def restart_advice(self) -> str:
        return f"{super().restart_advice()} With version 2, also run `opencode service restart`."

    def trial_callback(self) -> tuple[dict[str, Any], dict[str, str]]:
        return {"event": "opened", "window": "doctor", "pid": os.getpid()}, {}


def _command_in(plugin: bytes | None) -> tuple[str, ...] | None:
    """The intentd that the plugin starts, if the plugin is ours."""
    line = _SETTINGS_LINE.search(plugin or b"")
    try:
        found = launcher.split(json.loads(line[1])["command"]) if line else None
    except (ValueError, KeyError, TypeError):
        return None
    return found[0] if found else None


_A_TOOL = f"{SERVER}_inbox"


def _action(rules: Any) -> Any:
    """The last rule that matches decides."""
    if not isinstance(rules, dict):
        return rules
    matching = [action for pattern, action in rules.items() if fnmatchcase(_A_TOOL, pattern)]
    return _action(matching[-1]) if matching else None


def _is_switched_off(plugin: str, listed: list[Any]) -> bool:
    named = [each for each in map(str, listed) if fnmatchcase(plugin, each.removeprefix("-"))]
    return bool(named) and named[-1].startswith("-")


def _servers_in(file: Entry) -> Entry:
    """Version 2 lists them in `mcp.servers`, and also reads those that are directly in `mcp`."""
    table = part(file, "mcp", dict)
    return table | part(table, "servers", dict)


def _as_version_1(config_files: list[Entry]) -> Entry:
    """What version 2's files say about us. They come weakest first, and may be in either form."""
    server: Entry = {}
    action, plugins = None, []
    for file in config_files:
        if "type" in (own := part(_servers_in(file), SERVER, dict)):
            server = own
        rules = (each for each in part(file, "permissions", list) if isinstance(each, dict))
        given = [file.get("permission"), *({str(r.get("action")): r.get("effect")} for r in rules)]
        action = next(filter(None, map(_action, reversed(given))), action)
        plugins += [*part(file, "plugin", list), *part(file, "plugins", list)]
    return {"mcp": {SERVER: server}, "permission": action, "plugins": plugins}


class OpenCodeDialect(Dialect):
    launch_keys = ("type", "command", "environment", "cwd", "url", "headers", "oauth")
    copied_keys = ("timeout",)
    client_keys = ("enabled", "disabled", "codemode", "protocol")
    capabilities: ClassVar = {"roots": {}}
    env_key = "environment"

    def open(self, path: Path) -> ServerFile:
        return ServerFile(path, has_comments=True)

    def _tables(self) -> list[tuple[Path, Keys]]:
        project, user = self.config.project, self.config.user_folder
        paths = _config_files(*((project, project / ".opencode") if project else (user,)))
        paths += [] if project else [user / "config.json"]
        return [(path, keys) for path in paths for keys in (("mcp",), ("mcp", "servers"))]

    def servers(self) -> Iterator[Server]:
        """A server of version 1 can have the name of one of version 2's tables."""
        for server in super().servers():
            is_table = server.keys in (("mcp", "servers"), ("mcp", "timeout"))
            if not is_table or isinstance(server.entry.get("type"), str):
                yield server

    def merged_files(self) -> list[tuple[Path, Entry, Keys]]:
        return self._merged

    def _namesakes(self, server: Server) -> Iterator[tuple[Path, Entry]]:
        for path, file, _ in self._merged:
            entry = part(_servers_in(file), server.name, dict)
            if entry and files.real(path) != files.real(server.path):
                yield path, entry

    def why_unused(self, server: Server) -> str | None:
        return DISABLED if server.entry.get("disabled") is True else super().why_unused(server)

    def _merged_tables(self) -> list[tuple[Path, Keys]]:
        user, project = (
            self.config.user_folder,
            self.config.project or client_config.project_folder(),
        )
        folders = [user, Path.home() / ".opencode", folder_from("OPENCODE_CONFIG_DIR")]
        folders += [project, project and project / ".opencode", Path("/etc/opencode")]
        folders.append(Path("/Library/Application Support/opencode"))
        paths = [user / "config.json", folder_from("OPENCODE_CONFIG")]
        paths += _config_files(*filter(None, folders))
        return [(path, ("mcp",)) for path in paths if path]

    def is_trusted(self, server: Server) -> bool:
        """OpenCode asks nothing, so opening it in a repository is what approves the servers."""
        if (project := self.config.project) is None:
            return True
        if os.environ.get("OPENCODE_DISABLE_PROJECT_CONFIG", "").lower() in ("1", "true"):
            return False
        # It leaves this file behind, and a clone does not bring it.
        return self.is_named or Path(checkouts.repository(str(project)), "opencode").exists()

    def _words(self, entry: Entry) -> list[Any]:
        return command if isinstance(command := entry.get("command"), list) else []

    def _launch(self, server: Server, variables: Variables) -> Launch:
        def value(found: re.Match[str]) -> str:
            if found[1] == "env":
                return variables.required(found[2])
            with suppress(OSError, ValueError, RuntimeError):
                path = server.path.parent / Path(found[2]).expanduser()
                if path.is_file():  # A pipe or a device would never end.
                    return path.read_text(encoding="utf-8").strip()
            if variables.is_strict:
                raise Stays(f"it needs the file {found[2]}, which cannot be read")
            return ""

        entry = server.entry
        if entry.get("type") == "remote":
            launch = checked(url=entry.get("url"), headers=entry.get("headers"))
            is_version_2 = len(server.keys) > 2
            names = ("client_id", "client_secret") if is_version_2 else ("clientId", "clientSecret")
            launch.oauth = oauth_in(
                entry, client_id=names[0], client_secret=names[1], scopes="scope"
            )
        elif entry.get("type") == "local":
            command, env = entry.get("command"), entry.get("environment")
            launch = checked(command=command, env=env, folder=entry.get("cwd"))
            launch.inherited = variables.inherited(lambda _: True)
        else:
            raise Stays("its type is neither local nor remote, so OpenCode does not start it")
        launch.expand(r"\{(env|file):([^}]+)\}", value)
        return launch

    def set_limits(self, launch: Launch, entry: Entry, variables: Variables) -> None:
        """OpenCode's timeout starts again at each report of progress."""
        shared = (
            part(file, "experimental", dict).get("mcp_timeout") for _, file, _ in self._merged
        )
        longest_shared = max((seconds(each, per_second=1000) or 0 for each in shared), default=0)
        quiet = seconds(entry.get("timeout"), per_second=1000) or longest_shared or None
        start = quiet
        # Version 2 has a table of them, for all servers or for one.
        tables = [part(part(file, "mcp", dict), "timeout", dict) for _, file, _ in self._merged]
        for table in (*tables, part(entry, "timeout", dict)):
            start = seconds(table.get("startup"), per_second=1000) or start
            quiet = seconds(table.get("execution"), per_second=1000) or quiet
        launch.set_limits(start=start, quiet=quiet, call=quiet and max(quiet, UNHURRIED_SECONDS))

    def require_movable(self, server: Server, launch: Launch, gate: list[str]) -> None:
        super().require_movable(server, launch, gate)
        data = folder_from("XDG_DATA_HOME") or Path.home() / ".local" / "share"
        sign_in = part(readable(data / "opencode" / "mcp-auth.json"), server.name, dict)
        if launch.url and sign_in.get("tokens") and server.entry.get("oauth") is not False:
            launch.oauth = launch.oauth or OAuth()  # it may list its tools to anyone

    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        return {"type": "local", "command": words} | ({"environment": env} if env else {})


def _config_files(*folders: Path) -> list[Path]:
    return [folder / f"opencode.{kind}" for folder in folders for kind in ("json", "jsonc")]


CONFIG, DIALECT = OpenCodeConfig, OpenCodeDialect
