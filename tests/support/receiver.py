"""A server on loopback that keeps what is posted to it."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.message import Message
from http.server import BaseHTTPRequestHandler, HTTPServer


class Receiver(HTTPServer):
    """It answers with each of `statuses` in turn, and then with 200, or 204 if it has no body."""

    def __init__(self, answer: Callable[[str], bytes]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.statuses: list[int] = []
        self.heard: queue.Queue[tuple[str, Message, str]] = queue.Queue()

    def next(self) -> tuple[str, Message, str]:
        """The path, the headers and the body."""
        return self.heard.get(timeout=60)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        answer = server.answer(self.path)
        self.send_response(server.statuses.pop(0) if server.statuses else 200 if answer else 204)
        self.end_headers()
        self.wfile.write(answer)
        server.heard.put((self.path, self.headers, body.decode()))

    def log_message(self, *_):
        pass


@contextmanager
def receiving(answer: Callable[[str], bytes] = lambda _: b"") -> Iterator[Receiver]:
    """`answer` gives the body of the reply for a path."""
    with Receiver(answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
