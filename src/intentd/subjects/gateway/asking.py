"""A request as it comes in, and what can be learnt of it before the write lock is taken."""

from functools import cached_property
from hashlib import sha256
from typing import Any, cast

import msgspec

from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import payloads
from intentd.protocol.decoding import to_intent, validate
from intentd.protocol.gateway import TOOL_CALL, RequestKind
from intentd.protocol.gateway_facts import Pin
from intentd.protocol.intents import Envelope
from intentd.protocol.names import fold
from intentd.protocol.problems import Refusal
from intentd.subjects.gateway import folders
from intentd.subjects.gateway.catalogs import Catalog
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import HookRun, Provider
from intentd.subjects.gateway.rules import provider_table
from intentd.subjects.gateway.rules.firewall import Ruling

Json = dict[str, Any]

# The kind of a request that broke off, or named no known kind.
UNKNOWN_KIND = "UNKNOWN"
_BULKY_KINDS = ("SUGGEST_TOOL_REQUEST", "CREATE_ARTIFACT")

_canonical = msgspec.json.Encoder(order="sorted").encode


class Ask(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """`content` is `tool` and `arguments` for an agent's call, and `payload` for a host's request.

    `session_id` is that of a host's token, and `claimed_session` the one that it posted to.
    """

    caller: str
    provider_id: str
    kind: str
    content: Json
    folder: str | None = None
    same_decision: bool = False
    request_id: str | None = None
    session_id: str | None = None
    claimed_session: str | None = None
    claimed_hash: str | None = None
    broken: Ruling | None = None
    hook: HookRun | None = None

    @cached_property
    def encoded(self) -> bytes:
        return _canonical((self.provider_id, self.kind, self.claimed_hash, self.content))

    @cached_property
    def fingerprint(self) -> str:
        return sha256(self.encoded).hexdigest()

    @property
    def call(self) -> Json:
        return call_in(self.kind, self.content)


def call_in(kind: str, content: Json) -> Json:
    """The `tool` and `arguments` of a request that has them."""
    call = content if kind == TOOL_CALL else content.get("payload")
    return call if isinstance(call, dict) and kind in (TOOL_CALL, "SUGGEST_TOOL_REQUEST") else {}


def for_scanning(kind: str, payload: Any) -> Json:
    """With a `uri`, the checks take a `blob` for what it is: a file in base64."""
    if kind == "CREATE_ARTIFACT" and isinstance(payload, dict) and "uri" not in payload:
        return {"payload": payload | {"uri": None}}
    return {"payload": payload}


def as_sent(kind: str, content: Json) -> Any:
    payload = content["payload"]
    if kind == "CREATE_ARTIFACT" and isinstance(payload, dict):
        return {name: value for name, value in payload.items() if (name, value) != ("uri", None)}
    return payload


def typed_payload(kind: str, content: Json) -> payloads.Payload:
    shape = payloads.PAYLOADS[cast(RequestKind, kind)]
    payload = validate(as_sent(kind, content), shape, at=".payload")
    if isinstance(payload, Envelope):
        to_intent(payload)
    return payload


class Target(msgspec.Struct, frozen=True, kw_only=True):
    """Whom a request concerns, as they stood when it came in."""

    caller: Participant
    provider: Provider
    catalog: Catalog | None
    callee: Provider | None = None
    callee_catalog: Catalog | None = None
    tool: str = ""
    pin: Pin | None = None
    place: folders.Place = folders.NOWHERE

    @property
    def pinned_as(self) -> tuple[int, ...]:
        both = {each.provider_id: each for each in (self.provider, self.callee) if each}
        return tuple(each.pinned_event_id for each in both.values())


def locate(gateway: Gateway, state: StoredState, ask: Ask) -> Target:
    caller, provider = state.roster()[ask.caller], provider_table.named(state, ask.provider_id)
    catalog = gateway.catalogs.of(state, provider.catalog)
    callee: Provider | None = provider
    if ask.kind != TOOL_CALL:
        name = ask.call.get("provider")
        callee = state.get(Provider, fold(name[:80])) if isinstance(name, str) else None
        if callee and provider.reach is not None and callee.provider_id not in provider.reach:
            callee = None  # so that no refusal tells the host anything of it
    elif provider.kind == "host" and not ask.hook:  # a hook's run needs a verdict to end
        raise Refusal(
            "wrong_state",
            f"{provider.provider_id} is a host, and has no tools.",
            "List the providers, and call one of the kind `mcp`.",
        )
    if callee is None or callee.kind != "mcp":
        pin = provider.pins.get(ask.kind)
        return Target(caller=caller, provider=provider, catalog=catalog, pin=pin)
    tool = ask.call.get("tool")
    tool = tool if isinstance(tool, str) else ""
    return Target(
        caller=caller,
        provider=provider,
        catalog=catalog,
        callee=callee,
        callee_catalog=gateway.catalogs.of(state, callee.catalog),
        tool=tool,
        pin=callee.pins.get(tool),
        place=folders.of_new_call(gateway, state, ask.caller, callee, ask.folder),
    )


def schema_fault(ask: Ask, target: Target, intent_bytes: int, is_clean: bool) -> str | None:
    """Reasons are never erased, so only clean content may be named in them."""
    if ask.kind in target.provider.pins and ask.kind != TOOL_CALL and target.catalog:
        schema = target.catalog.schema(ask.kind, "inputSchema")
        if schema and (fault := schema.fault(as_sent(ask.kind, ask.content), quoting=False)):
            return f"the payload does not fit its pinned schema {fault}"
        if ask.kind not in _BULKY_KINDS and len(ask.encoded) > intent_bytes:
            return f"the payload is over the limit of {intent_bytes} bytes"
        try:
            typed_payload(ask.kind, ask.content)
        except Refusal as refusal:
            return refusal.detail if is_clean else f"the payload is not a valid {ask.kind}"
    if target.callee and target.pin and target.callee_catalog:
        schema = target.callee_catalog.schema(target.tool, "inputSchema")
        if schema and (fault := schema.fault(ask.call.get("arguments") or {}, quoting=False)):
            return f"the arguments do not fit the pinned schema {fault}"
    return None
