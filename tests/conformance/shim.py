"""A stdio server behind streamable HTTP, since the suite tests only URLs.

It does what belongs to HTTP alone: sessions, statuses, and checking headers. It answers no request
itself. The suite's sessions come one after another, so one process serves them all.
"""

import itertools
import json
import queue
import select
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

REVISION = "io.modelcontextprotocol/protocolVersion"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
STATUS_OF_ERROR = {-32601: 404, -32602: 400, -32020: 400, -32021: 400, -32022: 400}


class Child:
    def __init__(self, command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, **pipes, **options)
        self.numbers, self.open, self._writing = itertools.count(1), {}, threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message):
        with self._writing, suppress(BrokenPipeError, ValueError):
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def _read(self):
        for message in map(json.loads, self.process.stdout):
            meta = message.get("params", {}).get("_meta", {})
            number = meta.get(SUBSCRIPTION) if "method" in message else message["id"]
            # Stdio does not say which call a notification belongs to, so it goes to the newest.
            calls = [n for n, (method, _) in list(self.open.items()) if "listen" not in method]
            if found := self.open.get(number or max(calls, default=0)):
                found[1].put(message)

    def end(self):
        with self._writing, suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.wait(60)


@contextmanager
def behind_http(command, **options):
    """Gives the URL."""
    child, names = Child(command, **options), itertools.count(1)

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def begin(self, status, kind="application/json", session=None):
            self.send_response(status)
            self.send_header("content-type", kind)
            if session:
                self.send_header("mcp-session-id", session)
            self.end_headers()

        def do_GET(self):
            self.begin(405)

        def do_DELETE(self):
            self.begin(200)

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if urlsplit(f"//{self.headers['host']}").hostname != "127.0.0.1":
                return self.begin(403)
            version, session = self.headers["mcp-protocol-version"], self.headers["mcp-session-id"]
            named = message.get("params", {}).get("_meta", {}).get(REVISION)
            if named and named != version:
                self.begin(400)
                error = {"code": -32020, "message": "The header and the body differ"}
                reply = {"jsonrpc": "2.0", "id": message["id"], "error": error}
                return self.wfile.write(json.dumps(reply).encode())
            if message.get("method") == "initialize" and not named:
                session = str(next(names))
            if "id" in message and "method" in message:
                return self.relay(message, session)
            child.send(message)
            return self.begin(202)

        def relay(self, request, session):
            number, arrivals, has_begun = next(child.numbers), queue.Queue(), False
            child.open[number] = request["method"], arrivals
            child.send(request | {"id": number})
            while not select.select([self.connection], [], [], 0)[0]:
                try:
                    message = arrivals.get(timeout=0.05)
                except queue.Empty:
                    continue
                if is_answer := "method" not in message:
                    message["id"] = request["id"]
                elif SUBSCRIPTION in (meta := message.get("params", {}).get("_meta", {})):
                    meta[SUBSCRIPTION] = request["id"]
                data = json.dumps(message).encode()
                status = STATUS_OF_ERROR.get(message.get("error", {}).get("code"))
                if status and not (session or has_begun):
                    self.begin(status)
                else:
                    if not has_begun:
                        self.begin(200, "text/event-stream", session)
                    has_begun, data = True, b"data: " + data + b"\n\n"
                with suppress(ConnectionError):
                    self.wfile.write(data)
                if is_answer:
                    break
            else:
                params = {"requestId": number}
                child.send(
                    {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}
                )
            del child.open[number]

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()
            child.end()
