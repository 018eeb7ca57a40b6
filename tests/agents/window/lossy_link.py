"""A link to the broker that breaks just as the first notice comes back over it."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from intentd.protocol.windows import NOTICE_PREFIX


@contextmanager
def lossy_link(broker):
    """Gives the variables that lead over it, and an event that is set at the loss."""
    lost = threading.Event()

    class Forwarding(socketserver.BaseRequestHandler):
        def handle(self):
            address = ("127.0.0.1", urlsplit(broker.url).port)
            with suppress(OSError), socket.create_connection(address) as upstream:
                other_end = {self.request: upstream, upstream: self.request}
                while True:
                    source = select.select(other_end, [], [])[0][0]
                    if not (chunk := source.recv(65536)):
                        return
                    if NOTICE_PREFIX.encode() in chunk and not lost.is_set():
                        lost.set()
                        return
                    other_end[source].sendall(chunk)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forwarding) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {"INTENTD_URL": f"http://127.0.0.1:{server.server_address[1]}"}, lost
        finally:
            server.shutdown()
