"""How a bridge knows, without asking, that the broker has nothing to add to a tool's result."""

import threading
import time

from intentd.agents.window import request

_WAIT_SECONDS = 50
# Each request also shows the broker that the window is at work, which renews its leases.
_RENEW_SECONDS = 1
# By then the client has sent the tool's result on, so a renewal takes no time from it.
_LATER_SECONDS = 0.15


class NewsWatch:
    """A request that the broker holds open for as long as nothing is new."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # The token and the branch for which a request is open.
        self._open_for: tuple[str, str | None] | None = None
        self._began = self._renewed = 0.0
        # A subagent's call takes no notice, so one may have been due all along.
        self._may_owe_notice = False

    def begin(self, token: str, branch: str | None, *, can_notify: bool) -> None:
        """The broker has just answered a `tool_finished`."""
        with self._lock:
            self._open_for, self._may_owe_notice = (token, branch), not can_notify
            self._send(token)

    def stands_in(self, token: str, branch: str | None, *, can_notify: bool) -> bool:
        """Whether this takes the place of a `tool_finished`, which then need not be sent."""
        with self._lock:
            if self._open_for != (token, branch) or (can_notify and self._may_owe_notice):
                return False
            if time.monotonic() - max(self._began, self._renewed) >= _RENEW_SECONDS:
                self._renewed = time.monotonic()
                threading.Timer(_LATER_SECONDS, self._renew, (token, branch)).start()
            return True

    def _renew(self, token: str, branch: str | None) -> None:
        with self._lock:
            if self._open_for in (None, (token, branch)):
                self._send(token)

    def _send(self, token: str) -> None:
        self._began = time.monotonic()
        threading.Thread(target=self._wait, args=(token, self._began), daemon=True).start()

    def _wait(self, token: str, began: float) -> None:
        try:
            request.call(
                token,
                "POST",
                f"/window/news?wait={_WAIT_SECONDS}",
                seconds=_WAIT_SECONDS + request.ANSWER_SECONDS,
                unless=lambda: self._began != began,
            )
        except request.Abandoned:  # a later request has taken over
            return
        except request.Down:
            pass
        with self._lock:
            self._open_for = None
