"""What `provider import` needs from a client: where it lists its servers, and in what form."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from msgspec import UNSET, UnsetType

from intentd.agents.config import client_config, files
from intentd.agents.config import launcher as config_launcher
from intentd.agents.config.client_config import ClientConfig
from intentd.agents.config.document import Entry, Keys, ServerFile, part
from intentd.agents.config.files import LeftAlone
from intentd.agents.config.launch import Launch, OAuth, Stays, Variables, Withheld, oauth_of
from intentd.agents.config.launcher import Launcher

OAUTH = "it has a setting for OAuth that the gateway lacks"
HEADERS_COMMAND = "a command makes its headers"
DISABLED = "it is disabled"

# The limit for a call on which the client itself would wait all but for ever.
UNHURRIED_SECONDS = 100_000.0
ELICITATION: dict[str, Any] = {"elicitation": {"form": {}, "url": {}}}
PROXY = re.compile(r"(HTTPS?|ALL)_PROXY", re.IGNORECASE)


class Server(NamedTuple):
    path: Path
    keys: Keys
    entry: Entry

    @property
    def name(self) -> str:
        return self.keys[-1]


class Dialect(ABC):
    """How one client lists and starts MCP servers.

    `is_named` says that the user has asked for this client by name.
    """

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
    inherits_environment: ClassVar[bool] = True

    def __init__(self, config: ClientConfig, *, is_named: bool = False) -> None:
        self.config, self.client, self.is_named = config, config.client, is_named

    def open(self, path: Path) -> ServerFile:
        return ServerFile(path)

    def servers(self) -> Iterator[Server]:
        for path, keys in self._tables():
            for name, entry in (self.open(path).find(keys, dict) or {}).items():
                if isinstance(entry, dict):
                    yield Server(path, (*keys, name), entry)

    def reads(self, path: str, keys: Keys) -> bool:
        """Whether a server at this place would be among `servers`."""
        return (Path(path), keys[:-1]) in self._tables()

    def intentd_in(self, entry: Entry) -> tuple[tuple[str, ...], list[str]] | None:
        """If the entry starts intentd: its command, and the arguments that follow."""
        return config_launcher.split(self._words(entry))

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
        """Why the client does not start this server, or None if it does."""
        switches = [server.entry.get("enabled")]
        # A project that switches a user's server off does so for itself alone.
        if self.config.project and switches[0] is None:
            switches += [entry.get("enabled") for _, entry in self._namesakes(server)]
        return DISABLED if False in switches else None

    def is_trusted(self, server: Server) -> bool:
        """Whether the client would run the server unasked. A project's files may be anyone's."""
        return True

    def variables(self, *, is_strict: bool) -> Variables:
        return Variables({}, is_strict=is_strict)

    def telling_variables(self, launch: Launch) -> dict[str, str]:
        """The inherited variables that can change what the server does."""
        return {name: value for name, value in launch.inherited.items() if name not in launch.env}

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
                raise Stays(f"{self.client.title} merges its entry with the one in {path}")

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
        """Where else this config's servers are used: the `known` projects, and the current one."""
        folders = [] if self.config.project else [*map(Path, known), client_config.project_folder()]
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


def dialect_of(config: ClientConfig, *, is_named: bool = False) -> Dialect:
    dialect: Dialect = config.client.part("config").DIALECT(config, is_named=is_named)
    return dialect


def withheld(config: ClientConfig, name: str) -> Stays:
    return Withheld(
        f"it names the variable {name}, which {config.client.title} may withhold from it"
    )


def oauth_in(entry: Entry, **names: str) -> OAuth | UnsetType:
    """The entry's `oauth` table. `names` has the client's key for each field of `OAuth`."""
    table = entry.get("oauth")
    if not table:
        return UNSET
    if not isinstance(table, dict) or table.keys() - names.values():
        raise Stays(OAUTH)
    return oauth_of(**{field: table.get(key) for field, key in names.items()})


def refuse_keys(entry: Entry, **reasons: str) -> None:
    for key, reason in reasons.items():
        if entry.get(key) not in (None, False):
            raise Stays(reason)
