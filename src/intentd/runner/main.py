"""The runner's loop: it checks in with the broker, and makes its processes match the orders."""

import logging
import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import filelock

from intentd.agents.window import processes
from intentd.client import ClientError, Refusal
from intentd.client.runner import RunnerClient
from intentd.home import Address, Home, read_token
from intentd.process import signals
from intentd.protocol import workers as wire
from intentd.remote import login_of
from intentd.repositories.git import GitError
from intentd.repositories.worktrees import remove_folder
from intentd.runner import clients, environment, strays
from intentd.runner.activity import fit_to_store
from intentd.runner.checking import scratch_folder
from intentd.runner.lent_keys import LentKeys
from intentd.runner.resumer import Resumer
from intentd.runner.run import Run
from intentd.runner.step import Steps
from intentd.runner.workplace import Workplace, clone_for
from intentd.settings import SettingsError, load_settings

IDLE_SECONDS = 30.0

_POLL_SECONDS = 20.0
_RETRY_SECONDS = 0.25
# After this long without the broker, nobody could stop a worker or count what it spends.
_UNWATCHED_SECONDS = 5.0
_LOCK_SECONDS = 1

logger = logging.getLogger(__name__)


class AlreadyRunning(ClientError):
    pass


class _Stopped(BaseException):
    pass


class Runner:
    """With `until_idle` it belongs to the home's broker, and ends with that or with its work."""

    def __init__(self, home: Home, *, until_idle: bool) -> None:
        self._home, self._until_idle = home, until_idle
        self._settings = load_settings(home.config)
        runner_id = re.sub(r"[^a-z0-9-]", "", home.broker_name().lower())[-60:]
        self._broker = RunnerClient(read_token(home.runner_token) or "none", runner_id)
        self._instance = os.urandom(8).hex()
        self._keys = LentKeys(home)
        self._runs: dict[str, Run] = {}
        self._chores: dict[str, threading.Thread] = {}
        self._steps = Steps(home, self._broker, self._settings.workers.max)
        self._is_local = not (os.environ.get("INTENTD_URL", "").strip() or login_of(home.path))

    def serve(self, on_ready: Callable[[str], None]) -> None:
        try:
            lock = filelock.FileLock(self._home.runner_lock).acquire(timeout=_LOCK_SECONDS)
        except filelock.Timeout:
            raise AlreadyRunning(f"A runner already runs for {self._home.path}.") from None
        resumer = Resumer(self._broker)
        with lock, self._keys, suppress(_Stopped):
            signals.on_ending(_stop)
            with suppress(OSError):
                remove_folder(scratch_folder(self._home))
            try:
                strays.end(self._home)
                if self._settings.wake.resume_closed:
                    resumer.start()
                self._follow_orders(on_ready)
            finally:
                signals.on_ending(lambda *_: None)
                self._interrupt_runs()
                resumer.stop()

    def _follow_orders(self, on_ready: Callable[[str], None]) -> None:
        own_broker = self._home.address()
        latest = self._check_in(None)
        on_ready(self._broker.runner_id)
        idle_since = time.monotonic()
        while True:
            self._obey(latest)
            was_busy = bool(latest.orders or latest.offers or latest.tidyings or latest.steps)
            try:
                latest = self._check_in(latest)
            except (ClientError, Refusal) as error:
                if (found := self._reconnect(error, own_broker)) is None:
                    return
                latest = found
            # A key would be gone with this process, and a waiting worker will need it again.
            must_stay = self._keys.latest() or self._settings.wake.resume_closed
            if was_busy or latest.orders or latest.offers or latest.steps or must_stay:
                idle_since = time.monotonic()
            elif self._until_idle and time.monotonic() - idle_since >= IDLE_SECONDS:
                return

    def _reconnect(self, error: Exception, own_broker: Address | None) -> wire.Orders | None:
        """None if it should end. A new broker, perhaps of a new release, starts its own runner."""
        lost_at = time.monotonic()
        while not (isinstance(error, Refusal) and error.status < 500 and error.status != 429):
            is_lost = time.monotonic() - lost_at > _UNWATCHED_SECONDS
            if self._until_idle and (is_lost or not _is_alive(own_broker, self._home)):
                return None
            if is_lost and self._runs:
                logger.warning("The broker is away, so the workers are stopped: %s", error)
                self._interrupt_runs()
            try:
                return self._check_in(None)
            except (ClientError, Refusal) as again:
                error = again
            time.sleep(_RETRY_SECONDS)
        raise error

    def _check_in(self, latest: wire.Orders | None) -> wire.Orders:
        self._reread_settings()
        settings = self._settings.workers
        installed = clients.installed(settings, environment.persons_places(self._home)["PATH"])
        said = wire.CheckIn(
            instance=self._instance,
            places=settings.max,
            clients=settings.order or tuple(installed),
            claims=tuple(
                each.task_id for each in latest.offers if self._could_run(each, installed, latest)
            )
            if latest
            else (),
            seen=latest.seen if latest else None,
        )
        self._steps.clients = tuple(each for each in said.clients if each in installed)
        has_loose_ends = any(
            not run.is_alive() and not run.is_reported for run in self._runs.values()
        )
        return self._broker.check_in(
            said, 1 if has_loose_ends else min(_POLL_SECONDS, IDLE_SECONDS)
        )

    def _reread_settings(self) -> None:
        try:
            self._settings = load_settings(self._home.config)
        except SettingsError as error:
            logger.warning("The earlier settings stay: %s", error)

    def _could_run(self, offer: wire.Assignment, installed: list[str], orders: wire.Orders) -> bool:
        """What no other runner could do better is taken too, so that the task gets its reason."""
        has_client = any(
            each in installed or (each == "any" and installed) for each in offer.clients
        )
        is_only_machine = (
            self._is_local and not isinstance(self._home.store, str) and not orders.has_others
        )
        has_clone = offer.project is None or is_only_machine or clone_for(self._home, offer)
        return bool(has_clone) and (has_client or not orders.has_others)

    def _obey(self, latest: wire.Orders) -> None:
        orders = {each.worker_id: each for each in latest.orders}
        for name, run in list(self._runs.items()):
            order = orders.get(name)
            run.update(order)
            # An order may be older than our report of that process's exit.
            is_stale = order is not None and order.run == run.order.run and run.is_reported
            if order and order.run != run.order.run:
                run.join()
            if not (run.is_alive() or is_stale):
                del self._runs[name]
        for name in orders.keys() - self._runs.keys():
            self._runs[name] = Run(
                self._home, self._settings.workers, self._broker, orders[name], self._keys.latest()
            )
            self._runs[name].start()
        self._steps.has_others = latest.has_others
        self._steps.obey(latest.steps)
        self._chores = {name: chore for name, chore in self._chores.items() if chore.is_alive()}
        for tidying in latest.tidyings:
            if (task_id := tidying.assignment.task_id) not in self._chores and len(
                self._chores
            ) < 4:
                self._chores[task_id] = threading.Thread(target=self._tidy, args=(tidying,))
                self._chores[task_id].start()

    def _tidy(self, tidying: wire.Tidying) -> None:
        try:
            with Workplace(self._home, tidying.assignment) as place:
                tidied = place.tidy(tidying)
        except (GitError, OSError) as error:
            tidied = wire.Tidied(kept=fit_to_store(str(error)))
        with suppress(ClientError, Refusal), self._broker:  # or else it is ordered again
            self._broker.report_tidied(tidying.assignment.task_id, tidied)

    def _interrupt_runs(self) -> None:
        for run in self._runs.values():
            run.update(None)
        self._steps.interrupt()
        for thread in (*self._runs.values(), *self._chores.values()):
            thread.join()
        self._runs.clear()


def _is_alive(broker: Address | None, home: Home) -> bool:
    """A home that is logged in has no broker of its own to look at."""
    return broker is None or (home.address() == broker and bool(processes.started(broker.pid)))


def _stop(*_: object) -> None:
    raise _Stopped
