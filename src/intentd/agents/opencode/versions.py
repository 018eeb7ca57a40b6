"""Which OpenCode a program is. Versions 1 and 2 have one name, and take different options."""

import re
from pathlib import Path

from intentd.agents.config import programs


def major_version(program: str) -> int | None:
    """None if the program does not say."""
    try:
        with programs.started([program, "--version"], Path("/")) as opencode:
            found = re.search(rb"(\d+)\.\d+\.\d+", opencode.output())
    except programs.Misbehaved:
        return None
    return int(found[1]) if found else None
