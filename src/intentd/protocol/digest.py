"""What has happened since a person last looked."""

from datetime import datetime

from msgspec import Struct

from intentd.protocol.facts import Facts
from intentd.protocol.intents import Strict
from intentd.protocol.names import EventId
from intentd.protocol.requests import Moment
from intentd.protocol.rules import Rule
from intentd.protocol.views import Spending


class DigestQuery(Strict, kw_only=True):
    since: Moment | None = None


class Seen(Strict, kw_only=True):
    through: EventId


class Item(Struct, frozen=True, kw_only=True):
    """`id` is that of a task, an approval, a hook, a request or a participant.

    `title` and `said` are a participant's own words, and `state` is the broker's.
    """

    id: str
    state: str
    title: str | None = None
    said: str | None = None


class Section(Struct, frozen=True, kw_only=True):
    """The first few of `count` items. If `or_more`, the counting stopped there."""

    items: list[Item]
    count: int
    or_more: bool = False


class RuleUse(Struct, frozen=True, kw_only=True):
    rule_id: str
    rule: Rule
    count: int


class Spent(Struct, frozen=True, kw_only=True):
    """`id` is an agent's or a task's, and None stands for all the rest."""

    id: str | None
    spent: Spending
    title: str | None = None


class Suggestion(Struct, frozen=True, kw_only=True):
    """Together, these rules would have decided `count` of the requests that were put to you."""

    rules: tuple[Rule, ...]
    project: str | None
    count: int


class Digest(Struct, frozen=True, kw_only=True):
    """`needs_you` and what is stuck are as they stand now. The rest happened after `since`, and up
    to the event `through`. `allowed` and `denied` count the decisions that rules gave.
    """

    since: datetime
    through: int
    needs_you: Section
    unread: int
    done: Section
    trouble: Section
    allowed: int
    denied: int
    rules: list[RuleUse]
    spent: Spending
    by_agent: list[Spent]
    by_task: list[Spent]
    suggestions: list[Suggestion]


class DigestRead(Facts, frozen=True, kw_only=True):
    """A person has seen the digest up to the event `through`."""

    KIND = "digest_read"
    HEADLINE = "{who} reads the digest"
    IS_BOOKKEEPING = True
    through: int
