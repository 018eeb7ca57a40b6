"""A server's end of stdio: reading its client's messages, and writing to that client."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from intentd.mcp_wire import messages
from intentd.mcp_wire.messages import STATELESS, Json

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_writing = threading.Lock()


class Message(msgspec.Struct, frozen=True):
    """A notification has no `id`, and a reply no `method`."""

    method: str | None = None
    id: int | str | None = None
    params: Json | None = None
    result: Any = None

    def given(self, name: str) -> Any:
        return (self.params or {}).get(name)

    @property
    def meta(self) -> Json:
        meta = self.given("_meta")
        return meta if isinstance(meta, dict) else {}

    @property
    def is_stateless(self) -> bool:
        return messages.REVISION in self.meta

    def answer(self, result: Json) -> None:
        complete = {"resultType": "complete"} if self.is_stateless else {}
        write(messages.result_reply(self.id, complete | result))

    def refuse(self, code: int, words: str, **more: object) -> None:
        write(messages.error_reply(self.id, code, words, **more))


def read() -> Iterator[Message]:
    """The messages on stdin. A malformed one, or one of an unknown revision, is refused here."""
    for line in filter(bytes.strip, sys.stdin.buffer):
        try:
            # Not msgspec's parser, which would lose the id of a call with half a character in it.
            message = msgspec.convert(json.loads(line), Message)
        except msgspec.ValidationError as error:
            Message().refuse(messages.INVALID_REQUEST, f"This is not a JSON-RPC message: {error}.")
        except (ValueError, RecursionError) as error:
            Message().refuse(messages.PARSE_ERROR, f"This is not JSON: {error}.")
        else:
            wanted = message.meta.get(messages.REVISION, STATELESS)
            if wanted != STATELESS and message.id is not None:
                data = {"supported": [STATELESS], "requested": wanted}
                words = "Unsupported protocol version."
                message.refuse(messages.UNSUPPORTED_REVISION, words, data=data)
            else:
                yield message


def notify(method: str, params: Json) -> None:
    write({"jsonrpc": "2.0", "method": method, "params": params})


def write(message: Json) -> None:
    line = _encode(message).encode() + b"\n"
    with _writing, suppress(BrokenPipeError):  # stdin then closes too, which ends the server
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
