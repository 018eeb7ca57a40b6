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
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
RELATED_TASK = "io.modelcontextprotocol/related-task"
TASKS = "io.modelcontextprotocol/tasks"

# A result stands for a JSON-RPC error if its `_meta` has the error under this key.
ERROR = "intentd/error"

# The requests that a server may send to its client, and the capability that each takes.
QUESTIONS = {
    "roots/list": "roots",
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
}
# The requests whose answer may wait for the answer to such a question.
MAY_ASK = ("tools/call", "prompts/get", "resources/read")

UNCACHED = {"ttlMs": 0, "cacheScope": "private"}

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
UNKNOWN_METHOD = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
MISSING_CAPABILITY = -32021
UNSUPPORTED_REVISION = -32022
URL_ELICITATION_REQUIRED = -32042
NO_SUCH_RESOURCE = -32002  # the stateless revision says INVALID_PARAMS


def request(number: int | str, method: str, params: Json) -> Json:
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


def failure(code: int, words: str, **more: object) -> Json:
    """The part of a reply that says why a request failed."""
    return {"error": {"code": code, "message": words, **more}}


def error_result(code: int, words: str) -> Json:
    return text_result(words, is_error=True) | {"_meta": {ERROR: failure(code, words)["error"]}}


def error_in(result: Json) -> Json | None:
    match result:
        case {"isError": True, "_meta": {"intentd/error": {"code": int(), "message": str()}}}:
            return dict(result["_meta"][ERROR])
    return None


def is_protocols_key(key: str) -> bool:
    """Whether a key of `_meta` belongs to one connection, and so is never passed on."""
    return key == "progressToken" or key.startswith("io.modelcontextprotocol/")
