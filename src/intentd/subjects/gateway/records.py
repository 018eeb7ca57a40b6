"""The gateway's part of the state that rules read."""

from collections.abc import Callable, Container
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import field

from intentd.kernel.world import State
from intentd.protocol.gateway import (
    FINAL_REQUEST_STATUSES,
    PIN_NAMES,
    TOOL_CALL,
    Action,
    EvidencePhase,
    EvidenceStatus,
    Outcome,
    Phase,
    ProviderKind,
    ProviderState,
    RequestStatus,
    SessionState,
    Tier,
    Verdict,
)
from intentd.protocol.gateway_facts import (
    Ending,
    Pin,
    PrincipalKind,
    ProviderPinned,
    QuarantineCause,
    Snapshot,
)
from intentd.protocol.names import HOST_PREFIX
from intentd.protocol.taint import Taint
from intentd.store.records import Record
from intentd.store.views import view

ACTION_AFTER: dict[Outcome, Action] = {
    "succeeded": "ran",
    "failed": "failed",
    "not_sent": "not_run",
    "unknown": "unknown",
}


def features_among(pins: Container[str]) -> tuple[str, ...]:
    return tuple(feature for feature, name in PIN_NAMES.items() if name in pins)


@view("providers", key="provider_id TEXT", columns="event_id INTEGER, state TEXT")
class Provider(Record, frozen=True, kw_only=True):
    """`catalog` and `found` are the events that hold the pinned and the latest descriptors."""

    provider_id: str
    event_id: int
    last_event_id: int
    kind: ProviderKind
    tier: Tier
    broker: str
    state: ProviderState = "REGISTERED"
    reason: str | None = None
    project: str | None = None
    reach: tuple[str, ...] | None = None
    descriptor_hash: str | None = None
    pins: dict[str, Pin] = field(default_factory=dict)
    pinned_event_id: int = 0
    catalog: int | None = None
    found_hash: str | None = None
    found: int | None = None
    cause: QuarantineCause | None = None
    proposal: ProviderPinned | None = None
    approval_id: str | None = None
    violations: tuple[datetime, ...] = ()
    unserved_tool: str | None = None
    # The item in the owner's queue, if its sign-in has lapsed since the last login.
    sign_in_item: str | None = None

    @property
    def takes_calls(self) -> bool:
        return self.state in ("READY", "DEGRADED") and self.tier != "BLOCKED"

    @property
    def standing(self) -> str:
        """What a refusal calls it: a block outweighs any state."""
        return "BLOCKED" if self.tier == "BLOCKED" else self.state

    @property
    def features(self) -> tuple[str, ...]:
        return features_among(self.pins)

    @property
    def has_drifted(self) -> bool:
        return self.state == "QUARANTINED" and self.cause == "drift"

    @property
    def participant(self) -> str:
        """The name under which a host's intents are sent."""
        return HOST_PREFIX + self.provider_id


@view(
    "sessions",
    key="session_id TEXT",
    columns="event_id INTEGER, provider_id TEXT, principal TEXT, state TEXT, live INTEGER",
    numbered=True,
    indexes=(
        "(provider_id, event_id)",
        "(principal, provider_id) WHERE live = 1",
        "(provider_id) WHERE live = 1",
    ),
)
class CallerSession(Record, frozen=True, kw_only=True):
    """One caller's use of one provider, under the policy that held when it was opened.

    `waiting` are its requests that await a decision, and `finishing` those that outlast its end.
    No others are listed, so that an ordinary call need not rewrite this record.
    """

    session_id: str
    event_id: int
    provider_id: str
    principal: str
    principal_kind: PrincipalKind
    tier: Tier
    policy: Snapshot
    descriptor_hash: str
    created_at: datetime
    expires_at: datetime
    project: str | None = None
    thread_id: str | None = None
    finishing: tuple[str, ...] = ()
    waiting: tuple[str, ...] = ()
    drifted: bool = False
    ending: Ending | None = None
    reason: str | None = None

    @property
    def state(self) -> SessionState:
        if self.ending:
            return "CLOSING" if self.finishing else self.ending
        return "PAUSED_FOR_APPROVAL" if self.waiting or self.drifted else "OPEN"

    @property
    def live(self) -> bool:
        return not self.ending or bool(self.finishing)


@view(
    "delegations",
    key="delegation_id TEXT",
    columns="event_id INTEGER, caller TEXT, request_id TEXT, provider_id TEXT, "
    "session_id TEXT, status TEXT, verdict TEXT, live INTEGER",
    numbered=True,
    indexes=(
        "(request_id, caller) WHERE request_id IS NOT NULL",
        "(caller, event_id)",
        "(provider_id, event_id)",
        "(session_id, event_id)",
        "(live, caller) WHERE live = 1",
    ),
)
class Delegation(Record, frozen=True, kw_only=True):
    """A tool call or a host's request. `last_event_id` is the cause of whatever comes next."""

    delegation_id: str
    event_id: int
    last_event_id: int
    kind: str
    caller: str
    provider_id: str
    created_at: datetime
    session_id: str | None = None
    request_id: str | None = None
    project: str | None = None
    callee: str | None = None
    tool: str | None = None
    pin: Pin | None = None
    descriptor_hash: str | None = None
    hook_id: str | None = None
    run_event_id: int | None = None  # the hook's firing
    taint: Taint | None = None
    checkout: str | None = None
    folder: str | None = None
    repository: str | None = None
    paths: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    # It fails closed: only a verdict, in the same commit, moves it on.
    status: RequestStatus = "refused"
    phase: Phase = "request"
    verdict: Verdict = "REJECTED"
    code: str = "no_verdict"
    reasons: tuple[str, ...] = ()
    grantable: bool = False
    deferred: bool = False  # it waited for someone, so its caller hears by inbox
    approval_id: str | None = None
    approved_by: str | None = None  # who let it run, by an approval or a release
    granted: bool = False  # that approval also allowed the tool from then on
    action_id: str | None = None
    broker: str | None = None
    cancelled: bool = False
    outcome: Outcome | None = None
    redacted: bool = False
    held_request: str | None = None
    held_result: str | None = None
    result_event_id: int | None = None
    result_released: bool = False
    same_decision: bool = False
    same_as: str | None = None
    method: str | None = None
    taints: bool | None = None
    heard: bool = False  # its caller has read how it ended

    @property
    def live(self) -> bool:
        return self.status not in FINAL_REQUEST_STATUSES

    @property
    def is_waiting(self) -> bool:
        return self.status in ("awaiting_approval", "awaiting_release")

    @property
    def was_only_released(self) -> bool:
        """A release answers the suspicion of poisoning, and is no approval of the effect."""
        return self.status == "ready" and self.code == "released"

    @property
    def executed(self) -> bool:
        return self.action_id is not None and self.outcome != "not_sent"

    @property
    def action(self) -> Action:
        if self.action_id is None:
            return "not_run"
        return ACTION_AFTER[self.outcome] if self.outcome else "running"

    @property
    def reads(self) -> bool:
        return self.kind == TOOL_CALL and self.pin is not None and self.pin.effect == "READ_ONLY"

    @property
    def answers_a_repeat(self) -> bool:
        """Whether an identical call is taken to ask what became of this one.

        A read that has begun runs anew, unless that would take a second approval.
        """
        if self.reads and self.action_id and (self.granted or not self.approved_by):
            return False
        return not self.heard

    @property
    def title(self) -> str:
        if self.callee:
            return f"{self.callee}.{self.method or self.tool}"
        return " ".join(filter(None, (self.kind, self.tool)))

    @property
    def doer(self) -> str:
        """The provider whose tool is called; for a host's other requests, the host."""
        return self.callee or self.provider_id


@view(
    "evidence",
    key="evidence_id TEXT",
    columns="event_id INTEGER, status TEXT, provider_id TEXT, delegation_id TEXT",
    numbered=True,
    indexes=("(status, event_id)", "(delegation_id)"),
)
class Evidence(Record, frozen=True, kw_only=True):
    evidence_id: str
    event_id: int
    delegation_id: str
    provider_id: str
    phase: EvidencePhase
    verdict: Verdict
    reasons: tuple[str, ...]
    created_at: datetime
    status: EvidenceStatus = "held"


class HookRun(NamedTuple):
    """One firing of a `call_tool` hook. Hooks come after the gateway, so they fill this in.

    `event_id` is the firing, and `params` is None if the hook's content has been erased. The three
    functions are called in the transaction that judges the call.
    """

    hook_id: str
    event_id: int
    request_id: str
    author: str
    provider_id: str
    tool: str
    params: dict[str, Any] | None
    # False if the hook has been moved or cancelled since it fired.
    is_current: Callable[[State], bool]
    taint: Callable[[State], Taint | None]
    # The id of the hook's own approval, if that covers this run.
    approval: Callable[[State, Provider], str | None]
