"""Whether two descriptors mean the same, though they are spelt differently.

A pin's hash covers the spelling. So what a server says now is first put into the pinned spelling
wherever it means the same, and only then hashed. That way no stored hash ever has to change.
"""

import json
from typing import Any

Json = dict[str, Any]

_LISTS = ("tools", "prompts", "templates")
_SETS = ("required", "enum", "type")
_SETS_OF_SCHEMAS = ("anyOf", "oneOf", "allOf")
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "additionalProperties", "contains", "not"),
    *("if", "then", "else", "propertyNames", "unevaluatedItems", "unevaluatedProperties"),
)
# Each of these gives words to the members of `enum` by their position.
_BY_POSITION = ("enumNames", "enumDescriptions", "x-enum-varnames", "x-enum-descriptions")


def respelt(live: Json, known: Json) -> Json:
    """The catalog `live`, in the spelling of `known` wherever a descriptor means the same."""
    return live | {
        part: {name: _either(each, known[part].get(name)) for name, each in live[part].items()}
        for part in _LISTS
        if part in live and part in known
    }


def without_execution(live: Json, known: Json) -> Json:
    """How a tool is run is the broker's business, and older pins do not cover it."""

    def as_known(tool: Json, pinned: Json) -> Json:
        rest = {field: value for field, value in tool.items() if field != "execution"}
        return rest | ({"execution": pinned["execution"]} if "execution" in pinned else {})

    tools = {n: as_known(tool, known["tools"].get(n, tool)) for n, tool in live["tools"].items()}
    return live | {"tools": tools}


def is_same(one: Json, other: Json) -> bool:
    return _text(_meaning(one)) == _text(_meaning(other))


def _either(live: Json, known: Json | None) -> Json:
    return known if known is not None and is_same(live, known) else live


def _meaning(descriptor: Json) -> Json:
    schemas = ("inputSchema", "outputSchema")
    return {key: _schema(part) if key in schemas else part for key, part in descriptor.items()}


def _schema(node: Any) -> Any:
    """Only the places that hold schemas are entered. A `default` or an example is data."""
    if isinstance(node, list):
        return [_schema(each) for each in node]
    if not isinstance(node, dict):
        return node
    plain = {}
    for key, value in node.items():
        if key in _SCHEMAS:
            value = _schema(value)
        elif key in _SCHEMAS_BY_NAME and isinstance(value, dict):
            value = {name: _schema(each) for name, each in value.items()}
        elif key in _SETS_OF_SCHEMAS and isinstance(value, list):
            value = sorted(_schema(value), key=_text)
        elif key in _SETS and isinstance(value, list):
            is_ordered = key == "enum" and any(each in node for each in _BY_POSITION)
            value = value if is_ordered else sorted(value, key=_text)
        if (key, value) != ("required", []):
            plain[key] = value
    return plain


def _text(value: Any) -> str:
    """Python takes `True` for `1`, and JSON does not."""
    return json.dumps(value, sort_keys=True)
