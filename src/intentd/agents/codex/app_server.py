"""JSON-RPC with the daemon that Codex windows share."""

import itertools
import json
import os
import queue
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from websockets.exceptions import WebSocketException
from websockets.sync.client import unix_connect

import intentd

Message = dict[str, Any]

_ANSWER_SECONDS = 20


class AppServerError(OSError):
    """The app-server is not running, did not answer, or refused."""


def codex_home(environment: Mapping[str, str] = os.environ) -> Path:
    return Path(environment.get("CODEX_HOME") or Path.home() / ".codex")


class AppServer:
    def __init__(self, home: Path | None = None, answer_seconds: float = _ANSWER_SECONDS) -> None:
        link = (home or codex_home()) / "app-server-control" / "app-server-control.sock"
        self._answer_seconds = answer_seconds
        self._ids = itertools.count(1)
        self._awaited: dict[int, Future[Message]] = {}
        self._news: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        try:
            # The link's own path may be too long for a socket's address.
            self._socket = unix_connect(
                str(link.resolve()),
                uri="ws://localhost/",
                compression=None,
                max_size=None,
                open_timeout=answer_seconds,
                close_timeout=1,
                ping_interval=None,
            )
        except (OSError, WebSocketException) as error:
            raise AppServerError(f"Codex's app-server cannot be reached: {error}") from None
        threading.Thread(target=self._read, daemon=True).start()
        try:
            about = {"name": "intentd", "version": intentd.__version__}
            self.call("initialize", clientInfo=about, capabilities={"experimentalApi": True})
            self._send({"method": "initialized"})
        except AppServerError:
            self.close()
            raise

    def call(self, method: str, **params: Any) -> Message:
        number = next(self._ids)
        future = self._awaited[number] = Future()
        try:
            self._send({"id": number, "method": method, "params": params})
            reply = future.result(self._answer_seconds)
        except TimeoutError:
            raise AppServerError(f"Codex did not answer {method}") from None
        finally:
            del self._awaited[number]
        if not isinstance(reply.get("result"), dict):
            raise AppServerError(f"Codex refused {method}: {reply.get('error')}")
        result: Message = reply["result"]
        return result

    def answer(self, request_id: object, result: Message) -> None:
        self._send({"id": request_id, "result": result})

    def news(self) -> Iterator[Message]:
        """The app-server's notifications and requests, until the connection ends."""
        return iter(self._news.get, None)

    def loaded_threads(self) -> list[str]:
        """Oldest first, since an id begins with its time."""
        return sorted(self.call("thread/loaded/list").get("data", []))

    def thread(self, thread_id: str) -> Message:
        found: Message = self.call("thread/read", threadId=thread_id).get("thread", {})
        return found

    def window_port(self, thread_id: str) -> int:
        """Each window serves its threads an MCP server on a port of its own. 0 without a window.

        Nothing else links a thread to the one before `/clear`, or shows that a window has closed.
        """
        # Without serverName, Codex would start another copy of every server.
        servers = self.call(
            "mcpServerStatus/list",
            threadId=thread_id,
            serverName="codex_tui",
            detail="toolsAndAuthOnly",
        )
        origins = (urlsplit(each.get("httpOrigin") or "") for each in servers.get("data", []))
        return next((each.port or 0 for each in origins if each.hostname == "127.0.0.1"), 0)

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, message: Message) -> None:
        try:
            self._socket.send(json.dumps(message))
        except WebSocketException as error:
            raise AppServerError(f"Codex's app-server has gone: {error}") from None

    def _read(self) -> None:
        with suppress(WebSocketException, ValueError):
            for raw in self._socket:
                message = json.loads(raw)
                if "method" in message:
                    self._news.put(message)
                elif future := self._awaited.get(message.get("id")):
                    future.set_result(message)
        for future in list(self._awaited.values()):
            if not future.done():
                future.set_result({"error": "the connection has ended"})
        self._news.put(None)
