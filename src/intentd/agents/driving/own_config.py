"""The files in a folder from which a client takes code to run, or its permissions."""

from pathlib import Path

CONFIG_PATHS = (
    *(".claude", ".mcp.json", ".codex", ".opencode", "opencode.json", "opencode.jsonc"),
    *(".gemini", ".env", "bunfig.toml", ".cursor", ".qwen", ".kiro", ".goose", ".github/hooks"),
)


def is_plain_edit(path: str, folder: Path) -> bool:
    """Whether a path, with links resolved, is in the checkout and is no config of any kind."""
    try:
        inside = (folder / path).resolve().relative_to(folder.resolve())
    except (ValueError, OSError, RuntimeError):
        return False
    lowered = Path(inside.as_posix().casefold())  # on a Mac, `.GIT` is `.git`
    is_config = any(lowered.is_relative_to(each) for each in CONFIG_PATHS)
    return bool(inside.parts) and ".git" not in lowered.parts and not is_config
