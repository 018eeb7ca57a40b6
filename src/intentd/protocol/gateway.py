"""The gateway on the wire: its vocabulary, and the inputs of its routes."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, field

from intentd.protocol.intents import Seconds, Strict
from intentd.protocol.names import Label, Labels, Line, fold_all, fold_fields, new_name
from intentd.protocol.requests import MAX_WAIT_SECONDS, Paging, Wait, WaitSeconds

ProviderKind = Literal["mcp", "host"]
Tier = Literal["CONTROLLED_LOCAL", "USER_ADDED_REVIEWED", "ORG_MANAGED", "BLOCKED"]
ProviderState = Literal[
    "REGISTERED", "DISCOVERING", "READY", "DEGRADED", "DISABLED", "QUARANTINED", "REMOVED"
]
SessionState = Literal["OPEN", "PAUSED_FOR_APPROVAL", "CLOSING", "CLOSED", "FAILED"]
Effect = Literal["READ_ONLY", "LOCAL_SIDE_EFFECT", "EXTERNAL_SIDE_EFFECT"]
PrivateClass = Literal["USER_PRIVATE", "ORG_PRIVATE"]
ToolLabel = Literal["untrusted", "binary_ok", "instructions_ok"]
# What an MCP server may do besides running tools. Each is pinned as a tool is.
Feature = Literal["resources", "prompts", "logging", "roots", "elicitation", "sampling"]
ReadMethod = Literal[
    "resources/list",
    "resources/read",
    "resources/subscribe",
    "resources/unsubscribe",
    "prompts/get",
    "completion/complete",
]
LogLevel = Literal["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
RequestKind = Literal[
    "OBSERVE",
    "QUERY",
    "SUGGEST_INTENT",
    "SUGGEST_TOOL_REQUEST",
    "SUGGEST_PRESENTATION",
    "CREATE_ARTIFACT",
    "CONTROLLED_TEST",
]
QueryName = Literal["tasks", "task", "thread", "participants"]
Verdict = Literal[
    "ACCEPTED_OBSERVATION",
    "ACCEPTED_SUGGESTION",
    "APPROVAL_REQUIRED",
    "QUARANTINED",
    "SCHEMA_INVALID",
    "POLICY_BLOCKED",
    "PROVIDER_DRIFTED",
    "REJECTED",
]
Phase = Literal["request", "result"]
EvidencePhase = Literal[Phase, "message"]
RequestStatus = Literal[
    "awaiting_approval", "ready", "running", "awaiting_release", "done", "refused", "declined"
]
Outcome = Literal["succeeded", "failed", "not_sent", "unknown"]
Action = Literal["not_run", "running", "ran", "failed", "unknown"]
EvidenceStatus = Literal["held", "released", "purged"]

# The kind of an agent's own call, beside the kinds of a host's requests.
TOOL_CALL = "TOOL_CALL"
READING_KINDS = ("OBSERVE", "QUERY")
DEFAULT_TIER: Tier = "USER_ADDED_REVIEWED"
ACCEPTED = ("ACCEPTED_OBSERVATION", "ACCEPTED_SUGGESTION")
FINAL_REQUEST_STATUSES = ("done", "refused", "declined")
ACTION_WORDS: dict[str, str] = {
    "not_run": "did not run",
    "running": "is running",
    "ran": "ran",
    "failed": "ran and failed",
    "unknown": "may or may not have run",
}

# The name under which each feature stands among a provider's pins, and in the log.
PIN_NAMES: dict[str, str] = {feature: f"mcp:{feature}" for feature in get_args(Feature)}
LOG_LEVELS: tuple[str, ...] = get_args(LogLevel)

ToolName = Line
Folder = Annotated[str, Meta(max_length=4096, pattern=r"^/[^\x00]*$")]
Text = Annotated[str, Meta(max_length=32 * 1024, pattern=r"^[^\x00]*$")]

_REQUEST_ID = re.compile(r"[\w.:@+=-]{1,128}", re.ASCII)
_BROKERS_ID = re.compile(r"(d|act)-\d+")
_SPELT_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def action_at_verdict(body: dict[str, Any]) -> str | None:
    """What a `verdict_issued` event says of the action. None if that is yet to come."""
    if body["phase"] == "result":
        return body.get("action")
    return None if body["verdict"] in (*ACCEPTED, "APPROVAL_REQUIRED") else "not_run"


def feature_of(method: str, params: dict[str, Any]) -> str:
    """The feature that a `ReadMethod` needs."""
    match method, params:
        case ("prompts/get", _) | ("completion/complete", {"ref": {"type": "ref/prompt"}}):
            return "prompts"
    return "resources"


def folder_text(folder: str | Path) -> str:
    """JSON cannot carry a byte of a name that is not UTF-8, so such a byte is spelt out."""
    return str(folder).encode(errors="backslashreplace").decode()


@lru_cache(maxsize=256)  # each call of a window names the same folder
def folder_path(text: str) -> Path:
    return Path(_SPELT_BYTE.sub(lambda spelt: chr(int(spelt[1], 16)), text))


def _check_request_id(request_id: str | None) -> None:
    if request_id is None:
        return
    if not _REQUEST_ID.fullmatch(request_id):
        raise ValueError("`request_id` takes up to 128 ASCII letters, digits and `_.:@+=-`")


def is_brokers_id(request_id: str) -> bool:
    return bool(_BROKERS_ID.fullmatch(request_id))


class HostDescriptor(Strict, kw_only=True):
    """What a host will send: its request kinds, each with a JSON Schema for its payload."""

    kinds: Annotated[dict[RequestKind, dict[str, Any]], Meta(min_length=1)]
    description: Text | None = None


class NewProvider(Strict, kw_only=True):
    """An `mcp` provider has a `command` or a `url`; these, `env` and `headers` stay out of the log.

    A `host` has a `project`, and may be kept to the providers in `reach`. Its `descriptor` can wait
    for its first session. `folder` is where discovery and controlled tests run. With `cwd`, a
    command always runs there, and not in its caller's checkout. Each of the three time limits
    replaces the `gateway` setting of that name, for this provider. Of `borrowed_env` only the names
    are stored, and each call brings the values.
    """

    provider_id: Label
    kind: Label = "mcp"
    tier: Tier = DEFAULT_TIER
    command: Annotated[tuple[Text, ...], Meta(min_length=1, max_length=1000)] | None = None
    url: Text | None = None
    env: dict[Line, Text] = field(default_factory=dict)
    borrowed_env: dict[Line, Text] = field(default_factory=dict)
    headers: dict[Line, Text] = field(default_factory=dict)
    folder: Text | None = None
    cwd: Text | None = None
    start_seconds: Seconds | None = None
    quiet_seconds: Seconds | None = None
    call_seconds: Seconds | None = None
    project: Line | None = None
    reach: Labels | None = None
    descriptor: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.provider_id = new_name(self.provider_id)
        fold_fields(self, "kind")
        self.reach = self.reach and fold_all(self.reach)


class ToolPin(Strict, kw_only=True):
    effect: Effect
    sensitivity: PrivateClass | None = None
    labels: tuple[ToolLabel, ...] = ()


class FeaturePin(Strict, kw_only=True):
    sensitivity: PrivateClass | None = None
    labels: tuple[ToolLabel, ...] = ()


class Pinning(Strict, kw_only=True):
    """The whole allowlist: `tools` and `features` for an MCP server, or `kinds` for a host
    (default: all that it declares). With `found_hash`, only if the descriptors are still those that
    you read.
    """

    tools: dict[ToolName, ToolPin] = field(default_factory=dict)
    features: dict[Feature, FeaturePin] = field(default_factory=dict)
    kinds: tuple[RequestKind, ...] | None = None
    found_hash: Line | None = None
    accept_warnings: bool = False


class ProviderChange(Strict, kw_only=True):
    tier: Tier | None = None
    enabled: bool | None = None


class ProviderQuery(Paging, kw_only=True):
    """Removed providers appear only under their state."""

    state: ProviderState | None = None


class PinWait(Wait, kw_only=True):
    """With `wait`, held while the pinned hash is `unless_hash`, and the pin is `unless_pin`."""

    unless_hash: Line | None = None
    unless_pin: Annotated[int, Meta(ge=0)] | None = None


class GrantQuery(Strict, kw_only=True):
    tool: ToolName | None = None


class NewLogin(Strict, kw_only=True):
    """The browser is sent back to `redirect_uri`. Most servers need none of the other fields, and
    without any of them those of the last sign-in hold. None of this is logged.
    """

    redirect_uri: Text
    client_id: Text | None = None
    client_secret: Text | None = None
    client_metadata_url: Text | None = None
    scopes: Annotated[tuple[Line, ...], Meta(max_length=100)] = ()


class LoginEnd(Strict, kw_only=True):
    """The whole address to which the browser was sent back."""

    redirected_to: Text


class Listening(Strict, kw_only=True):
    """A caller that reads what the server sends during a call, from the `channel` that it names.

    `capabilities` are those of an MCP client. Log messages come only with a `log_level`.
    """

    channel: Label
    capabilities: dict[Literal["roots", "elicitation", "sampling"], dict[str, Any]] = field(
        default_factory=dict
    )
    log_level: LogLevel | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        # This is stored and sent on unjudged, so it keeps no word that is not the protocol's.
        self.capabilities = {
            name: {mode: {} for mode in ("form", "url") if mode in declared}
            for name, declared in self.capabilities.items()
        }


class Root(Strict, kw_only=True, omit_defaults=True):
    uri: Text
    name: Text | None = None


class Asking(Strict, kw_only=True):
    folder: Folder | None = None
    same_decision: bool = False
    borrowed_env: Annotated[dict[Line, Text], Meta(description="never stored")] = field(
        default_factory=dict
    )
    request_id: str | None = None
    meta: dict[str, Any] | None = None
    roots: Annotated[tuple[Root, ...], Meta(max_length=1000)] | None = None
    listening: Listening | None = None

    def __post_init__(self) -> None:
        _check_request_id(self.request_id)


class Call(Asking, kw_only=True):
    """`request_id` is the idempotency key. `folder` is the whole path of your checkout, in which a
    stdio provider then runs. Without it, that is the folder in which you were last seen.

    `same_decision` is for a caller that can only get a released result by reading again: if a read
    brings just what is held for an earlier one, the decision on that holds for it too, once.

    `meta` is the request's `_meta`, and `roots` are the folders that your MCP client has open.
    """

    tool: ToolName
    arguments: dict[str, Any] | None = None


class Read(Asking, kw_only=True):
    """A request for a resource, a prompt or a completion, with its `params` in MCP's spelling.

    The other fields are those of a call.
    """

    method: ReadMethod
    params: dict[str, Any] = field(default_factory=dict)


class MessageWait(Wait, kw_only=True):
    """Messages up to the number `after` have been read, and are dropped."""

    channel: Label
    after: Annotated[int, Meta(ge=0)] = 0


class Answers(Strict, kw_only=True):
    """For each question of the message `number`, its key and its `result` or `error`."""

    channel: Label
    number: Annotated[int, Meta(ge=0)]
    replies: dict[Text, dict[Literal["result", "error"], dict[str, Any]]]


class RunWait(Strict, kw_only=True):
    """How long to hold the reply while the action runs. An approval is never waited for."""

    wait: WaitSeconds = MAX_WAIT_SECONDS


class RequestWait(Wait, kw_only=True):
    """With `progress_after`, the wait also ends at a progress report with a higher number.

    With `peek`, the reply does not count as its caller having read the outcome.
    """

    progress_after: Annotated[int, Meta(ge=0)] | None = None
    peek: bool = False


class RequestQuery(Paging, kw_only=True):
    provider_id: Label | None = None
    session_id: Label | None = None
    caller: Label | None = None
    verdict: Verdict | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "provider_id", "session_id", "caller")


class NewSession(Strict, kw_only=True):
    """A `descriptor` that differs from the pinned one is drift."""

    descriptor: dict[str, Any] | None = None


NO_DESCRIPTOR = NewSession()


class SessionQuery(Paging, kw_only=True):
    provider_id: Label | None = None
    state: Literal[SessionState, "live"] | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "provider_id")


class HostRequest(Strict, kw_only=True):
    """`kind` and `payload` are left for the firewall to judge, so that a refusal is on record."""

    kind: Line
    descriptor_hash: Line
    payload: Any = None
    request_id: str | None = None

    def __post_init__(self) -> None:
        _check_request_id(self.request_id)


class Chunk(Strict, kw_only=True):
    """A piece of a request's JSON text. `seq` counts from 0 or 1; the last piece has the `sha256`
    of all the data in UTF-8.
    """

    request_id: str
    seq: Annotated[int, Meta(ge=0, le=10**9)]
    data: str
    sha256: Line | None = None

    def __post_init__(self) -> None:
        _check_request_id(self.request_id)


class EvidenceQuery(Paging, kw_only=True):
    status: EvidenceStatus | None = None
    provider_id: Label | None = None

    def __post_init__(self) -> None:
        fold_fields(self, "provider_id")
