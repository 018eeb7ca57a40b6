"""Where each client lists its servers, and how it spells one."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from intentd.adapters import wiring
from intentd.adapters.install import launcher as launchers
from intentd.adapters.install.claude_code import ClaudeCode
from intentd.adapters.install.document import TOML_SERVERS, Document, Keys
from intentd.adapters.install.gating.launch import Launch, Stays, Variables, checked
from intentd.adapters.install.gating.server_file import Entry, ServerFile
from intentd.adapters.install.launcher import Launcher
from intentd.adapters.install.site import Site

_OAUTH = "it signs in with OAuth, which the gateway cannot do"


class Server(NamedTuple):
    path: Path
    keys: Keys
    entry: Entry

    @property
    def name(self) -> str:
        return self.keys[-1]


class Dialect(ABC):
    # The keys of an entry that say how to reach the server. The others stay in the gate's entry.
    launch_keys: ClassVar[tuple[str, ...]]
    env_key: ClassVar[str] = "env"
    passes_environment: ClassVar[bool] = True

    def __init__(self, site: Site) -> None:
        self.site = site

    def open(self, path: Path) -> ServerFile:
        return ServerFile(path)

    def servers(self) -> Iterator[Server]:
        for path, keys in self._tables():
            for name, entry in (self.open(path).find(keys, dict) or {}).items():
                if isinstance(entry, dict):
                    yield Server(path, (*keys, name), entry)

    def intentd_in(self, entry: Entry) -> tuple[tuple[str, ...], list[str]] | None:
        """If the entry starts intentd: its command, and the arguments that follow."""
        return launchers.split(self._words(entry))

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

    def is_disabled(self, server: Server) -> bool:
        return server.entry.get("enabled") is False

    def is_trusted(self, server: Server) -> bool:
        """Whether the client would run it unasked. A project's files may be anyone's."""
        return True

    def _words(self, entry: Entry) -> list[Any]:
        arguments = entry.get("args", [])
        return [entry.get("command"), *(arguments if isinstance(arguments, list) else [None])]

    @abstractmethod
    def _tables(self) -> list[tuple[Path, Keys]]: ...

    @abstractmethod
    def launch(self, server: Server, variables: Variables) -> Launch: ...

    @abstractmethod
    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        """An entry for this command line."""


class _ClaudeCode(Dialect):
    launch_keys = ("type", "command", "args", "env", "cwd", "url", "headers")
    site: ClaudeCode

    def _tables(self) -> list[tuple[Path, Keys]]:
        state, project = self.site.state_file, self.site.project
        if project is None:
            return [(state, ("mcpServers",))]
        local = ("projects", str(project), "mcpServers")
        return [(state, local), (project / ".mcp.json", ("mcpServers",))]

    def _project_settings(self, key: str) -> list[Any]:
        """What the user's own files say. The project's shared settings cannot vouch for it."""
        if (project := self.site.project) is None:
            return []
        paths = (self.site.user_folder / "settings.json", project / ".claude/settings.local.json")
        state = Document(self.site.state_file).find(("projects", str(project)), dict) or {}
        layers = [state, *(Document(path).value for path in paths)]
        return [layer[key] for layer in layers if key in layer]

    def _lists(self, key: str, server: Server) -> bool:
        lists = self._project_settings(key)
        return any(isinstance(names, list) and server.name in names for names in lists)

    def is_disabled(self, server: Server) -> bool:
        refused = server.path.name == ".mcp.json" and self._lists("disabledMcpjsonServers", server)
        return refused or self._lists("disabledMcpServers", server)

    def is_trusted(self, server: Server) -> bool:
        return (
            server.path.name != ".mcp.json"
            or True in self._project_settings("enableAllProjectMcpServers")
            or self._lists("enabledMcpjsonServers", server)
        )

    def launch(self, server: Server, variables: Variables) -> Launch:
        def value(found: re.Match[str]) -> str:
            if found[2] is None:
                return variables.required(found[1])
            return found[2] if (given := variables.optional(found[1])) is None else given

        entry, kind = server.entry, server.entry.get("type", "stdio")
        _refuse_keys(entry, oauth=_OAUTH, headersHelper="a command makes its headers")
        if kind == "stdio":
            launch = checked(command=self._words(entry), env=entry.get("env"), cwd=entry.get("cwd"))
        elif kind in ("http", "streamable-http"):
            launch = checked(url=entry.get("url"), headers=entry.get("headers"))
        else:
            raise Stays(f"the gateway speaks stdio and streamable HTTP, and its type is {kind}")
        return _expanded(launch, r"\$\{(\w+)(?::-([^}]*))?\}", value)

    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        entry = {"type": "stdio", "command": words[0], "args": words[1:]}
        return entry | ({"env": env} if env else {})


class _Codex(Dialect):
    launch_keys = (
        *("command", "args", "env", "env_vars", "cwd"),
        *("url", "bearer_token_env_var", "http_headers", "env_http_headers"),
    )
    passes_environment = False

    def _tables(self) -> list[tuple[Path, Keys]]:
        folder = self.site.project / ".codex" if self.site.project else self.site.user_folder
        return [(folder / "config.toml", (TOML_SERVERS,))]

    def is_trusted(self, server: Server) -> bool:
        if self.site.project is None:
            return True
        config = Document(self.site.user_folder / "config.toml")
        about = config.find(("projects", str(self.site.project)), dict) or {}
        return about.get("trust_level") == "trusted"

    def launch(self, server: Server, variables: Variables) -> Launch:
        entry = server.entry
        _refuse_keys(entry, oauth=_OAUTH, oauth_resource=_OAUTH, scopes=_OAUTH)
        _refuse_keys(entry, http_headers_helper="a command makes its headers")
        if "url" in entry:
            launch = checked(url=entry["url"], headers=entry.get("http_headers"))
            named = checked(url=launch.url, headers=entry.get("env_http_headers")).headers
            launch.headers |= variables.passed(named)
            if name := entry.get("bearer_token_env_var"):
                launch.headers["Authorization"] = f"Bearer {variables.required(str(name))}"
            return launch
        launch = checked(command=self._words(entry), env=entry.get("env"), cwd=entry.get("cwd"))
        listed = entry.get("env_vars", [])
        if not isinstance(listed, list):
            raise Stays("its `env_vars` is not an array")
        names = [str(each.get("name") if isinstance(each, dict) else each) for each in listed]
        launch.env = variables.passed({name: name for name in names}) | launch.env
        return launch

    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        entry = {"command": words[0], "args": words[1:], "env_vars": list(wiring.CODEX_ENV_VARS)}
        return entry | ({"env": env} if env else {})


class _OpenCode(Dialect):
    launch_keys = ("type", "command", "environment", "cwd", "url", "headers", "oauth")
    env_key = "environment"

    def open(self, path: Path) -> ServerFile:
        return ServerFile(path, has_comments=True)

    def _tables(self) -> list[tuple[Path, Keys]]:
        project, user = self.site.project, self.site.user_folder
        folders = (project, project / ".opencode") if project else (user,)
        paths = [folder / f"opencode.{kind}" for folder in folders for kind in ("json", "jsonc")]
        return [(path, ("mcp",)) for path in paths + ([] if project else [user / "config.json"])]

    def _words(self, entry: Entry) -> list[Any]:
        return command if isinstance(command := entry.get("command"), list) else []

    def launch(self, server: Server, variables: Variables) -> Launch:
        def value(found: re.Match[str]) -> str:
            if found[1] == "env":
                return variables.required(found[2])
            try:
                path = server.path.parent / Path(found[2]).expanduser()
                return path.read_text(encoding="utf-8").strip()
            except (OSError, ValueError, RuntimeError):
                raise Stays(f"it needs the file {found[2]}, which cannot be read") from None

        entry = server.entry
        _refuse_keys(entry, oauth=_OAUTH)
        if entry.get("type") == "remote":
            launch = checked(url=entry.get("url"), headers=entry.get("headers"))
        else:
            command, env = entry.get("command"), entry.get("environment")
            launch = checked(command=command, env=env, cwd=entry.get("cwd"))
        return _expanded(launch, r"\{(env|file):([^}]+)\}", value)

    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        return {"type": "local", "command": words} | ({"environment": env} if env else {})


def dialect_of(site: Site) -> Dialect:
    dialects: dict[str, type[Dialect]] = {
        "claude-code": _ClaudeCode,
        "codex": _Codex,
        "opencode": _OpenCode,
    }
    return dialects[site.name](site)


def _refuse_keys(entry: Entry, **reasons: str) -> None:
    for key, reason in reasons.items():
        if entry.get(key) not in (None, False):
            raise Stays(reason)


def _expanded(launch: Launch, pattern: str, value: Callable[[re.Match[str]], str]) -> Launch:
    def expand(text: str) -> str:
        return re.sub(pattern, value, text)

    return Launch(
        command=launch.command and [expand(word) for word in launch.command],
        url=launch.url and expand(launch.url),
        env={name: expand(text) for name, text in launch.env.items()},
        headers={name: expand(text) for name, text in launch.headers.items()},
        cwd=launch.cwd and expand(launch.cwd),
    )
