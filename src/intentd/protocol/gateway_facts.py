"""The events of the gateway. Reasons are the broker's own words, and never quote content."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from intentd.protocol.facts import Facts, Told
from intentd.protocol.gateway import (
    ACTION_WORDS,
    TOOL_CALL,
    Action,
    Effect,
    Outcome,
    Phase,
    PrivateClass,
    ProviderKind,
    ProviderState,
    Tier,
    Verdict,
    action_at_verdict,
)

PrincipalKind = Literal["human", "agent", "host"]
Ending = Literal["CLOSED", "FAILED"]
QuarantineCause = Literal["drift", "violations"]


class Pin(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the owner has said of one tool, or of one of a host's request kinds."""

    effect: Effect
    sensitivity: PrivateClass | None = None
    labels: tuple[str, ...] = ()


class Snapshot(Struct, frozen=True, kw_only=True):
    """A tier's policy as it stood when a session opened."""

    approve_effects: tuple[str, ...]
    approve_classes: tuple[str, ...]
    request_kinds: tuple[str, ...]
    queries: tuple[str, ...]
    on_drift: str
    approval_ttl_seconds: float


class ProviderRegistered(Facts, frozen=True, kw_only=True):
    """The owner added a provider. How it is started is kept outside the log."""

    KIND = "provider_registered"
    HEADLINE = "{who} adds the {provider_kind} provider {provider_id} at {tier}"
    CHANGES_IDENTITY = True

    provider_id: str
    provider_kind: ProviderKind
    tier: Tier
    broker: str
    reach: tuple[str, ...] | None = None


class ProviderMoved(Facts, frozen=True, kw_only=True):
    """A provider's state changed: by discovery, by its health, or by the owner.

    `unserved_tool` is a tool whose call needed what the gateway cannot give, such as a sign-in.
    """

    KIND = "provider_state_changed"
    HEADLINE = "{provider_id} is {state}[: {reason}]"
    IS_NEWS = True  # it has recipients only when a provider needs its owner
    CHANGES_IDENTITY = True

    provider_id: str
    state: ProviderState
    reason: str | None = None
    unserved_tool: str | None = None


class ProviderDiscovered(Facts, frozen=True, kw_only=True):
    """All that a provider offers was read, and is kept with this event."""

    KIND = "provider_discovered"
    HEADLINE = "the descriptors of {provider_id} are read"

    provider_id: str
    found_hash: str


class ProviderPinned(Facts, frozen=True, kw_only=True):
    """The owner allowed these tools or kinds, with the descriptors kept in the event `catalog`."""

    KIND = "provider_pinned"
    HEADLINE = "{who} pins {provider_id}: {pins}"

    provider_id: str
    descriptor_hash: str
    pins: dict[str, Pin]
    catalog: int


class TierChanged(Facts, frozen=True, kw_only=True):
    """The owner moved a provider to another tier."""

    KIND = "provider_tier_changed"
    HEADLINE = "{who} moves {provider_id} to {tier}"

    provider_id: str
    tier: Tier


class ProviderQuarantined(Facts, frozen=True, kw_only=True):
    """A provider drifted, or broke the rules too often. Approving pins what `proposal` has."""

    KIND = "provider_quarantined"
    HEADLINE = "{provider_id} is QUARANTINED[ ({verdict})]: {reason}"

    provider_id: str
    cause: QuarantineCause
    reason: str
    proposal: ProviderPinned
    verdict: Verdict | None = None


class SignInChanged(Facts, frozen=True, kw_only=True):
    """The owner signed in to a provider or out of it, or its sign-in lapsed. No token is logged."""

    KIND = "provider_sign_in_changed"

    provider_id: str
    status: Literal["signed_in", "signed_out", "lapsed"]

    @staticmethod
    def headline(it: Told) -> str:
        return {
            "signed_in": "{who} signs in to {provider_id}",
            "signed_out": "{who} signs out of {provider_id}",
        }.get(it["status"], "{provider_id} needs its owner to sign in")


class HostTokenIssued(Facts, frozen=True, kw_only=True):
    """The owner replaced a host's token."""

    KIND = "host_token_issued"
    HEADLINE = "{who} replaces the token of {provider_id}"
    CHANGES_IDENTITY = True

    provider_id: str


class GrantsRevoked(Facts, frozen=True, kw_only=True):
    """The owner took back the grants for one tool of a provider, or for all."""

    KIND = "grants_revoked"

    provider_id: str
    tool: str | None = None

    @staticmethod
    def headline(it: Told) -> str:
        which = "{tool}" if "tool" in it else "every tool"
        return "{who} revokes the grants for " + which + " of {provider_id}"


class SessionOpened(Facts, frozen=True, kw_only=True):
    """An agent or a person began to use a provider, or a host connected."""

    KIND = "session_opened"
    HEADLINE = "{who} opens {session_id} with {provider_id}"

    session_id: str
    provider_id: str
    principal_kind: PrincipalKind
    tier: Tier
    policy: Snapshot
    descriptor_hash: str
    expires_at: datetime


class SessionEnded(Facts, frozen=True, kw_only=True):
    """A session takes no more requests. It is `CLOSING` until those in hand are over."""

    KIND = "session_ended"
    HEADLINE = "{session_id} is {ending}: {reason}"
    CHANGES_IDENTITY = True

    session_id: str
    ending: Ending
    reason: str


class DelegationRequested(Facts, frozen=True, kw_only=True):
    """A tool call, or a host's request. The body has only what its verdict let into the log.

    `callee` is the provider whose `tool` is called, and `descriptor_hash` is that provider's.
    `checkout` is where its caller was, and `folder` where a stdio provider runs for it.
    `repository` is that of the checkout, unless it is the repository of the caller's project.
    `paths` are the arguments named like paths, and `within` those that lie in the checkout.
    A request for a resource or a prompt has its `method`, and the feature's pin as its `tool`.
    """

    KIND = "delegation_requested"

    request_kind: str
    provider_id: str
    session_id: str | None = None
    request_id: str | None = None
    callee: str | None = None
    tool: str | None = None
    pin: Pin | None = None
    descriptor_hash: str | None = None
    for_hook: str | None = None
    checkout: str | None = None
    folder: str | None = None
    repository: str | None = None
    paths: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    same_decision: bool = False
    method: str | None = None

    @staticmethod
    def headline(it: Told) -> str:
        call = "{callee}.{tool}" if it.get("tool") else "an unpinned tool of {callee}"
        if "method" in it:
            return "{who} asks {callee} for {method} ({request})[ in {folder}]"
        if it["request_kind"] == TOOL_CALL:
            return "{who} calls " + call + "[ by {for_hook}] ({request})[ in {folder}]"
        if "callee" in it:
            return "{who} suggests a call of " + call + " ({request})[ in {folder}]"
        return "{who} sends {request_kind}[ {tool}] ({request})"


class VerdictIssued(Facts, frozen=True, kw_only=True):
    """The firewall's word on a request or on its result. An admitted result is the body's `result`.

    It counts as a violation by the provider `violator`. A verdict on a result has what came of the
    `action`. `same_as` is an earlier request with the same held result, decided for both.
    `taints` says whether this result taints, if its tool's label does not decide that. `rule_id` is
    the standing rule that allowed or denied it.
    """

    KIND = "verdict_issued"

    phase: Phase
    verdict: Verdict
    code: str
    reasons: tuple[str, ...]
    grantable: bool = False
    rule_id: str | None = None
    redacted: bool = False
    evidence_id: str | None = None
    violator: str | None = None
    action: Action | None = None
    same_as: str | None = None
    taints: bool | None = None

    @staticmethod
    def headline(it: Told) -> str:
        line = f"the call {ACTION_WORDS[action]}; " if (action := action_at_verdict(it)) else ""
        line += (
            "verdict on the result of {request}"
            if it["phase"] == "result"
            else "verdict on {request}"
        )
        line += ": {verdict}" if it["code"] == "accepted" else ": {verdict}, {reasons:clauses}"
        return line + "[; held as {evidence_id}]"


class MessageJudged(Facts, frozen=True, kw_only=True):
    """The firewall's word on what a server sent besides a result, or on the answer to its question.

    What was let through is the body's `message`. Such a message cannot wait for an approval.
    """

    KIND = "message_judged"

    method: str
    verdict: Verdict
    code: str
    reasons: tuple[str, ...]
    is_answer: bool = False
    evidence_id: str | None = None

    @staticmethod
    def headline(it: Told) -> str:
        what = "the answer to {method}" if it.get("is_answer") else "{method}"
        line = "verdict on " + what + " for {request}: {verdict}"
        line += "" if it["code"] == "accepted" else ", {reasons:clauses}"
        return line + "[; held as {evidence_id}]"


class ActionStarted(Facts, frozen=True, kw_only=True):
    """The broker named `broker` began to act on a request."""

    KIND = "action_started"
    HEADLINE = "the broker starts {action_id} for {request}"

    action_id: str
    broker: str
    deadline: datetime


class ActionFinished(Facts, frozen=True, kw_only=True):
    """An action is over. One whose outcome is `unknown` is never run again by itself."""

    KIND = "action_finished"

    action_id: str
    outcome: Outcome

    @staticmethod
    def headline(it: Told) -> str:
        return "{action_id} " + {
            "succeeded": "has succeeded",
            "failed": "has ended in an error",
            "not_sent": "was never sent",
            "unknown": "may or may not have happened, and is not repeated",
        }.get(it["outcome"], "{outcome}")


class ApprovedActionFailed(Facts, frozen=True, kw_only=True):
    """What someone approved has failed, could not run, or may or may not have run."""

    KIND = "approved_action_failed"
    HEADLINE = "{request} ({what}), which {to} approved, {action:action}[: {reason}]"
    IS_NEWS = True

    what: str
    action: Action
    reason: str | None = None


class OutcomeHeard(Facts, frozen=True, kw_only=True):
    """An agent read how these calls of its own ended, after they had waited for someone."""

    KIND = "outcome_heard"
    HEADLINE = "{who} has read the outcome of {requests}"
    IS_BOOKKEEPING = True

    requests: tuple[str, ...]


class DelegationCancelled(Facts, frozen=True, kw_only=True):
    """A request is no longer wanted. If its action is running, the provider is told."""

    KIND = "delegation_cancelled"
    HEADLINE = "{request} is cancelled: {reason}"

    reason: str


class EvidenceReleased(Facts, frozen=True, kw_only=True):
    """An approver let held content through after all: if `redacted`, without its credentials."""

    KIND = "evidence_released"

    evidence_id: str
    redacted: bool = False

    @staticmethod
    def headline(it: Told) -> str:
        without = ", without its credentials" if it.get("redacted") else ""
        return "{who} releases {evidence_id} of {request}" + without


class EvidencePurged(Facts, frozen=True, kw_only=True):
    """Held content was erased."""

    KIND = "evidence_purged"
    HEADLINE = "{who} purges {evidence_id} of {request}"

    evidence_id: str


class ObservationAdded(Facts, frozen=True, kw_only=True):
    """Context from a host, in a thread."""

    KIND = "observation_added"
    HEADLINE = "{who} adds an observation to {where}"

    starts_thread: bool = False


class CardShown(Facts, frozen=True, kw_only=True):
    """A host's card, in a task's view."""

    KIND = "card_shown"
    HEADLINE = "{who} shows a card on {task}"


class ArtifactCreated(Facts, frozen=True, kw_only=True):
    """A host's file, on a task. The bytes are kept outside the log, under their hash."""

    KIND = "artifact_created"
    HEADLINE = "{who} stores a file of {size_bytes:,} bytes on {task}"

    sha256: str
    size_bytes: int


class TaintHandedOver(Facts, frozen=True, kw_only=True):
    """An agent was handed untrusted output, or the words of an agent that had been."""

    KIND = "taint_handed_over"
    HEADLINE = "{participant_id} is tainted by {taint:source}"
    CHANGES_IDENTITY = True

    participant_id: str


class TaintCleared(Facts, frozen=True, kw_only=True):
    """An agent's context was cleared, or the owner cleared its taint."""

    KIND = "taint_cleared"
    HEADLINE = "the taint of {participant_id} is cleared: {reason}"
    CHANGES_IDENTITY = True

    participant_id: str
    reason: str
