"""A phone comes and goes. Its buttons are tried against a real server, in tests/server."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.proof.simulation.moves import move


class TakesAnything(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"id": "1", "event": "message"}')

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@move(0.2)
def try_a_phone(stage):
    with ThreadingHTTPServer(("127.0.0.1", 0), TakesAnything) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        actor, url = stage.actor(["owner"]), f"http://127.0.0.1:{server.server_port}"
        stage.http(actor, "PUT", "/me/phone", {"server": url})
        stage.http(actor, "DELETE", "/me/phone")
        server.shutdown()
