"""What standing rules decided, and which further rules would have spared most decisions."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.world import World
from intentd.protocol import digest as wire
from intentd.protocol.facts import PermissionRequested
from intentd.protocol.gateway_facts import VerdictIssued
from intentd.protocol.requests import Paging
from intentd.protocol.rules import Rule
from intentd.protocol.worker_facts import WorkerApprovalRequested
from intentd.store.select import Select
from intentd.subjects.approvals.reads import StoredTexts
from intentd.subjects.approvals.records import Approval
from intentd.subjects.standing_rules import rules as standing
from intentd.subjects.standing_rules.matching import Search, ruling_on
from intentd.subjects.standing_rules.programs import is_far_reaching
from intentd.subjects.standing_rules.proposing import proposed_for
from intentd.subjects.standing_rules.records import Deed, StandingRule

MOST_STUDIED = 300
_MOST_SUGGESTIONS = 3


def decided(
    state: StoredState, reader: Participant, start: int
) -> tuple[list[wire.RuleUse], int, int]:
    """The rules by how often they decided, and how many requests were allowed and denied."""
    # Concatenating keeps the planner off the index by rule, which holds every use there has been.
    sql = "SELECT rule_id || '', COUNT(*) FROM rule_uses WHERE event_id > ? GROUP BY 1"
    counted = ((state.require(StandingRule, key), n) for key, n in state.db.rows(sql, (start,)))
    uses = [
        wire.RuleUse(rule_id=made.rule_id, rule=made.rule, count=count)
        for made, count in sorted(counted, key=lambda pair: (-pair[1], pair[0].event_id))
        if standing.is_for_reader(reader, made)
    ]
    allowed = sum(each.count for each in uses if each.rule.effect == "allow")
    return uses, allowed, sum(each.count for each in uses) - allowed


def suggested(
    world: World, state: StoredState, reader: Participant, start: int
) -> list[wire.Suggestion]:
    """None that would have allowed something that the reader rejected."""
    saved: Counter[tuple[tuple[Rule, ...], str | None]] = Counter()
    rejected: set[Rule] = set()
    searches: list[tuple[str | None, Search]] = []
    for approval in _asked(state, reader, start):
        deed = standing.deed_of(state, approval, StoredTexts(state))
        if deed is None or deed.person != standing.person_of(reader):
            continue
        missing = tuple(
            x
            for x in proposed_for(state, world.now, deed)
            if not standing.is_made(state, reader, approval.project, x)
        )
        if approval.status == "rejected":
            rejected.update(missing)
            if not ruling_on(state, world.now, deed):
                searches.append((approval.project, Search(state, world.now, deed)))
        elif missing and not _reaches_out(deed, missing) and not ruling_on(state, world.now, deed):
            saved[missing, approval.project] += 1
    found = (
        wire.Suggestion(rules=rules, project=project, count=count)
        for (rules, project), count in saved.most_common()
        if count > 1 and project and rejected.isdisjoint(rules)
        if not any(where == project and each.would_allow(rules) for where, each in searches)
    )
    return list(islice(found, _MOST_SUGGESTIONS))


def _reaches_out(deed: Deed, rules: tuple[Rule, ...]) -> bool:
    if deed.provider_id:
        return not deed.is_local
    named = (x.command if x.exact else (x.tool or "").casefold().replace("_", " ") for x in rules)
    return any(map(is_far_reaching, filter(None, named)))


def _asked(state: StoredState, reader: Participant, start: int) -> Iterator[Approval]:
    for kind in (PermissionRequested, VerdictIssued, WorkerApprovalRequested):
        select = Select("SELECT approval_id FROM events").equal("kind", kind.KIND)
        select.where("event_id > ? AND approval_id || '' != '' AND recipients != '[]'", start)
        rows = select.page(state.db, "event_id", Paging(order="newest"))
        found = [state.require(Approval, row[0]) for row in list(islice(rows, MOST_STUDIED))]
        yield from (each for each in found if reader.name in each.approvers)
