"""What a client writes, how it reads a server's messages, and the errors that it raises."""

import json
from typing import Literal

import msgspec

from intentd import __version__
from intentd.mcp_wire import messages
from intentd.mcp_wire.messages import Json

_CLIENT = {"name": "intentd", "version": __version__}

Code = Literal[
    "provider_unavailable",
    "provider_crashed",
    "provider_timeout",
    "provider_flooding",
    "provider_garbled",
    "result_too_large",
    "discovery_failed",
    "sign_in_needed",
]

LONGEST_SAID = 2000

SIGN_IN = "sign-in"
# An agent's client acts on these errors itself, so they must reach it as errors.
_FOR_THE_CLIENT = (messages.MISSING_CAPABILITY, messages.URL_ELICITATION_REQUIRED)


class UpstreamError(Exception):
    """`detail` is our own text. `said` is the provider's, which the firewall has not checked.

    `sent` is false only when the call certainly did not reach the provider. `need` is set
    when it failed for want of something that only the owner can give.
    """

    def __init__(
        self, code: Code, detail: str, sent: bool, said: str = "", need: str | None = None
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.sent = sent
        self.said = said[-LONGEST_SAID:]
        self.need = need

    def with_sent(self, sent: bool) -> "UpstreamError":
        return type(self)(self.code, self.detail, sent, self.said, self.need)


class SessionExpired(UpstreamError):
    """The server has forgotten this connection. Another may well work."""


class NotStreamable(UpstreamError):
    """The URL takes no POST, as with the older HTTP transport."""


def too_large(max_bytes: int) -> UpstreamError:
    detail = f"The provider sent a message over the limit of {max_bytes:,} bytes."
    return UpstreamError("result_too_large", detail, True)


def garbled(said: bytes) -> UpstreamError:
    detail = "The provider sent something that is not an MCP message."
    return UpstreamError("provider_garbled", detail, True, excerpt(said))


def excerpt(said: bytes) -> str:
    return said[:LONGEST_SAID].decode(errors="replace").strip()


def hello(revision: str, capabilities: Json) -> Json:
    return {"protocolVersion": revision, "capabilities": capabilities, "clientInfo": _CLIENT}


def stateless_meta(capabilities: Json) -> Json:
    return {
        messages.REVISION: messages.STATELESS,
        messages.CLIENT_INFO: _CLIENT,
        messages.CLIENT_CAPABILITIES: capabilities,
    }


def is_stateless(request: Json) -> bool:
    return messages.REVISION in request["params"].get("_meta", {})


def supported_revisions(answer: Json) -> list[object] | None:
    """What a server that has refused our revision speaks instead."""
    match answer:
        case {"error": {"code": messages.UNSUPPORTED_REVISION, "data": {"supported": list(them)}}}:
            return them
    return None


def decoded(data: bytes) -> list[Json]:
    """One JSON-RPC message, or the several of a batch, which revision 2025-03-26 allows."""
    try:
        try:
            value = msgspec.json.decode(data)
        except msgspec.DecodeError:
            value = msgspec.json.decode(_without_half_characters(data))
    except (ValueError, RecursionError):
        raise garbled(data) from None
    batch = value if isinstance(value, list) else [value]
    if not (batch and all(map(_is_message, batch))):
        raise garbled(data)
    return batch


def _is_message(value: object) -> bool:
    match value:
        case {"method": str()} | {"id": _, "result": _} | {"jsonrpc": _, "error": dict()}:
            return True
    return False


def _without_half_characters(data: bytes) -> str:
    """JavaScript cuts strings in the middle of an emoji, and UTF-8 cannot hold what is left."""
    text = json.dumps(json.loads(data), ensure_ascii=False)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def cancellation(number: int) -> Json:
    return messages.notification("cancelled", requestId=number)


def error_text(answer: Json) -> str:
    error = answer.get("error")
    if not isinstance(error, dict):
        return ""
    text = f"MCP error {error.get('code')}: {error.get('message')}"
    if error.get("data") is not None:
        text += "\n" + msgspec.json.encode(error["data"]).decode()
    return text


def result_of(method: str, answer: Json) -> Json:
    """An answer as a result, the same whichever revision carried it. An error becomes one too."""
    if text := error_text(answer):
        result, error = messages.text_result(text, is_error=True), answer["error"]
        is_for_the_model = method == "tools/call" and error.get("code") not in _FOR_THE_CLIENT
        return result if is_for_the_model else result | {"_meta": {messages.ERROR: error}}
    if not isinstance(found := answer.get("result"), dict):
        raise garbled(msgspec.json.encode(answer))
    if found.pop("resultType", "complete") != "complete":
        raise garbled(b"a result of an unknown type")
    for field in messages.UNCACHED:
        found.pop(field, None)
    meta = found.get("_meta")
    if isinstance(meta, dict) and meta:
        for key in (messages.SERVER_INFO, messages.RELATED_TASK):
            meta.pop(key, None)
        if not meta:
            del found["_meta"]
    return found
