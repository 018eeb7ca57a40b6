"""A standing rule, and what one is matched against."""

from datetime import datetime

from msgspec import Struct

from intentd.protocol.rules import Rule
from intentd.store.records import Record
from intentd.store.views import view


@view(
    "standing_rules",
    key="rule_id TEXT",
    columns="event_id INTEGER, live INTEGER, filed_under TEXT, provider_id TEXT, scope TEXT",
    numbered=True,
    indexes=tuple(f"({each}) WHERE live = 1" for each in ("filed_under", "provider_id", "scope")),
)
class StandingRule(Record, frozen=True, kw_only=True):
    """A deed is compared only with the rules that are `filed_under` one of its own beginnings.

    One that was made with `grant` has a `scope` in place of a person and a project.
    """

    rule_id: str
    event_id: int
    rule: Rule
    filed_under: str
    made_by: str
    created_at: datetime
    live: bool = True
    person: str | None = None
    project: str | None = None
    everywhere: bool = False
    scope: str | None = None
    repository: str | None = None
    provider_id: str | None = None
    approval_id: str | None = None
    expires_at: datetime | None = None


@view("rule_uses", key="event_id INTEGER", columns="rule_id TEXT", indexes=("(rule_id, event_id)",))
class RuleUse(Record, frozen=True):
    """A decision that a rule gave. If several allowed a line together, it counts for the first."""

    event_id: int
    rule_id: str


class Deed(Struct, frozen=True, kw_only=True):
    """What an agent asks to do: run a `line`, make `edits`, call a `tool`, or start `workers`."""

    person: str | None
    project: str | None
    line: str | None = None
    edits: tuple[str, ...] = ()
    tool: str | None = None
    workers: bool = False
    tainted: bool = False
    outside_sandbox: bool = False
    # Something about it is unusual or not understood, so that a rule can only deny it.
    needs_a_person: bool = False
    # The rest is for a gated call. `paths` are the arguments that look like paths, and `within`
    # those that lie in the checkout. `repository` is the caller's, if it is not its project's own.
    provider_id: str | None = None
    paths: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    is_local: bool = False
    repository: str | None = None
    scopes: tuple[str, ...] = ()
