"""waking one of 1,000 waiting long-polls or WebSockets, and the memory that they take"""

import base64
import os
import random
import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from bench import servers
from bench.report import Report, interleaved, ratios
from bench.wire import Http

WAITERS = 1000
ROUNDS = 5
WAKES_A_ROUND = 400
# The broker does not say when a reader has begun to wait.
SETTLE_SECONDS = 0.003

NOTE = b'{"kind":"send_message","to":{"participants":["agent-%d"]},"body":{"text":"Look"}}'


class LongPoll(Http):
    def __init__(self, port: int, token: str, number: int) -> None:
        super().__init__(port, token)
        self._inbox = f"/inbox/agent-{number}"
        self.wait(0)

    def wait(self, after: int) -> None:
        self.get(f"{self._inbox}?wait=600&after={after}")


class Notices(Http):
    def __init__(self, port: int, token: str, _: int) -> None:
        self._is_open = False
        super().__init__(port, token)
        key = base64.b64encode(os.urandom(16))
        upgrade = b"Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        self.socket.sendall(
            b"GET /ws HTTP/1.1\r\n%b%bSec-WebSocket-Key: %b\r\n\r\n" % (self._headers, upgrade, key)
        )
        if not self.socket.recv(65536).startswith(b"HTTP/1.1 101"):
            raise RuntimeError("the WebSocket was refused")
        self._is_open = True

    def wait(self, after: int) -> None:
        """It is always waiting."""

    def _result(self, received: bytes) -> bytes | None:
        if not self._is_open:
            return super()._result(received)
        # The broker's pings come in between.
        return received if b"}" in received.partition(b'"event_id"')[2] else None


def _wakes_ms(sender: Http, waiters: list[LongPoll | Notices]) -> list[float]:
    times = []
    for number in random.choices(range(len(waiters)), k=min(WAKES_A_ROUND, 100 * len(waiters))):
        began = time.perf_counter()
        sender.post(b"/intents", NOTE % number)
        news = waiters[number].reply()
        times.append(1000 * (time.perf_counter() - began))
        event_id = sender.reply().removeprefix(b'{"event_id":').partition(b",")[0]
        if b'"event_id":' + event_id not in news:
            raise RuntimeError(f"the reader woke with something else: {news!r}")
        waiters[number].wait(int(event_id))
        time.sleep(SETTLE_SECONDS)
    return times


@contextmanager
def _waiting(
    home: Path, waiter: type[LongPoll | Notices], count: int
) -> Iterator[tuple[int, Callable[[], list[float]]]]:
    """A broker's process id, and a function that times a round of wakes on it."""
    with servers.broker(home) as broker, ExitStack() as stack:
        tokens = [broker.owner.register(f"agent-{n}").token for n in range(count)]
        waiters = [
            stack.enter_context(closing(waiter(broker.port, token, number)))
            for number, token in enumerate(tokens)
        ]
        sender = stack.enter_context(closing(Http(broker.port, broker.join("sender"))))
        yield broker.pid, partial(_wakes_ms, sender, waiters)


def _compare(folder: Path, report: Report, name: str, waiter: type[LongPoll | Notices]) -> None:
    with (
        _waiting(folder / name, waiter, WAITERS) as (pid, among_many),
        _waiting(folder / f"one of {name}", waiter, 1) as (_, alone),
    ):
        slow, usual = interleaved(
            ROUNDS, lambda: quantiles(among_many(), n=100)[-1], lambda: median(alone())
        )
        kibibytes = subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])
    report.figure(f"{name}, wake p99", slow, "ms")
    report.figure("  beside the p50 of a lone waiter", ratios(slow, usual), "x", at_most=14)
    report.figure(f"{name}, resident", [int(kibibytes) * 1024 / 1e6], "MB", at_most=150)


def run(folder: Path, report: Report) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 4 * WAITERS), most_files))
    _compare(folder, report, "long-polls", LongPoll)
    _compare(folder, report, "WebSockets", Notices)
