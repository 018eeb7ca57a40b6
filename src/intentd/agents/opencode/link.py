"""Waking OpenCode through its plugin."""

import os
import socket
from collections.abc import Mapping
from typing import Any

from intentd.agents.opencode import CLIENT
from intentd.agents.window import processes
from intentd.agents.window.link import SingleLink, WakeFailed, WindowLink, WindowLinks, standalone
from intentd.agents.window.records import Window

_ANSWER_SECONDS = 30


class OpenCodeLink(WindowLink):
    def is_subagent(
        self, window: Window, meta: Mapping[str, Any], arguments: dict[str, Any]
    ) -> bool:
        """OpenCode names no session in a call, so the plugin adds this argument."""
        return bool(arguments.pop("intentd_aside", False))

    def can_wake(self, window: Window) -> bool:
        return window.attended and bool(window.inbox)

    def wake(self, window: Window, notice: str) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_ANSWER_SECONDS)
            connection.connect(window.inbox)
            connection.sendall(f"{notice}\n".encode())
            if connection.recv(16) != b"ok\n":
                raise WakeFailed("OpenCode did not take the prompt")


def find_links() -> WindowLinks:
    # The plugin gives this to its own servers alone, so nothing in the window's shell has it.
    identifier = os.environ.get("INTENTD_OPENCODE_BRIDGE", "")
    owner = identifier.partition("-")[0]
    if owner.isdecimal() and int(owner) in processes.ancestors():
        return SingleLink(OpenCodeLink(CLIENT.name, int(owner), identifier))
    return standalone(CLIENT.name)
