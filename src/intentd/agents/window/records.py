"""The files through which a window's bridge, callbacks and shell agree on who it is.

Callbacks read these on every tool call, so this module does without pathlib, typing and msgspec.
"""

# ruff: noqa: PTH100, PTH103, PTH105, PTH108, PTH111, PTH112, PTH116, PTH117, PTH118, PTH120
# ruff: noqa: PTH123, PTH208
from __future__ import annotations

import json
import os
import sys
from functools import cache, lru_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Self

# The values of `Window.owed_context`.
CONTEXT_CLEARED = "context_cleared"
CONTEXT_RESTORED = "context_restored"

_LONGEST_KEY = 200
_LATEST_AGENTS = 50
_KEY_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")


@cache
def home_folder() -> str:
    """The same as `Home().path`, which costs a callback more than all the rest of its work."""
    if chosen := os.environ.get("INTENTD_HOME", "").strip():
        return os.path.abspath(os.path.expanduser(chosen))
    data = os.environ.get("XDG_DATA_HOME", "").strip()
    if sys.platform == "linux" and (not data or os.path.isabs(data)):
        return os.path.join(data or os.path.expanduser("~/.local/share"), "intentd")
    from intentd.home import Home

    return str(Home().path)


def place(*names: str) -> str:
    return os.path.join(home_folder(), "windows", *names)


def create(path: str, flags: int = 0) -> int:
    """Open a file for writing, with it and our folders above it closed to others."""
    os.makedirs(home_folder(), mode=0o700, exist_ok=True)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    return os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o600)


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        return


def key_of(client: str, identifier: object) -> str:
    return f"{client}-{identifier}"


class Lock:
    """A lock among processes and threads. The system frees it when its holder dies."""

    def __init__(self, name: str = "records", *, wait: bool = True) -> None:
        self._path, self._wait = place(f"{name}.lock"), wait

    def __enter__(self) -> None:
        import fcntl

        self._descriptor = create(self._path)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | (0 if self._wait else fcntl.LOCK_NB))
        except BaseException:
            os.close(self._descriptor)
            raise

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)


class Record:
    """One JSON file, replaced in one step. A subclass's attributes are its fields and defaults."""

    FOLDER = ""

    def __init__(self, key: str) -> None:
        if not is_key(key):
            raise ValueError(f"{key[:80]!r} cannot name a file")
        self.key = key

    @classmethod
    def load(cls, key: str) -> Self | None:
        """A file that is damaged counts as absent."""
        try:
            record = cls(key)
            with open(record.path, "rb", buffering=0) as file:
                vars(record).update(cls._fields_in(file.read()))
        except (OSError, ValueError, AttributeError):
            return None
        return record

    @classmethod
    @lru_cache(maxsize=16)  # a gate reads the same two for every call
    def _fields_in(cls, stored: bytes) -> dict[str, Any]:
        return {
            name: value
            for name, value in json.loads(stored).items()
            if name in cls.__annotations__ and type(value) is type(getattr(cls, name))
        }

    @classmethod
    def every(cls) -> Iterator[Self]:
        """Every record of this kind. All but `Window` pile up, so no callback may read them all."""
        folder = place(cls.FOLDER)
        names = os.listdir(folder) if os.path.isdir(folder) else []
        return filter(None, (cls.load(name.removesuffix(".json")) for name in names))

    @classmethod
    def change(cls, key: str, **fields: Any) -> Self | None:
        """Set some fields, and keep what other processes have made of the rest."""
        with Lock():
            record = cls.load(key)
            if record:
                vars(record).update(fields)
                record.save()
            return record

    @property
    def path(self) -> str:
        return place(self.FOLDER, f"{self.key}.json")

    def saved_at(self) -> float:
        try:
            return os.stat(self.path).st_mtime
        except FileNotFoundError:
            return 0

    def save(self) -> None:
        """The caller holds a lock."""
        draft = f"{self.path}.draft"
        with open(create(draft, os.O_TRUNC), "w", encoding="utf-8") as file:
            json.dump(vars(self), file)
        os.replace(draft, self.path)

    def drop(self) -> None:
        remove(self.path)


def is_key(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_KEY and _KEY_LETTERS.issuperset(text)


class Window(Record):
    """A client that is running: someone's window if it is `attended`, else a headless run."""

    FOLDER = "open"

    client: str = ""
    agent: str = ""
    session: str = ""
    folder: str = ""
    attended: bool = False
    pid: int = 0
    # Tells the process from a later one with the same pid.
    started: str = ""
    # If windows share a process, each is open for as long as it listens on a port of its own.
    port: int = 0
    # The socket at which a plugin of ours takes a notice.
    inbox: str = ""
    # A transcript that says what the callbacks do not, and how many of its bytes have been read.
    transcript: str = ""
    read_through: int = 0
    # When the turn in hand began, or 0 between turns.
    turn_began: float = 0.0
    # The broker may have given a notice that never got here. It gives none twice unless told.
    notice_in_doubt: bool = False
    owed_catch_up: bool = False
    # The flag of `session_started` that the broker has yet to be sent.
    owed_context: str = ""
    has_callbacks: bool = False
    # Where the bridge cannot tell a subagent's call from the window's own, the callback after the
    # call does. These are the latest inbox calls, each with the last item that it returned,
    batches: dict[str, int] = {}  # noqa: RUF012 (replaced, never changed)
    # and the last of them that proved to be the window's own.
    own_batch: str = ""
    # The subagents at work, for a client that makes their shells look like the window's own.
    subagents: list[str] = []  # noqa: RUF012
    # The approval for each question that the model asked in passing, by the client's name for it.
    questions: dict[str, str] = {}  # noqa: RUF012

    @property
    def session_key(self) -> str:
        return key_of(self.client, self.session)


class Host(Record):
    """A client's background process, which runs the turns of several windows."""

    FOLDER = "hosts"

    pid: int = 0
    started: str = ""
    # For each session, the conversation that it is or is a subagent of, and the window and the
    # agent for which that last began a turn.
    sessions: dict[str, list[str]] = {}  # noqa: RUF012 (replaced, never changed)

    def conversation_of(self, session: str) -> str:
        return self.sessions.get(session, [session])[0]

    def window_of(self, session: str) -> Window | None:
        """None if that window has closed, or has become another agent since."""
        _, key, agent = self.sessions.get(session, ("", "", ""))
        window = Window.load(key)
        return window if window and window.agent == agent else None


class Agent(Record):
    """An identity, which outlives its windows. It has a token once it has joined."""

    FOLDER = "agents"

    name: str = ""
    token: str = ""
    # Stands for the database that it joined.
    joined: str = ""
    client: str = ""
    # What it takes to resume the last attended window.
    session: str = ""
    folder: str = ""
    program: str = ""
    environment: dict[str, str] = {}  # noqa: RUF012 (replaced, never changed)
    # A headless run was given a notice, and has not been seen to end.
    is_resumed: bool = False

    def save(self) -> None:
        super().save()
        if self.token:
            roll = Roll.read()
            roll.enter(self)
            roll.save()


class Session(Record):
    """One of a client's conversations, by the client's own id."""

    FOLDER = "sessions"

    agent: str = ""
    window: str = ""
    # Its number, in the order in which sessions were first seen.
    serial: int = 0
    # Those that had it before, or in a second window.
    other_agents: list[str] = []  # noqa: RUF012 (replaced, never changed)
    # We have looked whether it is a fork.
    is_traced: bool = False
    # The sessions that it was forked from, until its agent has been given their taint.
    origins: list[str] = []  # noqa: RUF012
    # The file that will name its origin, while that is not known.
    transcript: str = ""
    # Records written by 0.1.0 have this in place of `Name.has_left`.
    left_tainted: bool = False


class Name(Record):
    """A participant. Windows that are given one `--name` are several agents of one name."""

    FOLDER = "names"

    # The last that joined under it.
    agent: str = ""
    # Its taint was last ended by an empty context: in this session, and before this serial.
    cleared_in: str = ""
    cleared_before: int = 0

    @classmethod
    def called(cls, name: str) -> Self:
        key = f"x{name.encode().hex()}"[:_LONGEST_KEY]
        return cls.load(key) or cls(key)

    def has_left(self, session: Session) -> bool:
        """Whether its taint was ended by leaving that session, so that going back restores it."""
        return session.serial < self.cleared_before and session.key != self.cleared_in


class Roll(Record):
    """The latest agents, so that nobody has to look through all of them."""

    # How many have been seen.
    sessions: int = 0
    # Name -> agent, oldest first: all that have joined, and those with a window to resume.
    joined: dict[str, str] = {}  # noqa: RUF012 (replaced, never changed)
    resumable: dict[str, str] = {}  # noqa: RUF012
    # It has been filled from the agents that were there before it.
    is_filled: bool = False

    @classmethod
    def read(cls) -> Self:
        return cls.load("roll") or cls("roll")

    def enter(self, agent: Agent) -> None:
        def with_agent(latest: dict[str, str]) -> dict[str, str]:
            others = [each for each in latest.items() if each[0] != agent.name]
            return dict([*others, (agent.name, agent.key)][-_LATEST_AGENTS:])

        if agent.token:
            self.joined = with_agent(self.joined)
        if agent.token and agent.session:
            self.resumable = with_agent(self.resumable)


class Ledger(Record):
    """How far a session's transcript has been counted, and the reports not yet confirmed."""

    FOLDER = "usage"

    offset: int = 0
    last_reply: str = ""
    totals: list[int] = []  # noqa: RUF012 (replaced, never changed)
    unsent: dict[str, list[int]] = {}  # noqa: RUF012
    # For each subagent's transcript, its own `offset`, `last_reply` and `totals`.
    subagents: dict[str, dict[str, Any]] = {}  # noqa: RUF012


class RunningWorker(Record):
    """A worker's process tree, by the id of the process at its top."""

    FOLDER = "workers"

    name: str = ""
    started: str = ""
