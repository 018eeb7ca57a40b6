"""Trials against a throwaway broker, so that the user's log gets no junk."""

import os
import signal
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import intentd
from intentd.agent_shell import all_clients
from intentd.agents.config import programs
from intentd.agents.config.client_config import Inquiry
from intentd.agents.config.programs import Misbehaved
from intentd.agents.window.callback import FAULT_FILE
from intentd.agents.wiring import CALLBACK
from intentd.client import Client, ClientError, daemon
from intentd.home import Home, read_token
from intentd.protocol.windows import NOTICE_PREFIX

_WAKE_SECONDS = 5
# With no network, Claude Code first spends 20 seconds on trying to fetch its remote settings.
_CLIENT_SECONDS = 60


def callback_fault_file(home: Home) -> Path:
    """A callback always succeeds, so as not to block the agent. It leaves its traceback here."""
    return home.path / "windows" / FAULT_FILE


class Rehearsal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.home = Home(folder / "home")
        # Doctor may be run from an agent's shell, whose window a trial must neither find nor wake.
        dropped = ("INTENTD_", *(client.program.upper() for client in all_clients()))
        self._env = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
        self._env["INTENTD_HOME"] = str(self.home.path)
        for client in all_clients():
            if client.folder_variable:
                self._env[client.folder_variable] = str(folder / client.program)

    def _client(self, token: str | None) -> Client:
        # With the address and token given, INTENTD_URL and INTENTD_TOKEN have no say.
        return Client(token, url=daemon.find_or_start(self.home), home=self.home.path)

    def _owner(self) -> Client:
        daemon.find_or_start(self.home)
        return self._client(read_token(self.home.owner_token))

    def round_trip(self) -> float:
        """Join, message, wake notice and ack. Gives the seconds from message to notice."""
        with self._owner() as owner, self._client(owner.register("doctor").token) as agent:
            agent.signal("session_started")
            began = time.monotonic()
            sent = owner.send_message("Are you there?", to="doctor")
            if not (agent.await_wake(_WAKE_SECONDS) or "").startswith(NOTICE_PREFIX):
                raise ClientError("A message brought no wake notice.")
            seconds = time.monotonic() - began
            if sent.event_id not in [item.event_id for item in agent.inbox().items]:
                raise ClientError("A message did not reach the inbox.")
            agent.ack(sent.event_id)
            if agent.inbox().items:
                raise ClientError("A message stayed unread after its ack.")
        return seconds

    def bridge(self, command: Sequence[str]) -> int:
        """Start the bridge, and return how many tools it lists."""
        with programs.started(command, self._folder, self._env) as bridge:
            caller = {"name": "intentd-doctor", "version": intentd.__version__}
            bridge.call(
                "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=caller
            )
            bridge.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
            names = [tool["name"] for tool in bridge.call("tools/list").get("tools", [])]
            if "inbox" not in names:
                raise Misbehaved("does not offer the inbox tool")
            if bridge.call("tools/call", name=CALLBACK, arguments={}).get("isError"):
                raise Misbehaved("does not answer the callback of a tool call")
        return len(names)

    def is_loaded(self, program: str, inquiry: Inquiry, project: Path | None) -> bool:
        """Ask a client, with the user's own settings.

        With no `project` it runs in an empty folder, since a project's files may be anyone's.
        """
        windows = (name for client in all_clients() for name in client.window_prefixes)
        dropped = ("INTENTD_", *windows)
        own = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
        (empty := self._folder / "empty").mkdir(exist_ok=True)
        folder = project or empty
        own |= {"INTENTD_HOME": str(self.home.path), "PWD": str(folder), "NO_COLOR": "1"}
        own |= inquiry.variables
        command = [program, *inquiry.arguments]
        with programs.started(command, folder, own, seconds=_CLIENT_SECONDS) as client:
            return inquiry.is_yes(client)

    def callback(self, command: Sequence[str], event: dict[str, Any], env: dict[str, str]) -> None:
        callback_fault_file(self.home).unlink(missing_ok=True)
        with programs.started(command, self._folder, self._env | env) as callback:
            callback.send({"cwd": str(self._folder), **event})
            if answer := callback.output().strip():
                programs.as_object(answer)
        with suppress(FileNotFoundError):
            trace = callback_fault_file(self.home).read_text(encoding="utf-8", errors="replace")
            raise Misbehaved(f"failed: {trace.strip().splitlines()[-1]}")

    def end(self) -> None:
        # By signal, since the trouble may be that nothing can connect to it.
        if daemon.is_locked(self.home) and (address := self.home.address()):
            with suppress(ClientError, ProcessLookupError):
                os.kill(address.pid, signal.SIGTERM)
                daemon.await_stop(self.home, address.pid)


@contextmanager
def rehearsing() -> Iterator[Rehearsal]:
    with tempfile.TemporaryDirectory(prefix="intentd-", ignore_cleanup_errors=True) as folder:
        rehearsal = Rehearsal(Path(folder))
        try:
            yield rehearsal
        finally:
            rehearsal.end()
