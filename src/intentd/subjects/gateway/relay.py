"""Carrying what a server sends besides a result to the caller whose call caused it.

Nothing is passed on as it came. Whatever holds the server's words is judged, and its verdict is
committed, before it is put in the caller's channel. So is an answer before it goes back.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from intentd.kernel.transaction import Transaction
from intentd.mcp_wire.messages import INTERNAL_ERROR, QUESTIONS, failure, is_protocols_key
from intentd.protocol.gateway import ACCEPTED, LOG_LEVELS, PIN_NAMES, Listening
from intentd.protocol.taint import Taint
from intentd.store import blobs
from intentd.store.errors import StoreError
from intentd.store.log import Origin
from intentd.subjects.gateway import host_requests
from intentd.subjects.gateway.connections import Link
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import Delegation, Provider
from intentd.subjects.gateway.rules import delegations, firewall

Json = dict[str, Any]

_LOOK_SECONDS = 5.0
_MOST_WAITING = 500

# The notifications that are passed on, and the feature that each needs.
_NOTICES = {
    "notifications/message": "logging",
    "notifications/resources/updated": "resources",
    "notifications/elicitation/complete": "elicitation",
}
_LISTS = {f"notifications/{kind}/list_changed": kind for kind in ("tools", "prompts", "resources")}


class _Judged(NamedTuple):
    """`passed` is None if it is withheld, and `why` then says so."""

    passed: Json | None
    taints: list[tuple[Taint, int]]
    why: str


class Relay:
    """One request's. Its link keeps it afterwards, for what the server sends between calls.

    `roots` are those that were judged with the request, if it brought any.
    """

    def __init__(
        self,
        gateway: Gateway,
        link: Link,
        asked: Delegation,
        listening: Listening | None,
        roots: list[Json] | None,
    ) -> None:
        self._gateway, self._link, self._asked, self._roots = gateway, link, asked, roots
        self._listening = listening or Listening(channel="none")
        self._request_id: str | None = asked.request_id or asked.delegation_id
        self._judging: set[asyncio.Task[None]] = set()
        find = partial(gateway.channels.find, asked.caller, link.provider_id)
        self.channel = find(listening.channel) if listening else None
        if self.channel:
            link.listeners[self.channel.name] = self.notice
        if delegations.is_untrusted(asked):
            link.taints[asked.delegation_id] = delegations.as_source(asked)

    async def end(self) -> None:
        """Returns when all that came before the result is in the channel."""
        if self._judging:
            await asyncio.wait(self._judging)
        self.abandon()

    def abandon(self) -> None:
        self._request_id = None
        self._link.taints.pop(self._asked.delegation_id, None)

    def progress(self, report: Json) -> None:
        if not (self.channel and self._listening.progress):
            return
        numbers = {
            name: report[name]
            for name in ("progress", "total")
            if type(report.get(name)) in (int, float)
        }
        words = report.get("message")
        if "progress" in numbers:
            has_words = isinstance(words, str) and words and self.channel.may_take_more()
            said = {"message": words} if has_words else {}
            self._in_turn(partial(self._pass_on, "notifications/progress", said, numbers))

    def notice(self, method: str, params: Json) -> None:
        channel, features = self.channel, self._link.features
        if not (channel and channel.is_read):
            return
        if method in _LISTS:
            if _LISTS[method] in ("tools", *features):
                self._gateway.channels.put(channel, None, [], method=method, params={})
            return
        is_wanted = _NOTICES.get(method) in features and self._is_wanted(method, params)
        if is_wanted and channel.may_take_more():
            self._in_turn(partial(self._pass_on, method, _without_protocol(params), {}))

    def _is_wanted(self, method: str, params: Json) -> bool:
        assert self.channel
        if method == "notifications/message":
            least, level = self._listening.log_level, params.get("level")
            return least is not None and level in LOG_LEVELS[LOG_LEVELS.index(least) :]
        if method == "notifications/resources/updated":
            # It may be about a part of the resource that was subscribed to.
            return str(params.get("uri")).startswith(tuple(self.channel.subscribed))
        return True

    def _in_turn(self, work: Callable[[Taint | None], Coroutine[Any, Any, None]]) -> None:
        channel, taint = self.channel, self._taint()
        assert channel

        async def run() -> None:
            with suppress(StoreError):  # what has no verdict on record is not passed on
                async with channel.turn:
                    await work(taint)

        if len(self._judging) < _MOST_WAITING:
            task = self._gateway.broker.effects.spawn(run())
            self._judging.add(task)
            task.add_done_callback(self._judging.discard)

    def _taint(self) -> Taint | None:
        """Over stdio, a message may belong to any of the calls that are under way."""
        if delegations.is_untrusted(self._asked):
            return delegations.as_source(self._asked)
        return next(iter(self._link.taints.values()), None)

    async def _pass_on(self, method: str, said: Json, numbers: Json, taint: Taint | None) -> None:
        assert self.channel
        judged = _Judged({}, [], "")
        if said:
            judged = await self._judge(method, _NOTICES.get(method), said, taint)
        if params := numbers | (judged.passed or {}):
            put = self._gateway.channels.put
            put(self.channel, self._request_id, judged.taints, method=method, params=params)

    async def ask(self, questions: dict[str, Json]) -> dict[str, Json]:
        known = {key: self._own_reply(each) for key, each in questions.items()}
        replies = {key: reply for key, reply in known.items() if reply}
        if len(replies) == len(questions) or any("error" in each for each in replies.values()):
            return replies
        open_ones = {key: each for key, each in questions.items() if key not in replies}
        try:
            return replies | await self._ask_caller(open_ones)
        except StoreError:
            return _all_failed(open_ones, "intentd could not record the question.")

    def _own_reply(self, question: Json) -> Json | None:
        """The reply to a question that the caller need not, or cannot, be asked."""
        feature = QUESTIONS[question["method"]]
        declared: Json = {str(name): x for name, x in self._listening.capabilities.items()}
        can = declared.get(feature) if self.channel and self.channel.is_read else None
        if feature == "roots":
            is_known = self._roots is not None or can is None
            return {"result": {"roots": self._roots or []}} if is_known else None
        mode = question["params"].get("mode", "form") if feature == "elicitation" else None
        if can is None or (mode and mode not in list(can or ["form"])):
            return failure(INTERNAL_ERROR, f"The caller's client cannot answer that ({feature}).")
        url = str(question["params"].get("url")).lower()
        if mode == "url" and not url.startswith(("https://", "http://")):
            return failure(INTERNAL_ERROR, "Only an http:// or https:// address is opened.")
        return None

    async def _ask_caller(self, questions: dict[str, Json]) -> dict[str, Json]:
        channel, taints = self.channel, []
        assert channel
        # The server's keys are its words too, so they are judged with each question.
        keys, passed = {}, {}
        async with channel.turn:
            for key, question in questions.items():
                method, params = question["method"], _without_protocol(question["params"])
                params.pop("includeContext", None)  # it would hand over other servers' context
                judged = await self._judge(method, QUESTIONS[method], {key: params}, self._taint())
                if judged.passed is None:
                    return _all_failed(questions, f"intentd withheld the question: {judged.why}.")
                ((shown, params),) = judged.passed.items()
                keys[key], passed[shown] = shown, {"method": method, "params": params}
                taints += judged.taints
            number = self._gateway.channels.put(channel, self._request_id, taints, questions=passed)
        answers = channel.questions[number] = asyncio.get_running_loop().create_future()
        try:
            while channel.is_read and not answers.done():
                await asyncio.wait([answers], timeout=_LOOK_SECONDS)
        finally:
            del channel.questions[number]
        if not answers.done():
            return _all_failed(questions, "The caller has gone.")
        return {
            key: await self._checked(question, answers.result().get(keys[key]))
            for key, question in questions.items()
        }

    async def _checked(self, question: Json, reply: Json | None) -> Json:
        method = question["method"]
        if not (reply and "result" in reply):
            return failure(INTERNAL_ERROR, "The caller's client gave no answer.")
        answer = _with_defaults(question["params"], reply["result"])
        judged = await self._judge(method, QUESTIONS[method], answer, None, is_answer=True)
        if judged.passed is None:
            return failure(INTERNAL_ERROR, f"intentd withheld the answer: {judged.why}.")
        return {"result": judged.passed}

    async def _judge(
        self,
        method: str,
        feature: str | None,
        content: Json,
        taint: Taint | None,
        *,
        is_answer: bool = False,
    ) -> _Judged:
        gateway, asked = self._gateway, self._asked
        provider = await gateway.broker.readers.lookup(lambda s: s.require(Provider, asked.doer))
        pin = provider.pins.get(PIN_NAMES[feature]) if feature else asked.pin
        if pin is None:
            return _Judged(None, [], f"{feature} is no longer pinned")
        inspected = await gateway.inspector.inspect(
            content, pin.labels, poisoning=not is_answer, source_ok=True
        )
        found, held = inspected.found, inspected.held
        if is_answer:
            found = replace(found, masked=firewall.check_masks(content))
        elif "untrusted" in pin.labels or found.talks_of_prompts:
            taint = taint or delegations.as_source(asked)

        def job(transaction: Transaction) -> _Judged:
            state = transaction.state
            now = state.require(Provider, asked.doer)
            ruling = firewall.judge_message(now, found, is_answer=is_answer)
            entry = firewall.issue_on_message(
                state, asked, method, ruling, taint, is_answer=is_answer
            )
            is_passed = ruling.verdict in ACCEPTED
            origin = host_requests.with_body(message=held.cleared) if is_passed else Origin()
            event_id = transaction.append([entry], origin).event_id
            if evidence_id := getattr(entry.facts, "evidence_id", None):
                blobs.put(transaction.db, evidence_id, inspected.packed or held.pack())
            taints = [(taint, event_id)] if taint and is_passed else []
            return _Judged(held.cleared if is_passed else None, taints, "; ".join(ruling.reasons))

        return await gateway.broker.writer.write(job)


def _all_failed(questions: dict[str, Json], words: str) -> dict[str, Json]:
    return dict.fromkeys(questions, failure(INTERNAL_ERROR, words))


def _without_protocol(params: Json) -> Json:
    """Less what belongs to the broker's own connection with the server."""
    rest = {name: value for name, value in params.items() if name not in ("_meta", "task")}
    meta = params.get("_meta")
    own = (
        {k: v for k, v in meta.items() if not is_protocols_key(k)} if isinstance(meta, dict) else {}
    )
    return rest | ({"_meta": own} if own else {})


def _with_defaults(params: Json, answer: Json) -> Json:
    """A field of a form that the person left alone has its default."""
    match params, answer, answer.get("content", {}):
        case {"requestedSchema": {"properties": dict(fields)}}, {"action": "accept"}, dict(given):
            defaults = {
                name: each["default"]
                for name, each in fields.items()
                if isinstance(each, dict) and "default" in each
            }
            return answer | {"content": defaults | given}
    return answer
