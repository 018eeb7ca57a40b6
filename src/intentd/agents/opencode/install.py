"""Where OpenCode reads its plugins. Ours registers the MCP server itself."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from intentd.agents import wiring
from intentd.install import files, launcher
from intentd.install.files import Change, LeftAlone
from intentd.install.launcher import Launcher
from intentd.install.record import Record
from intentd.install.site import Obstacle, Registered, Site, folder_from

_SETTINGS_LINE = re.compile(rb"^const INSTALLED = (\{.*\})", re.MULTILINE)


class OpenCode(Site):
    name, title, program, tested_version = "opencode", "OpenCode", "opencode", "1.19.5"

    @property
    def user_folder(self) -> Path:
        return (folder_from("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"

    @property
    def plugin_file(self) -> Path:
        folder = self.project / ".opencode" if self.project else self.user_folder
        return folder / "plugins" / f"{wiring.SERVER_NAME}.js"

    def additions(self, launcher: Launcher, record: Record) -> list[Change | None]:
        record.sites.add(self.key)
        before = files.read(self.plugin_file)
        if before is not None and not _command_in(before):
            cause = "it is a plugin that is not ours"
            raise LeftAlone(self.plugin_file, cause, "Rename or remove it, and try again.")
        after = wiring.opencode_plugin(list(launcher.command), launcher.env).encode()
        note = f"{'update' if before else 'add'} the plugin: {launcher.described()}"
        return [Change(self.plugin_file, before, after, [note])] if before != after else []

    def removals(self, record: Record) -> list[Change | None]:
        record.sites.discard(self.key)
        before = files.read(self.plugin_file)
        ours = _command_in(before)
        return [Change(self.plugin_file, before, None, ["remove the plugin"])] if ours else []

    def registered(self) -> Registered | None:
        command = _command_in(files.read(self.plugin_file))
        return Registered([command], ["--client", self.name]) if command else None

    def obstacles(self, folder: Path) -> Iterator[Obstacle]:
        if os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            yield Obstacle("OPENCODE_PURE is set, so no plugin loads", "Unset it.")


def _command_in(plugin: bytes | None) -> tuple[str, ...] | None:
    """The intentd that the plugin starts, if the plugin is ours."""
    line = _SETTINGS_LINE.search(plugin or b"")
    try:
        found = launcher.split(json.loads(line[1])["command"]) if line else None
    except (ValueError, KeyError, TypeError):
        return None
    return found[0] if found else None
