"""Starting a home's runner in the background."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

from intentd.home import Home
from intentd.runner import environment, lent_keys

_START_SECONDS = 15
_LONGEST_PAUSE_SECONDS = 60
_LARGEST_LOG_BYTES = 5 * 1024 * 1024

logger = logging.getLogger(__name__)


def is_running(home: Home) -> bool:
    import filelock

    try:
        with filelock.FileLock(home.runner_lock, timeout=0):
            return False
    except filelock.Timeout:
        return True


def start(home: Home) -> subprocess.Popen[bytes]:
    """It ends by itself when it is idle, or when the broker has gone."""
    if home.runner_log.exists() and home.runner_log.stat().st_size > _LARGEST_LOG_BYTES:
        home.runner_log.replace(home.runner_log.with_suffix(".log.old"))
    dropped = ("INTENTD_TOKEN", "INTENTD_DATABASE", "PGPASSWORD")
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    with home.runner_log.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "intentd", "runner", "--until-idle"],
            cwd=home.path,
            env=kept | {"INTENTD_HOME": str(home.path)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def lend_shell(home: Home) -> None:
    """From a person's shell. Its PATH is recorded, but a key is never stored, so a runner
    must be there to take it.
    """
    from intentd.settings import SettingsError, load_settings

    environment.record_shell(home)
    with suppress(SettingsError, OSError):
        keys = environment.passed_on(load_settings(home.config).workers.pass_env)
        if not (keys and home.runner_token.exists()):
            return
        started, deadline = None, time.monotonic() + _START_SECONDS
        while not lent_keys.lend(home, keys) and time.monotonic() < deadline:
            if not started and not is_running(home):
                started = start(home)
            elif started and started.returncode:
                return
            time.sleep(0.05)


class Starter:
    """Beside a broker. It is called again and again while there is work."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._started: subprocess.Popen[bytes] | None = None
        self._failures, self._next_at = 0, 0.0

    def __call__(self) -> None:
        if self._started:
            if self._started.returncode is None:
                return
            # One that was killed is replaced at once. One that cannot run would fail again.
            self._failures = self._failures + 1 if self._started.returncode > 0 else 0
            self._next_at = time.monotonic() + min(2**self._failures - 1, _LONGEST_PAUSE_SECONDS)
            self._started = None
        try:
            if time.monotonic() >= self._next_at and not is_running(self._home):
                self._started = start(self._home)
        except OSError as error:
            logger.warning("The runner could not be started: %s", error)
            self._next_at = time.monotonic() + 10
