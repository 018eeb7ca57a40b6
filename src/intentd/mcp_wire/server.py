"""MCP over stdio, as a server of either revision speaks it.

The SDK is not used: its models drop the fields that they do not know, and it loads for a second.
"""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from intentd import __version__

Json = dict[str, Any]

STATELESS = "2026-07-28"
WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
UNKNOWN_METHOD = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
_UNSUPPORTED_REVISION = -32022

_REVISION = "io.modelcontextprotocol/protocolVersion"
_SERVER = "io.modelcontextprotocol/serverInfo"

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_writing = threading.Lock()


class Message(msgspec.Struct, frozen=True):
    """A notification has no `id`, and a reply no `method`."""

    method: str | None = None
    id: int | str | None = None
    params: Json | None = None

    def given(self, name: str) -> Any:
        return (self.params or {}).get(name)

    @property
    def meta(self) -> Json:
        meta = self.given("_meta")
        return meta if isinstance(meta, dict) else {}

    @property
    def is_stateless(self) -> bool:
        return _REVISION in self.meta

    def answer(self, result: Json) -> None:
        complete = {"resultType": "complete"} if self.is_stateless else {}
        _write(id=self.id, result=result | complete)

    def refuse(self, code: int, words: str, **more: object) -> None:
        _write(id=self.id, error={"code": code, "message": words, **more})


def messages() -> Iterator[Message]:
    """Until stdin closes. What cannot be served in any case is answered here."""
    for line in filter(bytes.strip, sys.stdin.buffer):
        try:
            # Not msgspec's parser, which would lose the id of a call with half a character in it.
            message = msgspec.convert(json.loads(line), Message)
        except msgspec.ValidationError as error:
            Message().refuse(INVALID_REQUEST, f"This is not a JSON-RPC message: {error}.")
        except (ValueError, RecursionError) as error:
            Message().refuse(PARSE_ERROR, f"This is not JSON: {error}.")
        else:
            wanted = message.meta.get(_REVISION, STATELESS)
            if wanted != STATELESS and message.id is not None:
                data = {"supported": [STATELESS], "requested": wanted}
                message.refuse(_UNSUPPORTED_REVISION, "Unsupported protocol version.", data=data)
            elif message.method:
                yield message


def notify(method: str, **params: object) -> None:
    _write(method=f"notifications/{method}", params=params)


def greeting(hello: Message, provider: str, instructions: str | None) -> Json:
    """The answer to `initialize` or `server/discover`."""
    about = {"name": provider, "title": f"{provider}, through intentd", "version": __version__}
    said: Json = {"capabilities": {"tools": {"listChanged": True}}}
    said |= {"instructions": instructions} if instructions else {}
    if hello.method == "server/discover":
        return said | UNCACHED | {"supportedVersions": [STATELESS], "_meta": {_SERVER: about}}
    wanted = hello.given("protocolVersion")
    agreed = wanted if wanted in WITH_HANDSHAKE else WITH_HANDSHAKE[0]
    return said | {"protocolVersion": agreed, "serverInfo": about}


def _write(**fields: object) -> None:
    line = _encode({"jsonrpc": "2.0", **fields}).encode() + b"\n"
    with _writing, suppress(BrokenPipeError):  # stdin then closes too, which ends the gate
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
