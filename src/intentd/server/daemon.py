"""Running the one broker of a home: its lock, its port, its files, and a clean end."""

import asyncio
import gc
import json
import logging
import os
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any

import filelock
from msgspec.structs import replace

from intentd import builds
from intentd.home import Home, read_token, write_private
from intentd.kernel.broker import Broker, running
from intentd.kernel.clock import Clock, WallClock
from intentd.kernel.identity import ensure_token
from intentd.kernel.restores import following_history
from intentd.protocol.names import OWNER
from intentd.remote import login_of
from intentd.server import listening, logs, subjects, upgrade_progress
from intentd.server.answering import answering
from intentd.server.listening import CannotServe
from intentd.server.notifying.announcer import announcing
from intentd.server.notifying.phone import service as phones
from intentd.settings import Settings, load_settings
from intentd.store import schema
from intentd.store.connection import Location
from intentd.store.tokens import JOIN_HOLDER, RUNNER_HOLDER
from intentd.subjects.gateway.background import operating
from intentd.subjects.history.search import indexing
from intentd.subjects.workers.dispatch import Dispatcher

# Whoever checks for a running broker holds the lock for an instant.
_LOCK_WAIT_SECONDS = 0.5
_STORE_CHECK_SECONDS = 1
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


def serve(
    home: Home,
    port: int | None,
    on_ready: Callable[[str], None],
    on_work: Callable[[], None],
    **flags: Any,
) -> None:
    """Serve until told to stop. `port` and `flags` go before the settings under `[server]`.

    `on_work` is called about once a second while the owner's runner has something to do.
    """
    logs.configure(flags.get("log_format") or load_settings(home.config).server.log_format)

    async def until_stopped() -> None:
        async with serving(home, port, WallClock(), **flags) as (broker, url):
            _stop_on_signals(broker)
            # What is loaded by now stays for good, and a request's objects go by their counts.
            gc.freeze()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            on_ready(url)
            broker.part(Dispatcher).call_for_runner(on_work)
            watching = asyncio.create_task(_end_with_the_store(home))
            await broker.stop_requested.wait()
            watching.cancel()

    if threading.current_thread() is threading.main_thread():
        # Until the broker runs, Ctrl-C ends it at once. The loop would wait for an upgrade to end.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    with asyncio.Runner(loop_factory=_new_loop) as runner:
        runner.run(until_stopped())


async def _end_with_the_store(home: Home) -> None:
    """Writes to a file that was deleted or replaced would be confirmed, and then lost."""
    if isinstance(home.store, str):
        return
    with suppress(FileNotFoundError):
        opened = home.database.stat()
        while os.path.samestat(opened, home.database.stat()):
            await asyncio.sleep(_STORE_CHECK_SECONDS)
    logging.getLogger(__name__).error("%s was deleted or replaced; stopping.", home.database)
    os._exit(1)  # tidying up would remove the files of the broker that comes next


def _new_loop() -> asyncio.AbstractEventLoop:
    import uvloop

    return uvloop.new_event_loop()


def _stop_on_signals(broker: Broker) -> None:
    if threading.current_thread() is threading.main_thread():
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(broker.stop_requested.set))


@asynccontextmanager
async def serving(
    home: Home, port: int | None, clock: Clock, **flags: Any
) -> AsyncIterator[tuple[Broker, str]]:
    """Gives the public URL if there is one. The home's own commands use the one in server.json."""
    if login := login_of(home.path):
        raise CannotServe(
            f"{home.path} is logged in to {login.urls[0]}, so it runs no broker of its own. "
            "Run `intentd logout`, or set INTENTD_HOME to another folder."
        )
    home.create()
    home.check()
    build = builds.this_build()
    settings = load_settings(home.config)
    given = {name: value for name, value in (flags | {"port": port}).items() if value is not None}
    wanted = replace(settings.server, **given)
    with _sole_broker(home), listening.opened(home, wanted) as ports:
        with upgrade_progress.telling(home) as report:
            broker = new_broker(home.store, settings, clock, report)
        async with (
            running(broker),
            following_history(broker, home),
            announcing(broker, ports.public_url),
            indexing(broker),
            operating(broker, home) as gateway,
        ):
            home.remember_database()
            for holder, path in (
                (OWNER, home.owner_token),
                (JOIN_HOLDER, home.join_token),
                (RUNNER_HOLDER + OWNER, home.runner_token),
            ):
                await ensure_token(broker, holder, read_token(path), partial(write_private, path))
            async with answering(gateway, ports, wanted):
                url = ports.local_url
                builds.rank_in(home, build)  # so that the home has met it
                address = {"url": url, "pid": os.getpid(), "build": build}
                write_private(home.server_file, json.dumps(address))
                try:
                    yield broker, ports.public_url or url
                finally:
                    home.server_file.unlink(missing_ok=True)


def new_broker(
    store: Location, settings: Settings, clock: Clock, report: schema.Report = schema.unheard
) -> Broker:
    lifecycles = [*subjects.declared("effects", "lifecycle"), phones.lifecycle]
    return Broker(store, settings, clock, subjects.RULEBOOK, lifecycles, report)


@contextmanager
def _sole_broker(home: Home) -> Iterator[None]:
    lock = filelock.FileLock(home.server_lock)
    try:
        lock.acquire(timeout=_LOCK_WAIT_SECONDS)
    except filelock.Timeout:
        first = home.address()
        where = f"at {first.url} (pid {first.pid})" if first else "and is starting or stopping"
        raise CannotServe(
            f"A broker already runs for {home.path}, {where}. To replace it, `intentd stop` first."
        ) from None
    try:
        home.server_file.unlink(missing_ok=True)
        yield
    finally:
        lock.release()
