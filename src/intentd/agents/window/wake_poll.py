"""A window's standing poll: it shows that the window is open, and brings the notices."""

import logging
import time
from contextlib import suppress

from intentd.agents.window import checkout, request
from intentd.agents.window.joining import JoinOptions, joined
from intentd.agents.window.link import WakeFailed, WindowLink
from intentd.agents.window.records import Agent, Window
from intentd.client import ClientError, Refusal, Unreachable
from intentd.client.base import Connection

_POLL_SECONDS = 50
_LOOK_SECONDS = 0.2
_RETRY_SECONDS = 0.5
_REFUSED_SECONDS = 5
_FIRST_BACK_OFF_SECONDS = 2
_LONGEST_BACK_OFF_SECONDS = 300
# Time for a turn's last callback to arrive, before the turn counts as interrupted.
_SETTLE_SECONDS = 0.5

logger = logging.getLogger(__name__)


class WakePoll:
    def __init__(self, link: WindowLink, options: JoinOptions) -> None:
        self._link, self._options = link, options
        self._may_start_broker = True
        self._token = ""
        self._announced: tuple[str, str] | None = None
        self._back_off_seconds: float = _FIRST_BACK_OFF_SECONDS
        self._wake_again_at = 0.0

    def run(self) -> None:
        while not (self._link.is_gone or self._link.has_own_bridge):
            try:
                self._step()
            except request.Abandoned:
                continue
            except request.Refused as refusal:
                if refusal.status == 401:
                    self._token = ""
                time.sleep(_RETRY_SECONDS)
            except (request.Down, Unreachable):
                time.sleep(_RETRY_SECONDS)
            except (ClientError, Refusal, OSError):  # a tool call will tell the model why
                time.sleep(_REFUSED_SECONDS)
            except Exception:
                logger.exception("The window's poll failed")
                time.sleep(_REFUSED_SECONDS)

    def leave(self) -> None:
        token, self._token, self._announced = self._token, "", None
        if token:
            with suppress(request.Down):
                request.signal(token, "session_ended", seconds=1)

    def _step(self) -> None:
        window = self._link.window()
        agent = Agent.load(window.agent) if window else None
        # A headless run takes part only once it uses a tool of ours, or was told who to be.
        if not (window and agent and (window.attended or agent.token or any(self._options))):
            self._token, self._announced = "", None
            time.sleep(_LOOK_SECONDS)
            return
        if not self._token or agent.token != self._token:
            self._token = ""
            # Opening a window may start the broker. Later, one that has gone was stopped.
            start, self._may_start_broker = self._may_start_broker, False
            connection: Connection = {"start_broker": start, "retry_seconds": 0}
            self._token = joined(window, self._options, connection, is_acting=False).token
            return
        self._keep_current(window)
        # Not beside a poll: a broker that hung could take this before the request that it undoes.
        if window.notice_in_doubt and not window.turn_began:
            Window.change(window.key, notice_in_doubt=False)
            self._hand_back_notice(window)
        self._poll(window)

    def _keep_current(self, window: Window) -> None:
        if self._announced != (self._token, window.session):
            # A new context is owed its notices again, but not in the turn that one of them began.
            at_rest = window.attended and not window.turn_began
            name = "session_started" if at_rest else "turn_started"
            request.signal(self._token, name, branch=checkout.branch_of(window.folder))
            self._announced = (self._token, window.session)
        if self._was_interrupted(window):
            request.signal(self._token, "turn_interrupted")
            Window.change(window.key, turn_began=0.0)

    def _was_interrupted(self, window: Window) -> bool:
        """No callback says so when the user stops a turn, or when it fails."""
        since = self._link.idle_since() if window.turn_began else None
        return since is not None and window.turn_began < since < time.time() - _SETTLE_SECONDS

    def _poll(self, window: Window) -> None:
        token = self._token

        def has_changed() -> bool:
            now = self._link.window()
            if now is None or now.agent != window.agent:
                return True
            # Hanging up would tell the broker that the window has closed, so these go beside it.
            with suppress(request.Down):
                self._keep_current(now)
            return False

        held_seconds = self._wake_again_at - time.monotonic()
        wakes = held_seconds <= 0 and self._link.can_wake(window)
        wait = min(held_seconds, _POLL_SECONDS) if held_seconds > 0 else _POLL_SECONDS
        target = f"/window/wake?wait={wait:.3f}&route={'wake' if wakes else 'none'}"
        seconds = wait + request.ANSWER_SECONDS
        try:
            reply = request.call(token, "POST", target, seconds=seconds, unless=has_changed)
        except request.Lost:
            if wakes:
                Window.change(window.key, notice_in_doubt=True)
            raise
        if notice := reply.get("notice"):
            self._pass_on(window, notice)

    def _pass_on(self, polled_for: Window, notice: str) -> None:
        try:
            window = self._link.window()
            if window is None or window.agent != polled_for.agent:
                raise WakeFailed("the window has gone")
            self._link.wake(window, notice)
        except Exception as error:  # a client's reply may have any shape
            logger.warning("The window could not be woken: %r", error)
            self._wake_again_at = time.monotonic() + self._back_off_seconds
            self._back_off_seconds = min(2 * self._back_off_seconds, _LONGEST_BACK_OFF_SECONDS)
            self._hand_back_notice(polled_for)
            if self._link.window() is None:
                self.leave()
        else:
            self._back_off_seconds = _FIRST_BACK_OFF_SECONDS

    def _hand_back_notice(self, window: Window) -> None:
        """The broker then gives another, if its items are still unread."""
        try:
            request.signal(self._token, "wake_failed")
        except request.Down:
            Window.change(window.key, notice_in_doubt=True)
            raise
