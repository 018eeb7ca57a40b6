"""Codex's config files: our entries in them, and the user's own MCP servers."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import intentd
from intentd.agent_shell import SERVER, WORKER_VARIABLE
from intentd.agents.config import client_config, entries, files, programs
from intentd.agents.config.client_config import (
    ClientConfig,
    Finding,
    Obstacle,
    Registered,
    folder_from,
    registered_in,
)
from intentd.agents.config.dialect import (
    ELICITATION,
    HEADERS_COMMAND,
    OAUTH,
    PROXY,
    Dialect,
    Server,
    oauth_in,
    refuse_keys,
    withheld,
)
from intentd.agents.config.document import (
    TOML_SERVERS,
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
    oauth_of,
    seconds,
)
from intentd.agents.config.launcher import Launcher
from intentd.agents.config.programs import Misbehaved

TRUST_CALLBACKS = 'Open Codex and, at "Hooks need review", trust the intentd entries.'
TRUST_FOLDER = "Trust this folder when Codex asks."


class CodexConfig(ClientConfig):
    @property
    def user_folder(self) -> Path:
        return folder_from("CODEX_HOME") or Path.home() / ".codex"

    @property
    def callbacks_file(self) -> Path:
        """In a linked worktree, Codex takes its callbacks from the main checkout."""
        main = self.project and client_config.main_checkout(self.project)
        return (main / ".codex" if main else self.user_folder) / "hooks.json"

    def _open(self, record: InstallRecord | None = None) -> tuple[Document, Document]:
        config = (self.project / ".codex" if self.project else self.user_folder) / "config.toml"
        return Document(config, record), Document(self.callbacks_file, record)

    def _shares_callbacks(self) -> bool:
        """Whether another checkout of the repository has our server, and so needs the callbacks."""
        others = client_config.other_checkouts(self.project) if self.project else []
        tables = (part(readable(f / ".codex" / "config.toml"), TOML_SERVERS, dict) for f in others)
        return any(entries.bridge_in(each.get(SERVER)) for each in tables)

    def additions(self, launcher: Launcher, record: InstallRecord) -> list[Change | None]:
        record.sites.add(self.key)
        servers, callbacks = self._open(record)
        # The daemon gives new windows its running bridge, however old, until the entry's `args` or
        # `env_vars` change. So one of those must change whenever callbacks need a newer bridge.
        defaults = {
            "env_vars": [*ENV_VARS, WORKER_VARIABLE],
            "default_tools_approval_mode": "approve",
        }
        entries.put_server(servers, TOML_SERVERS, launcher, self.client.name, defaults)
        wanted = entries.wanted_callbacks(self.client, launcher)
        entries.put_callbacks(callbacks, wanted, keep_positions=True)
        return [servers.change(), callbacks.change()]

    def removals(self, record: InstallRecord) -> list[Change | None]:
        record.sites.discard(self.key)
        servers, callbacks = self._open(record)
        entries.remove_server(servers, TOML_SERVERS)
        if not self._shares_callbacks():
            entries.put_callbacks(callbacks, {}, keep_positions=True)
        return [servers.change(), callbacks.change()]

    def registered(self) -> Registered | None:
        servers, callbacks = self._open()
        if entries.find_server(servers, TOML_SERVERS) is None and self._shares_callbacks():
            return None
        return registered_in(servers, TOML_SERVERS, callbacks)

    def trial_callback(self) -> tuple[dict[str, Any], dict[str, str]]:
        # SessionStart would look for a Codex among the parents, and might find a real one.
        return {"hook_event_name": "PostToolUse", "session_id": "doctor"}, {}

    def inquiry(self) -> client_config.Inquiry:
        is_enabled = client_config.prints(r'"enabled": true')
        return client_config.Inquiry(["mcp", "get", SERVER, "--json"], is_enabled)

    def reported_findings(self, folder: Path) -> Iterator[Finding]:
        yield _check_trust(self, folder)

    def confirmations(self) -> list[str]:
        trust = f"{TRUST_CALLBACKS} Until then it skips them."
        return [*[TRUST_FOLDER] * bool(self.project), trust, *super().confirmations()]

    def obstacles(self, folder: Path) -> Iterator[Obstacle]:
        if Document(self.callbacks_file).has_bom:
            cause = f"{self.callbacks_file} starts with a byte order mark, so Codex ignores it"
            yield Obstacle(cause, "Save it as UTF-8 without one.")
        # The project's layer is the stronger.
        layers = [Document(base / "config.toml") for base in (folder / ".codex", self.user_folder)]
        ours = (TOML_SERVERS, SERVER)
        for table, key, is_harmful, effect in (
            (("features",), "hooks", _is_false, "no callback runs"),
            (ours, "enabled", _is_false, "our tools are not offered"),
            (ours, "disabled_tools", bool, "some of our tools are not offered"),
            (ours, "enabled_tools", lambda _: True, "only those of our tools are offered"),
        ):
            for layer in layers:
                if key in (found := layer.find(table, dict) or {}):
                    if is_harmful(found[key]):
                        cause = f"{layer.path} sets {'.'.join(table)}.{key}, so {effect}"
                        yield Obstacle(cause, "Remove that setting.")
                    break


def _is_false(value: object) -> bool:
    return value is False


def _check_trust(config: CodexConfig, folder: Path) -> Finding:
    """Ask Codex itself whether it would run our callbacks."""
    try:
        with programs.started([config.client.program, "app-server"], folder) as codex:
            codex.call("initialize", clientInfo={"name": "intentd", "version": intentd.__version__})
            codex.send({"method": "initialized"})
            listing = codex.call("hooks/list", cwds=[str(folder)])["data"][0]
        ours = [
            each
            for each in listing["hooks"]
            if entries.is_ours(each)
            and files.real(Path(each["sourcePath"])) == files.real(config.callbacks_file)
        ]
        untrusted = [each for each in ours if each["trustStatus"] not in ("trusted", "managed")]
        disabled = [each for each in ours if not each["enabled"]]
    except (Misbehaved, LookupError):
        # Its own words are left out, since they can quote a line of the user's settings.
        fix = "Run `codex` to see whether it starts; upgrade it if it does."
        return Finding("fail", "trust", "`codex app-server` did not list its callbacks", fix)
    if not ours:
        if any(str(config.callbacks_file) in str(each) for each in listing.get("warnings", ())):
            fix = "Open Codex, which names the fault, and correct the file."
            return Finding("fail", "trust", f"Codex rejects {config.callbacks_file}", fix)
        fix = TRUST_FOLDER if config.project else "Open /hooks in Codex to see why."
        return Finding("fail", "trust", f"Codex does not load {config.callbacks_file}", fix)
    if untrusted:
        detail = f"Codex skips {len(untrusted)} of our {len(ours)} callbacks as untrusted"
        return Finding("fail", "trust", detail, TRUST_CALLBACKS)
    if disabled:
        detail = f"{len(disabled)} of our {len(ours)} callbacks are switched off"
        return Finding("fail", "trust", detail, "Switch them on with /hooks in Codex.")
    return Finding("ok", "trust", f"Codex trusts our {len(ours)} callbacks")


_WITHHELD_FROM_COMMANDS = any_of(
    r"NODE_REPL_AUTH_TOKEN|CODEX_EXEC_SERVER_\w+|OPENAI_(IDENTITY|FEDERATION|WORKLOAD)_\w+"
)


# Codex hides its environment from a server, which must find the same broker as the callbacks do.
ENV_VARS = (
    "CODEX_HOME",
    "INTENTD_HOME",
    "INTENTD_PROJECT",
    "INTENTD_TOKEN",
    "INTENTD_URL",
    "XDG_DATA_HOME",
)


# The lines of Codex's `.env`, in which it ignores its own variables.
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export +)?(?!CODEX_)(\w+)[ \t]*=[ \t]*(.*)", re.MULTILINE)
_PLAIN_VALUE = re.compile(r"""(?:'([^']*)'|"([^"$\\]*)"|([^\s'"$\\]*))(?:\s+#.*|\s*)""")
_SYSTEM_FOLDER = Path("/etc/codex")
_INHERITED = re.compile(
    r"PATH|LANG|LC_ALL|TZ|CODEX_CA_CERTIFICATE|SSL_CERT_FILE|(REQUESTS|CURL)_CA_BUNDLE|PIP_CERT|"
    r"NODE_EXTRA_CA_CERTS|(GIT_SSL|CARGO_HTTP)_CAINFO|BUNDLE_SSL_CA_CERT|(?i:npm_config_cafile)"
)


class CodexDialect(Dialect):
    launch_keys = (
        *("command", "args", "env", "env_vars", "cwd"),
        *("url", "bearer_token_env_var", "http_headers", "env_http_headers", "oauth", "scopes"),
    )
    copied_keys = (
        *("startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec"),
        *("enabled_tools", "disabled_tools"),
    )
    client_keys = (
        *("enabled", "required", "name", "startup_readiness", "supports_parallel_tool_calls"),
        *("default_tools_approval_mode", "tools", "omit_tools_from", "tool_input_schema_max_bytes"),
    )
    capabilities = ELICITATION
    inherits_environment = False

    def _tables(self) -> list[tuple[Path, Keys]]:
        folder = self.config.project / ".codex" if self.config.project else self.config.user_folder
        return [(folder / "config.toml", (TOML_SERVERS,))]

    @cached_property
    def _projects(self) -> Entry:
        return part(Document(self.config.user_folder / "config.toml").value, "projects", dict)

    def _merged_tables(self) -> list[tuple[Path, Keys]]:
        user = self.config.user_folder
        projects = filter(None, [self.config.project, *self._other_projects(self._projects)])
        paths = [_SYSTEM_FOLDER / "config.toml", _SYSTEM_FOLDER / "managed_config.toml"]
        paths += [user / "config.toml", *user.glob("*.config.toml")]
        paths += [project / ".codex" / "config.toml" for project in projects]
        return [(path, (TOML_SERVERS,)) for path in paths]

    def is_trusted(self, server: Server) -> bool:
        if (project := self.config.project) is None:
            return True
        choices = (
            part(self._projects, str(f), dict)
            for f in (project, client_config.main_checkout(project))
        )
        return next(filter(None, (each.get("trust_level") for each in choices)), None) == "trusted"

    def variables(self, *, is_strict: bool) -> Variables:
        """Codex lays the `.env` of its own folder over the shell's variables."""
        text = (files.read(self.config.user_folder / ".env") or b"").decode("utf-8-sig", "replace")
        found = {name: _PLAIN_VALUE.fullmatch(rest) for name, rest in _ASSIGNMENT.findall(text)}
        given = {name: "".join(value.groups("")) for name, value in found.items() if value}
        return Variables(given, is_strict=is_strict, unclear=found.keys() - given.keys())

    def _launch(self, server: Server, variables: Variables) -> Launch:
        entry = server.entry
        refuse_keys(entry, oauth_resource=OAUTH, auth=OAUTH)
        refuse_keys(entry, http_headers_helper=HEADERS_COMMAND)
        tools = {
            "only_tools": entry.get("enabled_tools"),
            "denied_tools": entry.get("disabled_tools"),
        }
        if "url" in entry:
            launch = checked(url=entry["url"], headers=entry.get("http_headers"), **tools)
            launch.oauth = oauth_in(entry, client_id="client_id", port="callback_port")
            if "scopes" in entry:
                launch.oauth = launch.oauth or OAuth()
                launch.oauth.scopes = oauth_of(entry["scopes"]).scopes
            named = checked(url=launch.url, headers=entry.get("env_http_headers")).headers
            launch.headers |= {k: v for k, v in variables.passed(named).items() if v.strip()}
            if name := entry.get("bearer_token_env_var"):
                launch.headers["Authorization"] = f"Bearer {variables.required(str(name))}"
            if name := next(filter(PROXY.fullmatch, variables.settings), None):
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
        if name := next(filter(_WITHHELD_FROM_COMMANDS.fullmatch, names), None):
            raise withheld(self.config, name)
        launch.env = variables.passed({name: name for name in names}) | launch.env
        launch.inherited = variables.inherited(_INHERITED.fullmatch)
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
        if TOML_SERVERS in readable(path := _SYSTEM_FOLDER / "requirements.toml"):
            raise Stays(f"{path} allows servers by their command or URL, which the gate changes")
        sign_ins = readable(self.config.user_folder / ".credentials.json").values()
        names = (each.get("server_name") for each in sign_ins if isinstance(each, dict))
        if launch.url and server.name in names:
            launch.oauth = launch.oauth or OAuth()  # it may list its tools to anyone

    def starting(self, words: list[str], env: dict[str, str]) -> Entry:
        entry = {"command": words[0], "args": words[1:], "env_vars": list(ENV_VARS)}
        return entry | ({"env": env} if env else {})


CONFIG, DIALECT = CodexConfig, CodexDialect
