"""How a client starts or reaches an MCP server, in terms that fit every client."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import Any

import msgspec

from intentd.agent_shell import all_clients
from intentd.protocol.intents import YEAR_SECONDS

LIMITS = ("start_seconds", "quiet_seconds", "call_seconds")

# The Python client waits an hour for a server to start and to list its tools.
_LONGEST_START_SECONDS = 1500
_LONGEST_VALUE = 32 * 1024
# The broker gives a server the first five itself. The others belong to one shell or one window.
_NOT_KEPT = re.compile(
    r"HOME|LOGNAME|USER|SHELL|TMPDIR|_|PWD|OLDPWD|SHLVL|PS\d|LS_COLORS|LINES|COLUMNS|STY|WINDOWID|"
    r"COLORTERM|TERM(_\w+)?|TMUX\w*|GPG_TTY|SSH_(TTY|CLIENT|CONNECTION)|"
    r"(ITERM|KITTY|WEZTERM|VSCODE|XDG_SESSION|DIRENV|INTENTD)_\w+|"
    r"(AI_)?AGENT|"
    + "|".join(name for client in all_clients() for name in client.unsaved_variables)
)
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|PWD|AUTH|CRED|KEY|COOKIE|SESSION|DSN|PIN|PAT\b", re.I)
_SECRET = re.compile(r"://\S*[@?]|[\w+=-]{16}|password=", re.I)


class Stays(Exception):
    """Why a server is left as it is. It never quotes a value, which may be a credential."""


class Withheld(Stays):
    """The entry names a credential that its client would not hand over."""


class OAuth(msgspec.Struct, kw_only=True):
    """What an entry says of signing in. The client's own tokens are never taken."""

    client_id: str | None = None
    client_secret: str | None = None
    scopes: list[str] = []
    port: int = 0


def oauth_of(scopes: object = None, **fields: object) -> OAuth:
    given = fields | {"scopes": scopes.split() if isinstance(scopes, str) else scopes}
    try:
        return msgspec.convert({k: v for k, v in given.items() if v is not None}, OAuth)
    except msgspec.ValidationError as error:
        raise Stays(f"its OAuth settings are not valid ({error})") from None


class Launch(msgspec.Struct):
    """`env` is what the entry sets, and `inherited` what the client passes on besides.

    The client offers its model only the tools that match `only_tools` and not `denied_tools`.
    """

    command: list[str] | None = None
    url: str | None = None
    env: dict[str, str] = {}
    inherited: dict[str, str] = {}
    # In a provider's file: the names of the variables whose values are not stored.
    borrowed: list[str] = []
    headers: dict[str, str] = {}
    # A provider's file in the home calls it `folder`.
    cwd: str | None = msgspec.field(default=None, name="folder")
    start_seconds: float | None = None
    quiet_seconds: float | None = None
    call_seconds: float | None = None
    only_tools: list[str] | None = None
    denied_tools: list[str] = []
    # It is unset otherwise, and so no part of the digests that earlier imports have stored.
    oauth: OAuth | msgspec.UnsetType = msgspec.UNSET

    @property
    def digest(self) -> str:
        return sha256(msgspec.json.encode(self, order="sorted")).hexdigest()

    @property
    def whole_env(self) -> dict[str, str]:
        return self.inherited | self.env

    @property
    def borrowed_env(self) -> dict[str, str]:
        """The credentials that it merely inherits. The gate passes them on, so none is stored."""
        return {
            name: value
            for name, value in self.inherited.items()
            if name not in self.env and _may_be_a_credential(name, value)
        }

    @property
    def stored_env(self) -> dict[str, str]:
        borrowed = self.borrowed_env
        return {name: value for name, value in self.whole_env.items() if name not in borrowed}

    def allows(self, tool: str) -> bool:
        is_denied = any(fnmatchcase(tool, pattern) for pattern in self.denied_tools)
        return not is_denied and (self.only_tools is None or tool in self.only_tools)

    def set_limits(self, *, start: float | None, quiet: float | None, call: float | None) -> None:
        self.start_seconds = start and min(start, _LONGEST_START_SECONDS)
        self.quiet_seconds, self.call_seconds = quiet, call

    def expand(self, pattern: str, value: Callable[[re.Match[str]], str]) -> None:
        def expanded(text: str) -> str:
            return re.sub(pattern, value, text)

        self.command = self.command and [expanded(word) for word in self.command]
        self.url = self.url and expanded(self.url)
        self.env = {name: expanded(text) for name, text in self.env.items()}
        self.headers = {name: expanded(text) for name, text in self.headers.items()}
        self.cwd = self.cwd and expanded(self.cwd)
        if oauth := self.oauth:
            oauth.client_id = oauth.client_id and expanded(oauth.client_id)
            oauth.client_secret = oauth.client_secret and expanded(oauth.client_secret)


def _may_be_a_credential(name: str, value: str) -> bool:
    """Taking too much costs nothing, since a server gets its variables either way."""
    return not value.startswith("/") and bool(_SECRET_NAME.search(name) or _SECRET.search(value))


def checked(**fields: Any) -> Launch:
    try:
        launch = msgspec.convert({k: v for k, v in fields.items() if v is not None}, Launch)
    except msgspec.ValidationError as error:
        raise Stays(f"its entry is not valid ({error})") from None
    if not (launch.url or (launch.command and launch.command[0])):
        raise Stays("its entry has neither a command nor a URL")
    return launch


def seconds(value: object, *, per_second: int = 1) -> float | None:
    """A client's timeout in seconds, or None if `value` is not a number above 0."""
    try:
        number = float(str(value)) / per_second
    except ValueError:
        return None
    return min(number, YEAR_SECONDS) if number > 0 else None


class Variables:
    """The variables that a client has: this shell's, overridden by the client's `settings`.

    `used` lists those that an entry has asked for. Unless `is_strict`, a missing variable counts as
    empty. `unclear` names those whose value only the client can work out.
    """

    def __init__(
        self, settings: Mapping[str, str], *, is_strict: bool, unclear: Collection[str] = ()
    ) -> None:
        self._unclear = unclear
        self.settings, self.is_strict = settings, is_strict
        self.all = {**os.environ, **settings}
        self.used: list[str] = []

    def optional(self, name: str) -> str | None:
        if name == "PWD":
            raise Stays("it uses PWD, which differs from window to window")
        if name in self._unclear:
            raise Stays(f"the client's settings give {name} a value that is not plain text")
        if (value := self.all.get(name)) is None:
            return None
        if not _can_be_kept(value):
            raise Stays(f"the variable {name} is too long, or is not UTF-8 text")
        if name not in self.used:
            self.used.append(name)
        return value

    def required(self, name: str) -> str:
        if (value := self.optional(name)) is None and self.is_strict:
            raise Stays(f"it needs the variable {name}, which is not set in this shell")
        return value or ""

    def passed(self, names: Mapping[str, str]) -> dict[str, str]:
        """Each key with the value of its variable, if that is set."""
        found = {key: self.optional(name) for key, name in names.items()}
        return {key: value for key, value in found.items() if value is not None}

    def inherited(self, is_passed_on: Callable[[str], object]) -> dict[str, str]:
        return {
            name: value
            for name, value in self.all.items()
            if re.fullmatch(r"\w{1,100}", name, re.ASCII) and _can_be_kept(value)
            if is_passed_on(name) and (name in self.settings or not _NOT_KEPT.fullmatch(name))
        }


def _can_be_kept(value: str) -> bool:
    return len(value) <= _LONGEST_VALUE and not re.search("[\0\ud800-\udfff]", value)


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)
