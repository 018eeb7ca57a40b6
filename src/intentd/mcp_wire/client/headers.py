"""The stateless revision repeats parts of a request in HTTP headers, for proxies to route by."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from intentd.mcp_wire.messages import STATELESS, Json

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_MARK = "x-mcp-header"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"} | dict.fromkeys(
    ("tasks/get", "tasks/update", "tasks/cancel"), "taskId"
)


def mirrored(request: Json, input_schemas: dict[str, Any]) -> dict[str, str]:
    method, params = request["method"], request["params"]
    headers = {"mcp-protocol-version": STATELESS, "mcp-method": method}
    if method in _NAMED_BY:
        headers["mcp-name"] = _header_value(str(params.get(_NAMED_BY[method])))
    if method == "tools/call":
        headers.update(_marked_arguments(input_schemas.get(params["name"]), params["arguments"]))
    return headers


def has_valid_marks(schema: object) -> bool:
    """A client must leave out a tool whose schema asks for headers that cannot be made."""
    seen, left = set(), [schema]
    while left:
        if not isinstance(node := left.pop(), dict):
            continue
        if _MARK in node:
            token, kind = node[_MARK], node.get("type")
            kinds = [each for each in kind if each != "null"] if isinstance(kind, list) else [kind]
            if not (isinstance(token, str) and _TOKEN.fullmatch(token)) or token.lower() in seen:
                return False
            if not (kinds and all(each in ("string", "integer", "boolean") for each in kinds)):
                return False
            seen.add(token.lower())
        if isinstance(properties := node.get("properties"), dict):
            left += properties.values()
    return True


def _marked_arguments(schema: object, value: object) -> Iterator[tuple[str, str]]:
    match schema, value:
        case {"properties": dict(properties)}, dict(members):
            for name, member in members.items():
                yield from _marked_arguments(properties.get(name), member)
        case {"x-mcp-header": str(token)}, str() | int() | float() if _TOKEN.fullmatch(token):
            text = str(value).lower() if isinstance(value, bool) else str(value)
            yield f"mcp-param-{token}", _header_value(text)


def _header_value(text: str) -> str:
    looks_wrapped = text.startswith("=?base64?") and text.endswith("?=")
    if text.isascii() and text.isprintable() and text == text.strip() and not looks_wrapped:
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="
