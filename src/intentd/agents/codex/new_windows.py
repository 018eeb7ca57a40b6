"""Introducing each new Codex window to its bridge.

The daemon may start a bridge only at the first tool call, tells it of a thread only in a call, and
runs no callback before the first prompt. So one small process beside the daemon makes a call from
each window's thread. It needs no broker, and it ends when the daemon does.

It calls again as each turn begins and ends, since Codex never restarts a bridge that has died.
"""

import time
import zlib
from contextlib import suppress

from intentd.agent_shell import SERVER
from intentd.agents.codex.app_server import AppServer, AppServerError, codex_home
from intentd.agents.window import processes
from intentd.agents.window.records import Lock, home_folder
from intentd.agents.wiring import INTRODUCTION

_CONNECT_TRIES = 20
_RETRY_SECONDS = 0.5
_IN_USE = ("idle", "active")
_HAS_DIED = "Transport closed"


def _lock() -> Lock:
    """Keep the name: a process that an earlier version started may still hold this lock."""
    return Lock(f"codex-greeter-{zlib.crc32(bytes(codex_home())):x}", wait=False)


def ensure_running() -> None:
    try:
        with _lock():
            pass
    except BlockingIOError:
        return
    processes.start_detached(__spec__.name, home_folder())


def _introduce(app: AppServer, thread_id: str) -> None:
    with suppress(AppServerError):  # such as in a project where intentd is not installed
        thread = app.thread(thread_id)
        if thread.get("threadSource") == "user" and not thread.get("ephemeral"):
            call = {"threadId": thread_id, "server": SERVER, "tool": INTRODUCTION, "arguments": {}}
            try:
                app.call("mcpServer/tool/call", **call)
            except AppServerError as error:
                if _HAS_DIED not in str(error):
                    raise
                app.call("config/mcpServer/reload")  # servers that work are left running
                app.call("mcpServer/tool/call", **call)


def _introduce_all(app: AppServer) -> None:
    for thread_id in app.loaded_threads():
        _introduce(app, thread_id)
    for message in app.news():
        about = message.get("params") or {}
        if message["method"] == "thread/started":
            _introduce(app, about["thread"]["id"])
        # A thread that is resumed shows only by going idle.
        elif message["method"] == "thread/status/changed" and about["status"]["type"] in _IN_USE:
            _introduce(app, about["threadId"])


def main() -> None:
    for _ in range(_CONNECT_TRIES):
        # The lock may be held for an instant by someone who only checks it.
        with suppress(AppServerError, BlockingIOError), _lock(), AppServer() as app:
            _introduce_all(app)
            return
        time.sleep(_RETRY_SECONDS)


if __name__ == "__main__":
    main()
