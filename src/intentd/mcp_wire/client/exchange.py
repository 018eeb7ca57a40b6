"""Requests and their answers, over any link: who waits for what, and for how long."""

import asyncio
import itertools
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Protocol

from intentd.mcp_wire.client.wire import UpstreamError
from intentd.mcp_wire.messages import (
    INTERNAL_ERROR,
    QUESTIONS,
    UNKNOWN_METHOD,
    Json,
    failure,
    request,
)

# What a provider may send besides answers: progress, logs, stderr. Small messages cost the loop
# more than their size, so each counts as a kilobyte more.
CHATTER_BURST_BYTES = 16 << 20
CHATTER_BYTES_PER_SECOND = 1 << 20
MESSAGE_COST_BYTES = 1024
MAX_OPEN_QUESTIONS = 16


class Link(Protocol):
    """A transport to the provider: stdio or HTTP. It hands what arrives to the exchange."""

    def send(self, message: Json) -> None: ...

    def abandon(self, number: int) -> None:
        """Tell the provider that nobody waits for this request any more."""

    def recent_output(self) -> str:
        """The end of what the provider printed besides messages, to explain a failure."""

    def shut(self) -> None: ...

    async def wait_shut(self) -> None: ...

    async def finish_handshake(self, revision: str, *, watch: bool) -> None: ...

    def note_tools(self, tools: list[Json]) -> None: ...

    def can_call(self, tool: Json) -> bool: ...


class Listener(Protocol):
    """Whoever takes what a server sends during one request, besides the answer."""

    def notice(self, method: str, params: Json) -> None: ...

    async def ask(self, questions: dict[str, Json]) -> dict[str, Json]:
        """Each question has a `method` and `params`, and each reply a `result` or an `error`."""


@dataclass(slots=True)
class _Waiting:
    answer: asyncio.Future[Json]
    heard_at: float
    on_progress: Callable[[Json], None] | None
    listener: Listener | None
    timer: asyncio.TimerHandle | None = None
    open_questions: int = 0


class Exchange:
    link: Link

    def __init__(
        self, max_bytes: int, on_list_changed: Callable[[], None], capabilities: Json
    ) -> None:
        self.max_bytes = max_bytes
        self.on_list_changed = on_list_changed
        # It gets the notifications that belong to no request.
        self.on_notice: Callable[[str, Json], None] = lambda method, params: None
        self.capabilities = capabilities
        self.roots: list[Json] = []
        self.roots_given = asyncio.Event()
        self.roots_given_at: float | None = None
        self.is_expired = False
        self.failure: UpstreamError | None = None
        self.answered = False
        self.need: str | None = None
        self.watching = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._numbers = itertools.count(1)
        self._waiting: dict[int, _Waiting] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._questions: dict[str, asyncio.Task[None]] = {}
        self._chatter_bytes = 0.0
        self._chatter_at = self._loop.time()

    async def ask(
        self,
        method: str,
        params: Json,
        quiet_seconds: float | None = None,
        longest_seconds: float | None = None,
        on_progress: Callable[[Json], None] | None = None,
        listener: Listener | None = None,
    ) -> Json:
        """Send one request, once. Returns the message that answers it, even with an error."""
        if self.failure:
            raise self.failure.with_sent(False)
        number = next(self._numbers)
        if on_progress:
            params = params | {"_meta": params.get("_meta", {}) | {"progressToken": number}}
        now = self._loop.time()
        waiting = _Waiting(self._loop.create_future(), now, on_progress, listener)
        self._waiting[number] = waiting
        try:
            self.link.send(request(number, method, params))
            if quiet_seconds is not None and longest_seconds is not None:
                self._keep_time(waiting, now, quiet_seconds, longest_seconds)
            return await waiting.answer
        finally:
            if waiting.timer:
                waiting.timer.cancel()
            # The protocol forbids cancelling the handshake.
            if self._waiting.pop(number, None) and method not in ("initialize", "server/discover"):
                self.link.abandon(number)

    def _keep_time(self, waiting: _Waiting, began_at: float, quiet: float, longest: float) -> None:
        if waiting.open_questions:  # the server is not silent, but waits for a person
            waiting.heard_at = self._loop.time()
        left = min(waiting.heard_at + quiet, began_at + longest) - self._loop.time()
        if left > 0:
            waiting.timer = self._loop.call_later(
                left, self._keep_time, waiting, began_at, quiet, longest
            )
        elif waiting.heard_at + quiet < began_at + longest:
            _refuse(waiting, self.timeout(f"The provider was silent for {quiet:g} s."))
        else:
            _refuse(waiting, self.timeout(f"The provider did not finish within {longest:g} s."))

    def timeout(self, detail: str) -> UpstreamError:
        return UpstreamError("provider_timeout", detail, True, self.link.recent_output())

    def awaits(self, number: object) -> bool:
        return type(number) is int and number in self._waiting

    async def receive(self, batch: list[Json], size_bytes: int, during: int | None = None) -> None:
        """`during` is the request on whose stream it came, if the transport has streams."""
        for message in batch:
            if "method" not in message and self.awaits(message.get("id")):
                self.answered = True
                answer = self._waiting.pop(message["id"]).answer
                if not answer.done():
                    answer.set_result(message)
                continue
            await self.count_chatter(size_bytes // len(batch))
            if self.failure:
                return
            if isinstance(method := message.get("method"), str):
                params = message.get("params")
                params = params if isinstance(params, dict) else {}
                if "id" in message:
                    self._take_question(message["id"], method, params, during)
                else:
                    self._take_notice(method, params, during)

    def _cause(self, during: int | None) -> _Waiting | None:
        """The request that a message belongs to. Over stdio, that can only be the newest."""
        if during is not None:
            found = self._waiting.get(during)
            return found if found and found.listener else None
        return next((each for each in reversed(self._waiting.values()) if each.listener), None)

    def _take_notice(self, method: str, params: Json, during: int | None) -> None:
        match method.removeprefix("notifications/"):
            case "progress":
                self._progress(params)
            case "subscriptions/acknowledged":
                self.watching.set()
            case "cancelled":
                if question := self._questions.get(repr(params.get("requestId"))):
                    question.cancel()
            case "message" if (cause := self._cause(during)) and cause.listener:
                cause.listener.notice(method, params)
            case "tools/list_changed" | "prompts/list_changed" | "resources/list_changed":
                self._loop.call_soon(self.on_list_changed)
                self.on_notice(method, {})
            case _:
                self.on_notice(method, params)

    def allows(self, method: object) -> bool:
        """Whether the server may ask this. If not, what it wanted is noted in `need`."""
        capability = QUESTIONS.get(str(method))
        if capability and capability not in self.capabilities:
            self.need = self.need or capability
        return capability in self.capabilities

    def _take_question(self, number: object, method: str, params: Json, during: int | None) -> None:
        def reply(outcome: Json) -> None:
            self.link.send({"jsonrpc": "2.0", "id": number} | outcome)

        async def pass_on(waiting: _Waiting, listener: Listener) -> None:
            waiting.open_questions += 1
            try:
                replies = await listener.ask({"question": {"method": method, "params": params}})
                reply(replies["question"])
            finally:
                waiting.open_questions -= 1
                waiting.heard_at = self._loop.time()
                self._questions.pop(repr(number), None)

        if method == "ping":
            reply({"result": {}})
        elif not self.allows(method):
            reply(failure(UNKNOWN_METHOD, "intentd does not offer that to this server."))
        elif method == "roots/list":
            reply({"result": {"roots": self.roots}})
            self.roots_given_at = self._loop.time()
            self.roots_given.set()
        elif not ((cause := self._cause(during)) and cause.listener):
            reply(failure(INTERNAL_ERROR, "No call is under way, so there is nobody to ask."))
        elif len(self._questions) >= MAX_OPEN_QUESTIONS or repr(number) in self._questions:
            reply(failure(INTERNAL_ERROR, "Too many questions are open."))
        else:
            self._questions[repr(number)] = self.spawn(pass_on(cause, cause.listener))

    def _progress(self, params: Json) -> None:
        if not self.awaits(number := params.pop("progressToken", None)):
            return
        waiting = self._waiting[number]
        if waiting.on_progress and not waiting.answer.done():
            waiting.heard_at = self._loop.time()
            try:
                waiting.on_progress(params)
            except Exception as error:
                _refuse(waiting, error)

    async def count_chatter(self, size_bytes: int, cost_bytes: int = MESSAGE_COST_BYTES) -> None:
        now = self._loop.time()
        forgiven = (now - self._chatter_at) * CHATTER_BYTES_PER_SECOND
        self._chatter_bytes = max(0, self._chatter_bytes - forgiven) + size_bytes + cost_bytes
        self._chatter_at = now
        if self._chatter_bytes > CHATTER_BURST_BYTES + self.max_bytes:
            detail = "The provider sent far more than was asked of it, and was cut off."
            self.fail(UpstreamError("provider_flooding", detail, True, self.link.recent_output()))
        # Reading what is already buffered never yields to the rest of the broker.
        await asyncio.sleep(0)

    def fail_one(self, number: int, error: UpstreamError) -> None:
        if waiting := self._waiting.pop(number, None):
            _refuse(waiting, error)

    def fail(self, error: UpstreamError) -> None:
        """End the connection and fail every request. Only the first reason is kept."""
        if self.failure:
            return
        self.failure = error
        for number in list(self._waiting):
            self.fail_one(number, error.with_sent(True))
        for task in self._tasks:
            task.cancel()
        self.link.shut()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """A task that ends with the connection, and ends the connection if it breaks."""
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            if not isinstance(error, UpstreamError):
                detail = f"What the provider sent could not be read ({type(error).__name__})."
                error = UpstreamError("provider_garbled", detail, True)
            self.fail(error)


def _refuse(waiting: _Waiting, error: Exception) -> None:
    if not waiting.answer.done():
        waiting.answer.set_exception(error)
