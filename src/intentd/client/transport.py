"""HTTP to the broker, with retries where they are safe."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast
from urllib.parse import quote, urlencode

import msgspec

import intentd
from intentd.agent_shell import WORKER_VARIABLE
from intentd.builds import release
from intentd.client import daemon
from intentd.client.connections import OpenConnection, connect, place_of
from intentd.client.errors import ClientError, Unreachable, sandboxed
from intentd.home import Home
from intentd.protocol.problems import Refusal, invalid
from intentd.protocol.requests import MAX_WAIT_SECONDS
from intentd.protocol.views import Health
from intentd.remote import Login, login_of

T = TypeVar("T")

ANSWER_SECONDS = 30.0
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1.0
_NOT_WORTH_A_POLL_SECONDS = 0.2


def segment(value: object) -> str:
    """`value` as one segment of a path, whatever is in it."""
    return quote(str(value), safe="", errors="replace")


class Transport:
    """Talks to `url`, or to the team that `home` is logged in to, or to the broker of `home`.

    Each thread has a connection of its own.
    """

    def __init__(
        self, url: str | None, home: Home, *, retry_seconds: float, start_broker: bool
    ) -> None:
        self.home = home
        self._retry_seconds = retry_seconds
        # A broker that a worker started would have that worker's variables, and end with it.
        self._start_broker = start_broker and WORKER_VARIABLE not in os.environ
        self._own = threading.local()
        self._url: str | None = None
        self.login = login_of(home.path)
        given = (url or os.environ.get("INTENTD_URL", "")).strip()
        self._urls = [given] if given else self.login.urls if self.login else []

    @property
    def fixed_url(self) -> str | None:
        return self._urls[0] if self._urls else None

    def aim_at(self, login: Login) -> None:
        self.close()
        self.login, self._urls = login, login.urls

    def url(self) -> str:
        find = daemon.find_or_start if self._start_broker else daemon.running_url
        url = self._url = self.fixed_url or find(self.home)
        if url is None:
            raise ConnectionRefusedError(f"none runs for {self.home.path}")
        return url

    def close(self) -> None:
        """Drop this thread's connection. A new one finds the broker afresh."""
        if connection := self._own.__dict__.pop("connection", None):
            connection.close()

    def call(
        self,
        method: str,
        path: str,
        reply: type[T],
        *,
        token: str | None,
        body: Any = None,
        query: dict[str, Any] | None = None,
        repeatable: bool = True,
        answer_seconds: float = ANSWER_SECONDS,
        seen_hash: str | None = None,
    ) -> T:
        """A request that is not `repeatable` is sent again only if it surely had no effect."""
        query = {name: value for name, value in (query or {}).items() if value is not None}
        wait_ends = time.monotonic() + query.get("wait", 0)
        payload = _encode(body)
        headers = {"Content-Type": "application/json"} if payload else {}
        if token:
            headers["Authorization"] = f"Bearer {segment(token)}"
        if seen_hash:
            headers["Intentd-Seen-Hash"] = segment(seen_hash)
        deadline, pause = None, _FIRST_PAUSE_SECONDS
        while True:
            sent = False
            if deadline and query.get("wait"):
                query["wait"] = round(max(0.0, wait_ends - time.monotonic()), 3)
            try:
                if not repeatable:
                    self.close()  # so that a stale connection cannot be mistaken for a lost reply
                connection = self._connect()
                sent = True
                target = f"{path}?{urlencode(query, errors='replace')}" if query else path
                seconds = answer_seconds + max(0, query.get("wait", 0))
                return self._exchange(connection, method, target, headers, payload, reply, seconds)
            except Refusal as refusal:
                if refusal.status == 500:
                    self.close()  # the next call then looks whether the broker is out of date
                if refusal.status not in (429, 503):
                    raise self._unless_too_old(refusal) from None
                failure: Exception = refusal
                pause = max(pause, refusal.extra.get("retry_after_seconds", 0))
            except PermissionError as error:
                raise sandboxed(f"This process may not reach the broker ({error}).") from None
            except OSError as error:
                where = f" at {self._url}" if self._url else ""
                failure = Unreachable(f"The broker{where} does not answer ({error}).")
                self.close()
                if sent:
                    self._pass_on()
                if sent and not repeatable:
                    raise failure from None
            deadline = deadline or time.monotonic() + self._retry_seconds
            if time.monotonic() + pause > deadline:
                raise failure from None
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def connect(self) -> None:
        """Have the broker running now. If it cannot be reached, the first call will say why."""
        with suppress(OSError):
            self._connect()

    def poll(
        self, read: Callable[[float | None], T], wait: float | None, enough: Callable[[T], bool]
    ) -> T:
        """Wait as long as asked, past the limit on one poll and through the broker's restarts."""
        deadline = time.monotonic() + (wait or 0)
        while True:
            result = read(wait and round(min(wait, MAX_WAIT_SECONDS), 3))
            left = deadline - time.monotonic()
            if enough(result) or left < _NOT_WORTH_A_POLL_SECONDS or not self._await_broker(left):
                return result
            wait = max(0.0, deadline - time.monotonic())

    def _await_broker(self, seconds: float) -> bool:
        """Whether the broker answers within `seconds`. A stopped broker is not started."""
        deadline = time.monotonic() + seconds
        self.close()
        while time.monotonic() + _FIRST_PAUSE_SECONDS < deadline:
            time.sleep(_FIRST_PAUSE_SECONDS)
            if self._running_version() if self.fixed_url else daemon.running_url(self.home):
                return True
        return False

    def _connect(self) -> OpenConnection:
        # A forked child must not share its parent's socket.
        inherited = getattr(self._own, "pid", None) != os.getpid()
        if inherited or not hasattr(self._own, "connection") or not self._own.connection.is_open:
            self._own.pid = os.getpid()
            self._own.connection = self._open()
        connection: OpenConnection = self._own.connection
        return connection

    def _open(self) -> OpenConnection:
        """Of a team's equal brokers, keep to the one that last answered."""
        for _ in self._urls[1:]:
            try:
                return self._open_next()
            except OSError:
                self._pass_on()
        return self._open_next()

    def _open_next(self) -> OpenConnection:
        """A team's private CA vouches for that team's brokers alone."""
        url, login = place_of(self.url()).url, self.login
        return connect(url, login.authority if login and url in login.urls else None)

    def _pass_on(self) -> None:
        self._urls = self._urls[1:] + self._urls[:1]

    def _exchange(
        self,
        connection: OpenConnection,
        method: str,
        target: str,
        headers: dict[str, str],
        payload: bytes | None,
        reply: type[T],
        seconds: float,
    ) -> T:
        try:
            status, raw = connection.exchange(method, target, headers, payload, seconds)
        except BaseException:
            connection.close()
            raise
        try:
            if status < 300:
                return cast(T, raw) if reply is bytes else msgspec.json.decode(raw, type=reply)
            raise Refusal.from_problem(msgspec.json.decode(raw))
        except (msgspec.DecodeError, KeyError, TypeError) as error:
            problem = f"its reply ({status}) cannot be read: {error}"
        if status >= 500:
            raise ConnectionError(problem)
        if (running := self._running_version()) is None:
            raise ClientError(f"{self._url} is not an intentd broker: {problem}.")
        raise self._outdated(f"a build of version {running}", problem)

    def _unless_too_old(self, refusal: Refusal) -> Exception:
        unknown_to_it = "route" in refusal.extra or refusal.status in (405, 422)
        running = self._running_version() if unknown_to_it else None
        if running and release(running) < release(intentd.__version__):
            return self._outdated(f"version {running}", refusal.detail)
        return refusal

    def _running_version(self) -> str | None:
        try:
            _, raw = self._connect().exchange("GET", "/health", {}, None, ANSWER_SECONDS)
            return msgspec.json.decode(raw, type=Health).version
        except (OSError, msgspec.DecodeError):
            self.close()
            return None

    def _outdated(self, running: str, symptom: str) -> ClientError:
        remedy = "Upgrade it." if self.fixed_url else "Run `intentd stop`; the new one then starts."
        return ClientError(
            f"The running broker is {running}, too old for this client ({intentd.__version__}). "
            f"{remedy} ({symptom.rstrip('.')}.)"
        )


def _encode(body: Any) -> bytes | None:
    try:
        return None if body is None else msgspec.json.encode(body)
    except UnicodeEncodeError:
        raise invalid("The text is not valid Unicode; convert it to UTF-8.") from None
