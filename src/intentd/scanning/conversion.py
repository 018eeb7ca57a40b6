"""Models often send `"1"` where a schema wants the number 1. This puts that right, and no more."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

Steps = tuple[str | int, ...]

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]{1,30})?(?:[eE][+-]?[0-9]{1,3})?")
_MOST_STEPS = 100_000


class Conversion:
    def __init__(self, schema: Any) -> None:
        self._root = schema
        self._steps_left = _MOST_STEPS
        self.places: list[Steps] = []

    def of(self, value: Any, schemas: list[Any] | None = None, at: Steps = ()) -> Any:
        """Raises ValueError for a schema that goes on without end."""
        options = [x for each in schemas or [self._root] for x in self._options(each, 0)]
        if isinstance(value, dict):
            return {
                key: self._within(each, options, (*at, key), _of_property)
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [
                self._within(each, options, (*at, index), _of_item)
                for index, each in enumerate(value)
            ]
        wanted = {kind for each in options for kind in _types(each)}
        if not isinstance(value, str) or "string" in wanted:
            return value
        if (spelt := _spelt(value, wanted)) is None:
            return value
        self.places.append(at)
        return spelt

    def _within(
        self, value: Any, options: list[Any], at: Steps, part: Callable[[Any, Any], Any]
    ) -> Any:
        schemas = [found for each in options if isinstance(found := part(each, at[-1]), dict)]
        return self.of(value, schemas, at) if schemas else value

    def _options(self, schema: Any, depth: int) -> Iterator[dict[str, Any]]:
        """The schema, and all that it refers to or is made of."""
        self._steps_left -= 1
        if self._steps_left < 0 or depth > 50:
            raise ValueError("the schema takes too long to follow")
        if not isinstance(schema, dict):
            return
        yield schema
        if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
            target = self._root
            for step in reference.split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target.get(key) if isinstance(target, dict) else None
            yield from self._options(target, depth + 1)
        for keyword in ("anyOf", "oneOf", "allOf"):
            for each in members if isinstance(members := schema.get(keyword), list) else ():
                yield from self._options(each, depth + 1)


def _of_property(schema: dict[str, Any], key: str) -> Any:
    named = schema.get("properties")
    is_named = isinstance(named, dict) and key in named
    return schema["properties"][key] if is_named else schema.get("additionalProperties")


def _of_item(schema: dict[str, Any], index: int) -> Any:
    leading = schema.get("prefixItems", schema.get("items"))
    return (
        leading[index]
        if isinstance(leading, list) and index < len(leading)
        else schema.get("items")
    )


def _types(schema: dict[str, Any]) -> list[Any]:
    if (declared := schema.get("type")) is not None:
        return [str(each) for each in declared] if isinstance(declared, list) else [str(declared)]
    listed = [schema["const"]] if "const" in schema else schema.get("enum")
    names = {str: "string", bool: "boolean", int: "integer", float: "number"}
    return [names.get(type(each)) for each in listed] if isinstance(listed, list) else []


def _spelt(text: str, wanted: set[Any]) -> bool | int | float | None:
    if "boolean" in wanted and text in ("true", "false"):
        return text == "true"
    if not (wanted & {"number", "integer"} and _NUMBER.fullmatch(text)):
        return None
    number: int | float = json.loads(text)
    return number if math.isfinite(number) else None
