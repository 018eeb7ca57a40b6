"""Undoing what OpenCode writes by itself in a project that has config for it.

Those writes would count as the task's changes, and as config that a person must agree to.
"""

import shutil
from contextlib import suppress
from pathlib import Path

# It adds a `$schema` key to each of these that has none.
_SETTINGS = [
    f"{folder}opencode.{kind}" for folder in ("", ".opencode/") for kind in ("json", "jsonc")
]
# It installs the package for writing plugins in `.opencode`.
_PACKAGE_FILES = (".gitignore", "package.json", "package-lock.json", "bun.lock")


class OwnFiles:
    """Make it before OpenCode starts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._package = self._folder / ".opencode"
        names = (*_SETTINGS, *(f".opencode/{name}" for name in _PACKAGE_FILES))
        paths = [self._folder / name for name in names]
        self._before = {path: path.read_bytes() for path in paths if self._is_plain_file(path)}
        self._had_modules = (self._package / "node_modules").exists()

    def restore_settings(self) -> None:
        """Call this before the first turn, when no change can be the agent's."""
        for path, content in self._before.items():
            is_setting = path.name not in _PACKAGE_FILES
            if is_setting and self._is_plain_file(path) and path.read_bytes() != content:
                path.write_bytes(content)

    def remove_package(self) -> None:
        """Only what was not there before, and what OpenCode tells git to ignore."""
        if self._package.is_symlink():
            return
        if not self._had_modules:
            shutil.rmtree(self._package / "node_modules", ignore_errors=True)
        for path in (self._package / name for name in _PACKAGE_FILES):
            if path not in self._before and self._is_plain_file(path):
                with suppress(OSError):
                    path.unlink()

    def _is_plain_file(self, path: Path) -> bool:
        return path.is_file() and path.resolve() == path
