"""The way from a bridge or a gate to its Gemini CLI window. It cannot wake the window."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from intentd.agents.gemini import CLIENT, transcript
from intentd.agents.gemini.host import find_host
from intentd.agents.window.link import SingleLink, WindowLink, WindowLinks
from intentd.agents.window.records import Window


class GeminiLink(WindowLink):
    def __init__(self, pid: int) -> None:
        super().__init__(CLIENT.name, pid)
        self._transcript, self._read_through, self._cancelled_at = "", 0, 0.0

    def is_subagent(
        self, window: Window, meta: Mapping[str, Any], arguments: dict[str, Any]
    ) -> bool:
        return bool(window.subagents)

    def idle_since(self) -> float | None:
        if (window := self.window()) is None:
            return None
        if window.transcript != self._transcript:
            self._transcript, self._read_through = window.transcript, window.read_through
        news = transcript.Stretch(self._transcript, self._read_through)
        self._read_through = news.end
        self._cancelled_at = max(self._cancelled_at, news.cancelled_at())
        return self._cancelled_at or None


def find_links() -> WindowLinks | None:
    """Without our callbacks no window is ever announced, so it is like any other MCP client."""
    host = find_host()
    if host is None or host.serves_an_editor or not _has_callbacks():
        return None
    return SingleLink(GeminiLink(host.pid))


def _has_callbacks() -> bool:
    """A search of the text, since reading the settings properly would slow every start."""
    folders = (os.environ.get("GEMINI_CLI_HOME") or Path.home(), Path.cwd())
    paths = (Path(folder, ".gemini", "settings.json") for folder in folders)
    ours = f" callback {CLIENT.name}".encode()
    return any(os.access(path, os.R_OK) and ours in path.read_bytes() for path in paths)
