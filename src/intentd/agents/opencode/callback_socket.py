"""The socket at which a bridge takes the plugin's callbacks, so that they start no process."""

import json
import logging
import threading
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer

from intentd.agents.opencode import callbacks
from intentd.agents.window.callback import keep_traceback
from intentd.agents.window.news_watch import NewsWatch

logger = logging.getLogger(__name__)
_news = NewsWatch()


class _Callback(StreamRequestHandler):
    def handle(self) -> None:
        answer = None
        try:
            if line := self.rfile.readline():
                answer = callbacks.answer(json.loads(line), _news)
        except Exception:
            keep_traceback()
        self.wfile.write(json.dumps(answer or {}).encode() + b"\n")


def serve(path: str) -> None:
    """The plugin has made the socket's folder, which is the user's alone."""
    try:
        Path(path).unlink(missing_ok=True)  # an earlier bridge's
        server = ThreadingUnixStreamServer(path, _Callback)
    except OSError as error:
        logger.warning("Each callback will start a process: %r", error)
        return
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(None,), daemon=True).start()
