"""What systemd and launchd have in common, for one home's broker."""

import hashlib
import os
import shlex
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, NamedTuple

from intentd.client import ClientError
from intentd.home import Home
from intentd.install import files
from intentd.install.launcher import HOME_VARIABLE, is_usual, this_launcher
from intentd.text.quoting import one_line

Command = list[str]

_ANSWER_SECONDS = 60


class State(NamedTuple):
    enabled: bool
    pid: int | None
    failed: bool


class Supervisor(ABC):
    title: ClassVar[str]

    def __init__(self, home: Home) -> None:
        self.home = home
        self.command = [*this_launcher(home).command, "service", "run"]
        # Both give a service a bare PATH, on which the broker would not find the user's programs.
        folders = [each for each in os.get_exec_path() if Path(each).is_absolute()]
        self.env = {HOME_VARIABLE: str(home.path), "PATH": os.pathsep.join(dict.fromkeys(folders))}
        if zone := os.environ.get("TZ"):
            self.env["TZ"] = zone
        digest = hashlib.sha256(os.fsencode(home.path)).hexdigest()[:8]
        self.name = "intentd" if is_usual(home) else f"intentd-{digest}"

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @property
    @abstractmethod
    def log_hint(self) -> str: ...

    @abstractmethod
    def definition(self) -> bytes: ...

    @abstractmethod
    def is_ours(self, definition: bytes) -> bool: ...

    @abstractmethod
    def command_in(self, definition: bytes) -> Command:
        """What a definition of ours runs."""

    def program(self) -> str | None:
        """The intentd, or the Python, that the installed service runs."""
        found = files.read(self.file)
        return next(iter(self.command_in(found)), None) if found and self.is_ours(found) else None

    def runs_this_intentd(self) -> bool:
        return self.program() == self.command[0]

    @abstractmethod
    def probe(self) -> Command:
        """A command that succeeds only if this user has such a supervisor."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def starting(self) -> list[Command]:
        """What loads the file, for this login and later ones, and starts the service afresh."""

    @abstractmethod
    def stopping(self) -> list[Command]: ...

    def unload(self) -> None:
        """Make way for `starting`."""
        return

    def forgetting(self) -> list[Command]:
        """What follows the removal of the file."""
        return []

    def lingering(self) -> list[Command]:
        """What lets the service outlast the user's last session."""
        raise ClientError(f"{self.title} ends a user's services at logout; leave out --linger.")

    def lingers(self) -> bool | None:
        """None if that cannot be had, or is not known."""
        return None


def run(command: Command) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
        )
    except FileNotFoundError:
        raise ClientError(f"`{command[0]}` is not on the PATH.") from None
    except subprocess.TimeoutExpired:
        raise ClientError(f"`{shlex.join(command)}` did not answer.") from None
    if done.returncode:
        said = one_line(done.stderr, 300).rstrip(".") or f"exit status {done.returncode}"
        raise ClientError(f"`{shlex.join(command)}` failed: {said}.")
    return done.stdout
