"""What Claude Code says of itself in `sessions/<pid>.json`.

The file is not documented, so it only makes things prompt: nothing depends on it alone.
"""

import json
import os
from pathlib import Path
from typing import NamedTuple


class Status(NamedTuple):
    """`word` is idle, busy or waiting."""

    word: str = ""
    since: float = 0.0


def status_of(pid: int) -> Status:
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    path = folder / "sessions" / f"{pid}.json"
    try:
        return Status(str(json.loads(path.read_bytes())["status"]), path.stat().st_mtime)
    except (OSError, ValueError, KeyError, TypeError):
        return Status()
