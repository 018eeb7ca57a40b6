"""Where Claude Code reads its servers, callbacks and permissions."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from intentd.agents.claude_code.settings import MANAGED_SETTINGS
from intentd.install import callback_entries, files, server_entry
from intentd.install.document import SERVER, Document, Keys
from intentd.install.files import Change
from intentd.install.launcher import Launcher
from intentd.install.record import Record
from intentd.install.site import Obstacle, Registered, Site, folder_from, registered_in

_LOCK_WAIT_SECONDS = 5
_ABANDONED_LOCK_SECONDS = 10

_SERVERS = "mcpServers"
_ALL_OUR_TOOLS = f"mcp__{SERVER}"


class ClaudeCode(Site):
    name, title, program, tested_version = "claude-code", "Claude Code", "claude", "2.1.358"

    @property
    def user_folder(self) -> Path:
        return folder_from("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"

    @property
    def state_file(self) -> Path:
        return (folder_from("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"

    def _open(self, record: Record | None = None) -> tuple[Document, Document]:
        if self.project:
            # The local settings, since a path on this machine is of no use to a team.
            paths = self.project / ".mcp.json", self.project / ".claude" / "settings.local.json"
        else:
            paths = self.state_file, self.user_folder / "settings.json"
        return Document(paths[0], record), Document(paths[1], record)

    def _listings(self) -> list[tuple[Keys, str]]:
        approval = [(("enabledMcpjsonServers",), SERVER)] if self.project else []
        return [(("permissions", "allow"), _ALL_OUR_TOOLS), *approval]

    def additions(self, launcher: Launcher, record: Record) -> list[Change | None]:
        record.sites.add(self.key)
        servers, settings = self._open(record)
        defaults = {"type": "stdio", "alwaysLoad": True}
        server_entry.put(servers, _SERVERS, launcher, self.name, defaults)
        wanted = callback_entries.for_client(self.name, launcher)
        callback_entries.put(settings, wanted, keep_positions=False)
        for keys, word in self._listings():
            listed = settings.find(keys, list) or settings.make(keys, list)
            if word not in listed:
                listed.append(word)
                settings.notes.append(f"add {word} to {'.'.join(keys)}")
        return [servers.change(), settings.change()]

    def removals(self, record: Record) -> list[Change | None]:
        record.sites.discard(self.key)
        servers, settings = self._open(record)
        server_entry.remove(servers, _SERVERS)
        callback_entries.put(settings, {}, keep_positions=False)
        for keys, word in [] if server_entry.is_foreign(servers, _SERVERS) else self._listings():
            if word in (listed := settings.find(keys, list) or []):
                listed.remove(word)
                settings.prune(keys)
                settings.notes.append(f"remove {word} from {'.'.join(keys)}")
        return [servers.change(), settings.change()]

    def registered(self) -> Registered | None:
        servers, settings = self._open()
        return registered_in(servers, _SERVERS, settings)

    @contextmanager
    def excluding_client(self) -> Iterator[None]:
        # Open windows rewrite the state file all the time, each while it holds this folder.
        lock = self.state_file.with_suffix(".json.lock")
        held = not self.project and _take(lock)
        try:
            yield
        finally:
            if held:
                files.remove_if_empty(lock)

    def confirmations(self) -> list[str]:
        trust = ["Trust this folder when Claude Code asks."] if self.project else []
        return [*trust, *super().confirmations()]

    def obstacles(self, folder: Path) -> Iterator[Obstacle]:
        # From the weakest to the strongest.
        paths = [
            self.user_folder / "settings.json",
            folder / ".claude" / "settings.json",
            folder / ".claude" / "settings.local.json",
            *MANAGED_SETTINGS,
        ]
        layers = [Document(path) for path in paths]
        yield from _switches(layers)
        for layer in layers:
            yield from _rules(layer)
            if self.project and SERVER in (layer.find(("disabledMcpjsonServers",), list) or []):
                yield Obstacle(f"{layer.path} has {SERVER} in disabledMcpjsonServers", "Remove it.")
        yield from self._project_state(folder)

    def _project_state(self, folder: Path) -> Iterator[Obstacle]:
        state = Document(self.state_file)
        here = ("projects", str(folder))
        if SERVER in (state.find((*here, "disabledMcpServers"), list) or []):
            yield Obstacle(f"our server is disabled for {folder}", "Enable it with /mcp there.")
        local = (state.find((*here, _SERVERS), dict) or {}).get(SERVER)
        shared = server_entry.find(Document(folder / ".mcp.json"), _SERVERS)
        for entry, scope in ((local, "local"), (shared, "project")):
            if entry is not None and not server_entry.ours(entry):
                yield Obstacle(
                    f"another server called {SERVER} hides ours in {folder}",
                    f"Rename it, or run `claude mcp remove --scope {scope} {SERVER}` there.",
                )


def _take(lock: Path) -> bool:
    """False if nobody can be holding it, though we do not either."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            lock.mkdir()
            return True
        except FileExistsError:
            with suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime > _ABANDONED_LOCK_SECONDS:
                    return False
            time.sleep(0.02)
        except OSError:
            return False
    raise files.ChangedMeanwhile(lock.with_suffix(""))


def _switches(layers: list[Document]) -> Iterator[Obstacle]:
    for key, harmful, effect in (
        ("disableAllHooks", (True,), "no callback runs"),
        ("allowManagedHooksOnly", (True,), "our callbacks do not run"),
        ("crossSessionInbound", ("hold", "refuse"), "an idle window is not woken"),
    ):
        deciding = next((layer for layer in reversed(layers) if key in layer.value), None)
        if deciding and deciding.value[key] in harmful:
            yield Obstacle(f"{deciding.path} sets {key}, so {effect}", "Remove that setting.")


def _rules(layer: Document) -> Iterator[Obstacle]:
    for kind, effect in (("deny", "are refused"), ("ask", "wait for a prompt")):
        for rule in map(str, layer.find(("permissions", kind), list) or []):
            if rule.startswith(f"{_ALL_OUR_TOOLS}__") or fnmatchcase(_ALL_OUR_TOOLS, rule):
                cause = f"{layer.path} has {rule} in permissions.{kind}, so our tools {effect}"
                yield Obstacle(cause, "Remove that rule.")
    ours = {"serverName": SERVER}
    if ours in (layer.find(("deniedMcpServers",), list) or []):
        yield Obstacle(f"{layer.path} has {SERVER} in deniedMcpServers", "Have it removed.")
    allowed = layer.find(("allowedMcpServers",), list)
    # A list that goes by command may well allow us.
    if allowed is not None and ours not in allowed and "serverCommand" not in str(allowed):
        yield Obstacle(f"{layer.path} leaves {SERVER} out of allowedMcpServers", "Have it added.")
