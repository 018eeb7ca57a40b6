"""Declaring a tool: its arguments' type gives both its validation and its schema."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec

from intentd.client import Client

Schema = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])

_KEPT_KEYWORDS = ("type", "enum", "description", "required")
# In every other number of our tools, 0 is the default or is not allowed.
_ZERO_COUNTS = ("percent",)


class Result(NamedTuple):
    """`shown_through` is the last inbox item in `text`. Or `text` `tells_of` a single one."""

    text: str
    shown_through: int | None = None
    tells_of: int | None = None


class Tool(NamedTuple):
    name: str
    description: str
    arguments: type[msgspec.Struct]
    run: Callable[[Client, Any], str | Result]
    read_only: bool

    def schema(self) -> Schema:
        return schema_of(self.arguments)


@cache
def schema_of(shape: type[msgspec.Struct]) -> Schema:
    (root,), definitions = msgspec.json.schema_components([shape], ref_template="{name}")
    return _compact(root, definitions)


class Tools(list[Tool]):
    def add(self, *, read_only: bool = False) -> Callable[[F], F]:
        def declare(run: F) -> F:
            description = " ".join((inspect.getdoc(run) or "").split())
            self.append(
                Tool(run.__name__, description, get_type_hints(run)["given"], run, read_only)
            )
            return run

        return declare


def as_meant(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Models fill in what they mean to leave out, and write one string for a list of one."""
    meant = {}
    for name, given in arguments.items():
        wanted, value = schema.get("properties", {}).get(name, {}), given
        kind = wanted.get("type")
        # An object with no declared properties is an outside tool's arguments, which stay whole.
        if isinstance(value, dict) and (kind != "object" or "properties" in wanted):
            value = as_meant(value, wanted)
        elif isinstance(value, list):
            value = [each for each in value if not _is_blank(each)]
        is_needed = name in schema.get("required", ()) and value is not None
        zero_counts = kind == "boolean" or name in _ZERO_COUNTS
        is_zero = value == 0 or (value == "0" and kind in ("number", "integer"))
        if is_needed or not (_is_blank(value) or (is_zero and not zero_counts)):
            meant[name] = [value] if kind == "array" and isinstance(value, str) else value
    return meant


def _is_blank(value: Any) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and not value.strip())


def _compact(schema: Schema, definitions: Schema) -> Schema:
    """The whole list is in every prompt, so a schema shows one good way to write each argument.

    The broker checks bounds, and accepts the other ways too.
    """
    if "$ref" in schema:
        named = {k: v for k, v in definitions[schema["$ref"]].items() if k != "description"}
        schema = named | {k: v for k, v in schema.items() if k != "$ref"}
    if "anyOf" in schema:
        first = next(option for option in schema["anyOf"] if option.get("type") != "null")
        return _compact(first, definitions) | {
            k: schema[k] for k in ("description",) if k in schema
        }
    compact = {keyword: schema[keyword] for keyword in _KEPT_KEYWORDS if schema.get(keyword)}
    if "enum" in compact:
        compact["type"] = "string"
    if "items" in schema:
        compact["items"] = _compact(schema["items"], definitions)
    if "properties" in schema:
        compact["properties"] = {
            name: _compact(each, definitions)
            for name, each in schema["properties"].items()
            if not each.get("hidden")
        }
    return compact
