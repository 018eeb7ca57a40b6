"""The events of standing rules. `protocol.facts` says what these declare."""

from datetime import datetime

from intentd.protocol.facts import Facts
from intentd.protocol.rules import Rule


class RuleAdded(Facts, frozen=True, kw_only=True):
    """A person made a rule for the agents of `person`, perhaps from the approval `made_from`."""

    KIND = "rule_added"
    HEADLINE = "{who} adds the rule {rule_id}: {rule:rule}"
    rule_id: str
    rule: Rule
    person: str
    everywhere: bool = False
    provider_id: str | None = None
    made_from: str | None = None
    expires_at: datetime | None = None


class RuleRemoved(Facts, frozen=True, kw_only=True):
    """A person took a rule back."""

    KIND = "rule_removed"
    HEADLINE = "{who} removes the rule {rule_id}"
    rule_id: str


class RuleExpired(RuleRemoved, frozen=True, kw_only=True):
    """A rule's time ran out."""

    KIND = "rule_expired"
    HEADLINE = "the rule {rule_id} has run out"
