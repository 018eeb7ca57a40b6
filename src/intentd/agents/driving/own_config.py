"""Which edits a worker makes without asking."""

from pathlib import Path

from intentd.checkout_paths import CONFIG_PATHS


def is_plain_edit(path: str, folder: Path) -> bool:
    """Whether a path, with links resolved, is in the checkout and is no config of any kind."""
    try:
        inside = (folder / path).resolve().relative_to(folder.resolve())
    except (ValueError, OSError, RuntimeError):
        return False
    lowered = Path(inside.as_posix().casefold())  # on a Mac, `.GIT` is `.git`
    is_config = any(lowered.is_relative_to(each) for each in CONFIG_PATHS)
    return bool(inside.parts) and ".git" not in lowered.parts and not is_config
