"""The signals that ask a process to end: Ctrl-C, `kill`, and a terminal that closes."""

import signal
from collections.abc import Callable


def on_ending(handler: Callable[..., object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, handler)
