"""What the runner needs from a client, and what it gives one."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from intentd.protocol.views import Spending
from intentd.protocol.workers import Cause

Json = dict[str, Any]


class Halt(Exception):
    """Why a process must end. `reason` is in our own words, and `said` in the client's."""

    def __init__(
        self,
        cause: Cause,
        reason: str | None = None,
        said: str = "",
        *,
        resets_at: datetime | None = None,
        digest: str | None = None,
    ) -> None:
        super().__init__(reason)
        self.cause, self.reason, self.said = cause, reason, said
        self.resets_at, self.digest = resets_at, digest


class SessionLost(Exception):
    """The client cannot resume the session, so it needs a new one."""


class Answer(NamedTuple):
    allowed: bool
    note: str = ""
    # One list for each question, if questions were asked and answered.
    answers: Sequence[Sequence[str]] = ()


class Watcher(Protocol):
    def said(self, words: str) -> None:
        """The agent's latest message, whole."""

    def did(self, action: str) -> None: ...

    def used(self, spent: Spending) -> None: ...

    def ask(self, tool: str, tool_input: Json, *, outside_sandbox: bool = False) -> Answer:
        """It returns once the prompt is decided and the worker has a place again."""

    def ask_questions(self, questions: list[Json]) -> Answer:
        """The same for a dialog of questions, each with the fields of `intents.Question`."""

    def ask_in_passing(self, question: Json) -> None:
        """It returns at once. The answer comes to the worker's inbox."""


class Lines(Protocol):
    def send(self, message: Json) -> None: ...

    def receive(self) -> Json:
        """It raises a Halt if the process ends, hangs or floods, or is no longer wanted."""


@dataclass(frozen=True)
class Setting:
    """Where a worker runs. `bridge` is the command of its MCP server, with `bridge_variables`."""

    folder: Path
    git_folder: Path
    own_git_folder: Path
    home: Path
    bridge: list[str]
    bridge_variables: dict[str, str]
    session: str | None


class Driver(ABC):
    """One process of one client."""

    title: str
    program: str
    # What the user runs to log in.
    login: str

    def __init__(self, setting: Setting, watcher: Watcher) -> None:
        self.setting, self.watcher = setting, watcher

    @abstractmethod
    def arguments(self) -> list[str]:
        """None of them may skip a permission, or let a model decide one."""

    def variables(self) -> dict[str, str]:
        return {}

    @abstractmethod
    def open(self, lines: Lines) -> str:
        """Begin or resume the session, and give its id."""

    @abstractmethod
    def take_turn(self, lines: Lines, prompt: str) -> None: ...

    def clean_up(self) -> None:  # noqa: B027
        """Remove what the client itself has left in the worktree. Its process is gone."""

    def not_logged_in(self, said: str) -> Halt:
        return Halt(
            "cannot_start",
            f"{self.title} is not logged in. {self.login}, or name the variable that holds its key "
            "in `pass_env` under [workers] in config.toml",
            said,
        )

    def limited(self, said: str, resets_at: object = None) -> Halt:
        return Halt(
            "limited", f"{self.title} has hit a usage limit", said, resets_at=moment(resets_at)
        )

    def failed(self, said: str) -> Halt:
        return Halt("crashed", f"a turn of {self.title} failed", said)


def driver_named(client: str) -> type[Driver]:
    """`client` is one of `WORKER_CLIENTS`."""
    driver: type[Driver] = import_module(f"intentd.agents.{client.replace('-', '_')}.worker").DRIVER
    return driver


# A client's messages may have any shape, and what has the wrong one counts as absent.


def part(holder: object, *path: str) -> Json:
    for name in path:
        holder = holder.get(name) if isinstance(holder, dict) else None
    return holder if isinstance(holder, dict) else {}


def parts(holder: Json, name: str) -> list[Json]:
    found = holder.get(name)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def words(holder: Json, name: str) -> str:
    found = holder.get(name)
    return found if isinstance(found, str) else ""


def amount(holder: Json, *names: str) -> int:
    found = (holder.get(name) for name in names)
    return sum(each for each in found if type(each) is int and 0 < each < 10**9)


def money(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 10**6 else None


def moment(value: object) -> datetime | None:
    """From seconds or milliseconds since 1970, or from ISO 8601."""
    try:
        if isinstance(value, str):
            return datetime.fromisoformat(value).astimezone(UTC)
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / 1000 if value > 10**11 else value, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
