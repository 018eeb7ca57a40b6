"""Having systemd or launchd run one home's broker."""

import hashlib
import os
import plistlib
import re
import shlex
import subprocess
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, NamedTuple
from xml.parsers.expat import ExpatError

from intentd.agents.config import files, launcher
from intentd.agents.config.client_config import folder_from
from intentd.agents.config.launcher import HOME_VARIABLE, is_usual, this_launcher
from intentd.client import ClientError
from intentd.client.daemon import STOP_SECONDS
from intentd.home import Home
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


_MARK = "# Written by `intentd service install`. Change it with `systemctl --user edit`."
_SYSTEMCTL = ["systemctl", "--user"]
_THROUGH_A_SHELL = ["/bin/sh", "-c", 'exec "$@"', "sh"]

# `intentd stop` ends the broker with status 0, which is no failure.
_UNIT = """\
{mark}
[Unit]
Description=intentd, the broker for coding agents
StartLimitIntervalSec=120
StartLimitBurst=10

[Service]
ExecStart={command}
{environment}
Restart=on-failure
RestartSec=2
RestartPreventExitStatus={lasting_fault}
SyslogIdentifier=intentd

[Install]
WantedBy=default.target
"""


class Systemd(Supervisor):
    title = "systemd"

    @property
    def _unit(self) -> str:
        return f"{self.name}.service"

    @property
    def file(self) -> Path:
        config = folder_from("XDG_CONFIG_HOME") or Path.home() / ".config"
        return config / "systemd" / "user" / self._unit

    @property
    def log_hint(self) -> str:
        return f"`journalctl --user -u {self._unit}`"

    def definition(self) -> bytes:
        command = self.command
        # systemd refuses or misreads these in a program's path, though not in an argument.
        if re.search(r"""["'\\$\x00-\x1f\x7f]""", command[0]):
            command = [*_THROUGH_A_SHELL, *command]
        settings = (_quoted(f"{name}={value}") for name, value in self.env.items())
        unit = _UNIT.format(
            mark=_MARK,
            command=" ".join(_quoted(word.replace("$", "$$")) for word in command),
            environment="\n".join(f"Environment={each}" for each in settings),
            lasting_fault=os.EX_CONFIG,
        )
        return unit.encode()

    def is_ours(self, definition: bytes) -> bool:
        return _MARK.encode() in definition

    def command_in(self, definition: bytes) -> Command:
        line = re.search(r"^ExecStart=(.*)", definition.decode(errors="replace"), re.MULTILINE)
        words = [*map(_unquoted, re.findall(r'"(?:\\.|[^"\\])*"|\S+', line[1] if line else ""))]
        return words[len(_THROUGH_A_SHELL) :] if words[:1] == _THROUGH_A_SHELL[:1] else words

    def probe(self) -> Command:
        return [*_SYSTEMCTL, "show", "--property=Version"]

    def state(self) -> State:
        shown = run([*_SYSTEMCTL, "show", "--property=UnitFileState,MainPID,Result", self._unit])
        found = dict(re.findall(r"^(\w+)=(.*)", shown, re.MULTILINE))
        pid = int(found.get("MainPID", 0)) or None
        failed = not pid and found.get("Result", "success") != "success"
        return State(found.get("UnitFileState") == "enabled", pid, failed)

    def starting(self) -> list[Command]:
        return [
            # By path, since systemd need not share this shell's XDG_CONFIG_HOME.
            [*_SYSTEMCTL, "enable", str(self.file)],
            [*_SYSTEMCTL, "daemon-reload"],
            [*_SYSTEMCTL, "restart", self._unit],
        ]

    def unload(self) -> None:
        # A unit that has hit its start limit refuses even a start by hand.
        if self.state().failed:
            run([*_SYSTEMCTL, "reset-failed", self._unit])

    def stopping(self) -> list[Command]:
        return [[*_SYSTEMCTL, "disable", "--now", self._unit]]

    def forgetting(self) -> list[Command]:
        return [[*_SYSTEMCTL, "daemon-reload"]]

    def lingering(self) -> list[Command]:
        return [["loginctl", "enable-linger", str(os.getuid())]]

    def lingers(self) -> bool | None:
        try:
            shown = run(["loginctl", "show-user", "--property=Linger", str(os.getuid())])
        except ClientError:
            return None
        return shown.strip() == "Linger=yes"


def _unquoted(word: str) -> str:
    def plain(found: re.Match[str]) -> str:
        return chr(int(found[1], 16)) if found[1] else found[0][1]

    return re.sub(r"\\x([0-9a-f]{2})|\\.|%%|\$\$", plain, word[1:-1] if word[0] == '"' else word)


def _quoted(word: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%")
    escaped = re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\x{ord(found[0]):02x}", escaped)
    return word if re.fullmatch(r"[\w/.:=-]+", word) else f'"{escaped}"'


class Launchd(Supervisor):
    title = "launchd"

    @property
    def _label(self) -> str:
        return f"local.{self.name}"

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    @property
    def _target(self) -> str:
        return f"{self._domain}/{self._label}"

    @property
    def file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"

    @property
    def log_hint(self) -> str:
        return str(self.home.server_log)

    def definition(self) -> bytes:
        agent = {
            "Label": self._label,
            # launchd would retry any other status for ever.
            "ProgramArguments": [*self.command, "--fault-status", "0"],
            "EnvironmentVariables": self.env,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            # Otherwise macOS throttles its CPU and disk, and every callback waits on it.
            "ProcessType": "Interactive",
            "StandardOutPath": str(self.home.server_log),
            "StandardErrorPath": str(self.home.server_log),
        }
        return plistlib.dumps(agent)

    def is_ours(self, definition: bytes) -> bool:
        try:
            found = launcher.split(plistlib.loads(definition)["ProgramArguments"])
        except (ValueError, ExpatError, KeyError, TypeError):
            return False
        return found is not None and found[1][:2] == ["service", "run"]

    def command_in(self, definition: bytes) -> Command:
        return list(plistlib.loads(definition)["ProgramArguments"])

    def probe(self) -> Command:
        return ["launchctl", "print", self._domain]

    def state(self) -> State:
        try:
            shown = run(["launchctl", "print", self._target])
        except ClientError:
            return State(enabled=False, pid=None, failed=False)
        pid = re.search(r"^\s*pid = (\d+)", shown, re.MULTILINE)
        failed = not pid and re.search(r"^\s*last exit code = [1-9]", shown, re.MULTILINE)
        return State(True, int(pid[1]) if pid else None, bool(failed))

    def starting(self) -> list[Command]:
        return [
            ["launchctl", "enable", self._target],
            ["launchctl", "bootstrap", self._domain, str(self.file)],
        ]

    def stopping(self) -> list[Command]:
        return [["launchctl", "bootout", self._target]] if self.state().enabled else []

    def unload(self) -> None:
        for command in self.stopping():
            run(command)
        # `bootout` can return while the agent is still ending, and `bootstrap` would then fail.
        deadline = time.monotonic() + STOP_SECONDS
        while self.state().enabled and time.monotonic() < deadline:
            time.sleep(0.1)
