"""The broker as a launchd agent."""

import os
import plistlib
import re
import time
from pathlib import Path
from xml.parsers.expat import ExpatError

from intentd.client import ClientError
from intentd.client.daemon import STOP_SECONDS
from intentd.install import launcher
from intentd.install.service.supervisor import Command, State, Supervisor, run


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
