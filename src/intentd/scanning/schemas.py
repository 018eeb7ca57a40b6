"""Checking a value against a JSON Schema that a stranger wrote."""

import json
import math
from collections.abc import Container, Iterator
from typing import TYPE_CHECKING, Any

from intentd.scanning.conversion import Conversion
from intentd.scanning.document import place

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError

MAX_CAUSE_CHARACTERS = 200
# To explain a fault, the library copies the value for each keyword of a union that fails.
MAX_COPIED_BYTES = 8 * 1024 * 1024

_UNEXPLAINED = "the value does not fit the schema, and is too large to say where"
_EXTRA_PROPERTY = "it has a property that the schema does not allow"
_EXTRA_ITEMS = "it has more items than the schema allows"
# The library's own messages for these quote the value, even when told to mask it.
_DISCREET = {
    "additionalProperties": _EXTRA_PROPERTY,
    "unevaluatedProperties": _EXTRA_PROPERTY,
    "propertyNames": _EXTRA_PROPERTY,
    "additionalItems": _EXTRA_ITEMS,
    "unevaluatedItems": _EXTRA_ITEMS,
}


class Schema:
    def __init__(self, schema: Any) -> None:
        """Raises ValueError, which may quote the schema. It never fetches a `$ref`."""
        # Imported here, so that a broker without providers never pays for the library.
        from jsonschema_rs import ReferencingError, ValidationError

        from intentd.scanning import bounded

        if not isinstance(schema, dict | bool):
            raise ValueError("the schema is unusable: it is not an object")
        try:
            self._validator = bounded.validator(schema)
        except ValidationError as error:
            where = _place(error, schema, set(map(str, error.instance_path)))
            raise ValueError(
                f"the schema is unusable at {where}: {_short(error.message)}"
            ) from None
        except (ValueError, ReferencingError, RecursionError) as error:
            raise ValueError(f"the schema is unusable: {_short(str(error))}") from None
        self._schema = schema
        objects = list(_objects(schema))
        self._names = {
            name
            for each, _ in objects
            if isinstance(properties := each.get("properties"), dict)
            for name in properties
        }
        self._keywords_in_unions = sum(len(each) for each, in_union in objects if in_union)

    def fault(self, value: Any, *, quoting: bool) -> str | None:
        """Where and why the value does not fit. Without `quoting`, all words are the schema's."""
        from intentd.scanning.bounded import Allowance, TooCostly

        try:
            with Allowance():
                if self._validator.is_valid(value):
                    return None
            return self._explained(value, quoting)
        except TooCostly as refusal:
            return str(refusal)
        except ValueError:
            return "the value is not well-formed JSON"

    def converted(self, value: Any) -> tuple[Any, tuple[str, ...]]:
        """With each text that spells a wanted number or boolean as that; and the first places."""
        conversion = Conversion(self._schema)
        value = conversion.of(value)
        return value, tuple(_short(place(each, self._names)) for each in conversion.places[:8])

    def _explained(self, value: Any, quoting: bool) -> str:
        from jsonschema_rs import ValidationError

        from intentd.scanning.bounded import Allowance, TooCostly

        copied = self._keywords_in_unions * len(json.dumps(value))
        if copied > MAX_COPIED_BYTES:
            return _UNEXPLAINED
        try:
            with Allowance(references=MAX_COPIED_BYTES / copied if copied else math.inf):
                self._validator.validate(value)
        except ValidationError as error:
            cause = error.message if quoting else _DISCREET.get(error.kind.name, error.message)
            known = set(map(str, error.instance_path)) if quoting else self._names
            return f"at {_place(error, value, known)}: {_short(cause)}"
        except TooCostly:
            pass
        return _UNEXPLAINED


def _place(error: "ValidationError", value: Any, known: Container[str]) -> str:
    """The library reports a key of digits as an index, and a card number is such a key."""
    steps: list[str | int] = []
    for step in error.instance_path:
        if isinstance(value, list) and isinstance(step, int):
            steps.append(step)
            value = value[step]
        else:
            steps.append(str(step))
            value = value.get(str(step)) if isinstance(value, dict) else None
    return _short(place(steps, known))


def _objects(node: Any, in_union: bool = False) -> Iterator[tuple[dict[str, Any], bool]]:
    if isinstance(node, dict):
        yield node, in_union
        for key, item in node.items():
            yield from _objects(item, in_union or key in ("anyOf", "oneOf"))
    elif isinstance(node, list):
        for item in node:
            yield from _objects(item, in_union)


def _short(text: str) -> str:
    return text if len(text) <= MAX_CAUSE_CHARACTERS else text[: MAX_CAUSE_CHARACTERS - 1] + "…"
