"""The title of a relayed permission prompt."""

import json
from typing import Any

TITLE_WIDTH = 200

_GIST_KEYS = ("command", "file_path", "filePath", "url")


def whole_title(tool: str, tool_input: dict[str, Any]) -> str:
    """Such as `Bash: make test`, before it is put on one line and cut to `TITLE_WIDTH`."""
    named = (tool_input.get(key) for key in _GIST_KEYS)
    gist = next((each for each in named if isinstance(each, str)), None)
    return f"{tool}: {gist or json.dumps(tool_input, ensure_ascii=False)}"
