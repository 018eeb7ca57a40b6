"""The Gemini CLI process above this one, and whether a person sits at it."""

import os
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from intentd.agents.window import processes

# Between Gemini CLI and what it starts there may be a shell or a launcher, but not a whole session.
_MOST_BETWEEN = 3


class Host(NamedTuple):
    pid: int
    options: frozenset[str]

    @property
    def serves_an_editor(self) -> bool:
        """Over ACP one process has many sessions, and it makes no callback for their turns."""
        return not self.options.isdisjoint(("--acp", "--experimental-acp"))

    def is_attended(self) -> bool:
        """Gemini CLI's own rule for opening a window."""
        if not self.options.isdisjoint(("-i", "--prompt-interactive")):
            return True
        is_ci = "true" in (os.environ.get("CI"), os.environ.get("GITHUB_ACTIONS"))
        has_prompt = not self.options.isdisjoint(("-p", "--prompt"))
        return not (is_ci or has_prompt) and processes.is_on_terminal(self.pid)


def find_host(*, through_shells: bool = False) -> Host | None:
    """The nearest one. Its parent is a launcher that looks the same, and only waits for it."""
    for pid in islice(processes.ancestors(), None if through_shells else _MOST_BETWEEN):
        program, *words = processes.arguments(pid) or [""]
        if Path(program).name.startswith(("node", "bun")):
            program = next((word for word in words if not word.startswith("-")), "")
        if Path(program).stem == "gemini" or "gemini-cli" in Path(program).parts:
            given = takewhile(lambda word: word != "--", words)
            return Host(pid, frozenset(word.partition("=")[0] for word in given))
    return None
