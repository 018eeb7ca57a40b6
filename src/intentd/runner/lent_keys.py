"""Getting the variables in `pass_env` from a person's shell to the runner, without storing them.

They go through a named pipe in the home, and then live only in the runner's memory.
"""

import json
import os
import stat
from contextlib import suppress
from typing import Self

from intentd.home import Home

_PIPE = "runner.pipe"


def lend(home: Home, keys: dict[str, str]) -> bool:
    """False if no runner listens."""
    try:
        pipe = os.open(home.path / _PIPE, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with suppress(OSError), os.fdopen(pipe, "wb") as file:
        if stat.S_ISFIFO(os.fstat(pipe).st_mode):
            # The first newline ends whatever an earlier writer left unfinished.
            file.write(f"\n{json.dumps(keys)}\n".encode())
    return True


class LentKeys:
    """The runner's end. Enter it only with the runner's lock."""

    def __init__(self, home: Home) -> None:
        self._path = home.path / _PIPE
        self._pipe: int | None = None
        self._keys: dict[str, str] = {}

    def __enter__(self) -> Self:
        with suppress(OSError):  # some file systems have no pipes
            self._path.unlink(missing_ok=True)
            os.mkfifo(self._path, 0o600)
            self._pipe = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
            self._path.unlink(missing_ok=True)

    def latest(self) -> dict[str, str]:
        received = b""
        with suppress(BlockingIOError):
            received = os.read(self._pipe, 1 << 20) if self._pipe is not None else b""
        for line in received.splitlines():
            with suppress(ValueError, AttributeError):
                self._keys |= {name: str(value) for name, value in json.loads(line).items()}
        return dict(self._keys)
