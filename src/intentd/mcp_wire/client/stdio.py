"""A provider that is a child process, with one message to a line."""

import asyncio
import os
import re
import shutil
from pathlib import Path

import msgspec

from intentd.mcp_wire.client import wire
from intentd.mcp_wire.client.exchange import Exchange
from intentd.mcp_wire.client.wire import LONGEST_SAID, UpstreamError, too_large
from intentd.mcp_wire.messages import Json, notification
from intentd.process.children import AsyncChild, Child

INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER")
GRACE_SECONDS = 1.0
MAX_UNREAD_BYTES = 16 << 20
MAX_SKIPPED_BYTES = 64 << 20

# Where servers write an answer's id: before the result or after it.
_ID_FIRST = re.compile(rb'\{\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d+),\s*"(?!method")')
_ID_LAST = re.compile(rb'"id":\s*(\d+)(?:,\s*"jsonrpc":\s*"2.0")?\s*\}\s*$')
_EDGE_BYTES = 100
_MEANT_AS_A_MESSAGE = re.compile(rb'\s*\{\s*"(?:jsonrpc|id|result)"')


class StdioLink:
    _stdin: asyncio.WriteTransport

    def __init__(
        self, exchange: Exchange, command: list[str], env: dict[str, str], folder: Path
    ) -> None:
        self._exchange = exchange
        self._child = AsyncChild(_start(command, env, folder))
        self._tail = b""

    async def connect(self) -> None:
        child = self._child
        self._stdin = await child.writer()
        stdout = await child.reader(child.stdout, self._exchange.max_bytes)
        stderr = await child.reader(child.stderr)
        logging = self._exchange.spawn(self._read_stderr(stderr))
        self._exchange.spawn(self._read_stdout(stdout, logging))

    def send(self, message: Json) -> None:
        if self._stdin.is_closing():
            self._child.end()  # The reader then reports how it ended.
        elif self._stdin.get_write_buffer_size() > MAX_UNREAD_BYTES + self._exchange.max_bytes:
            self._exchange.fail(self._exchange.timeout("The provider has stopped reading."))
        else:
            self._stdin.write(msgspec.json.encode(message) + b"\n")

    def abandon(self, number: int) -> None:
        self.send(wire.cancellation(number))

    def recent_output(self) -> str:
        return self._tail.decode(errors="replace").strip()

    def shut(self) -> None:
        self._child.close()

    async def wait_shut(self) -> None:
        await self._child.exit_code()

    async def finish_handshake(self, revision: str, *, watch: bool) -> None:
        self.send(notification("initialized"))

    def note_tools(self, tools: list[Json]) -> None:
        pass

    def can_call(self, tool: Json) -> bool:
        return True

    async def _read_stderr(self, stderr: asyncio.StreamReader) -> None:
        while data := await stderr.read(65536):
            self._remember(data)
            await self._exchange.count_chatter(len(data), cost_bytes=0)

    def _remember(self, data: bytes) -> None:
        self._tail = (self._tail + data[-LONGEST_SAID:])[-LONGEST_SAID:]

    async def _read_stdout(self, stdout: asyncio.StreamReader, logging: asyncio.Task[None]) -> None:
        try:
            while not self._exchange.failure:
                try:
                    await self._take(await stdout.readuntil())
                except asyncio.LimitOverrunError:
                    await self._skip_long_line(stdout)
        except asyncio.IncompleteReadError as rest:
            self._remember(rest.partial)
            self._child.end()
            code = await self._child.exit_code()
            await asyncio.wait([logging], timeout=GRACE_SECONDS)
            detail = f"The provider's program ended with exit code {code}."
            self._exchange.fail(
                UpstreamError("provider_crashed", detail, True, self.recent_output())
            )

    async def _take(self, line: bytes) -> None:
        try:
            message = wire.decoded(line)
        except UpstreamError as error:
            # Many servers print banners and notes. A broken message may be a call's only answer.
            if self._exchange.answered and _MEANT_AS_A_MESSAGE.match(line) and b'"jsonrpc"' in line:
                self._exchange.fail(error)
            else:
                self._remember(line)
                await self._exchange.count_chatter(len(line))
        else:
            await self._exchange.receive(message, len(line))

    async def _skip_long_line(self, stdout: asyncio.StreamReader) -> None:
        """Refuse only the call that it answers, so that the server keeps its state."""
        error = too_large(self._exchange.max_bytes)
        head = tail = await stdout.read(_EDGE_BYTES)
        skipped_bytes = 0
        while (
            not tail.endswith(b"\n")
            and skipped_bytes < MAX_SKIPPED_BYTES + self._exchange.max_bytes
        ):
            try:
                data = await stdout.readuntil()
            except asyncio.LimitOverrunError as overrun:
                data = await stdout.read(overrun.consumed)
            tail = (tail + data[-_EDGE_BYTES:])[-_EDGE_BYTES:]
            skipped_bytes += len(data)
        found = tail.endswith(b"\n") and (_ID_FIRST.match(head) or _ID_LAST.search(tail))
        if not found:
            self._exchange.fail(error)
        elif self._exchange.awaits(int(found[1])):
            self._exchange.fail_one(int(found[1]), error)
        else:
            await self._exchange.count_chatter(skipped_bytes)


def _start(command: list[str], env: dict[str, str], folder: Path) -> Child:
    wanted = {name: os.environ[name] for name in INHERITED if name in os.environ} | env
    environment = {name: value for name, value in wanted.items() if not name.startswith("INTENTD_")}
    program = str(folder / command[0]) if "/" in command[0] else command[0]
    try:
        if not folder.is_dir():
            reason = f"the folder {folder} does not exist"
        elif not shutil.which(program, path=environment.get("PATH", os.defpath)):
            reason = "no such program" if "/" in program else "it is not on the broker's PATH"
        else:
            return Child(
                command, folder, environment, grace_seconds=GRACE_SECONDS, interactive=True
            )
    except (OSError, ValueError) as error:
        reason = str(error)
    raise UpstreamError("provider_unavailable", f"Cannot run {command[0]}: {reason}.", False)
