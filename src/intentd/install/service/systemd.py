"""The broker as a systemd user unit."""

import os
import re
from pathlib import Path

from intentd.client import ClientError
from intentd.install.service.supervisor import Command, State, Supervisor, run
from intentd.install.site import folder_from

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
