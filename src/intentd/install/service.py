"""Installing the service that keeps the broker running, removing it, and giving its status."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import filelock
from msgspec import Struct

from intentd.agents.config import files
from intentd.agents.config.files import Change, LeftAlone
from intentd.client import Client, ClientError, daemon
from intentd.client.patience import Patience
from intentd.home import Home, read_token
from intentd.install.supervisors import Command, Launchd, Supervisor, Systemd, run
from intentd.settings import SettingsError, load_settings


class Status(Struct):
    """`broker_pid` differs from `pid` when a command has started a broker outside the service."""

    supervisor: str
    file: str
    state: Literal["absent", "running", "stopped", "failed"]
    enabled: bool = False
    pid: int | None = None
    broker_pid: int | None = None
    lingers: bool | None = None


class Steps(Struct):
    file: str
    action: Literal["write", "delete", "keep"]
    commands: list[str]
    definition: str | None = None


def supervisor_for(home: Home) -> Supervisor:
    return Launchd(home) if sys.platform == "darwin" else Systemd(home)


def status(supervisor: Supervisor) -> Status:
    known = supervisor.title, str(supervisor.file)
    broker_pid = _broker_pid(supervisor.home)
    if files.read(supervisor.file) is None:
        return Status(*known, "absent", broker_pid=broker_pid)
    _require(supervisor)
    enabled, pid, failed = supervisor.state()
    return Status(
        *known,
        "running" if pid else "failed" if failed else "stopped",
        enabled,
        pid,
        broker_pid,
        supervisor.lingers(),
    )


def install(supervisor: Supervisor, *, linger: bool = False, dry_run: bool = False) -> Steps:
    try:
        load_settings(supervisor.home.config)
        definition = supervisor.definition()
    except SettingsError as error:
        raise ClientError(f"The broker could not start. {error}") from None
    except ValueError:
        raise ClientError(f"{supervisor.title} cannot take a character in these paths.") from None
    change = Change(supervisor.file, _read_ours(supervisor), definition)
    rewrites = change.before != change.after
    lingering = supervisor.lingering() if linger else []
    # A dry run shows the file even where there is nothing to load it.
    if not dry_run:
        _require(supervisor)
    now = None if rewrites else status(supervisor)
    starting = [] if now and now.enabled and now.pid else supervisor.starting()
    if not dry_run:
        if starting:
            _start(supervisor, change)
        _run_all(lingering)
    commands = [*map(shlex.join, starting + lingering)]
    return Steps(str(change.path), "write" if rewrites else "keep", commands, definition.decode())


def restart(supervisor: Supervisor) -> None:
    """A service that runs another intentd, or one that is gone, is pointed at this one."""
    found = _read_ours(supervisor)
    wanted = found if supervisor.runs_this_intentd() else supervisor.definition()
    _start(supervisor, Change(supervisor.file, found, wanted))


def uninstall(supervisor: Supervisor, *, dry_run: bool = False) -> Steps:
    change = Change(supervisor.file, _read_ours(supervisor), None)
    if change.before is None:
        return Steps(str(change.path), "keep", [])
    _require(supervisor)
    stopping, forgetting = supervisor.stopping(), supervisor.forgetting()
    if not dry_run:
        _run_all(stopping)
        files.apply([change])
        _run_all(forgetting)
    return Steps(str(change.path), "delete", [*map(shlex.join, stopping + forgetting)])


def _read_ours(supervisor: Supervisor) -> bytes | None:
    found = files.read(supervisor.file)
    if found is not None and not supervisor.is_ours(found):
        raise LeftAlone(supervisor.file, "intentd did not write it", "Move it away, and try again.")
    return found


def _require(supervisor: Supervisor) -> None:
    try:
        run(supervisor.probe())
    except ClientError as error:
        raise ClientError(
            f"No {supervisor.title} runs for this user here. {error} Commands still start the "
            "broker when they need it; to keep it up, have your own supervisor run `intentd serve`."
        ) from None


def _run_all(commands: list[Command]) -> None:
    for command in commands:
        run(command)


def _start(supervisor: Supervisor, change: Change) -> None:
    supervisor.home.create()
    files.apply([change])
    try:
        supervisor.unload()
        _run_all(supervisor.starting())
    except ClientError:
        if change.before is None:
            with suppress(ClientError):
                _run_all(supervisor.stopping())
        files.apply([Change(change.path, change.after, change.before)])
        raise
    patience = Patience(supervisor.home, daemon.START_SECONDS)
    # A new service may take a moment to show its process.
    shows_by = time.monotonic() + 3
    while not patience.has_run_out():
        _, pid, failed = supervisor.state()
        if pid and pid == _broker_pid(supervisor.home):
            return
        if failed or (not pid and time.monotonic() > shows_by):
            break
        time.sleep(0.2)
    raise ClientError(
        f"The service is installed, but its broker did not start; see {supervisor.log_hint}."
    )


def _broker_pid(home: Home) -> int | None:
    address = home.address()
    return address.pid if address and daemon.running_url(home) else None


@contextmanager
def vacated(home: Home) -> Iterator[Callable[[], None]]:
    """Stop the home's broker. Commands then wait, and start none, until the caller says that its
    own is ready.
    """
    home.create()
    try:
        starting = Patience(home, 2 * daemon.START_SECONDS).acquire(home.start_lock)
    except filelock.Timeout:
        raise ClientError(f"Another command is still starting a broker in {home.path}.") from None
    try:
        if url := daemon.running_url(home):
            with Client(read_token(home.owner_token), url=url, home=home.path) as owner:
                daemon.await_stop(home, owner.shut_down().pid)
        yield starting.release
    finally:
        starting.release()
