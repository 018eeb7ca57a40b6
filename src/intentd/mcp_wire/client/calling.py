"""One request that a caller makes, followed to its end.

A server may answer with questions, or with a task in place of the result. What is then sent
continues the same request, and does not repeat it.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from intentd.mcp_wire import messages
from intentd.mcp_wire.client import wire
from intentd.mcp_wire.client.exchange import MAX_OPEN_QUESTIONS, Exchange, Listener
from intentd.mcp_wire.client.wire import UpstreamError
from intentd.mcp_wire.messages import Json

MAX_ROUNDS = 100
_CANCEL_SECONDS = 2.0


@dataclass(kw_only=True)
class Terms:
    """`on_progress` gets each report without its token. If it raises, so does the request.

    `capabilities` are the caller's own, if known. Only the stateless revision can pass them on.
    """

    quiet_seconds: float
    longest_seconds: float
    on_progress: Callable[[Json], None]
    listener: Listener | None = None
    meta: Json = field(default_factory=dict)
    capabilities: Json | None = None
    log_level: str | None = None


class Calling:
    def __init__(self, exchange: Exchange, terms: Terms, *, is_stateless: bool) -> None:
        self._exchange, self._terms, self._is_stateless = exchange, terms, is_stateless
        self._has_begun = False

    async def run(self, method: str, params: Json) -> Json:
        seconds = self._terms.longest_seconds
        try:
            async with asyncio.timeout(seconds):
                answer = await self._in_rounds(method, params)
        except TimeoutError:
            detail = f"The provider did not finish within {seconds:g} s."
            raise self._exchange.timeout(detail) from None
        except UpstreamError as error:
            raise error.with_sent(error.sent or self._has_begun) from None
        match answer:
            case {"error": {"data": {"requiredCapabilities": dict(required)}}}:
                for question, capability in messages.QUESTIONS.items():
                    if capability in required:
                        self._exchange.allows(question)
        return wire.result_of(method, answer)

    async def _send(self, method: str, params: Json) -> Json:
        terms = self._terms
        meta = terms.meta | self._protocols_meta(method) if self._is_stateless else terms.meta
        answer = await self._exchange.ask(
            method,
            params | {"_meta": meta} if meta else params,
            terms.quiet_seconds,
            terms.longest_seconds,
            terms.on_progress,
            terms.listener,
        )
        self._has_begun = True
        return answer

    def _protocols_meta(self, method: str) -> Json:
        allowed, own = self._exchange.capabilities, self._terms.capabilities
        shared = allowed if own is None else {name: own[name] for name in allowed if name in own}
        if method.startswith(("tools/", "tasks/")):
            shared = shared | {"extensions": {messages.TASKS: {}}}
        level = self._terms.log_level
        return wire.stateless_meta(shared) | ({messages.LOG_LEVEL: level} if level else {})

    async def _in_rounds(self, method: str, params: Json) -> Json:
        more: Json = {}
        for _ in range(MAX_ROUNDS):
            answer = await self._send(method, params | more)
            match answer.get("result"):
                case {"resultType": "input_required", **result}:
                    questions = result.get("inputRequests")
                    if not (self._is_stateless and (questions or result.get("requestState"))):
                        # To send it again with nothing added would be to repeat it.
                        words = "The server asked for more input, and did not say what."
                        return messages.failure(messages.INTERNAL_ERROR, words)
                    replies = await self._replies(questions)
                    if refusal := next((x for x in replies.values() if "error" in x), None):
                        return refusal
                    more = {"inputResponses": _results(replies)} if replies else {}
                    if "requestState" in result:
                        more["requestState"] = result["requestState"]
                    if not replies:  # the server only wants to be asked again
                        await asyncio.sleep(0.25)
                case {"resultType": "task", "taskId": str(task_id)}:
                    return await self._until_done(task_id)
                case {"task": {"taskId": str(task_id)}} if "task" in params:
                    return await self._until_done(task_id)
                case _:
                    return answer
        raise UpstreamError("provider_flooding", "The provider never stopped asking.", True)

    async def _replies(self, questions: object) -> dict[str, Json]:
        if not questions:
            return {}
        if not (isinstance(questions, dict) and len(questions) <= MAX_OPEN_QUESTIONS):
            raise wire.garbled(b"its questions are malformed, or too many")
        asked = {}
        for key, each in questions.items():
            method = each.get("method") if isinstance(each, dict) else None
            if not (self._exchange.allows(method) and self._terms.listener):
                words = "The server asked for input that intentd does not offer it."
                return {key: messages.failure(messages.INTERNAL_ERROR, words)}
            params = each.get("params")
            asked[key] = {"method": method, "params": params if isinstance(params, dict) else {}}
        assert self._terms.listener
        return await self._terms.listener.ask(asked)

    async def _until_done(self, task_id: str) -> Json:
        task = {"taskId": task_id}
        try:
            if self._is_stateless:
                return await self._poll(task)
            # It is answered when the task ends, and the task's questions come on its stream.
            return await self._send("tasks/result", task)
        except BaseException:
            self._cancel(task)
            raise

    async def _poll(self, task: Json) -> Json:
        answered: set[str] = set()
        while True:
            answer = await self._send("tasks/get", task)
            match answer.get("result"):
                case {"status": "completed", "result": result}:
                    return {"result": result}
                case {"status": "failed", "error": error}:
                    return {"error": error}
                case {"status": "input_required", "inputRequests": dict(questions)}:
                    new = {key: each for key, each in questions.items() if key not in answered}
                    replies = await self._replies(new)
                    if refusal := next((x for x in replies.values() if "error" in x), None):
                        self._cancel(task)
                        return refusal
                    if replies:
                        answered |= replies.keys()
                        await self._send(
                            "tasks/update", task | {"inputResponses": _results(replies)}
                        )
                case {"status": "working"}:
                    pass
                case None:
                    return answer
                case _:
                    return messages.failure(messages.INTERNAL_ERROR, "The task ended unfinished.")
            pause = answer["result"].get("pollIntervalMs")
            await asyncio.sleep(min(max(pause, 50), 30_000) / 1000 if type(pause) is int else 1)

    def _cancel(self, task: Json) -> None:
        async def cancel() -> None:
            with suppress(UpstreamError, TimeoutError):
                await asyncio.wait_for(self._send("tasks/cancel", task), _CANCEL_SECONDS)

        if not self._exchange.failure:
            self._exchange.spawn(cancel())


def _results(replies: dict[str, Json]) -> Json:
    return {key: reply["result"] for key, reply in replies.items()}
