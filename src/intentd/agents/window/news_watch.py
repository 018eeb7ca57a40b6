"""How a bridge knows, without asking, that the broker has nothing to add to a tool's result."""

import threading
import time

from intentd.agents.window import request

_WAIT_SECONDS = 50
# Each request also shows the broker that the window is at work, which renews its leases.
_RENEW_SECONDS = 1


class NewsWatch:
    """A request that the broker holds open for as long as nothing is new."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # The token and the branch for which a request is open.
        self._open_for: tuple[str, str | None] | None = None
        self._began = 0.0

    def is_quiet(self, token: str, branch: str | None) -> bool:
        return self._open_for == (token, branch)

    def keep(self, token: str, branch: str | None, *, has_asked: bool) -> None:
        """A tool call has ended. `has_asked` says that the broker was asked, and has answered."""
        with self._lock:
            now = time.monotonic()
            is_due = self.is_quiet(token, branch) and now - self._began >= _RENEW_SECONDS
            if has_asked or is_due:
                self._open_for, self._began = (token, branch), now
                threading.Thread(target=self._wait, args=(token, now), daemon=True).start()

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
