"""What a relayed permission prompt is about, in any client's words."""

from __future__ import annotations

import json

TYPE_CHECKING = False  # callbacks load this, and `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

TITLE_WIDTH = 200

# The names that clients give these tools, in lower case.
SHELL_TOOLS = ("bash", "shell", "run_shell_command")
EDIT_TOOLS = ("edit", "multiedit", "notebookedit", "write", "write_file", "replace", "apply_patch")
# Where a shell tool's input says in which folder it runs.
FOLDER_KEYS = ("cwd", "workdir", "dir_path")

_GIST_KEYS = ("command", "file_path", "filePath", "url")
_PATH_KEYS = ("file_path", "filePath", "filepath", "notebook_path", "path", "move_path", "paths")
_PATCH_HEADINGS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")


def whole_title(tool: str, tool_input: dict[str, Any]) -> str:
    """Such as `Bash: make test`, before it is put on one line and cut to `TITLE_WIDTH`."""
    named = (tool_input.get(key) for key in _GIST_KEYS)
    gist = next((each for each in named if isinstance(each, str)), None)
    return f"{tool}: {gist or json.dumps(tool_input, ensure_ascii=False)}"


def patched_paths(patch: str) -> list[str]:
    return [
        line.removeprefix(heading).strip()
        for line in map(str.lstrip, patch.split("\n"))
        for heading in _PATCH_HEADINGS
        if line.startswith(heading)
    ]


def edited_paths(given: Any) -> list[str]:
    """Every path that an edit tool's input names, as it is written there."""
    if isinstance(given, list):
        return [path for each in given for path in edited_paths(each)]
    found: list[str] = []
    for key, value in given.items() if isinstance(given, dict) else ():
        if key in _PATH_KEYS and value:
            found += map(str, value if isinstance(value, list) else [value])
        elif key in ("command", "patch", "patchText") and isinstance(value, str):
            found += patched_paths(value)
        else:
            found += edited_paths(value)
    return found
