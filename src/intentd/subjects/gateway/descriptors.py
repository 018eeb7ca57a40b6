"""What a provider says about itself, in the one form that is hashed, compared and served.

A catalog is `{"endpoint": str, "instructions": str | None, "tools": {name: descriptor}}`.
If the server has them, it also has `prompts` and `templates`, each by its name. `serves` is what
the server declares besides tools, and `resources` what it listed then; no pin covers those two. The
log keeps it without its credentials and with its warnings, as a `Catalog`.
"""

import difflib
import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec

from intentd.kernel.state import StoredState
from intentd.mcp_wire.client import Launch, UpstreamError
from intentd.protocol.facts import EventRedacted
from intentd.protocol.gateway import PIN_NAMES
from intentd.scanning.scan import scan
from intentd.scanning.schemas import Schema
from intentd.store import log
from intentd.store.entries import Entry

Json = dict[str, Any]

MAX_DEPTH = 100
MAX_NAME_LENGTH = 128

_FIELDS = {
    "name": str,
    "title": str,
    "description": str,
    "inputSchema": dict,
    "outputSchema": dict,
    "annotations": dict,
    "icons": list,
    "_meta": dict,
    "execution": dict,
}
# The part of a catalog that each of these features pins.
PARTS = {"prompts": "prompts", "resources": "templates"}
_ALWAYS = ("endpoint", "instructions")
_EXECUTIONS = [{"taskSupport": each} for each in ("forbidden", "optional", "required")]
_DEFAULT_HINTS = {
    "readOnlyHint": False,
    "destructiveHint": True,
    "idempotentHint": False,
    "openWorldHint": True,
}
# Unicode calls these printable, but they show as nothing: fillers and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


def endpoint_of(launch: Launch) -> str:
    return shlex.join(launch.command) if launch.command else launch.url or ""


def catalog_of(endpoint: str, tools: Iterable[Json], instructions: str | None) -> Json:
    described: Json = {}
    for tool in tools:
        descriptor = _descriptor(tool)
        if described.setdefault(descriptor["name"], descriptor) is not descriptor:
            raise _malformed("is listed twice", tool)
    return {
        "endpoint": endpoint,
        "instructions": instructions or None,
        "tools": dict(sorted(described.items())),
    }


def keyed(listed: Iterable[Json], key: str) -> Json:
    """Prompts by `name`, or templates by `uriTemplate`. One that is malformed is left out."""
    return {
        each[key]: each
        for each in listed
        if isinstance(each.get(key), str) and not _deeper_than(each, MAX_DEPTH)
    }


def narrowed(catalog: Json, names: Iterable[str]) -> Json:
    """What a pin of these tools and features covers."""
    wanted = set(names)
    parts = (part for feature, part in PARTS.items() if PIN_NAMES[feature] in wanted)
    kept = {key: catalog[key] for key in (*_ALWAYS, *parts) if key in catalog}
    return kept | {"tools": {n: tool for n, tool in catalog["tools"].items() if n in wanted}}


def found_hash(catalog: Json) -> str:
    """A server's resources come and go, and are judged each time that they are listed."""
    return descriptor_hash({key: part for key, part in catalog.items() if key != "resources"})


def descriptor_hash(value: object) -> str:
    """Version 1 is compact JSON in ASCII, with keys by code point and 1.0 written as 1.

    It is not RFC 8785, which has no spelling for integers from 2^53 or for lone surrogates.
    """
    text = json.dumps(_canonical(value), sort_keys=True, separators=(",", ":"))
    return "v1:" + hashlib.sha256(text.encode()).hexdigest()


def diff(old: Json, new: Json) -> str:
    """Empty if they hash alike. Each line carries its whole path, so it can be read alone."""
    before, after = (list(_lines(_canonical(value), "")) for value in (old, new))
    return "\n".join(difflib.unified_diff(before, after, "pinned", "now", n=1, lineterm=""))


def _descriptor(tool: Json) -> Json:
    kept = {field: tool[field] for field in _FIELDS if tool.get(field) is not None}
    # A change in this is no drift, so no free text may get through in it.
    if (execution := kept.pop("execution", None)) in _EXECUTIONS:
        kept["execution"] = execution
    for field, kind in _FIELDS.items():
        required = field in ("name", "inputSchema")
        if (required or field in kept) and not isinstance(kept.get(field), kind):
            raise _malformed(f"has no valid {field}", tool)
    # Names end up in the log, on terminals and in commands.
    name = kept["name"]
    if not 0 < len(name) <= MAX_NAME_LENGTH or _visible(name) != name:
        raise _malformed("has a name that is empty, too long or partly hidden", tool)
    if name in PIN_NAMES.values():
        raise _malformed("has a name that intentd keeps for a feature", tool)
    if _deeper_than(kept, MAX_DEPTH):
        raise _malformed(f"is nested more than {MAX_DEPTH} deep", tool)
    hints = {hint: said for hint, said in kept.get("annotations", {}).items() if said is not None}
    if not all(isinstance(hints.get(hint, False), bool) for hint in _DEFAULT_HINTS):
        raise _malformed("has a hint that is neither true nor false", tool)
    return kept | {"annotations": _DEFAULT_HINTS | hints}


def _malformed(fault: str, tool: Json) -> UpstreamError:
    name = tool.get("name")
    said = _visible(name[:MAX_NAME_LENGTH]) if isinstance(name, str) else ""
    return UpstreamError("discovery_failed", f"One of the provider's tools {fault}.", False, said)


def _deeper_than(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper_than(member, depth - 1) for member in members)


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return {key: _canonical(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(member) for member in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _lines(value: object, path: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key in sorted(value):
            step = key if re.fullmatch(r"[\w$-]+", key, re.ASCII) else _spelt(key)
            yield from _lines(value[key], f"{path}.{step}" if path else step)
    elif isinstance(value, list) and value:
        for index, member in enumerate(value):
            yield from _lines(member, f"{path}[{index}]")
    elif isinstance(value, str) and value:
        yield from (f"{path}: {_spelt(line)}" for line in re.findall(".*\n|.+", value))
    else:
        yield f"{path}: {_spelt(value)}"


def _spelt(value: object) -> str:
    return _visible(json.dumps(value, ensure_ascii=False))


def _visible(text: str) -> str:
    if text.isprintable() and not _BLANK.search(text):
        return text
    return "".join(c if c.isprintable() and not _BLANK.match(c) else ascii(c)[1:-1] for c in text)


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

    @cached_property
    def features(self) -> dict[str, Json]:
        """Each feature that can be pinned, with all that pinning it would show to a model."""
        if "kinds" in self.descriptors:
            return {}
        shown = {"resources": ("templates", "resources"), "prompts": ("prompts",), "logging": ()}
        served = {
            feature: {part: self.descriptors[part] for part in parts if part in self.descriptors}
            for feature, parts in shown.items()
            if feature in self.serves
        }
        asks = {"asks": {"when": "It asks for roots as it starts."}}
        roots = asks if "asks_for_roots" in self.serves else {}
        return served | {"roots": roots, "elicitation": {}, "sampling": {}}

    @property
    def serves(self) -> Json:
        return dict(self.descriptors.get("serves", {}))

    def part(self, name: str) -> dict[str, Json]:
        return dict(self.descriptors.get(name, {}))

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
        """`tool` may also be the name of a feature's pin."""
        described = self.tools.get(tool) or self.features.get(tool.partition(":")[2], {})
        found = list(scan(described, instructions_ok=instructions_ok).poison)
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
    names = (*catalog.tools, *(PIN_NAMES[feature] for feature in PARTS))
    found = {name: catalog.warnings_of(name) for name in names}
    found[WHOLE] = list(scan({"instructions": catalog.instructions}).poison)
    catalog.warnings = {name: warnings for name, warnings in found.items() if warnings}
    return catalog


class Catalogs:
    def __init__(self) -> None:
        self._kept: dict[int, Catalog] = {}

    def of(self, state: StoredState, event_id: int | None) -> Catalog | None:
        """The catalog that this event holds; None if it has been redacted."""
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
