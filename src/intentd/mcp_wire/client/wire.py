"""What a client writes, how it reads a server's messages, and the errors that it raises."""

import json
from typing import Literal

import msgspec

from intentd import __version__
from intentd.mcp_wire import messages
from intentd.mcp_wire.messages import Json

_CLIENT = {"name": "intentd", "version": __version__}

# The requests that a server may send to its client, and what each asks for.
NEEDS = {
    "roots/list": "its client's folders (roots)",
    "elicitation/create": "answers from the user (elicitation)",
    "sampling/createMessage": "its client's model (sampling)",
}

Code = Literal[
    "provider_unavailable",
    "provider_crashed",
    "provider_timeout",
    "provider_flooding",
    "provider_garbled",
    "result_too_large",
    "discovery_failed",
]

LONGEST_SAID = 2000

SIGN_IN = "a sign-in such as OAuth (HTTP status 401)"


class UpstreamError(Exception):
    """`detail` is our own text. `said` is the provider's, which the firewall has not checked.

    `sent` is false only when the call certainly did not reach the provider. `need` is set
    when it failed for want of something that the gateway cannot give.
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
        return UpstreamError(self.code, self.detail, sent, self.said, self.need)


def too_large(max_bytes: int) -> UpstreamError:
    detail = f"The provider sent a message over the limit of {max_bytes:,} bytes."
    return UpstreamError("result_too_large", detail, True)


def garbled(said: bytes) -> UpstreamError:
    detail = "The provider sent something that is not an MCP message."
    return UpstreamError("provider_garbled", detail, True, excerpt(said))


def excerpt(said: bytes) -> str:
    return said[:LONGEST_SAID].decode(errors="replace").strip()


def hello(capabilities: Json) -> Json:
    revision = messages.WITH_HANDSHAKE[0]
    return {"protocolVersion": revision, "capabilities": capabilities, "clientInfo": _CLIENT}


def stateless_meta(capabilities: Json) -> Json:
    return {
        messages.REVISION: messages.STATELESS,
        messages.CLIENT_INFO: _CLIENT,
        messages.CLIENT_CAPABILITIES: capabilities,
    }


def is_stateless(request: Json) -> bool:
    return messages.REVISION in request["params"].get("_meta", {})


def need_in(message: Json) -> str | None:
    """What a server asks of its client: in a request, or in the stateless revision in an answer."""
    match message:
        case {"method": str(method)}:
            return NEEDS.get(method)
        case {"result": {"resultType": "input_required", "inputRequests": dict(requests)}}:
            asked = (each.get("method") for each in requests.values() if isinstance(each, dict))
            return next((NEEDS[each] for each in map(str, asked) if each in NEEDS), None)
        case {"error": {"code": code, "data": {"requiredCapabilities": dict(required)}}} if (
            code == messages.MISSING_CAPABILITY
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


def cancellation(number: int) -> Json:
    return messages.notification("cancelled", requestId=number)


def reply_to(request: Json) -> Json:
    if request["method"] == "ping":
        return messages.result_reply(request["id"], {})
    words = "intentd offers no sampling, elicitation or roots."
    return messages.error_reply(request["id"], messages.UNKNOWN_METHOD, words)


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
        return messages.text_result(text, is_error=True)
    result = answer.get("result")
    if not isinstance(result, dict):
        raise garbled(msgspec.json.encode(answer))
    if result.pop("resultType", "complete") != "complete":
        # Going on would mean sending the call a second time.
        words = "The tool asked for more input, which intentd does not give."
        return messages.text_result(words, is_error=True)
    for field in messages.UNCACHED:
        result.pop(field, None)
    meta = result.get("_meta")
    if isinstance(meta, dict) and messages.SERVER_INFO in meta:
        del meta[messages.SERVER_INFO]
        if not meta:
            del result["_meta"]
    return result
