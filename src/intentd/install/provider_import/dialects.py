"""Where each client lists its servers, and how it spells one."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from intentd import checkouts
from intentd.agents import wiring
from intentd.agents.claude_code.install import ClaudeCode
from intentd.agents.claude_code.settings import REFERENCE, ClaudeSettings, part, readable
from intentd.install import files, sites
from intentd.install import launcher as install_launcher
from intentd.install.document import TOML_SERVERS, Document, Keys
from intentd.install.files import LeftAlone
from intentd.install.launcher import Launcher
from intentd.install.provider_import import withheld
from intentd.install.provider_import.launch import (
    Launch,
    Stays,
    Variables,
    Withheld,
    checked,
    seconds,
)
from intentd.install.provider_import.server_file import Entry, ServerFile
from intentd.install.site import Site, folder_from

_OAUTH = "it signs in with OAuth, which the gateway cannot do"
_HEADERS_COMMAND = "a command makes its headers"
_DISABLED = "it is disabled"

# Claude Code's limit for a call whose entry has none. OpenCode has no such limit at all.
_UNHURRIED_SECONDS = 100_000.0
_ELICITATION: dict[str, Any] = {"elicitation": {"form": {}, "url": {}}}
_PROXY = re.compile(r"(HTTPS?|ALL)_PROXY", re.IGNORECASE)
# The lines of Codex's `.env`, in which it ignores its own variables.
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export +)?(?!CODEX_)(\w+)[ \t]*=[ \t]*(.*)", re.MULTILINE)
_PLAIN_VALUE = re.compile(r"""(?:'([^']*)'|"([^"$\\]*)"|([^\s'"$\\]*))(?:\s+#.*|\s*)""")
_CODEX_SYSTEM = Path("/etc/codex")
_CODEX_PASSES_ON = re.compile(
    r"PATH|LANG|LC_ALL|TZ|CODEX_CA_CERTIFICATE|SSL_CERT_FILE|(REQUESTS|CURL)_CA_BUNDLE|PIP_CERT|"
    r"NODE_EXTRA_CA_CERTS|(GIT_SSL|CARGO_HTTP)_CAINFO|BUNDLE_SSL_CA_CERT|(?i:npm_config_cafile)"
)


class Server(NamedTuple):
    path: Path
    keys: Keys
    entry: Entry

    @property
    def name(self) -> str:
        return self.keys[-1]


class Dialect(ABC):
    """`is_named` says that the user has asked for this client by name."""

    # The keys of an entry that say how to reach the server. They move to the provider.
    launch_keys: ClassVar[tuple[str, ...]]
    # These stay in the gate's entry, and the provider follows them too.
    copied_keys: ClassVar[tuple[str, ...]] = ()
    # These stay in the gate's entry, where the client applies them as before.
    client_keys: ClassVar[tuple[str, ...]]
    # What the client tells a server that it can do.
    capabilities: ClassVar[dict[str, Any]]
    env_key: ClassVar[str] = "env"
    # Whether a command gets nearly all of the client's variables.
    passes_environment: ClassVar[bool] = True

    def __init__(self, site: Site, *, is_named: bool = False) -> None:
        self.site, self.is_named = site, is_named

    def open(self, path: Path) -> ServerFile:
        return ServerFile(path)

    def servers(self) -> Iterator[Server]:
        for path, keys in self._tables():
            for name, entry in (self.open(path).find(keys, dict) or {}).items():
                if isinstance(entry, dict):
                    yield Server(path, (*keys, name), entry)

    def intentd_in(self, entry: Entry) -> tuple[tuple[str, ...], list[str]] | None:
        """If the entry starts intentd: its command, and the arguments that follow."""
        return install_launcher.split(self._words(entry))

    def is_bridge(self, entry: Entry) -> bool:
        found = self.intentd_in(entry)
        return found is not None and found[1][:1] == ["mcp"]

    def gate_in(self, entry: Entry) -> tuple[tuple[str, ...], str] | None:
        """If the entry starts a gate: intentd's command, and the provider."""
        match self.intentd_in(entry):
            case command, ["gate", *words]:
                pairs = zip(["", *words], words, strict=False)
                named = (
                    w for flag, w in pairs if w[:1] != "-" and flag not in ("--name", "--client")
                )
                return command, next(named, "")
        return None

    def with_launch(self, entry: Entry, source: Entry) -> Entry:
        """`entry`, reaching its server as `source` does."""
        taken = {key: value for key, value in source.items() if key in self.launch_keys}
        return {k: v for k, v in entry.items() if k in taken or k not in self.launch_keys} | taken

    def with_launcher(self, entry: Entry, launcher: Launcher) -> Entry:
        """`entry`, which starts an intentd, starting this one. What the user added to it stays."""
        _, words = self.intentd_in(entry) or ((), [])
        env = entry.get(self.env_key)
        env = launcher.env_over(env if isinstance(env, dict) else {})
        source = self.starting([*launcher.command, *words], env)
        renewed = ("command", "args", self.env_key)
        kept = {key: value for key, value in entry.items() if key not in renewed}
        return self.with_launch(entry, source | kept)

    def why_unused(self, server: Server) -> str | None:
        """Why the client does not start it, if it does not."""
        switches = [server.entry.get("enabled")]
        # A project that switches a user's server off does so for itself alone.
        if self.site.project and switches[0] is None:
            switches += [entry.get("enabled") for _, entry in self._namesakes(server)]
        return _DISABLED if False in switches else None

    def is_trusted(self, server: Server) -> bool:
        """Whether the client would run it unasked. A project's files may be anyone's."""
        return True

    def variables(self, *, is_strict: bool) -> Variables:
        return Variables({}, is_strict=is_strict)

    def launch(self, server: Server, variables: Variables) -> Launch:
        launch = self._launch(server, variables)
        known = (*self.launch_keys, *self.copied_keys, *self.client_keys)
        for key in server.entry:
            # JSON has no comments, so people write them as keys.
            if key not in known and not re.match(r"[_$/#]|comment", key):
                raise Stays(f"its entry has `{key}`, which may mean something else behind the gate")
        self.set_limits(launch, server.entry, variables)
        return launch

    def require_movable(self, server: Server, launch: Launch, gate: list[str]) -> None:
        """Raises `Stays` if the client's settings would treat the command `gate` differently."""
        for path, entry in self._namesakes(server):
            if entry.keys() & {*self.launch_keys, *self.copied_keys}:
                raise Stays(f"{self.site.title} merges its entry with the one in {path}")

    def _namesakes(self, server: Server) -> Iterator[tuple[Path, Entry]]:
        for path, file, keys in self._merged:
            entry = part(part(file, keys[0], dict), server.name, dict)
            if entry and files.real(path) != files.real(server.path):
                yield path, entry

    @cached_property
    def _merged(self) -> list[tuple[Path, Entry, Keys]]:
        found = []
        for path, keys in self._merged_tables():
            with suppress(LeftAlone):  # The client cannot use such a file either.
                found.append((path, self.open(path).value, keys))
        return found

    def _merged_tables(self) -> list[tuple[Path, Keys]]:
        """The places whose entries the client merges, key by key, if they have one name."""
        return []

    def _other_projects(self, known: Iterable[str]) -> list[Path]:
        """Where else this site's servers are used: the `known` projects, and the current one."""
        folders = [] if self.site.project else [*map(Path, known), sites.project_folder()]
        return [each for each in dict.fromkeys(folders) if each]

    def _words(self, entry: Entry) -> list[Any]:
        arguments = entry.get("args", [])
        return [entry.get("command"), *(arguments if isinstance(arguments, list) else [None])]

    @abstractmethod
    def _tables(self) -> list[tuple[Path, Keys]]: ...

    @abstractmethod
    def _launch(self, server: Server, variables: Variables) -> Launch: ...

    @abstractmethod
    def set_limits(self, launch: Launch, entry: Entry, variables: Variables) -> None: ...

    @abstractmethod
    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        """An entry for this command line."""


class _ClaudeCode(Dialect):
    launch_keys = ("type", "command", "args", "env", "cwd", "url", "headers")
    copied_keys = ("timeout",)
    # It passes over the last three, which come with entries that were written for other clients.
    client_keys = ("alwaysLoad", "description", "disabled", "autoApprove", "alwaysAllow")
    capabilities: ClassVar = {"roots": {"listChanged": True}, **_ELICITATION}
    site: ClaudeCode

    @cached_property
    def _state(self) -> Entry:
        return Document(self.site.state_file).value

    @cached_property
    def _here(self) -> ClaudeSettings:
        return ClaudeSettings(self.site.user_folder, self._state, self.site.project)

    @cached_property
    def _in_force(self) -> ClaudeSettings:
        """A project's settings apply only once the user has trusted it."""
        here = self._here
        return (
            here
            if here.trusts_project
            else ClaudeSettings(self.site.user_folder, self._state, None)
        )

    @cached_property
    def _everywhere(self) -> list[ClaudeSettings]:
        """A user's server is used in every project, and each may have settings of its own."""
        others = self._other_projects(part(self._state, "projects", dict))
        return [
            self._here,
            *(ClaudeSettings(self.site.user_folder, self._state, each) for each in others),
        ]

    def _tables(self) -> list[tuple[Path, Keys]]:
        state, project = self.site.state_file, self.site.project
        if project is None:
            return [(state, ("mcpServers",))]
        local = ("projects", str(project), "mcpServers")
        return [(state, local), (project / ".mcp.json", ("mcpServers",))]

    def why_unused(self, server: Server) -> str | None:
        is_shared = server.path.name == ".mcp.json"
        if server.entry.get("disabled") or self._here.is_disabled(server.name, is_shared=is_shared):
            return _DISABLED
        own = part(part(self._state, "projects", dict), str(self.site.project), dict)
        if is_shared and server.name in part(own, "mcpServers", dict):
            return "Claude Code uses your local server of this name instead"
        return None

    def is_trusted(self, server: Server) -> bool:
        return server.path.name != ".mcp.json" or self._here.approves(server.name)

    def variables(self, *, is_strict: bool) -> Variables:
        return Variables(self._in_force.env, is_strict=is_strict)

    def _launch(self, server: Server, variables: Variables) -> Launch:
        entry, kind = server.entry, server.entry.get("type", "stdio")
        _refuse_keys(entry, oauth=_OAUTH, headersHelper=_HEADERS_COMMAND)
        if kind == "stdio":
            # Claude Code passes over `cwd`.
            launch = checked(command=self._words(entry), env=entry.get("env"))
            kept_back = withheld.CLAUDE_CODE_FROM_COMMANDS.fullmatch
            launch.inherited = variables.inherited(lambda name: not kept_back(name))
        elif kind in ("http", "streamable-http"):
            launch = checked(url=entry.get("url"), headers=entry.get("headers"))
            kept_back = withheld.CLAUDE_CODE_FROM_URLS.fullmatch
        else:
            raise Stays(f"the gateway speaks stdio and streamable HTTP, and its type is {kind}")

        def value(found: re.Match[str]) -> str:
            name, default = found[1], found[2]
            if name == "CLAUDE_PROJECT_DIR" and default is not None:
                return default  # It is set for the server, but not for Claude Code itself.
            if kept_back(name) and (launch.url or name in variables.all):
                raise _withheld(self.site, name)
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
            names += ["CLAUDE_CODE_CLIENT_CERT", *filter(_PROXY.fullmatch, variables.settings)]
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
        quiet = call or (
            _UNHURRIED_SECONDS if variables.all.get(idle) == "0" else of_variable(idle)
        )
        call = call or (quiet and max(quiet, _UNHURRIED_SECONDS))
        launch.set_limits(start=of_variable("MCP_TIMEOUT"), quiet=quiet, call=call)

    def require_movable(self, server: Server, launch: Launch, gate: list[str]) -> None:
        if launch.url and any(
            isinstance(each, dict)
            and each.get("serverName") == server.name
            and each.get("accessToken")
            for each in part(
                readable(self.site.user_folder / ".credentials.json"), "mcpOAuth", dict
            ).values()
        ):
            raise Stays(_OAUTH)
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
        """Its launch under those settings, less the variables that only steer Claude Code."""
        launch = self.launch(server, Variables(settings.env, is_strict=False))
        launch.inherited = launch.telling_variables
        return launch

    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        entry = {"type": "stdio", "command": words[0], "args": words[1:]}
        return entry | ({"env": env} if env else {})


class _Codex(Dialect):
    launch_keys = (
        *("command", "args", "env", "env_vars", "cwd"),
        *("url", "bearer_token_env_var", "http_headers", "env_http_headers"),
    )
    copied_keys = (
        *("startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec"),
        *("enabled_tools", "disabled_tools"),
    )
    client_keys = (
        *("enabled", "required", "name", "startup_readiness", "supports_parallel_tool_calls"),
        *("default_tools_approval_mode", "tools", "omit_tools_from", "tool_input_schema_max_bytes"),
    )
    capabilities = _ELICITATION
    passes_environment = False

    def _tables(self) -> list[tuple[Path, Keys]]:
        folder = self.site.project / ".codex" if self.site.project else self.site.user_folder
        return [(folder / "config.toml", (TOML_SERVERS,))]

    @cached_property
    def _projects(self) -> Entry:
        return part(Document(self.site.user_folder / "config.toml").value, "projects", dict)

    def _merged_tables(self) -> list[tuple[Path, Keys]]:
        user = self.site.user_folder
        projects = filter(None, [self.site.project, *self._other_projects(self._projects)])
        paths = [_CODEX_SYSTEM / "config.toml", _CODEX_SYSTEM / "managed_config.toml"]
        paths += [user / "config.toml", *user.glob("*.config.toml")]
        paths += [project / ".codex" / "config.toml" for project in projects]
        return [(path, (TOML_SERVERS,)) for path in paths]

    def is_trusted(self, server: Server) -> bool:
        if (project := self.site.project) is None:
            return True
        choices = (
            part(self._projects, str(f), dict) for f in (project, sites.main_checkout(project))
        )
        return next(filter(None, (each.get("trust_level") for each in choices)), None) == "trusted"

    def variables(self, *, is_strict: bool) -> Variables:
        """Codex lays the `.env` of its own folder over the shell's variables."""
        text = (files.read(self.site.user_folder / ".env") or b"").decode("utf-8-sig", "replace")
        found = {name: _PLAIN_VALUE.fullmatch(rest) for name, rest in _ASSIGNMENT.findall(text)}
        given = {name: "".join(value.groups("")) for name, value in found.items() if value}
        return Variables(given, is_strict=is_strict, unclear=found.keys() - given.keys())

    def _launch(self, server: Server, variables: Variables) -> Launch:
        entry = server.entry
        _refuse_keys(entry, oauth=_OAUTH, oauth_resource=_OAUTH, scopes=_OAUTH, auth=_OAUTH)
        _refuse_keys(entry, http_headers_helper=_HEADERS_COMMAND)
        tools = {
            "only_tools": entry.get("enabled_tools"),
            "denied_tools": entry.get("disabled_tools"),
        }
        if "url" in entry:
            launch = checked(url=entry["url"], headers=entry.get("http_headers"), **tools)
            named = checked(url=launch.url, headers=entry.get("env_http_headers")).headers
            launch.headers |= {k: v for k, v in variables.passed(named).items() if v.strip()}
            if name := entry.get("bearer_token_env_var"):
                launch.headers["Authorization"] = f"Bearer {variables.required(str(name))}"
            if name := next(filter(_PROXY.fullmatch, variables.settings), None):
                raise Stays(f"Codex applies {name} to it, which the gateway cannot do")
            return launch
        words, env = self._words(entry), entry.get("env")
        launch = checked(command=words, env=env, folder=entry.get("cwd"), **tools)
        listed = entry.get("env_vars", [])
        if not isinstance(listed, list):
            raise Stays("its `env_vars` is not an array")
        if any(
            isinstance(each, dict) and each.get("source", "local") != "local" for each in listed
        ):
            raise Stays("it takes a variable from another machine")
        names = [str(each.get("name") if isinstance(each, dict) else each) for each in listed]
        if name := next(filter(withheld.CODEX_FROM_COMMANDS.fullmatch, names), None):
            raise _withheld(self.site, name)
        launch.env = variables.passed({name: name for name in names}) | launch.env
        launch.inherited = variables.inherited(_CODEX_PASSES_ON.fullmatch)
        return launch

    def set_limits(self, launch: Launch, entry: Entry, variables: Variables) -> None:
        call, start = (
            seconds(entry.get("tool_timeout_sec")),
            seconds(entry.get("startup_timeout_sec")),
        )
        start = start or seconds(entry.get("startup_timeout_ms"), per_second=1000)
        launch.set_limits(start=start, quiet=call, call=call)

    def require_movable(self, server: Server, launch: Launch, gate: list[str]) -> None:
        super().require_movable(server, launch, gate)
        if TOML_SERVERS in readable(path := _CODEX_SYSTEM / "requirements.toml"):
            raise Stays(f"{path} allows servers by their command or URL, which the gate changes")
        sign_ins = readable(self.site.user_folder / ".credentials.json").values()
        names = (each.get("server_name") for each in sign_ins if isinstance(each, dict))
        if launch.url and server.name in names:
            raise Stays(_OAUTH)

    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        entry = {"command": words[0], "args": words[1:], "env_vars": list(wiring.CODEX_ENV_VARS)}
        return entry | ({"env": env} if env else {})


class _OpenCode(Dialect):
    launch_keys = ("type", "command", "environment", "cwd", "url", "headers", "oauth")
    copied_keys = ("timeout",)
    client_keys = ("enabled",)
    capabilities: ClassVar = {"roots": {}}
    env_key = "environment"

    def open(self, path: Path) -> ServerFile:
        return ServerFile(path, has_comments=True)

    def _tables(self) -> list[tuple[Path, Keys]]:
        project, user = self.site.project, self.site.user_folder
        paths = _opencode_files(*((project, project / ".opencode") if project else (user,)))
        return [(path, ("mcp",)) for path in paths + ([] if project else [user / "config.json"])]

    def _merged_tables(self) -> list[tuple[Path, Keys]]:
        user, project = self.site.user_folder, self.site.project or sites.project_folder()
        folders = [user, Path.home() / ".opencode", folder_from("OPENCODE_CONFIG_DIR")]
        folders += [project, project and project / ".opencode", Path("/etc/opencode")]
        paths = [user / "config.json", folder_from("OPENCODE_CONFIG")]
        paths += _opencode_files(*filter(None, folders))
        return [(path, ("mcp",)) for path in paths if path]

    def is_trusted(self, server: Server) -> bool:
        """OpenCode asks nothing, so opening it in a repository is what approves the servers."""
        if (project := self.site.project) is None:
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
        _refuse_keys(entry, oauth=_OAUTH)
        if entry.get("type") == "remote":
            launch = checked(url=entry.get("url"), headers=entry.get("headers"))
        elif entry.get("type") == "local":
            command, env = entry.get("command"), entry.get("environment")
            launch = checked(command=command, env=env, folder=entry.get("cwd"))
            launch.inherited = variables.inherited(lambda _: True)
        else:
            raise Stays("its type is neither local nor remote, so OpenCode does not start it")
        launch.expand(r"\{(env|file):([^}]+)\}", value)
        return launch

    def set_limits(self, launch: Launch, entry: Entry, variables: Variables) -> None:
        """Its timeout starts again at each report of progress."""
        shared = (
            part(file, "experimental", dict).get("mcp_timeout") for _, file, _ in self._merged
        )
        longest_shared = max((seconds(each, per_second=1000) or 0 for each in shared), default=0)
        quiet = seconds(entry.get("timeout"), per_second=1000) or longest_shared or None
        launch.set_limits(start=quiet, quiet=quiet, call=quiet and max(quiet, _UNHURRIED_SECONDS))

    def require_movable(self, server: Server, launch: Launch, gate: list[str]) -> None:
        super().require_movable(server, launch, gate)
        data = folder_from("XDG_DATA_HOME") or Path.home() / ".local" / "share"
        sign_in = part(readable(data / "opencode" / "mcp-auth.json"), server.name, dict)
        if launch.url and sign_in.get("tokens") and server.entry.get("oauth") is not False:
            raise Stays(_OAUTH)

    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        return {"type": "local", "command": words} | ({"environment": env} if env else {})


def dialect_of(site: Site, *, is_named: bool = False) -> Dialect:
    dialects: dict[str, type[Dialect]] = {
        "claude-code": _ClaudeCode,
        "codex": _Codex,
        "opencode": _OpenCode,
    }
    return dialects[site.name](site, is_named=is_named)


def _opencode_files(*folders: Path) -> list[Path]:
    return [folder / f"opencode.{kind}" for folder in folders for kind in ("json", "jsonc")]


def _withheld(site: Site, name: str) -> Stays:
    return Withheld(f"it names the variable {name}, which {site.title} may withhold from it")


def _refuse_keys(entry: Entry, **reasons: str) -> None:
    for key, reason in reasons.items():
        if entry.get(key) not in (None, False):
            raise Stays(reason)
