"""How MCP is spelt, in the revisions with a handshake and in the stateless one."""

import json
from typing import Any

import msgspec

from intentd import __version__
from intentd.mcp_wire.client.errors import garbled

Json = dict[str, Any]

STATELESS = "2026-07-28"
WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

_RESERVED = "io.modelcontextprotocol/"
_CLIENT = {"name": "intentd", "version": __version__}

_MISSING_CAPABILITY = -32021

# The requests that a server may send to its client, and what each asks for.
NEEDS = {
    "roots/list": "its client's folders (roots)",
    "elicitation/create": "answers from the user (elicitation)",
    "sampling/createMessage": "its client's model (sampling)",
}


def hello(capabilities: Json) -> Json:
    revision = WITH_HANDSHAKE[0]
    return {"protocolVersion": revision, "capabilities": capabilities, "clientInfo": _CLIENT}


def stateless_meta(capabilities: Json) -> Json:
    return {
        f"{_RESERVED}protocolVersion": STATELESS,
        f"{_RESERVED}clientInfo": _CLIENT,
        f"{_RESERVED}clientCapabilities": capabilities,
    }


def is_stateless(request: Json) -> bool:
    return f"{_RESERVED}protocolVersion" in request["params"].get("_meta", {})


def need_in(message: Json) -> str | None:
    """What a server asks of its client: in a request, or in the stateless revision in an answer."""
    match message:
        case {"method": str(method)}:
            return NEEDS.get(method)
        case {"result": {"resultType": "input_required", "inputRequests": dict(requests)}}:
            asked = (each.get("method") for each in requests.values() if isinstance(each, dict))
            return next((NEEDS[each] for each in map(str, asked) if each in NEEDS), None)
        case {"error": {"code": code, "data": {"requiredCapabilities": dict(required)}}} if (
            code == _MISSING_CAPABILITY
        ):
            return next(
                (n for method, n in NEEDS.items() if method.split("/")[0] in required), None
            )
    return None


def decoded(data: bytes) -> Json:
    """One JSON-RPC message."""
    try:
        try:
            message = msgspec.json.decode(data)
        except msgspec.DecodeError:
            message = msgspec.json.decode(_without_half_characters(data))
    except (ValueError, RecursionError):
        raise garbled(data) from None
    match message:
        case {"method": str()} | {"id": _, "result": _} | {"jsonrpc": _, "error": dict()}:
            return dict(message)
    raise garbled(data)


def _without_half_characters(data: bytes) -> str:
    """JavaScript cuts strings in the middle of an emoji, and UTF-8 cannot hold what is left."""
    text = json.dumps(json.loads(data), ensure_ascii=False)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def notification(method: str, **params: object) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def cancellation(number: int) -> Json:
    return notification("notifications/cancelled", requestId=number)


def reply_to(request: Json) -> Json:
    if request["method"] == "ping":
        return {"jsonrpc": "2.0", "id": request["id"], "result": {}}
    error = {"code": -32601, "message": "intentd offers no sampling, elicitation or roots."}
    return {"jsonrpc": "2.0", "id": request["id"], "error": error}


def error_text(answer: Json) -> str:
    error = answer.get("error")
    if not isinstance(error, dict):
        return ""
    text = f"MCP error {error.get('code')}: {error.get('message')}"
    if error.get("data") is not None:
        text += "\n" + msgspec.json.encode(error["data"]).decode()
    return text


def tool_result(answer: Json) -> Json:
    """The answer to `tools/call`, the same whichever revision carried it."""
    if text := error_text(answer):
        return _failed(text)
    result = answer.get("result")
    if not isinstance(result, dict):
        raise garbled(msgspec.json.encode(answer))
    if result.pop("resultType", "complete") != "complete":
        # Going on would mean sending the call a second time.
        return _failed("The tool asked for more input, which intentd does not give.")
    for field in ("ttlMs", "cacheScope"):
        result.pop(field, None)
    meta = result.get("_meta")
    if isinstance(meta, dict) and f"{_RESERVED}serverInfo" in meta:
        del meta[f"{_RESERVED}serverInfo"]
        if not meta:
            del result["_meta"]
    return result


def _failed(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True}
