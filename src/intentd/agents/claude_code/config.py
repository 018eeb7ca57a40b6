"""Claude Code's config files: our entries in them, and the user's own MCP servers."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from intentd.agent_shell import SERVER
from intentd.agents.claude_code.settings import MANAGED_SETTINGS, REFERENCE, ClaudeSettings
from intentd.agents.config import client_config, entries, files
from intentd.agents.config.client_config import (
    ClientConfig,
    Obstacle,
    Registered,
    folder_from,
    registered_in,
)
from intentd.agents.config.dialect import (
    DISABLED,
    ELICITATION,
    HEADERS_COMMAND,
    PROXY,
    UNHURRIED_SECONDS,
    Dialect,
    Server,
    oauth_in,
    refuse_keys,
    withheld,
)
from intentd.agents.config.document import (
    Document,
    Entry,
    InstallRecord,
    Keys,
    part,
    readable,
)
from intentd.agents.config.files import Change
from intentd.agents.config.launch import (
    Launch,
    OAuth,
    Stays,
    Variables,
    any_of,
    checked,
    seconds,
)
from intentd.agents.config.launcher import Launcher

_LOCK_WAIT_SECONDS = 5
_ABANDONED_LOCK_SECONDS = 10

_SERVERS = "mcpServers"
_ALL_OUR_TOOLS = f"mcp__{SERVER}"
# These variables steer Claude Code itself, and mean nothing to a server.
_STEERING = re.compile(
    r"(ANTHROPIC|BASH|MAX|DISABLE|ENABLE|USE_BUILTIN)_\w+|API_TIMEOUT_MS|MCP_(TOOL_)?TIMEOUT"
)


class ClaudeCodeConfig(ClientConfig):
    @property
    def user_folder(self) -> Path:
        return folder_from("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"

    @property
    def state_file(self) -> Path:
        return (folder_from("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"

    def _open(self, record: InstallRecord | None = None) -> tuple[Document, Document]:
        if self.project:
            # The local settings, since a path on this machine is of no use to a team.
            paths = self.project / ".mcp.json", self.project / ".claude" / "settings.local.json"
        else:
            paths = self.state_file, self.user_folder / "settings.json"
        return Document(paths[0], record), Document(paths[1], record)

    def _listings(self) -> list[tuple[Keys, str]]:
        approval = [(("enabledMcpjsonServers",), SERVER)] if self.project else []
        return [(("permissions", "allow"), _ALL_OUR_TOOLS), *approval]

    def additions(self, launcher: Launcher, record: InstallRecord) -> list[Change | None]:
        record.sites.add(self.key)
        servers, settings = self._open(record)
        defaults = {"type": "stdio", "alwaysLoad": True}
        entries.put_server(servers, _SERVERS, launcher, self.client.name, defaults)
        wanted = entries.wanted_callbacks(self.client, launcher)
        entries.put_callbacks(settings, wanted, keep_positions=False)
        for keys, word in self._listings():
            listed = settings.find(keys, list) or settings.make(keys, list)
            if word not in listed:
                listed.append(word)
                settings.notes.append(f"add {word} to {'.'.join(keys)}")
        return [servers.change(), settings.change()]

    def removals(self, record: InstallRecord) -> list[Change | None]:
        record.sites.discard(self.key)
        servers, settings = self._open(record)
        entries.remove_server(servers, _SERVERS)
        entries.put_callbacks(settings, {}, keep_positions=False)
        for keys, word in [] if entries.is_foreign(servers, _SERVERS) else self._listings():
            if word in (listed := settings.find(keys, list) or []):
                listed.remove(word)
                settings.prune(keys)
                settings.notes.append(f"remove {word} from {'.'.join(keys)}")
        return [servers.change(), settings.change()]

    def registered(self) -> Registered | None:
        servers, settings = self._open()
        return registered_in(servers, _SERVERS, settings)

    @contextmanager
    def excluding_client(self) -> Iterator[None]:
        # Open windows rewrite the state file all the time, each while it holds this folder.
        lock = self.state_file.with_suffix(".json.lock")
        held = not self.project and _take(lock)
        try:
            yield
        finally:
            if held:
                files.remove_if_empty(lock)

    def trial_callback(self) -> tuple[dict[str, Any], dict[str, str]]:
        event = {"hook_event_name": "SessionStart", "session_id": "doctor"}
        return event, {"CLAUDE_PID": str(os.getpid())}

    def inquiry(self) -> client_config.Inquiry:
        # For the user it is asked in an empty folder, where it reads the entry but starts nothing.
        untrusted = "" if self.project else r"|Not checked \(folder not trusted"
        is_loaded = client_config.prints(rf"Status: \W*(Connected{untrusted})")
        return client_config.Inquiry(["mcp", "get", SERVER], is_loaded)

    def confirmations(self) -> list[str]:
        trust = ["Trust this folder when Claude Code asks."] if self.project else []
        return [*trust, *super().confirmations()]

    def obstacles(self, folder: Path) -> Iterator[Obstacle]:
        # From the weakest to the strongest.
        paths = [
            self.user_folder / "settings.json",
            folder / ".claude" / "settings.json",
            folder / ".claude" / "settings.local.json",
            *MANAGED_SETTINGS,
        ]
        layers = [Document(path) for path in paths]
        yield from _switches(layers)
        for layer in layers:
            yield from _rules(layer)
            if self.project and SERVER in (layer.find(("disabledMcpjsonServers",), list) or []):
                yield Obstacle(f"{layer.path} has {SERVER} in disabledMcpjsonServers", "Remove it.")
        yield from self._project_state(folder)

    def _project_state(self, folder: Path) -> Iterator[Obstacle]:
        state = Document(self.state_file)
        here = _choices_for(folder)
        if SERVER in (state.find((*here, "disabledMcpServers"), list) or []):
            yield Obstacle(f"our server is disabled for {folder}", "Enable it with /mcp there.")
        local = (state.find((*here, _SERVERS), dict) or {}).get(SERVER)
        shared = entries.find_server(Document(folder / ".mcp.json"), _SERVERS)
        for entry, scope in ((local, "local"), (shared, "project")):
            if entry is not None and not entries.bridge_in(entry):
                yield Obstacle(
                    f"another server called {SERVER} hides ours in {folder}",
                    f"Rename it, or run `claude mcp remove --scope {scope} {SERVER}` there.",
                )


def _choices_for(project: Path) -> Keys:
    """Where the state file has the project's local servers. All its worktrees share them."""
    return "projects", str(client_config.main_checkout(project))


def _take(lock: Path) -> bool:
    """Take Claude Code's lock. False if the lock is abandoned or cannot be made."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            lock.mkdir()
            return True
        except FileExistsError:
            with suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime > _ABANDONED_LOCK_SECONDS:
                    return False
            time.sleep(0.02)
        except OSError:
            return False
    raise files.ChangedMeanwhile(lock.with_suffix(""))


def _switches(layers: list[Document]) -> Iterator[Obstacle]:
    for key, harmful, effect in (
        ("disableAllHooks", (True,), "no callback runs"),
        ("allowManagedHooksOnly", (True,), "our callbacks do not run"),
        ("crossSessionInbound", ("hold", "refuse"), "an idle window is not woken"),
    ):
        deciding = next((layer for layer in reversed(layers) if key in layer.value), None)
        if deciding and deciding.value[key] in harmful:
            yield Obstacle(f"{deciding.path} sets {key}, so {effect}", "Remove that setting.")


def _rules(layer: Document) -> Iterator[Obstacle]:
    for kind, effect in (("deny", "are refused"), ("ask", "wait for a prompt")):
        for rule in map(str, layer.find(("permissions", kind), list) or []):
            if rule.startswith(f"{_ALL_OUR_TOOLS}__") or fnmatchcase(_ALL_OUR_TOOLS, rule):
                cause = f"{layer.path} has {rule} in permissions.{kind}, so our tools {effect}"
                yield Obstacle(cause, "Remove that rule.")
    ours = {"serverName": SERVER}
    if ours in (layer.find(("deniedMcpServers",), list) or []):
        yield Obstacle(f"{layer.path} has {SERVER} in deniedMcpServers", "Have it removed.")
    allowed = layer.find(("allowedMcpServers",), list)
    # A list that goes by command may well allow us.
    if allowed is not None and ours not in allowed and "serverCommand" not in str(allowed):
        yield Obstacle(f"{layer.path} leaves {SERVER} out of allowedMcpServers", "Have it added.")


# Claude Code keeps these variables from a server, even if the entry names them. It publishes only
# examples, and its list grows, so the patterns take in whole families. A name too many leaves a
# server in its client, while a name too few would leak a credential.
WITHHELD_FROM_COMMANDS = any_of(
    r"(INPUT_)?_?(CLAUDE_(?!CONFIG_DIR$)|CCR_|OTEL_|AGENT_PROXY_|SELF_HOSTED_RUNNER_)\w*",
    r"(INPUT_)?(MCP_(\w+_)?CLIENT_SECRET|ENVIRONMENT_SERVICE_KEY)",
)

_SECRET = r"\w*(TOKEN|SECRET|PASS|AUTH|CRED|KEY|CERT|SESSION|USER|PARAM|ROLE_ID|INDEX|FEED)\w*"
_CLOUDS = "AWS|AZURE|CLOUDSDK|MSI|VAULT|CONSUL|NOMAD"
_REGISTRIES = (
    "NPM|NODE|NUGET|VSS|ARTIFACTS|CODEARTIFACT|CARGO|GEM|COMPOSER|CONAN|JF|"
    "PYPI|PIP|UV|TWINE|FLIT|HATCH|MATURIN|ANACONDA|BINSTAR"
)
_BUILD_SERVICES = "CI|FASTLANE|MATCH|SONAR|SONARQUBE|SSH"

WITHHELD_FROM_URLS = any_of(
    WITHHELD_FROM_COMMANDS.pattern,
    rf"({_CLOUDS}|{_REGISTRIES}|{_BUILD_SERVICES})_{_SECRET}",
    r"(ANTHROPIC|ACTIONS|INPUT|GIT_CONFIG|BUNDLE|POETRY|ORG_GRADLE_PROJECT)_\w+",
    r"GOOGLE_\w*(CRED|OAUTH)\w*",
    r"(SLACK|DISCORD|TEAMS|MS_TEAMS)_WEBHOOK\w*",
    r"(HTTPS?|ALL)_PROXY|GOPROXY|GOAUTH|IDENTITY_HEADER|ALL_INPUTS",
    r"(OVERRIDE_GITHUB|DEFAULT_WORKFLOW)_TOKEN",
)


class ClaudeCodeDialect(Dialect):
    launch_keys = ("type", "command", "args", "env", "cwd", "url", "headers", "oauth")
    copied_keys = ("timeout",)
    # It passes over the last three, which come with entries that were written for other clients.
    client_keys = ("alwaysLoad", "description", "disabled", "autoApprove", "alwaysAllow")
    capabilities: ClassVar = {"roots": {"listChanged": True}, **ELICITATION}
    config: ClaudeCodeConfig

    @cached_property
    def _state(self) -> Entry:
        return Document(self.config.state_file).value

    @cached_property
    def _here(self) -> ClaudeSettings:
        return ClaudeSettings(self.config.user_folder, self._state, self.config.project)

    @cached_property
    def _in_force(self) -> ClaudeSettings:
        """A project's settings apply only once the user has trusted it."""
        here = self._here
        return (
            here
            if here.trusts_project
            else ClaudeSettings(self.config.user_folder, self._state, None)
        )

    @cached_property
    def _everywhere(self) -> list[ClaudeSettings]:
        """A user's server is used in every project, and each may have settings of its own."""
        others = self._other_projects(part(self._state, "projects", dict))
        return [
            self._here,
            *(ClaudeSettings(self.config.user_folder, self._state, each) for each in others),
        ]

    def _tables(self) -> list[tuple[Path, Keys]]:
        state, project = self.config.state_file, self.config.project
        if project is None:
            return [(state, ("mcpServers",))]
        local = (*_choices_for(project), "mcpServers")
        return [(state, local), (project / ".mcp.json", ("mcpServers",))]

    def why_unused(self, server: Server) -> str | None:
        is_shared = server.path.name == ".mcp.json"
        if server.entry.get("disabled") or self._here.is_disabled(server.name, is_shared=is_shared):
            return DISABLED
        own = (each.name for each in self.servers() if each.path != server.path)
        if is_shared and server.name in own:
            return "Claude Code uses your local server of this name instead"
        return None

    def is_trusted(self, server: Server) -> bool:
        return server.path.name != ".mcp.json" or self._here.approves(server.name)

    def variables(self, *, is_strict: bool) -> Variables:
        return Variables(self._in_force.env, is_strict=is_strict)

    def telling_variables(self, launch: Launch) -> dict[str, str]:
        inherited = super().telling_variables(launch).items()
        return {name: value for name, value in inherited if not _STEERING.fullmatch(name)}

    def _launch(self, server: Server, variables: Variables) -> Launch:
        entry, kind = server.entry, server.entry.get("type", "stdio")
        refuse_keys(entry, headersHelper=HEADERS_COMMAND)
        if kind == "stdio":
            # Claude Code passes over `cwd`.
            launch = checked(command=self._words(entry), env=entry.get("env"))
            kept_back = WITHHELD_FROM_COMMANDS.fullmatch
            launch.inherited = variables.inherited(lambda name: not kept_back(name))
        elif kind in ("http", "streamable-http", "sse"):
            launch = checked(url=entry.get("url"), headers=entry.get("headers"))
            launch.oauth = oauth_in(
                entry, client_id="clientId", port="callbackPort", scopes="scopes"
            )
            kept_back = WITHHELD_FROM_URLS.fullmatch
        else:
            raise Stays(f"the gateway speaks stdio and HTTP, and its type is {kind}")

        def value(found: re.Match[str]) -> str:
            name, default = found[1], found[2]
            if name == "CLAUDE_PROJECT_DIR" and default is not None:
                return default  # It is set for the server, but not for Claude Code itself.
            if kept_back(name) and (launch.url or name in variables.all):
                raise withheld(self.config, name)
            if default is None:
                return variables.required(name)
            return default if (given := variables.optional(name)) is None else given

        launch.expand(REFERENCE, value)
        launch.denied_tools = self._in_force.denied_tools(server.name)
        self._refuse_switches(launch, variables)
        return launch

    def _refuse_switches(self, launch: Launch, variables: Variables) -> None:
        """Variables that change how Claude Code starts or reaches a server."""
        names = ["CLAUDE_CODE_SUBPROCESS_ENV_SCRUB"]
        if launch.command:
            names += ["CLAUDE_CODE_MCP_ALLOWLIST_ENV", "CLAUDE_CODE_SHELL_PREFIX"]
        else:
            # The broker has the shell's proxy, but not one from the client's settings.
            names += ["CLAUDE_CODE_CLIENT_CERT", *filter(PROXY.fullmatch, variables.settings)]
        for name in names:
            if variables.all.get(name, "").lower() not in ("", "0", "false"):
                raise Stays(f"Claude Code applies {name} to it, which the gateway cannot do")

    def set_limits(self, launch: Launch, entry: Entry, variables: Variables) -> None:
        def of_variable(name: str) -> float | None:
            return seconds(variables.all.get(name), per_second=1000)

        own = seconds(entry.get("timeout"), per_second=1000)
        # Claude Code ignores a timeout below a second.
        call = own if own and own >= 1 else of_variable("MCP_TOOL_TIMEOUT")
        idle = "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT"
        quiet = call or (UNHURRIED_SECONDS if variables.all.get(idle) == "0" else of_variable(idle))
        call = call or (quiet and max(quiet, UNHURRIED_SECONDS))
        launch.set_limits(start=of_variable("MCP_TIMEOUT"), quiet=quiet, call=call)

    def require_movable(self, server: Server, launch: Launch, gate: list[str]) -> None:
        if launch.url and any(
            isinstance(each, dict)
            and each.get("serverName") == server.name
            and each.get("accessToken")
            for each in part(
                readable(self.config.user_folder / ".credentials.json"), "mcpOAuth", dict
            ).values()
        ):
            launch.oauth = launch.oauth or OAuth()  # it may list its tools to anyone
        usual = self._outline(server, self._in_force)
        for settings in self._everywhere:
            settings.require_allowed(server.name, launch, gate)
            settings.require_no_twin(launch)
            if self._outline(server, settings) != usual:
                raise Stays(
                    f"the `env` in the settings of {settings.project} changes it, "
                    "and behind the gate it would be the same in every window"
                )

    def _outline(self, server: Server, settings: ClaudeSettings) -> Launch:
        """The server's launch under `settings`, less the variables that only steer Claude Code."""
        launch = self.launch(server, Variables(settings.env, is_strict=False))
        launch.inherited = self.telling_variables(launch)
        return launch

    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        entry = {"type": "stdio", "command": words[0], "args": words[1:]}
        return entry | ({"env": env} if env else {})


CONFIG, DIALECT = ClaudeCodeConfig, ClaudeCodeDialect
