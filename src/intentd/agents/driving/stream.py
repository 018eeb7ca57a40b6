"""A client's process, as lines of JSON, with bounds on its silence and on what it may send."""

import os
import selectors
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from intentd.agents.driving.driver import Halt, Json
from intentd.process.children import Child
from intentd.protocol.workers import Cause

LONGEST_LINE_BYTES = 32 * 1024 * 1024
# In any `_FLOOD_SECONDS`. A fast model streams a few hundred messages a second.
_FLOOD_BYTES = 128 * 1024 * 1024
_FLOOD_LINES = 100_000
_FLOOD_SECONDS = 30
# Some programs print a banner before they speak the protocol.
_MOST_JUNK_LINES = 100
_JUNK_LINES_KEPT = 5
_KEPT_BYTES = 2000
_TICK_SECONDS = 0.1
_GRACE_SECONDS = 2


class Stream:
    """`check` is called several times a second while it waits, and may raise a Halt.

    `end_strays` is called if the supervisor was killed, and so could not end the process's tree.
    """

    def __init__(
        self,
        title: str,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        *,
        held: Sequence[int],
        check: Callable[[], None],
        quiet_seconds: float,
        end_strays: Callable[[], None] = lambda: None,
    ) -> None:
        self._end_strays = end_strays
        self._title, self._check, self.quiet_seconds = title, check, quiet_seconds
        self._child = Child(
            command,
            folder,
            environment,
            grace_seconds=_GRACE_SECONDS,
            interactive=True,
            asks_first=False,
            pass_fds=held,
        )
        process = self._child.supervisor
        assert process.stdin and process.stdout and process.stderr
        self.pid = process.pid
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        os.set_blocking(self._stdin.fileno(), False)
        self._selector = selectors.DefaultSelector()
        for pipe in (self._stdout, self._stderr):
            self._selector.register(pipe, selectors.EVENT_READ)
        self._received, self._scanned = bytearray(), 0
        self._complaints, self._junk, self._junk_lines = b"", b"", 0
        self._counted_since, self._bytes, self._lines = time.monotonic(), 0, 0

    def send(self, message: Json) -> None:
        data, began = memoryview(msgspec.json.encode(message) + b"\n"), time.monotonic()
        while data:
            try:
                data = data[os.write(self._stdin.fileno(), data) :]
            except BlockingIOError:
                self._wait(began)
            except BrokenPipeError:
                raise self.death() from None

    def receive(self) -> Json:
        began = time.monotonic()
        while True:
            while (end := self._received.find(b"\n", self._scanned)) < 0:
                self._scanned = len(self._received)
                if self._scanned > LONGEST_LINE_BYTES:
                    raise Halt(
                        "crashed",
                        f"{self._title} sent a line of over {LONGEST_LINE_BYTES >> 20} MB",
                    )
                if self._stdout not in self._selector.get_map():
                    raise self.death()
                self._wait(began)
            line = bytes(self._received[:end])
            del self._received[: end + 1]
            self._scanned = 0
            self._count(lines=1)
            with suppress(ValueError, RecursionError):
                if isinstance(message := msgspec.json.decode(line), dict):
                    self._junk, self._junk_lines = b"", 0
                    return message
            if line.strip() and self._junk_lines < _JUNK_LINES_KEPT:
                self._junk = (self._junk + line[:_KEPT_BYTES] + b"\n")[:_KEPT_BYTES]
            self._junk_lines += bool(line.strip())
            if self._junk_lines > _MOST_JUNK_LINES:
                raise self._halt("crashed", "sent what is not its protocol")

    def _wait(self, since: float) -> None:
        """What it writes to stderr does not count as a sign of life."""
        self._check()
        # Something that it started may hold its output open.
        if self.has_exited and not self._selector.select(0):
            raise self.death()
        if time.monotonic() - since > self.quiet_seconds:
            what = "only what is not its protocol" if self._junk.strip() else "nothing"
            raise self._halt("stalled", f"sent {what} for {self.quiet_seconds:g} seconds")
        self._read(_TICK_SECONDS)

    def _read(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            if not (data := os.read(key.fd, 65536)):
                self._selector.unregister(key.fileobj)
            elif key.fileobj is self._stdout:
                self._received += data
            else:
                self._complaints = (self._complaints + data)[-_KEPT_BYTES:]
            self._count(size=len(data))

    def _count(self, *, size: int = 0, lines: int = 0) -> None:
        if time.monotonic() - self._counted_since > _FLOOD_SECONDS:
            self._counted_since, self._bytes, self._lines = time.monotonic(), 0, 0
        self._bytes += size
        self._lines += lines
        if self._bytes > _FLOOD_BYTES or self._lines > _FLOOD_LINES:
            raise Halt("crashed", f"{self._title} flooded the runner with output")

    @property
    def has_exited(self) -> bool:
        return self._child.poll() is not None

    def death(self) -> Halt:
        code = self._child.wait(2 * _GRACE_SECONDS)  # what it left running gets a grace first
        self._read(0)
        how = "closed its output" if code is None else f"exited with the code {code}"
        if code and not 0 < code <= 128:
            how = f"was killed by signal {abs(code) % 128}"
        if self._junk.strip():
            how = f"sent what is not its protocol, and {how}"
        return self._halt("crashed", how)

    def _halt(self, cause: Cause, what: str) -> Halt:
        said = (self._junk + self._complaints).decode(errors="replace").strip()
        return Halt(cause, f"{self._title} {what}", said)

    def let_finish(self) -> None:
        """Between turns, a client is asked to leave, so that it writes its session down."""
        self._stdin.close()
        deadline = time.monotonic() + _GRACE_SECONDS
        with suppress(Halt):
            while self._selector.get_map() and time.monotonic() < deadline:
                self._read(_TICK_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """It returns once the whole process tree is gone."""
        self._child.end()
        while (code := self._child.wait(60)) is None:
            pass
        if code < 0:
            self._end_strays()
        self._selector.close()
        for pipe in (self._stdin, self._stdout, self._stderr):
            pipe.close()
