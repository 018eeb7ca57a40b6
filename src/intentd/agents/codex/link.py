"""Waking Codex: through the daemon's app-server, or by `codex queue` without the daemon."""

import logging
import os
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from intentd.agents.codex import CLIENT, callbacks, new_windows
from intentd.agents.codex.app_server import AppServer, AppServerError
from intentd.agents.codex.approvals import Approvals
from intentd.agents.codex.host import Host, find_host, window_of
from intentd.agents.window import context, identifying, processes
from intentd.agents.window.callback import identifier
from intentd.agents.window.link import SingleLink, WakeFailed, WindowLink, WindowLinks
from intentd.agents.window.records import Session, Window, key_of
from intentd.agents.window.turns import Turn
from intentd.client import ClientError

_QUEUE_SECONDS = 30
_RETRY_SECONDS = 2

logger = logging.getLogger(__name__)


def _thread_of(meta: Mapping[str, Any]) -> str:
    """A subagent has a thread of its own, in the session of the thread that a window shows."""
    return identifier(dict(meta), "sessionId") or identifier(dict(meta), "threadId")


def _is_subagent(meta: Mapping[str, Any]) -> bool:
    return identifier(dict(meta), "threadId") not in ("", _thread_of(meta))


class _CodexLink(WindowLink):
    def is_subagent(
        self, window: Window, meta: Mapping[str, Any], arguments: dict[str, Any]
    ) -> bool:
        # Only callbacks keep the window's session current.
        was_left = window.has_callbacks and _thread_of(meta) not in ("", window.session)
        return was_left or _is_subagent(meta)

    def call_back(self, event: dict[str, Any], meta: Mapping[str, Any]) -> dict[str, Any] | None:
        if event.get("hook_event_name") not in tuple(CLIENT.bridge_events):
            return None
        thread_id = identifier(dict(meta), "threadId")
        subagent = "" if thread_id == event.get("session_id") else thread_id
        return callbacks.answer(event | {"agent_id": subagent}, self._news)


class ProcessLink(_CodexLink):
    """`codex exec`, or a window that runs without the daemon."""

    def __init__(self, host: Host) -> None:
        super().__init__(CLIENT.name, host.pid)
        self._host = host

    def can_wake(self, window: Window) -> bool:
        return window.attended and bool(window.session)

    def wake(self, window: Window, notice: str) -> None:
        program = processes.program(self.pid, CLIENT.program)
        command = [program, "queue", "--thread", window.session, "--message", notice]
        try:
            subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_QUEUE_SECONDS,
                check=True,
            )
        except subprocess.SubprocessError as error:
            raise WakeFailed(str(error)) from None

    def _describe(self, meta: Mapping[str, Any]) -> Window:
        return window_of(self._host, _thread_of(meta), str(Path.cwd()), None)


class ThreadLink(_CodexLink):
    """One of the daemon's threads. It leads to a window while that window shows the thread."""

    def __init__(self, host: Host, thread_id: str) -> None:
        super().__init__(CLIENT.name, host.pid)
        self._host, self._thread_id = host, thread_id
        self._lock = threading.Lock()
        self._is_watched = False
        self._idle_since: float | None = None

    def window(self) -> Window | None:
        found = self._recorded()
        if found is None or found.session != self._thread_id:
            return None
        # For a minute after a window has closed, the daemon would still run a turn in it.
        return found if not found.port or identifying.is_listening(found.port) else None

    def identify(self, meta: Mapping[str, Any]) -> Window:
        with self._lock:
            window = self._recorded()
            if window is None or (window.port and not identifying.is_listening(window.port)):
                window = self._register() or window
            if window is None:
                raise ClientError("This thread's window has closed.")
            return window

    def caller(self, meta: Mapping[str, Any]) -> Window:
        window = self.identify(meta)
        with self._lock:
            if window.port and not self._is_watched and not _is_subagent(meta):
                self._is_watched = True
                threading.Thread(target=self._watch, daemon=True).start()
            return window

    def can_wake(self, window: Window) -> bool:
        return window.attended

    def wake(self, window: Window, notice: str) -> None:
        with AppServer() as app:
            prompt = {"threadId": self._thread_id, "input": [{"type": "text", "text": notice}]}
            if app.thread(self._thread_id).get("status", {}).get("type") == "active":
                app.call("thread/queue/add", clientUserMessageId=str(uuid4()), **prompt)
            else:  # after an interrupt, the queue stands still until the next turn
                app.call("turn/start", **prompt)

    def idle_since(self) -> float | None:
        return self._idle_since

    def _recorded(self) -> Window | None:
        session = Session.load(key_of(CLIENT.name, self._thread_id))
        window = Window.load(session.window) if session else None
        is_here = window and (window.pid, window.started) == (self.pid, self._started)
        return window if is_here else None

    def _register(self) -> Window | None:
        folder = str(Path.cwd())
        thread: dict[str, Any] = {}
        try:
            with AppServer() as app:
                thread = app.thread(self._thread_id)
                folder = thread.get("cwd") or folder
                window = window_of(self._host, self._thread_id, folder, app)
        except AppServerError:  # the app-server of an editor, which is not the shared one
            window = window_of(self._host, self._thread_id, folder, None)
        if not identifying.is_open(window):
            return None
        window = identifying.register(window)
        if (origin := identifier(thread, "forkedFromId")) and not context.is_traced(window):
            context.note_origin(window, origin)
        return window

    def _watch(self) -> None:
        while not self.is_gone:
            try:
                with AppServer() as app:
                    self._follow(app)
            except (AppServerError, KeyError, TypeError, AttributeError) as error:
                logger.warning("Lost track of a Codex thread: %r", error)
            time.sleep(_RETRY_SECONDS)

    def _follow(self, app: AppServer) -> None:
        approvals = Approvals(app, self._thread_id, self.window)
        approvals.follow(app.thread(self._thread_id).get("status") or {})
        for message in app.news():
            about = message.get("params") or {}
            if about.get("threadId") != self._thread_id:
                continue
            if message["method"] == "thread/closed":
                self.is_gone = self._thread_id not in app.loaded_threads()
                return
            if message["method"] == "thread/status/changed":
                if about["status"]["type"] == "systemError":
                    self._report_failure(app)
                self._idle_since = None if about["status"]["type"] == "active" else time.time()
            approvals.notice(message)

    def _report_failure(self, app: AppServer) -> None:
        """No callback runs when a turn fails."""
        from intentd.agents.codex.transcript import last_failure

        if window := self.window():
            limited, resets_at = last_failure(app.thread(self._thread_id).get("path") or "")
            Turn(window).fail(limited=limited, resets_at=resets_at)


class DaemonLinks:
    """The daemon may share one bridge among many threads."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._lock = threading.Lock()
        self._links: dict[str, WindowLink] = {}

    def start(self) -> None:
        with suppress(OSError):
            new_windows.ensure_running()

    def link_for(self, meta: Mapping[str, Any]) -> WindowLink:
        thread_id = _thread_of(meta)
        if not thread_id:
            raise ClientError("Codex did not say which thread is calling.")
        with self._lock:
            self._links = {key: link for key, link in self._links.items() if not link.is_gone}
            if thread_id not in self._links:
                self._links[thread_id] = ThreadLink(self._host, thread_id)
            return self._links[thread_id]


def find_links() -> WindowLinks:
    host = find_host() or Host(os.getpid(), is_daemon=False, is_headless=True)
    return DaemonLinks(host) if host.is_daemon else SingleLink(ProcessLink(host))
