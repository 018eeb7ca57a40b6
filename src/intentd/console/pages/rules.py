"""Rules: those that hold and how often each has decided, and trying a command line."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial
from itertools import dropwhile, islice
from typing import Any, NamedTuple

from intentd.console.pages.workers import project_choices
from intentd.console.visit import Page, Visit
from intentd.kernel.state import StoredState
from intentd.protocol import rules as views
from intentd.protocol.requests import Paging
from intentd.store import log
from intentd.subjects.standing_rules import reads, rules
from intentd.subjects.standing_rules.records import StandingRule
from intentd.text.matching import folded
from intentd.text.rules import rule_words

_ROWS = 50


class Row(NamedTuple):
    made: views.StandingRule
    uses: int
    last_used_at: datetime | None


async def show(visit: Visit) -> Page:
    return Page("rules", await visit.broker.readers.scan(partial(_read, visit)))


def newest(visit: Visit, state: StoredState, found: Iterable[StandingRule]) -> dict[str, Any]:
    """One page of these rules, as `rule-rows.html` takes it."""
    after = visit.query(Paging, after=visit.fields.get("rules_after", 0)).after
    ordered = sorted(found, key=lambda each: -each.event_id)
    page = list(islice(dropwhile(lambda each: 0 < after <= each.event_id, ordered), _ROWS + 1))
    return {
        "rules": [_row(state, each) for each in page[:_ROWS]],
        "older_rules": page[_ROWS - 1].event_id if page[_ROWS:] else None,
    }


def _row(state: StoredState, made: StandingRule) -> Row:
    sql = "SELECT COUNT(*), MAX(event_id) FROM rule_uses WHERE rule_id = ?"
    [(uses, last)] = state.db.rows(sql, (made.rule_id,))
    at = log.to_entry(log.require(state.db, last)).at if last else None
    return Row(reads.present(state, made), uses, at)


def _read(visit: Visit, state: StoredState) -> dict[str, Any]:
    rules.a_person(state, visit.reader, "read the rules")
    found = reads.visible(state, visit.reader, visit.query(views.RuleQuery, "project").project)
    if words := folded(visit.fields.get("q", "")).split():
        texts = ((each, folded(f"{each.rule_id} {rule_words(each.rule)}")) for each in found)
        found = [each for each, text in texts if all(word in text for word in words)]
    trial = outcome = None
    lacking: list[views.Rule] = []
    if "command" in visit.fields:
        where = visit.fields.get("tried_in")
        trial = visit.query(views.Trial, "command", "tainted", "outside_sandbox", project=where)
        outcome = reads.tried(visit.broker.world(state), state, visit.reader, trial)
        lacking = [x for x in outcome.always if not rules.is_made(state, visit.reader, where, x)]
    return newest(visit, state, found) | {
        "total": len(found),
        "projects": project_choices(visit, state),
        "trial": trial,
        "outcome": outcome,
        "lacking": lacking,
    }
