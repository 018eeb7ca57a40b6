"""Taking a client's request through the broker, until there is something to tell the model."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256

from intentd.agents.window.records import Lock, Record
from intentd.client import Client, ClientError, Refusal, Unreachable
from intentd.client.broker_start import ensure_broker
from intentd.client.gateway import Context
from intentd.gate import outcomes
from intentd.gate.caller import Caller
from intentd.gate.channel import Channel
from intentd.gate.listing import Listing
from intentd.mcp_wire.messages import Json, is_protocols_key
from intentd.mcp_wire.server import ToolCall
from intentd.protocol.gateway import FINAL_REQUEST_STATUSES
from intentd.protocol.gateway_views import Request
from intentd.protocol.intents import new_intent_id

# Below every client's default limit for a call.
APPROVAL_SECONDS = 25.0

# An ordinary call is over by then, and has cost one request. A longer one is followed.
_FIRST_WAIT_SECONDS = 0.5
# Short, since the broker does not end this wait when a result turns out to need an approval.
_FOLLOW_SECONDS = 5.0

_ROOTS_SECONDS = 10.0

_KEPT_SECONDS = 7 * 24 * 3600
_MOST_HELD = 3


class Call:
    """A client's tool call, as a request to the broker."""

    def __init__(self, asked: ToolCall) -> None:
        self.asked = asked
        self.request_id = new_intent_id()
        self.client: Client | None = None
        # Identical calls have the same key.
        self.key = ""
        # Once the broker has taken it up it may run, even if the gate's later requests fail.
        self.is_taken_up = False
        self.last_message = 0

    def withdraw(self) -> None:
        """If the broker does not have the request yet, `_follow` withdraws it again later."""
        if self.client:
            with suppress(ClientError, Refusal, OSError):
                if not self.client.cancel_request(self.request_id).executed:
                    _record_end(self.key, self.request_id)


class Unfinished(Record):
    """The earlier requests of one call: the same agent, folder, provider, tool and arguments.

    They are kept in the home, so that a gate which starts again does not repeat a side effect.
    """

    FOLDER = "calls"

    # The request whose outcome the model has not had.
    open: str = ""
    # Requests that ended with evidence held, which the user may yet release.
    held: list[str] = []  # noqa: RUF012 (replaced, never changed)


class Calls:
    def __init__(
        self, listing: Listing, caller: Caller, announce: Callable[[str, Json], None]
    ) -> None:
        self._provider, self._listing, self._caller = listing.pinned.provider_id, listing, caller
        self._announce = announce
        self._channels: dict[str, Channel] = {}

    def run(self, asked: ToolCall) -> Json:
        """The result, or one that says why there is none."""
        result = self._as_its_agent(asked)
        return result if asked.method == "tools/call" else outcomes.without_tool_error(result)

    def _as_its_agent(self, asked: ToolCall) -> Json:
        call = Call(asked)
        asked.on_cancel = call.withdraw
        try:
            try:
                return self._in_context(call, *self._caller.identify(asked.meta))
            except Refusal as refusal:
                if refusal.code != "unauthenticated":
                    raise
                return self._in_context(call, *self._caller.identify(asked.meta, afresh=True))
        except (Refusal, ClientError, OSError) as error:
            return outcomes.of_failure(error, is_taken_up=call.is_taken_up)

    def _in_context(self, call: Call, client: Client, folder: str) -> Json:
        asked, pinned, context = call.asked, self._listing.pinned, Context()
        if meta := {key: value for key, value in asked.meta.items() if not is_protocols_key(key)}:
            context["meta"] = meta
        # To ask a stateless client costs a round in each call, so that waits until it is needed.
        is_due = pinned.needs_roots_first or ("roots" in pinned.features and not asked.is_stateless)
        if is_due and (roots := asked.roots(_ROOTS_SECONDS)) is not None:
            context["roots"] = roots
        if not (pinned.features or asked.wants_progress):
            return self._run(call, client, folder, context)
        token = client.token or ""
        channel = self._channels.get(token) or self._channels.setdefault(
            token, Channel(self._provider, token, self._announce)
        )
        context["listening"] = channel.listening(asked)
        with channel.following(call):
            result = self._run(call, client, folder, context)
            channel.catch_up(call.last_message)
        return result

    def _run(self, call: Call, client: Client, folder: str, context: Context) -> Json:
        is_tool = call.asked.method == "tools/call"
        name = call.asked.tool if is_tool else str(call.asked.method)
        what = (self._provider, name, call.asked.arguments)
        call.key, call.client = _key_of(client.token, folder, *what), client
        try:
            earlier = _earlier(call, client)
            if earlier is None and call.asked.is_cancelled:
                return {}
            send = partial(
                client.call_tool if is_tool else client.read_from,
                *what,
                folder=folder,
                same_decision=True,
                borrowed_env=self._listing.borrowed_env(),
                request_id=call.request_id,
                wait=_FIRST_WAIT_SECONDS,
                **context,
            )
            reply = self._follow(call, client, earlier or _persistently(send))
            call.last_message = 0 if earlier else reply.last_message
            if reply.same_as and reply.result is None:
                # It read just what an earlier call did, so the decision on that holds for both.
                reply = _look(client, reply.same_as)
                call.request_id = reply.request_id
                reply = self._follow(call, client, reply)
        except (Refusal, ClientError) as error:
            call.is_taken_up |= isinstance(error, Refusal) and "was_taken_up" in error.extra
            if call.is_taken_up or isinstance(error, Unreachable):
                with suppress(OSError):
                    _record_open(call.key, call.request_id)
            if isinstance(error, Unreachable):
                return outcomes.of_lost_broker(error)
            raise
        with suppress(OSError):  # a full disk must not cost the model its answer
            _remember(call, reply)
        if earlier and reply.executed and is_tool:
            return outcomes.of_earlier_request(reply, self._output_schema(call.asked.tool))
        return outcomes.of_request(reply)

    def _follow(self, call: Call, client: Client, reply: Request) -> Request:
        gives_up_at, is_withdrawn = None, False
        while reply.status not in FINAL_REQUEST_STATUSES:
            call.is_taken_up = True
            if call.asked.is_cancelled and not is_withdrawn:
                is_withdrawn = True
                call.withdraw()
            wait = _FOLLOW_SECONDS
            if reply.status in ("awaiting_approval", "awaiting_release"):
                if gives_up_at is None:
                    _remember(call, reply)
                    gives_up_at = time.monotonic() + self._approval_seconds()
                if (wait := gives_up_at - time.monotonic()) <= 0:
                    break
            reply = _look(client, call.request_id, round(wait, 3))
        return reply

    def _approval_seconds(self) -> float:
        """A client whose own time limit passes cancels the call, which withdraws its approval."""
        clients_limit = self._listing.pinned.quiet_seconds
        return min(APPROVAL_SECONDS, 0.8 * clients_limit) if clients_limit else APPROVAL_SECONDS

    def _output_schema(self, tool: str) -> Json | None:
        tools = self._listing.pinned.tools
        return next((each.get("outputSchema") for each in tools if each["name"] == tool), None)


def _earlier(call: Call, client: Client) -> Request | None:
    """The earlier request of an identical call, if this call is to get its outcome and not run."""
    record = Unfinished.load(call.key)
    if record is None:
        return None
    own_id = call.request_id
    for request_id in filter(None, (record.open, *record.held)):
        if request_id == record.open:
            call.request_id = request_id  # which stays on record if the broker is away
        try:
            reply = _look(client, request_id)
        except Refusal as refusal:
            if refusal.code != "not_found":
                raise
            reply = None
        call.request_id = own_id
        if reply and request_id != record.open and _is_held(reply):
            continue
        if reply and reply.answers_a_repeat:
            call.request_id, call.is_taken_up = request_id, True
            return reply
        _record_end(call.key, request_id, may_be_released=bool(reply and _is_held(reply)))
    return None


def _remember(call: Call, reply: Request) -> None:
    """A cancelled call gets no answer, so the model may not know that an approved one has run."""
    is_unheard = call.asked.is_cancelled and reply.executed and reply.approval_id
    if not reply.answers_a_repeat:
        _record_end(call.key, call.request_id)
    elif reply.status not in FINAL_REQUEST_STATUSES or is_unheard:
        _record_open(call.key, call.request_id)
    else:
        _record_end(call.key, call.request_id, may_be_released=_is_held(reply))


def _is_held(reply: Request) -> bool:
    """Whether releasing its evidence would give the model more than it has had."""
    is_whole = reply.status == "done" and not reply.redacted
    is_over = reply.status in FINAL_REQUEST_STATUSES
    return bool(reply.evidence_id) and is_over and not is_whole and reply.code != "released"


def _look(client: Client, request_id: str, wait: float = 0) -> Request:
    """Peek at a request, since the model may be gone before the gate can pass the outcome on."""
    return _persistently(partial(client.request, request_id, wait=wait, peek=True))


def _persistently(ask: Callable[[], Request]) -> Request:
    """Start the broker if it is away, and ask again. The `request_id` prevents a second run."""
    try:
        return ask()
    except Unreachable:
        ensure_broker()
        return ask()


def _key_of(*asked: object) -> str:
    return sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def _record_open(key: str, request_id: str) -> None:
    with _changing_record(key) as record:
        record.open = request_id


def _record_end(key: str, request_id: str, *, may_be_released: bool = False) -> None:
    if not (may_be_released or Unfinished.load(key)):
        return
    with _changing_record(key) as record:
        if record.open == request_id:
            record.open = ""
        others = [each for each in record.held if each != request_id]
        record.held = [*others, request_id][-_MOST_HELD:] if may_be_released else others


def drop_old_records() -> None:
    with suppress(OSError):
        for record in Unfinished.every():
            if time.time() - record.saved_at() > _KEPT_SECONDS:
                record.drop()


@contextmanager
def _changing_record(key: str) -> Iterator[Unfinished]:
    with Lock("calls"):
        record = Unfinished.load(key) or Unfinished(key)
        yield record
        if record.open or record.held:
            record.save()
        else:
            record.drop()
