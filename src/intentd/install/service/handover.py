"""Taking a home over from a broker that a command started on demand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import filelock

from intentd.client import Client, ClientError, daemon
from intentd.home import Home, read_token


@contextmanager
def vacated(home: Home) -> Iterator[Callable[[], None]]:
    """Stop the home's broker. Commands then wait, and start none, until the caller says that its
    own is ready.
    """
    home.create()
    starting = filelock.FileLock(home.start_lock, timeout=2 * daemon.START_SECONDS)
    try:
        starting.acquire()
    except filelock.Timeout:
        raise ClientError(f"Another command is still starting a broker in {home.path}.") from None
    try:
        if url := daemon.running_url(home):
            with Client(read_token(home.owner_token), url=url, home=home.path) as owner:
                daemon.await_stop(home, owner.shut_down().pid)
        yield starting.release
    finally:
        starting.release()
