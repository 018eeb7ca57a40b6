"""A request as it comes in, the provider that it concerns, and the folder that it would run in.

All of this is found out before the write lock is taken.
"""

import os
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from intentd import checkouts
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.world import State
from intentd.mcp_wire.client import UpstreamError
from intentd.protocol import payloads
from intentd.protocol.decoding import to_intent, validate
from intentd.protocol.gateway import (
    PIN_NAMES,
    TOOL_CALL,
    Listening,
    RequestKind,
    folder_path,
    folder_text,
)
from intentd.protocol.gateway_facts import Pin
from intentd.protocol.intents import Envelope
from intentd.protocol.names import fold
from intentd.protocol.problems import Refusal
from intentd.subjects.gateway import features
from intentd.subjects.gateway.connections import SavedLaunch
from intentd.subjects.gateway.descriptors import Catalog
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import Delegation, HookRun, Provider
from intentd.subjects.gateway.rules import provider_table
from intentd.subjects.gateway.rules.firewall import Ruling, ruling

_FIX_ITS_FOLDER = "the owner can give the provider one folder for all callers, with `--cwd`"


class Place(NamedTuple):
    """The first three are the facts of `DelegationRequested`.

    `start_in` is None where every caller's server starts alike. `fault` says why it cannot run.
    """

    checkout: str | None = None
    folder: str | None = None
    repository: str | None = None
    start_in: Path | None = None
    fault: Ruling | None = None


NOWHERE = Place()


def _place_of_new_call(
    gateway: Gateway, state: State, name: str, callee: Provider, named: str | None
) -> Place:
    """`named` is the folder that came with the call."""
    caller, saved = state.roster()[name], _launch(gateway, callee)
    if caller.person:
        return _for_another_machine(saved, named)
    checkout = folder_path(named) if named else _last_known(gateway, state, caller)
    repository = _other_repository(gateway, caller, checkout) if checkout else None
    return _place(saved, checkout)._replace(repository=repository)


def place_of_waiting_call(
    gateway: Gateway, state: State, asked: Delegation, callee: Provider
) -> Place:
    """It runs where its approval said, wherever its caller has gone since."""
    if asked.folder is None:
        return _place_of_new_call(gateway, state, asked.caller, callee, asked.checkout)
    checkout = folder_path(asked.checkout) if asked.checkout else None
    place = _place(_launch(gateway, callee), checkout)
    if place.folder in (None, asked.folder):
        return place
    reason = f"it was to run in {asked.folder}, and the provider's folder has changed since"
    return place._replace(fault=ruling("REJECTED", "folder_changed", reason))


def _launch(gateway: Gateway, provider: Provider) -> SavedLaunch | None:
    """None if another broker runs it. Connecting reports a file that cannot be read."""
    try:
        return gateway.launches.find(provider)
    except UpstreamError:
        return None


def _follows_its_caller(saved: SavedLaunch) -> bool:
    return bool(saved.launch.command) and not (saved.launch.folder or "").startswith("/")


def _place(saved: SavedLaunch | None, checkout: Path | None) -> Place:
    shown = folder_text(checkout) if checkout else None
    if saved is None or not saved.launch.command:
        return Place(shown)
    base = checkout or Path(saved.folder)
    folder = folder_text(base / (saved.launch.folder or ""))
    if not (checkout and _follows_its_caller(saved)):
        return Place(shown, folder)
    if os.path.isdir(checkout):  # noqa: PTH112 (never raises)
        return Place(shown, folder, start_in=checkout)
    # The caller's folder is at fault, so this must not count against the provider's health.
    reason = f"the caller's folder {shown} is gone, or is not on the broker's machine"
    return Place(shown, folder, fault=ruling("REJECTED", "folder_missing", reason))


def _for_another_machine(saved: SavedLaunch | None, named: str | None) -> Place:
    """An invited person's path means nothing here, and must not open the owner's folders.

    The provider runs in its own folder, unless that is a checkout that could be taken for hers.
    """
    if saved is None or not saved.launch.command:
        return Place(named)
    place = _place(saved, None)
    if not (named and _follows_its_caller(saved) and checkouts.worktree(saved.folder)):
        return place
    reason = (
        f"the caller's folder {named} is on another machine, and the provider would work on the "
        f"checkout {place.folder} in its place; {_FIX_ITS_FOLDER}"
    )
    return Place(named, fault=ruling("REJECTED", "folder_missing", reason))


def _last_known(gateway: Gateway, state: State, caller: Participant) -> Path | None:
    """Its own folder, its project's main checkout, or the folder of another in its project."""
    home = gateway.home
    if (own := home.folder_of(caller.name)) or not caller.project:
        return own
    repository = _repository_of_project(gateway, caller.project)
    if repository and repository.name == ".git" and repository.is_dir():
        return repository.parent
    newest_first = reversed(list(state.roster().values()))
    mates = (each.name for each in newest_first if each.project == caller.project)
    return next(filter(None, map(home.folder_of, mates)), None)


def _repository_of_project(gateway: Gateway, project: str) -> Path | None:
    try:
        return (gateway.home.path / "projects" / project).readlink()
    except OSError:
        return None


def _other_repository(gateway: Gateway, caller: Participant, checkout: Path) -> str | None:
    """The repository that `checkout` is in, unless that is the one of the caller's project."""
    try:
        repository = _repository_around(checkout, checkout.stat().st_ctime_ns)
    except OSError:
        repository = checkout
    if caller.project and repository == _repository_of_project(gateway, caller.project):
        return None
    return folder_text(repository.parent if repository.name == ".git" else repository)


@lru_cache(maxsize=256)
def _repository_around(folder: Path, _changed_at: int) -> Path:
    """A folder outside git stands for itself."""
    real = folder.resolve()
    root = checkouts.worktree(str(real))
    return Path(checkouts.repository(root)) if root else real


Json = dict[str, Any]

# The kind of a request that broke off, or named no known kind.
UNKNOWN_KIND = "UNKNOWN"
_BULKY_KINDS = ("SUGGEST_TOOL_REQUEST", "CREATE_ARTIFACT")

_canonical = msgspec.json.Encoder(order="sorted").encode


class Ask(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """`content` is `tool` and `arguments` for an agent's call, and `payload` for a host's request.

    A request for a feature has its pin's name as the `tool`, and a `method`. `context` is the
    `meta` and `roots` that come with a call. They are judged with it, but make it no other call.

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
    context: Json = {}
    listening: Listening | None = None

    @cached_property
    def encoded(self) -> bytes:
        return _canonical((self.provider_id, self.kind, self.claimed_hash, self.content))

    @cached_property
    def fingerprint(self) -> str:
        return sha256(self.encoded).hexdigest()

    @property
    def call(self) -> Json:
        return call_in(self.kind, self.content)

    @property
    def method(self) -> str | None:
        return self.content.get("method") if self.kind == TOOL_CALL else None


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
    place: Place = NOWHERE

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
        pin=callee.pins.get(tool) if ask.method or tool not in PIN_NAMES.values() else None,
        place=_place_of_new_call(gateway, state, ask.caller, callee, ask.folder),
    )


def with_context(gateway: Gateway, ask: Ask, target: Target) -> Json:
    """All that would be sent. Roots are where a server may reach, so not everyone sets them."""
    context = dict(ask.context)
    if not (target.callee and "roots" in target.callee.features):
        context.pop("roots", None)
    else:
        saved = _launch(gateway, target.callee)
        is_fixed = saved and saved.launch.command and not _follows_its_caller(saved)
        if target.caller.person or is_fixed:
            context["roots"] = []
    return ask.content | context if ask.kind == TOOL_CALL else ask.content


def converted(ask: Ask, target: Target) -> tuple[Ask, tuple[str, ...]]:
    """The call with each text that spells a wanted number or boolean as that, and their places."""
    catalog, arguments = target.callee_catalog, ask.call.get("arguments")
    schema = catalog.schema(target.tool, "inputSchema") if catalog else None
    if schema is None or ask.kind != TOOL_CALL:
        return ask, ()
    arguments, places = schema.converted(arguments)
    return replace(ask, content=ask.content | {"arguments": arguments}), places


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
        if ask.method:
            return features.fault(ask.method, ask.call["arguments"], target.callee_catalog)
        schema = target.callee_catalog.schema(target.tool, "inputSchema")
        if schema and (fault := schema.fault(ask.call.get("arguments") or {}, quoting=False)):
            return f"the arguments do not fit the pinned schema {fault}"
    return None
