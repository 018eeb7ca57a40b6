"""Child processes that cannot outlive their parent: each runs under `supervisor.py`."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_SUPERVISOR = Path(__file__).with_name("supervisor.py")


class Child:
    """A running program. Its exit code is as a shell would give it.

    An `interactive` program has a pipe for each of its three streams. Any other has no stdin, and
    its stdout and stderr both go to `output`. Unless `ends_descendants`, what the program leaves
    running when it exits stays.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path | str,
        environment: Mapping[str, str],
        *,
        grace_seconds: float,
        interactive: bool = False,
        output: IO[bytes] | int = subprocess.PIPE,
        ends_descendants: bool = True,
        asks_first: bool = True,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.control, far_end = socket.socketpair()
        # A server is asked to stop by the end of its stdin, and gets time for that.
        seconds_to_term = grace_seconds if interactive and asks_first else 0
        scope = "descendants" if ends_descendants else "group"
        options = map(str, (far_end.fileno(), seconds_to_term, grace_seconds, scope))
        with far_end:
            try:
                # Not the loop's own way: uvloop's copies the broker with fork(), and gives the
                # child sockets, on which opening /dev/stderr fails.
                self.supervisor = subprocess.Popen(
                    [sys.executable, "-I", "-S", str(_SUPERVISOR), *options, *command],
                    bufsize=0,
                    stdin=subprocess.PIPE if interactive else subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE if interactive else subprocess.STDOUT,
                    cwd=folder,
                    env=environment,
                    pass_fds=(far_end.fileno(), *pass_fds),
                    start_new_session=True,
                )
            except BaseException:
                self.control.close()
                raise

    def end(self) -> None:
        """Send SIGTERM, and SIGKILL a grace later. With `asks_first`, a grace comes before both."""
        with suppress(OSError):
            self.control.shutdown(socket.SHUT_WR)

    def poll(self) -> int | None:
        return self.wait(0)

    def wait(self, seconds: float) -> int | None:
        """Its exit code, or None if it is still running after that long."""
        with suppress(subprocess.TimeoutExpired):
            self.supervisor.wait(seconds)
            self.control.close()
        return self.supervisor.returncode


class AsyncChild:
    """A `Child` on the event loop: its pipes as streams, and its exit as something to await."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self.stdout, self.stderr = child.supervisor.stdout, child.supervisor.stderr
        self._pipes: list[asyncio.BaseTransport] = []
        self._loop = asyncio.get_running_loop()
        self._exit_code: asyncio.Future[int] = self._loop.create_future()
        self._loop.add_reader(child.control.fileno(), self._reap)

    async def reader(self, pipe: IO[bytes] | None, limit: int = 65536) -> asyncio.StreamReader:
        reader = asyncio.StreamReader(limit)
        protocol = asyncio.StreamReaderProtocol(reader)
        transport, _ = await self._loop.connect_read_pipe(lambda: protocol, pipe)
        self._pipes.append(transport)
        return reader

    async def writer(self) -> asyncio.WriteTransport:
        stdin = self._child.supervisor.stdin
        transport, _ = await self._loop.connect_write_pipe(asyncio.Protocol, stdin)
        self._pipes.append(transport)
        return transport

    def end(self) -> None:
        self._child.end()

    def close(self) -> None:
        """End it and hear no more from it."""
        self.end()
        for pipe in self._pipes:
            if isinstance(pipe, asyncio.WriteTransport):
                if not pipe.is_closing():
                    pipe.abort()
            else:
                pipe.close()

    async def exit_code(self) -> int:
        """Returns once the program and all that it started are gone."""
        return await asyncio.shield(self._exit_code)

    def _reap(self) -> None:
        # The supervisor never writes, so this is its exit, and the wait is over at once.
        self._loop.remove_reader(self._child.control.fileno())
        self._child.control.close()
        self._exit_code.set_result(self._child.supervisor.wait())
