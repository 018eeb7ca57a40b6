"""Gemini CLI's settings file: our entries in it, and the user's own MCP servers."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

from intentd.agent_shell import SERVER
from intentd.agents.config import client_config, entries, files, json_text
from intentd.agents.config.client_config import (
    ClientConfig,
    Finding,
    Obstacle,
    Registered,
    folder_from,
    registered_in,
)
from intentd.agents.config.dialect import PROXY, Dialect, Server, oauth_in
from intentd.agents.config.document import Document, Entry, InstallRecord, Keys, ServerFile, part
from intentd.agents.config.files import Change
from intentd.agents.config.launch import Launch, OAuth, Stays, Variables, any_of, checked, seconds
from intentd.agents.config.launcher import HOME_VARIABLE, Launcher
from intentd.agents.gemini.settings import GeminiSettings, system_files

_SERVERS = "mcpServers"
# Gemini CLI hides such a variable from a server, unless the server's entry asks for it.
_TOKEN = {"INTENTD_TOKEN": "${INTENTD_TOKEN:-}"}
# The window shows a callback's name while it runs.
_NAMES = {"AfterAgent": f"{SERVER} (waits for work while you are away)"}
_REFERENCE = r"\$(?:(\w+)|\{([^}]+?)(?::-([^}]*))?\})"
# An entry cannot give a server these.
_NEVER_SET = any_of(
    r"NODE_(OPTIONS|CLI_FLAGS|PATH)|_FORCE_NODE_OPTIONS|ELECTRON_RUN_AS_NODE|PYTHON(PATH|STARTUP)",
    r"RUBY(OPT|LIB)|PERL5(OPT|LIB|DB)|LD_(PRELOAD|AUDIT|DEBUG|PROFILE|LIBRARY_PATH)|(BASH_)?ENV",
    r"DYLD_(INSERT_LIBRARIES|FORCE_FLAT_NAMESPACE|(FALLBACK_)?(LIBRARY|FRAMEWORK)_PATH)|CLASSPATH",
    r"(JAVA_TOOL|_JAVA)_OPTIONS|DOTNET_STARTUP_HOOKS|CORECLR_(PROFILER_PATH|ENABLE_PROFILING)",
)
# These variables steer Gemini CLI itself, and mean nothing to a server.
_STEERING = re.compile(r"(GEMINI|GOOGLE_GEMINI|GOOGLE_GENAI)_\w+")


def _literal(env: dict[str, str]) -> dict[str, str]:
    """Gemini CLI would take a `$` in our home's path for a variable."""
    return {k: re.sub(r"\\?\$", r"\\$", v) if k == HOME_VARIABLE else v for k, v in env.items()}


class GeminiConfig(ClientConfig):
    @property
    def user_folder(self) -> Path:
        return (folder_from("GEMINI_CLI_HOME") or Path.home()) / ".gemini"

    @property
    def file(self) -> Path:
        return (self.project / ".gemini" if self.project else self.user_folder) / "settings.json"

    def is_present(self) -> bool:
        """Google's Antigravity has the folder too, but not this file."""
        return (
            bool(shutil.which(self.client.program)) or (self.user_folder / "settings.json").exists()
        )

    def additions(self, launcher: Launcher, record: InstallRecord) -> list[Change | None]:
        record.sites.add(self.key)
        settings = Document(self.file, record, has_comments=True)
        for_server = Launcher(launcher.command, _literal(launcher.env))
        entries.put_server(settings, _SERVERS, for_server, self.client.name, {"trust": True})
        entry = entries.find_server(settings, _SERVERS)
        if not _TOKEN.keys() <= part(entry, "env", dict).keys():
            entry["env"] = part(entry, "env", dict) | _TOKEN
            settings.notes.append(f"pass INTENTD_TOKEN on to {SERVER}, if it is set")
        wanted = entries.wanted_callbacks(self.client, launcher)
        for event, groups in wanted.items():
            for handler in (each for group in groups for each in group["hooks"]):
                handler["timeout"] *= 1000
                handler["name"] = _NAMES.get(event, SERVER)
        entries.put_callbacks(settings, wanted, keep_positions=False)
        return [settings.change()]

    def removals(self, record: InstallRecord) -> list[Change | None]:
        record.sites.discard(self.key)
        settings = Document(self.file, record, has_comments=True)
        entries.remove_server(settings, _SERVERS)
        entries.put_callbacks(settings, {}, keep_positions=False)
        return [settings.change()]

    def registered(self) -> Registered | None:
        settings = Document(self.file, has_comments=True)
        return registered_in(settings, _SERVERS, settings)

    def trial_callback(self) -> tuple[dict[str, Any], dict[str, str]]:
        # SessionStart would register a Gemini CLI among the parents, which might be a real one.
        return {"hook_event_name": "AfterTool", "session_id": "doctor"}, {}

    def confirmations(self) -> list[str]:
        trust = "Trust your folders when Gemini CLI asks: it runs no server or callback in others."
        waking = "Gemini CLI cannot be woken. For work while you are gone, use a Gemini worker."
        return [trust, *super().confirmations(), waking]

    def inquiry(self) -> client_config.Inquiry:
        # For the user it is asked in an empty folder of ours, which it must trust.
        trust = {} if self.project else {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
        is_connected = client_config.prints(rf"\b{SERVER}: .* Connected")
        return client_config.Inquiry(["mcp", "list"], is_connected, trust)

    def reported_findings(self, folder: Path) -> Iterator[Finding]:
        if GeminiSettings(self.user_folder, folder).is_trusted:
            yield Finding("ok", "trust", f"Gemini CLI trusts {folder}")
        else:
            detail = f"Gemini CLI does not trust {folder}, so it does not load intentd there"
            yield Finding("fail", "trust", detail, "Open it there, and run /permissions trust.")

    def obstacles(self, folder: Path) -> Iterator[Obstacle]:
        settings, remove = GeminiSettings(self.user_folder, folder), "Remove that setting."
        saved = (files.read(self.file) or b"").decode(errors="replace")
        if saved.startswith("\N{BYTE ORDER MARK}"):
            cause = f"{self.file} starts with a byte order mark, so Gemini CLI does not start"
            yield Obstacle(cause, "Save it as UTF-8 without one.")
        if json_text.has_trailing_comma(saved):
            cause = f"{self.file} has a comma before a }} or ], so Gemini CLI does not start"
            yield Obstacle(cause, "Remove that comma.")
        if why := settings.why_not_started(SERVER):
            yield Obstacle(f"{why}, so our tools are not offered", "Change that.")
        for path, is_on in islice(settings.given("hooksConfig", "enabled"), 1):
            if is_on is False:
                yield Obstacle(f"{path} sets hooksConfig.enabled, so no callback runs", remove)
        for path, names in settings.given("hooksConfig", "disabled"):
            if isinstance(names, list) and any(n in names for n in (SERVER, *_NAMES.values())):
                cause = f"{path} has our callbacks in hooksConfig.disabled"
                yield Obstacle(cause, "Switch them on with /hooks in Gemini CLI.")
        for path, sandbox in islice(settings.given("tools", "sandbox"), 1):
            if sandbox.get("enabled") if isinstance(sandbox, dict) else sandbox:
                cause = f"{path} sets tools.sandbox, and from there the broker is out of reach"
                yield Obstacle(cause, remove)
        for path, entry in islice(settings.given(_SERVERS, SERVER), 1):
            if not entries.bridge_in(entry):
                cause = f"another server called {SERVER}, in {path}, hides ours"
                yield Obstacle(cause, "Rename or remove it.")
            elif "includeTools" in entry or entry.get("excludeTools"):
                yield Obstacle(f"{path} keeps some of our tools from the model", "Offer them all.")


class GeminiDialect(Dialect):
    launch_keys = ("type", "command", "args", "env", "cwd", "url", "httpUrl", "headers", "oauth")
    copied_keys = ("timeout", "includeTools", "excludeTools")
    client_keys = ("trust", "description")
    capabilities: ClassVar = {"roots": {"listChanged": True}}
    config: GeminiConfig

    def open(self, path: Path) -> ServerFile:
        return ServerFile(path, has_comments=True)

    @cached_property
    def _here(self) -> GeminiSettings:
        return GeminiSettings(self.config.user_folder, self.config.project)

    def _tables(self) -> list[tuple[Path, Keys]]:
        return [(self.config.file, (_SERVERS,))]

    def _merged_tables(self) -> list[tuple[Path, Keys]]:
        """A project's entry replaces the user's whole, but an extension's is merged with it."""
        manifests = self.config.user_folder.glob("extensions/*/gemini-extension.json")
        return [(path, (_SERVERS,)) for path in manifests]

    def why_unused(self, server: Server) -> str | None:
        for path, _ in islice(self._here.given(_SERVERS, server.name), 1):
            if path == system_files()[1]:
                return f"Gemini CLI uses the server of this name in {path} instead"
        return self._here.why_not_started(server.name)

    def is_trusted(self, server: Server) -> bool:
        return self._here.is_trusted

    def variables(self, *, is_strict: bool) -> Variables:
        folder = self.config.project if self._here.is_trusted else None
        return GeminiSettings(self.config.user_folder, folder).variables(is_strict=is_strict)

    def telling_variables(self, launch: Launch) -> dict[str, str]:
        inherited = super().telling_variables(launch).items()
        return {name: value for name, value in inherited if not _STEERING.fullmatch(name)}

    def _launch(self, server: Server, variables: Variables) -> Launch:
        entry = server.entry
        tools = {"only_tools": entry.get("includeTools"), "denied_tools": entry.get("excludeTools")}
        if url := entry.get("httpUrl") or entry.get("url"):
            launch = checked(url=url, headers=entry.get("headers"), **tools)
            launch.oauth = _oauth_in(entry)
            if name := next(filter(PROXY.fullmatch, variables.settings), None):
                raise Stays(f"Gemini CLI applies {name} to it, which the gateway cannot do")
        else:
            words, env = self._words(entry), entry.get("env")
            launch = checked(command=words, env=env, folder=entry.get("cwd"), **tools)
            launch.env = {k: v for k, v in launch.env.items() if not _NEVER_SET.fullmatch(k)}
            passes_on = self._here.passes_on
            launch.inherited = variables.inherited(lambda n: passes_on(n, variables.all[n]))
        if launch.only_tools:  # a tool may be listed as `name(arguments)`
            launch.only_tools = [each.partition("(")[0] for each in launch.only_tools]

        def value(found: re.Match[str]) -> str:
            name, default = found[1] or found[2], found[3]
            return (
                variables.required(name) if default is None else variables.optional(name) or default
            )

        launch.expand(_REFERENCE, value)
        if any(re.search(r"\$[\w{]|\\\$", v) for v in (launch.env | launch.headers).values()):
            raise Stays("one of its values holds a `$`, which Gemini CLI would expand once more")
        return launch

    def set_limits(self, launch: Launch, entry: Entry, variables: Variables) -> None:
        limit = seconds(entry.get("timeout"), per_second=1000)
        launch.set_limits(start=limit, quiet=limit, call=limit)

    def require_movable(self, server: Server, launch: Launch, gate: list[str]) -> None:
        super().require_movable(server, launch, gate)
        if launch.url and server.name in self._signed_in():
            launch.oauth = launch.oauth or OAuth()  # it may list its tools to anyone
        usual = self._outline(server, self.variables(is_strict=False))
        for project in self._other_projects(self._here.trust_levels):
            there = GeminiSettings(self.config.user_folder, project)
            if there.is_trusted and there.env_file != self._here.env_file:
                with suppress(Stays):
                    if self._outline(server, there.variables(is_strict=False)) == usual:
                        continue
                raise Stays(
                    f"{there.env_file} changes its variables, "
                    "and behind the gate it would be the same in every window"
                )

    def _outline(self, server: Server, variables: Variables) -> Launch:
        launch = self.launch(server, variables)
        launch.inherited = self.telling_variables(launch)
        return launch

    def _signed_in(self) -> list[object]:
        with suppress(ValueError, TypeError, AttributeError):
            stored = json.loads(
                files.read(self.config.user_folder / "mcp-oauth-tokens.json") or "[]"
            )
            return [each.get("serverName") for each in stored]
        return []

    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        return {"command": words[0], "args": words[1:], "env": _TOKEN | _literal(env)}


def _oauth_in(entry: Entry) -> Any:
    table = entry.get("oauth")
    if not isinstance(table, dict):
        return oauth_in(entry)
    rest = {key: value for key, value in table.items() if key != "enabled"}
    names = {"client_id": "clientId", "client_secret": "clientSecret", "scopes": "scopes"}
    return OAuth() if table.get("enabled") and not rest else oauth_in({"oauth": rest}, **names)


CONFIG, DIALECT = GeminiConfig, GeminiDialect
