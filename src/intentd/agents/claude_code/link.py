"""Waking Claude Code through its inbox socket."""

import json
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from intentd.agents.claude_code import CLIENT, callbacks
from intentd.agents.claude_code.session_files import status_of
from intentd.agents.window import processes
from intentd.agents.window.callback import identifier, text
from intentd.agents.window.link import SingleLink, WindowLink, WindowLinks, standalone
from intentd.agents.window.records import Window

_SEND_SECONDS = 5


class ClaudeCodeLink(WindowLink):
    def __init__(self, pid: int, inbox: str | None) -> None:
        super().__init__(CLIENT.name, pid)
        self._inbox = inbox

    def call_id(self, meta: Mapping[str, Any]) -> str:
        return identifier(dict(meta), "claudecode/toolUseId")

    def call_back(self, event: dict[str, Any], meta: Mapping[str, Any]) -> dict[str, Any] | None:
        if event.get("hook_event_name") not in tuple(CLIENT.bridge_events):
            return None
        with suppress(ValueError, RecursionError):  # Claude Code sends every field as text
            event = event | {"tool_input": json.loads(text(event, "tool_input"))}
        return callbacks.answer_for(self.pid, event, self._news)

    def can_wake(self, window: Window) -> bool:
        return window.attended and self._inbox is not None

    def wake(self, window: Window, notice: str) -> None:
        lines = (
            {"type": "auth", "token": os.environ.get("CLAUDE_CODE_MESSAGING_TOKEN", "")},
            {"type": "user", "message": {"role": "user", "content": notice}},
        )
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_SEND_SECONDS)
            connection.connect(self._inbox or "")
            connection.sendall("".join(json.dumps(each) + "\n" for each in lines).encode())

    def idle_since(self) -> float | None:
        status = status_of(self.pid)
        return status.since if status.word == "idle" else None

    def _session(self, meta: Mapping[str, Any]) -> str:
        return os.environ.get("CLAUDE_CODE_SESSION_ID", "")

    def _is_attended(self) -> bool:
        headless = {"-p", "--print"} & set(processes.arguments(self.pid))
        return self._inbox is not None and not headless


def find_links() -> WindowLinks:
    inbox = os.environ.get("CLAUDE_CODE_MESSAGING_SOCKET", "")
    owner = Path(inbox).stem
    # A window gives CLAUDE_PID to its shell and not to its servers. With it, the socket was
    # inherited through that shell, and is not this bridge's to write to.
    inherited = owner == os.environ.get("CLAUDE_PID")
    if owner.isdecimal() and not inherited and int(owner) in processes.ancestors():
        return SingleLink(ClaudeCodeLink(int(owner), inbox))
    if "CLAUDE_CODE_SESSION_ID" in os.environ and str(os.getppid()) != os.environ.get("CLAUDE_PID"):
        return SingleLink(ClaudeCodeLink(os.getppid(), None))
    return standalone(CLIENT.name)
