"""Child processes that cannot outlive the broker, and neither can theirs."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_KEEPER = Path(__file__).with_name("child_keeper.py")


class Child:
    """A running program, under a keeper process. `start` makes one."""

    def __init__(self, keeper: subprocess.Popen[bytes], lifeline: socket.socket) -> None:
        self.stdin, self.stdout, self.stderr = keeper.stdin, keeper.stdout, keeper.stderr
        self._keeper = keeper
        self._lifeline = lifeline
        self._pipes: list[asyncio.BaseTransport] = []
        self._loop = asyncio.get_running_loop()
        self._exit_code: asyncio.Future[int] = self._loop.create_future()
        self._loop.add_reader(lifeline.fileno(), self._reap)

    @classmethod
    def start(
        cls,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        *,
        grace_seconds: float,
        interactive: bool = True,
        pass_fds: Sequence[int] = (),
    ) -> "Child":
        """Unless `interactive`, it has no stdin, and its stderr joins its stdout."""
        lifeline, far_end = socket.socketpair()
        keeper = [sys.executable, "-I", "-S", str(_KEEPER), str(far_end.fileno())]
        with far_end:
            try:
                # Not the loop's own way: uvloop's copies the broker with fork(), and gives the
                # child sockets, on which opening /dev/stderr fails.
                process = subprocess.Popen(
                    [*keeper, str(grace_seconds), *command],
                    bufsize=0,
                    stdin=subprocess.PIPE if interactive else subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE if interactive else subprocess.STDOUT,
                    cwd=folder,
                    env=environment,
                    pass_fds=(far_end.fileno(), *pass_fds),
                    start_new_session=True,
                )
            except BaseException:
                lifeline.close()
                raise
        return cls(process, lifeline)

    async def reader(self, pipe: IO[bytes] | None, limit: int = 65536) -> asyncio.StreamReader:
        reader = asyncio.StreamReader(limit)
        protocol = asyncio.StreamReaderProtocol(reader)
        transport, _ = await self._loop.connect_read_pipe(lambda: protocol, pipe)
        self._pipes.append(transport)
        return reader

    async def writer(self) -> asyncio.WriteTransport:
        transport, _ = await self._loop.connect_write_pipe(asyncio.Protocol, self.stdin)
        self._pipes.append(transport)
        return transport

    def end(self) -> None:
        """After its grace it gets SIGTERM, and after as long again SIGKILL."""
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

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
        """As a shell would give it, once the program and all that it started are gone."""
        return await asyncio.shield(self._exit_code)

    def _reap(self) -> None:
        # The keeper never writes, so this is its exit, and the wait is over at once.
        self._loop.remove_reader(self._lifeline.fileno())
        self._lifeline.close()
        self._exit_code.set_result(self._keeper.wait())
