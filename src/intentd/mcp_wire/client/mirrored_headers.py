"""The stateless revision repeats parts of a request in HTTP headers, for proxies to route by."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from intentd.mcp_wire.messages import STATELESS, Json

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def mirrored_headers(request: Json, input_schemas: dict[str, Any]) -> dict[str, str]:
    headers = {"mcp-protocol-version": STATELESS, "mcp-method": request["method"]}
    if request["method"] == "tools/call":
        name, arguments = request["params"]["name"], request["params"]["arguments"]
        headers["mcp-name"] = _field(name)
        headers.update(_marked_arguments(input_schemas.get(name), arguments))
    return headers


def _marked_arguments(schema: object, value: object) -> Iterator[tuple[str, str]]:
    match schema, value:
        case {"properties": dict(properties)}, dict(members):
            for name, member in members.items():
                yield from _marked_arguments(properties.get(name), member)
        case {"x-mcp-header": str(token)}, str() | int() | float() if _TOKEN.fullmatch(token):
            text = str(value).lower() if isinstance(value, bool) else str(value)
            yield f"mcp-param-{token}", _field(text)


def _field(text: str) -> str:
    looks_wrapped = text.startswith("=?base64?") and text.endswith("?=")
    if text.isascii() and text.isprintable() and text == text.strip() and not looks_wrapped:
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="
