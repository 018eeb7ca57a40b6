"""What the gateway's routes answer with."""

from datetime import datetime
from typing import Any

from msgspec import Struct


class Tool(Struct, frozen=True, kw_only=True):
    """A tool, a feature, or one of a host's request kinds. Lists leave out `descriptor`."""

    name: str
    pinned: bool
    effect: str | None
    sensitivity: str | None
    labels: tuple[str, ...]
    proposed_effect: str
    descriptor: dict[str, Any] | None
    warnings: tuple[str, ...]
    proposed_labels: tuple[str, ...] = ()


class Grant(Struct, frozen=True, kw_only=True):
    """A standing rule that allows a tool. `scope` is a session's id, `project:NAME`, `everywhere`,
    or `provider:NAME` for a host in its project.

    A grant that was not given in the project's own repository holds only in `repository`.
    """

    tool: str
    scope: str
    granted_by: str
    approval_id: str | None
    event_id: int
    repository: str | None = None
    rule_id: str | None = None


class Provider(Struct, frozen=True, kw_only=True):
    """A pinned tool is shown with its pinned text. Only the owner is shown the rest: the other
    tools, `endpoint`, `found_hash`, `diff`, `warnings`, `grants`, and what the provider `said` when
    it last failed. `sign_in` is `signed_in`, or `needed` if the server wants `provider login`.
    """

    provider_id: str
    kind: str
    state: str
    tier: str
    descriptor_hash: str | None
    reason: str | None
    project: str | None
    reach: tuple[str, ...] | None
    broker: str
    instructions: str | None
    tools: list[Tool]
    approval_id: str | None
    event_id: int
    endpoint: str | None = None
    found_hash: str | None = None
    diff: str | None = None
    warnings: tuple[str, ...] = ()
    grants: tuple[Grant, ...] = ()
    said: str | None = None
    features: tuple[Tool, ...] = ()
    sign_in: str | None = None


class Login(Struct, frozen=True, kw_only=True):
    """The person signs in by opening `address`."""

    address: str


class ProviderWithToken(Provider, frozen=True, kw_only=True):
    """A host's token is shown this once."""

    token: str | None


class Principal(Struct, frozen=True):
    kind: str
    name: str


class Session(Struct, frozen=True, kw_only=True):
    """`policy` is frozen. `descriptor_hash` is the provider's pinned one."""

    session_id: str
    provider_id: str
    state: str
    principal: Principal
    tier: str
    policy: dict[str, Any]
    descriptor_hash: str | None
    project: str | None
    reason: str | None
    created_at: datetime
    expires_at: datetime
    event_id: int


class SessionWithToken(Session, frozen=True, kw_only=True):
    token: str


class Progress(Struct, frozen=True, kw_only=True):
    """The latest report of a running tool. `number` counts the reports."""

    number: int
    progress: float
    total: float | None
    message: str | None


class Request(Struct, frozen=True, kw_only=True):
    """A call or a host's request, with its latest verdict. `code` names the cause of that verdict.

    It is over when `status` is `done`, `refused`, or `declined` (its approval was not given).
    `executed` says that the action has happened, or with the `outcome` `unknown` may have.

    `status` and `verdict` may be about the result alone. `action` says whether the call ran:
    `not_run`, `running`, `ran`, `failed` or `unknown`. `folder` is where a stdio provider runs it.
    `same_as` is an earlier read whose held result was the same, and is decided for both.
    `answers_a_repeat` says that a gate answers the same call with this request, not a new one.
    `note` is what whoever rejected it wrote. `last_message` is the number of the last message that
    was put in its caller's channel for it.
    """

    request_id: str
    delegation_id: str
    kind: str
    provider_id: str
    session_id: str | None
    caller: str
    tool: str | None
    status: str
    phase: str
    verdict: str
    code: str
    reason: str
    executed: bool
    outcome: str | None
    redacted: bool
    approval_id: str | None
    action_id: str | None
    evidence_id: str | None
    result: dict[str, Any] | None
    progress: Progress | None
    created_at: datetime
    event_id: int
    action: str
    folder: str | None
    same_as: str | None
    answers_a_repeat: bool
    method: str | None = None
    note: str | None = None
    last_message: int = 0

    @property
    def standing(self) -> str:
        """Its status, except that a call which was sent is never called refused."""
        if self.executed and self.status in ("refused", "declined"):
            return "broken off" if self.action == "unknown" else "result withheld"
        return self.status


class Message(Struct, frozen=True, kw_only=True):
    """What a server sent besides a result, once it has been judged.

    It is a notification with its `method` and `params`, or `questions` that await their answers.
    """

    number: int
    request_id: str | None
    method: str | None = None
    params: dict[str, Any] | None = None
    questions: dict[str, dict[str, Any]] | None = None


class Messages(Struct, frozen=True):
    items: list[Message]


class ChunkTaken(Struct, frozen=True, kw_only=True):
    """More is awaited; nothing is stored or judged yet."""

    request_id: str
    next_seq: int


class Evidence(Struct, frozen=True, kw_only=True):
    """`content` is what was held, as it came. Lists leave it out. `action` is its request's."""

    evidence_id: str
    status: str
    provider_id: str
    delegation_id: str
    caller: str
    tool: str | None
    phase: str
    verdict: str
    reason: str
    action: str
    releasable: bool
    content: Any
    created_at: datetime
    event_id: int


class Pinned(Struct, frozen=True, kw_only=True):
    """All that a model is served of an MCP server. Until it is pinned, that is nothing.

    `unserved` says why a tool cannot work behind the gateway. `quiet_seconds` is the provider's own
    limit for a call, which is also its client's. `capabilities` are those that a gate declares.
    With `needs_roots_first`, the server asks for roots when it starts, and not during a call.
    """

    provider_id: str
    state: str
    descriptor_hash: str | None
    instructions: str | None
    tools: list[dict[str, Any]]
    unserved: str | None = None
    quiet_seconds: float | None = None
    borrowed_variables: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    capabilities: dict[str, Any] = {}
    prompts: list[dict[str, Any]] = []
    resource_templates: list[dict[str, Any]] = []
    needs_roots_first: bool = False
    pinned_event_id: int = 0
