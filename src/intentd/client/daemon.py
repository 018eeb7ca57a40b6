"""Finding a home's broker, starting it when none runs, and having an outdated one replaced."""

import errno
import json
import os
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from intentd import builds
from intentd.client.connections import connect
from intentd.client.errors import ClientError, Unreachable, sandboxed
from intentd.client.patience import Patience
from intentd.home import Home
from intentd.remote import login_of

START_SECONDS = 60
STOP_SECONDS = 20

_POLL_SECONDS = 0.01
_ANSWER_SECONDS = 5
_DEAF_GRACE_SECONDS = 1
_LARGEST_LOG_BYTES = 5 * 1024 * 1024
_LOOK_AGAIN_SECONDS = 2
_AFTER_A_REFUSAL_SECONDS = 600
_RENEWAL = ("-P", "-m", "intentd.install.renewal")

# For each home: until when this process takes its broker as it is.
_accepted_until: dict[Path, float] = {}
_looks_closely = True


def running_url(home: Home) -> str | None:
    """Where this home's broker answers."""
    running = _running(home)
    return running[0] if running else None


def _running(home: Home) -> tuple[str, str] | None:
    """The broker's URL and version. After a crash, its port may be another process's."""
    try:
        address = home.address()
        if address is None:
            return None
        with closing(connect(address.url)) as connection:
            health = json.loads(connection.exchange("GET", "/health", {}, None, _ANSWER_SECONDS)[1])
        is_ours = (health["pid"], health["status"]) == (address.pid, "ok")
        return (address.url, str(health["version"])) if is_ours else None
    except PermissionError as error:
        raise sandboxed(f"This process may not reach the broker ({error}).") from None
    except (OSError, ClientError, ValueError, KeyError, TypeError):
        return None


def why_outdated(home: Home) -> str | None:
    running = _running(home)
    return builds.why_outdated(home, running[1]) if running else None


def accept_as_it_is(home: Home, seconds: float = float("inf")) -> None:
    _accepted_until[home.path] = time.monotonic() + seconds


def look_only_briefly() -> None:
    """Skip the check of each source file, for a command that scripts poll.

    An install, an upgrade or a move is still noticed.
    """
    global _looks_closely
    _looks_closely = False


def current_url(home: Home) -> str | None:
    """Where this home's broker answers, once an outdated one has been replaced if it can be."""
    if (running := _running(home)) is None:
        return None
    url, version = running
    if time.monotonic() < _accepted_until.get(home.path, 0):
        return url
    accept_as_it_is(home, _LOOK_AGAIN_SECONDS)
    with suppress(OSError):  # a sandbox may hide the files, and the broker still serves
        if builds.why_outdated(home, version, closely=_looks_closely) and _can_start_one():
            import subprocess

            quiet = subprocess.DEVNULL
            command = [sys.executable, *_RENEWAL]
            if subprocess.call(command, env=_environment(home), stdin=quiet, stdout=quiet):
                accept_as_it_is(home, _AFTER_A_REFUSAL_SECONDS)
            return running_url(home)
    return url


def renew_in_background() -> None:
    """Have an outdated broker replaced without waiting for it, as a callback must."""
    import subprocess

    home, quiet = Home(), subprocess.DEVNULL
    with suppress(OSError, ClientError):
        if not os.environ.get("INTENTD_URL", "").strip() and why_outdated(home):
            subprocess.Popen(
                [sys.executable, *_RENEWAL],
                env=_environment(home),
                stdin=quiet,
                stdout=quiet,
                stderr=quiet,
                start_new_session=True,
            )


def _can_start_one() -> bool:
    """False if this process has outlived its own installation."""
    return not builds.Build(builds.PACKAGE, sys.executable, "", "").is_gone


def _environment(home: Home) -> dict[str, str]:
    kept = {k: v for k, v in os.environ.items() if k not in ("INTENTD_TOKEN", "INTENTD_URL")}
    return kept | {"INTENTD_HOME": str(home.path)}


def find_or_start(home: Home) -> str:
    """A home that is logged in has its team's broker, and starts none."""
    if login := login_of(home.path):
        return login.urls[0]
    if url := current_url(home):
        return url
    import filelock  # slow to import, and the broker is usually running

    try:
        home.create()
        home.check()
        with Patience(home, 2 * START_SECONDS).holding(home.start_lock):
            return _await_other_broker(home) or start(home)
    except filelock.Timeout:
        raise Unreachable(f"Another command is still starting a broker in {home.path}.") from None
    except (FileExistsError, NotADirectoryError):
        raise ClientError(f"The home, {home.path}, is not a folder; see INTENTD_HOME.") from None
    except OSError as error:
        named = "" if error.filename in (None, str(home.path)) else f"{error.filename}: "
        cause = f"Cannot start a broker in {home.path} ({named}{error.strerror})."
        forbidden = isinstance(error, PermissionError) or error.errno == errno.EROFS
        raise (sandboxed if forbidden else ClientError)(cause) from None


def is_locked(home: Home) -> bool:
    """Whether a broker holds this home, answering or not."""
    import filelock

    if not home.path.is_dir():
        return False
    try:
        with filelock.FileLock(home.server_lock, timeout=0):
            return False
    except filelock.Timeout:
        return True


def _await_other_broker(home: Home) -> str | None:
    """A broker that holds the lock but has no address is starting or stopping."""
    patience = Patience(home, START_SECONDS)
    deaf_since = None
    while is_locked(home):
        if url := running_url(home):
            return url
        now, address = time.monotonic(), home.address()
        deaf_since = (deaf_since or now) if address else None
        if address and deaf_since and now - deaf_since > _DEAF_GRACE_SECONDS:
            raise sandboxed(
                f"The broker (pid {address.pid}) is running, but {address.url} does not answer."
            )
        if patience.has_run_out():
            raise Unreachable(f"The broker is still starting; see {home.server_log}.")
        time.sleep(_POLL_SECONDS)
    return None


def start(home: Home, *options: str) -> str:
    """The caller holds the home's start lock. `options` are those of `intentd serve`."""
    import shutil
    import subprocess
    import threading

    if home.server_log.exists() and home.server_log.stat().st_size > _LARGEST_LOG_BYTES:
        home.server_log.replace(home.server_log.with_suffix(".log.old"))
    with home.server_log.open("a+b") as log:
        start_of_run = log.tell()
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "intentd", "serve", *options],
            cwd=home.path,
            env=_environment(home),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        # A long-lived parent must reap it, or it would linger as a zombie after it stops.
        reaper = threading.Thread(target=process.wait, daemon=True)
        reaper.start()
        patience = Patience(home, START_SECONDS)
        while reaper.is_alive():
            if url := running_url(home):
                return url
            if patience.has_run_out():
                raise Unreachable(f"The broker is still starting; see {home.server_log}.")
            reaper.join(_POLL_SECONDS)
        if url := _await_other_broker(home):  # someone's `serve` won the lock
            return url
        log.seek(start_of_run)
        said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    if not said and not shutil.disk_usage(home.path).free:
        said = f"The disk that holds {home.path} is full."
    raise ClientError(f"The broker did not start. {said.removeprefix('intentd: ')}")


def await_stop(home: Home, pid: int) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    # An open window may start the next broker at once, so a held lock alone proves nothing.
    while is_locked(home) and (home.address() or (None, pid))[1] == pid:
        if time.monotonic() > deadline:
            raise ClientError(f"The broker (pid {pid}) has not stopped after {STOP_SECONDS} s.")
        time.sleep(_POLL_SECONDS)
