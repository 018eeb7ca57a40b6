"""Taking a tool call through the broker, until there is something to tell the model."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from intentd.adapters.broker_start import ensure_broker
from intentd.adapters.gate import outcomes
from intentd.adapters.gate.caller import Caller
from intentd.adapters.gate.unfinished import Unfinished, key_of
from intentd.adapters.gate.wire import Json
from intentd.client import Client, ClientError, Refusal, Unreachable
from intentd.protocol.gateway import FINAL_REQUEST_STATUSES
from intentd.protocol.gateway_views import Progress, Request
from intentd.protocol.intents import new_intent_id

# Below every client's default limit for a call.
APPROVAL_SECONDS = 25.0

# An ordinary call is over by then, and has cost one request. A longer one is followed.
_FIRST_WAIT_SECONDS = 0.5
# Short, since the broker does not end this wait when a result turns out to need an approval.
_FOLLOW_SECONDS = 5.0


class Call:
    """`report` is None if the client wants no progress."""

    def __init__(
        self, tool: str, arguments: Json, meta: Json, report: Callable[[Progress], None] | None
    ) -> None:
        self.tool, self.arguments, self.meta, self.report = tool, arguments, meta, report
        self.is_cancelled = False
        self.request_id = new_intent_id()
        self.client: Client | None = None
        # From then on it may run, whatever becomes of the gate's later requests.
        self.is_taken_up = False

    def withdraw(self) -> None:
        """The broker may not have it yet. Whoever runs it then does this again."""
        if self.client:
            with suppress(ClientError, Refusal):
                self.client.cancel_request(self.request_id)


class Calls:
    def __init__(self, provider: str, caller: Caller) -> None:
        self._provider, self._caller = provider, caller
        self._unfinished = Unfinished()

    def run(self, call: Call) -> Json:
        """The tool's result, or a tool error."""
        try:
            try:
                return self._run(call, self._caller.client_for(call.meta))
            except Refusal as refusal:
                if refusal.code != "unauthenticated":
                    raise
                return self._run(call, self._caller.client_for(call.meta, afresh=True))
        except (Refusal, ClientError, OSError) as error:
            return outcomes.of_failure(error, is_taken_up=call.is_taken_up)

    def _run(self, call: Call, client: Client) -> Json:
        call.client, key = client, partial(key_of, client.token, call.tool, call.arguments)
        try:
            reply = self._join(call, client, key()) if self._unfinished else None
            if reply is None and call.is_cancelled:
                return {}
            reply = self._follow(call, client, reply or self._send(call, client))
        except Unreachable as error:
            self._unfinished.keep(key(), call.request_id)
            return outcomes.of_lost_broker(error)
        except (Refusal, ClientError):
            if call.is_taken_up:
                self._unfinished.keep(key(), call.request_id)
            raise
        is_unheard = reply.status == "done" and call.is_cancelled and reply.approval_id
        if reply.status not in FINAL_REQUEST_STATUSES or is_unheard:
            self._unfinished.keep(key(), call.request_id)
        elif self._unfinished or reply.evidence_id:
            self._unfinished.end(key(), call.request_id, may_be_released=_is_held(reply))
        return outcomes.of_request(reply)

    def _join(self, call: Call, client: Client, key: bytes) -> Request | None:
        if request_id := self._unfinished.open(key):
            call.request_id = request_id  # sending that again joins it, if it ever arrived
            call.is_taken_up = True
            return None
        for request_id in self._unfinished.held(key):
            with suppress(Refusal):
                reply = _persistently(partial(client.request, request_id))
                if not _is_held(reply):
                    call.request_id = request_id
                    return reply
        return None

    def _send(self, call: Call, client: Client) -> Request:
        sending = partial(client.call_tool, self._provider, call.tool, call.arguments)
        return _persistently(partial(sending, request_id=call.request_id, wait=_FIRST_WAIT_SECONDS))

    def _follow(self, call: Call, client: Client, reply: Request) -> Request:
        reports, patience_ends, is_withdrawn = 0, None, False
        while reply.status not in FINAL_REQUEST_STATUSES:
            call.is_taken_up = True
            if call.is_cancelled and not is_withdrawn:
                is_withdrawn = True
                call.withdraw()
            if call.report and reply.progress and reply.progress.number > reports:
                call.report(reply.progress)
            reports = reply.progress.number if reply.progress else reports
            wait = _FOLLOW_SECONDS
            if reply.status in ("awaiting_approval", "awaiting_release"):
                key = key_of(client.token, call.tool, call.arguments)
                self._unfinished.keep(key, call.request_id)
                patience_ends = patience_ends or time.monotonic() + APPROVAL_SECONDS
                if (wait := patience_ends - time.monotonic()) <= 0:
                    break
            after = reports if call.report else None
            reply = _persistently(
                partial(client.request, call.request_id, wait=round(wait, 3), progress_after=after)
            )
        return reply


def _is_held(reply: Request) -> bool:
    """Whether releasing its evidence would give the model more than it has had."""
    is_whole = reply.status == "done" and not reply.redacted
    is_over = reply.status in FINAL_REQUEST_STATUSES
    return bool(reply.evidence_id) and is_over and not is_whole and reply.code != "released"


def _persistently(ask: Callable[[], Request]) -> Request:
    """The client has waited for a restart. Its `request_id` keeps a call from running twice."""
    try:
        return ask()
    except Unreachable:
        ensure_broker()
        return ask()
