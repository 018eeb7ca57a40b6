"""Where Codex reads its servers and callbacks."""

from collections.abc import Iterator
from pathlib import Path

from intentd.agents import wiring
from intentd.install import callback_entries, server_entry
from intentd.install.document import SERVER, TOML_SERVERS, Document
from intentd.install.files import Change
from intentd.install.launcher import Launcher
from intentd.install.record import Record
from intentd.install.site import Obstacle, Registered, Site, folder_from, registered_in

TRUST_CALLBACKS = 'Open Codex and, at "Hooks need review", trust the intentd entries.'
TRUST_FOLDER = "Trust this folder when Codex asks."


class Codex(Site):
    name, title, program, tested_version = "codex", "Codex", "codex", "0.177.3"

    @property
    def user_folder(self) -> Path:
        return folder_from("CODEX_HOME") or Path.home() / ".codex"

    @property
    def callbacks_file(self) -> Path:
        return (self.project / ".codex" if self.project else self.user_folder) / "hooks.json"

    def _open(self, record: Record | None = None) -> tuple[Document, Document]:
        config = self.callbacks_file.with_name("config.toml")
        return Document(config, record), Document(self.callbacks_file, record)

    def additions(self, launcher: Launcher, record: Record) -> list[Change | None]:
        record.sites.add(self.key)
        config, callbacks = self._open(record)
        defaults = {
            "env_vars": list(wiring.CODEX_ENV_VARS),
            "default_tools_approval_mode": "approve",
        }
        server_entry.put(config, TOML_SERVERS, launcher, self.name, defaults)
        wanted = callback_entries.for_client(self.name, launcher)
        callback_entries.put(callbacks, wanted, keep_positions=True)
        return [config.change(), callbacks.change()]

    def removals(self, record: Record) -> list[Change | None]:
        record.sites.discard(self.key)
        config, callbacks = self._open(record)
        server_entry.remove(config, TOML_SERVERS)
        callback_entries.put(callbacks, {}, keep_positions=True)
        return [config.change(), callbacks.change()]

    def registered(self) -> Registered | None:
        config, callbacks = self._open()
        return registered_in(config, TOML_SERVERS, callbacks)

    def confirmations(self) -> list[str]:
        trust = f"{TRUST_CALLBACKS} Until then it skips them."
        return [*[TRUST_FOLDER] * bool(self.project), trust, *super().confirmations()]

    def obstacles(self, folder: Path) -> Iterator[Obstacle]:
        if Document(self.callbacks_file).has_bom:
            cause = f"{self.callbacks_file} starts with a byte order mark, so Codex ignores it"
            yield Obstacle(cause, "Save it as UTF-8 without one.")
        # The project's layer is the stronger.
        layers = [Document(base / "config.toml") for base in (folder / ".codex", self.user_folder)]
        ours = (TOML_SERVERS, SERVER)
        for table, key, is_harmful, effect in (
            (("features",), "hooks", _is_false, "no callback runs"),
            (ours, "enabled", _is_false, "our tools are not offered"),
            (ours, "disabled_tools", bool, "some of our tools are not offered"),
            (ours, "enabled_tools", lambda _: True, "only those of our tools are offered"),
        ):
            for layer in layers:
                if key in (found := layer.find(table, dict) or {}):
                    if is_harmful(found[key]):
                        cause = f"{layer.path} sets {'.'.join(table)}.{key}, so {effect}"
                        yield Obstacle(cause, "Remove that setting.")
                    break


def _is_false(value: object) -> bool:
    return value is False
