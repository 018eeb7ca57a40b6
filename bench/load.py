"""One load generator for both servers: each client sends again as soon as it is answered."""

import selectors
import time
from collections.abc import Callable, Sequence
from itertools import count

from bench.wire import PATIENCE_SECONDS, Connection


class Load:
    def __init__(self, clients: Sequence[Connection]) -> None:
        self._clients = clients
        self._numbers = count()
        self.confirmed = 0

    def rate(self, clients: int, seconds: float) -> float:
        """Confirmed sends a second."""
        before, began = self.confirmed, time.perf_counter()
        self.send_while(clients, lambda: time.perf_counter() - began < seconds)
        return (self.confirmed - before) / (time.perf_counter() - began)

    def send_while(self, clients: int, go_on: Callable[[], bool]) -> None:
        """Returns only when every send has been answered."""
        with selectors.DefaultSelector() as waiting:
            for client in self._clients[:clients]:
                waiting.register(client.socket, selectors.EVENT_READ, client)
                self._send(client)
            while waiting.get_map():
                if not (answered := waiting.select(PATIENCE_SECONDS)):
                    raise TimeoutError("the server has stopped answering")
                for key, _ in answered:
                    key.data.reply()
                    self.confirmed += 1
                    if go_on():
                        self._send(key.data)
                    else:
                        waiting.unregister(key.fileobj)

    def require_stored(self, stored: int) -> None:
        if stored != self.confirmed:
            raise RuntimeError(f"{stored} stored, {self.confirmed} confirmed")

    def _send(self, client: Connection) -> None:
        client.send_task(b"%012d" % next(self._numbers))

    def close(self) -> None:
        for client in self._clients:
            client.close()
