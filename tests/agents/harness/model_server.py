"""The scripted model: an HTTP server on loopback that streams a conversation's replies."""

import contextlib
import json
import re
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.agents.harness import (
    anthropic_messages,
    chat_completions,
    gemini_content,
    openai_responses,
)
from tests.agents.harness.request import Request
from tests.agents.harness.steps import BadKey, Limit, Reply

GEMINI_MODEL = "gemini-2.5-pro"
WIRE_FORMATS = {
    "v1/messages": anthropic_messages,
    "v1/responses": openai_responses,
    "v1/chat/completions": chat_completions,
    "v1beta/streamGenerateContent": gemini_content,
    "v1beta/generateContent": gemini_content,
}

Answerer = Callable[[Request], Reply]


class ModelServer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answerers: dict[str, Answerer] = {}
        self.failures: list[Exception] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def mount(self, answerer: Answerer) -> str:
        """Returns the base URL, without `/v1`, at which this answerer is the model."""
        name = str(len(self.answerers))
        self.answerers[name] = answerer
        return f"http://127.0.0.1:{self.server_port}/{name}"

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def do_POST(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(size)
        name, _, endpoint = urlsplit(self.path).path.lstrip("/").partition("/")
        endpoint = re.sub("models/.*:", "", endpoint)  # Google names the model in the path
        if endpoint not in WIRE_FORMATS or len(content) < size:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        wire_format = WIRE_FORMATS[endpoint]
        try:
            request = wire_format.read(json.loads(content))
            reply = self.server.answerers[name](request)
            if isinstance(reply, Limit):
                self._send_whole(HTTPStatus.TOO_MANY_REQUESTS, *wire_format.refusal(reply))
                return
            if isinstance(reply, BadKey):
                self._send_whole(
                    HTTPStatus.UNAUTHORIZED, {}, {"error": {"message": "Invalid key."}}
                )
                return
            events = wire_format.stream(reply, request)
        except Exception as failure:
            self.server.failures.append(failure)
            # Not a 500, which clients retry for minutes.
            self.send_error(HTTPStatus.BAD_REQUEST, explain=repr(failure))
            return
        if endpoint.endswith("/generateContent"):
            self._send_whole(HTTPStatus.OK, {}, events[0])
            return
        # A test may close a window in the middle of a turn.
        with contextlib.suppress(ConnectionError):
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events:
                if isinstance(event, dict) and "type" in event:
                    self.wfile.write(f"event: {event['type']}\n".encode())
                data = event if isinstance(event, str) else json.dumps(event)
                self.wfile.write(f"data: {data}\n\n".encode())

    def _send_whole(self, status: int, headers: dict[str, object], body: object) -> None:
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *arguments: object) -> None:
        """Conversations keep the record."""
