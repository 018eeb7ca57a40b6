"""MCP's revisions, keys, error codes and JSON-RPC messages, which client and server both use."""

from typing import Any

Json = dict[str, Any]

STATELESS = "2026-07-28"
WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

# The stateless revision puts these keys in `_meta`.
REVISION = "io.modelcontextprotocol/protocolVersion"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
CLIENT_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"

UNCACHED = {"ttlMs": 0, "cacheScope": "private"}

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
UNKNOWN_METHOD = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
MISSING_CAPABILITY = -32021
UNSUPPORTED_REVISION = -32022


def request(number: int, method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def notification(name: str, **params: object) -> Json:
    return {"jsonrpc": "2.0", "method": f"notifications/{name}", "params": params}


def result_reply(request_id: object, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def error_reply(request_id: object, code: int, words: str, **more: object) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": words, **more}}


def text_content(words: str) -> Json:
    return {"type": "text", "text": words}


def text_result(words: str, *, is_error: bool = False) -> Json:
    """A tool's result that is one piece of text."""
    return {"content": [text_content(words)], "isError": is_error}
