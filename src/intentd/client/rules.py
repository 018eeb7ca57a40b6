"""Standing rules."""

from typing import Any

from intentd.client.base import BaseClient
from intentd.client.transport import segment
from intentd.protocol import rules as wire
from intentd.protocol.views import Page


class RuleClient(BaseClient):
    def rules(self, *, project: str | None = None) -> Page[wire.StandingRule]:
        return self._get("/rules", Page[wire.StandingRule], project=project)

    def add_rule(self, rule: wire.Rule, **fields: Any) -> wire.RulesMade:
        """`fields` are `project` or `everywhere`, `seconds` and `text`."""
        return self._call("POST", "/rules", wire.RulesMade, body=wire.NewRule(rule=rule, **fields))

    def approve_always(self, approval_id: str, **fields: Any) -> wire.RulesMade:
        """Approve it, and make the rules in its `always`. `fields` are those of `Always`."""
        path = f"/approvals/{segment(approval_id)}/always"
        return self._call("POST", path, wire.RulesMade, body=wire.Always(**fields))

    def remove_rule(self, rule_id: str) -> wire.StandingRule:
        return self._call("DELETE", f"/rules/{segment(rule_id)}", wire.StandingRule)

    def try_rules(self, command: str, **fields: Any) -> wire.Outcome:
        """`fields` are `project`, `tainted` and `outside_sandbox`."""
        trial = wire.Trial(command=command, **fields)
        return self._call("POST", "/rule-tests", wire.Outcome, body=trial)
