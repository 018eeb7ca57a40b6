"""Telling a person why a command is taking long."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

FIRST_SCAN = "The first time, the broker takes some seconds to compile its secret scanner."


@contextmanager
def if_slow(reason: str, seconds: float = 2.0) -> Iterator[None]:
    """Print `reason` after `seconds`, on a terminal only: no script's output depends on timing."""
    timer = threading.Timer(seconds, click.echo, [reason], {"err": True})
    if sys.stderr.isatty():
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
