"""Descriptors as the log keeps them: without credentials, and with their warnings."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec

from intentd.kernel.state import StoredState
from intentd.protocol.facts import EventRedacted
from intentd.scanning.scan import scan
from intentd.scanning.schemas import Schema
from intentd.store import log
from intentd.store.entries import Entry
from intentd.subjects.gateway.descriptors import narrowed

Json = dict[str, Any]

# The key of the warnings that concern no single tool.
WHOLE = ""
_MOST_KEPT = 64


class Catalog:
    """An MCP server's `endpoint`, `instructions` and `tools`; or a host's `kinds`."""

    def __init__(self, descriptors: Json, warnings: dict[str, list[str]]) -> None:
        self.descriptors, self.warnings = descriptors, warnings
        self._schemas: dict[tuple[str, str], Schema] = {}

    @cached_property
    def tools(self) -> dict[str, Json]:
        if "kinds" not in self.descriptors:
            return dict(self.descriptors["tools"])
        kinds = self.descriptors["kinds"]
        return {kind: {"name": kind, "inputSchema": schema} for kind, schema in kinds.items()}

    @property
    def instructions(self) -> str | None:
        return self.descriptors.get("instructions") or self.descriptors.get("description")

    def only(self, names: Sequence[str]) -> Json:
        """What a pin of `names` covers. A host is held to its whole descriptor."""
        return (
            self.descriptors if "kinds" in self.descriptors else narrowed(self.descriptors, names)
        )

    def schema(self, tool: str, which: str) -> Schema | None:
        if (tool, which) not in self._schemas:
            if (declared := self.tools.get(tool, {}).get(which)) is None:
                return None
            self._schemas[tool, which] = Schema(declared)
        return self._schemas[tool, which]

    def warnings_of(self, tool: str, *, instructions_ok: bool = False) -> list[str]:
        found = list(scan(self.tools[tool], instructions_ok=instructions_ok).poison)
        for which in ("inputSchema", "outputSchema"):
            try:
                self.schema(tool, which)
            except ValueError as error:
                found.append(f"{which}: {error}; its calls will be refused")
        return found

    def to_content(self, **body: Any) -> str:
        """Only `body` is shown with the event, which keeps timelines short."""
        stored = {"body": body, "catalog": self.descriptors, "warnings": self.warnings}
        return msgspec.json.encode(stored).decode()


def survey(descriptors: Json) -> Catalog:
    """Slow: for a worker thread."""
    catalog = Catalog(scan(descriptors, poisoning=False).without_credentials, {})
    found = {tool: catalog.warnings_of(tool) for tool in catalog.tools}
    found[WHOLE] = list(scan({"instructions": catalog.instructions}).poison)
    catalog.warnings = {name: warnings for name, warnings in found.items() if warnings}
    return catalog


class Catalogs:
    def __init__(self) -> None:
        self._kept: dict[int, Catalog] = {}

    def of(self, state: StoredState, event_id: int | None) -> Catalog | None:
        """None too if that event has been redacted."""
        if event_id is None:
            return None
        if kept := self._kept.get(event_id):
            return kept
        if (content := log.require(state.db, event_id).content) is None:
            return None
        if len(self._kept) >= _MOST_KEPT:
            self._kept = {}
        stored = msgspec.json.decode(content)
        catalog = self._kept[event_id] = Catalog(stored["catalog"], stored["warnings"])
        return catalog

    def after_commit(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if entry.facts.KIND == EventRedacted.KIND:
                self._kept = {}
