"""Standing rules: what a person has decided once, for all that is like it."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from intentd.protocol.intents import Seconds, Strict
from intentd.protocol.names import Line


class Rule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """It has one of `command`, `edit`, `tool` and `workers`.

    `command` is leading words, or if `exact` a whole line. `edit` is a glob under the checkout.
    `tool` is PROVIDER.TOOL for a gated tool, or a client's name for one of its own. The arguments
    named in `within` must be paths in the caller's checkout.
    """

    effect: Literal["allow", "deny"]
    command: str | None = None
    exact: bool = False
    edit: str | None = None
    tool: str | None = None
    within: tuple[str, ...] = ()
    workers: bool = False
    even_if_tainted: bool = False
    outside_sandbox: bool = False


class Reach(Strict, kw_only=True):
    """A rule is for one project unless `everywhere`, and ends after `seconds` if they are given."""

    everywhere: bool = False
    seconds: Seconds | None = None
    text: Annotated[str, Meta(max_length=2000)] | None = None


class NewRule(Reach, kw_only=True):
    """The `text` of a deny goes to the agent."""

    rule: Rule
    project: Line | None = None


class Always(Reach, kw_only=True):
    """`text` is the note on the approval. With `digest`, only if it is the one that you saw."""

    digest: Line | None = None
    even_if_tainted: bool = False
    outside_sandbox: bool = False


class RuleQuery(Strict, kw_only=True):
    project: Line | None = None


class Trial(Strict, kw_only=True):
    command: Annotated[str, Meta(max_length=100_000)]
    project: Line | None = None
    tainted: bool = False
    outside_sandbox: bool = False


class StandingRule(Struct, frozen=True, kw_only=True):
    """It is for the agents of `person`. One made with `grant` is for those in `granted_for`."""

    rule_id: str
    rule: Rule
    made_by: str
    person: str | None
    project: str | None
    everywhere: bool
    granted_for: str | None
    text: str | None
    approval_id: str | None
    created_at: datetime
    expires_at: datetime | None
    event_id: int


class RulesMade(Struct, frozen=True, kw_only=True):
    """`settled` are the approvals that were pending, and that are now decided."""

    rules: tuple[StandingRule, ...]
    settled: tuple[str, ...]


class Outcome(Struct, frozen=True, kw_only=True):
    """What would become of a command line. `always` is what `--always` would make of it."""

    effect: Literal["allow", "deny", "ask"]
    rules: tuple[StandingRule, ...] = ()
    reason: str | None = None
    always: tuple[Rule, ...] = ()
