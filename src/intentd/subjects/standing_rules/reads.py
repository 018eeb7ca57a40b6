"""Standing rules as views, and trying a command line against them."""

from collections.abc import Iterable

from intentd.kernel import presenting
from intentd.kernel.records import Participant
from intentd.kernel.routing import known_project
from intentd.kernel.state import StoredState
from intentd.kernel.world import World
from intentd.protocol import rules as views
from intentd.subjects.standing_rules.matching import Search, ruling_on
from intentd.subjects.standing_rules.proposing import proposed_for
from intentd.subjects.standing_rules.records import Deed, StandingRule
from intentd.subjects.standing_rules.rules import is_for_reader, person_of
from intentd.subjects.standing_rules.shell_lines import plain_commands, spelled
from intentd.subjects.standing_rules.typed import NOT_PLAIN


def visible(state: StoredState, reader: Participant, project: str | None) -> list[StandingRule]:
    project = known_project(state, project)
    return [
        each
        for each in state.find(StandingRule, live=True)
        if is_for_reader(reader, each) and (each.everywhere or project in (None, each.project))
    ]


def present(state: StoredState, made: StandingRule) -> views.StandingRule:
    granted_for = " in ".join(filter(None, (made.scope, made.repository)))
    return views.StandingRule(
        rule_id=made.rule_id,
        rule=made.rule,
        made_by=made.made_by,
        person=made.person,
        project=made.project,
        everywhere=made.everywhere,
        granted_for=granted_for or None,
        text=None if made.approval_id else presenting.content(state, made.event_id).get("text"),
        approval_id=made.approval_id,
        created_at=made.created_at,
        expires_at=made.expires_at,
        event_id=made.event_id,
    )


def present_all(state: StoredState, made: Iterable[StandingRule]) -> tuple[views.StandingRule, ...]:
    return tuple(present(state, each) for each in made)


def tried(
    world: World, state: StoredState, reader: Participant, trial: views.Trial
) -> views.Outcome:
    deed = Deed(
        person=person_of(reader),
        project=trial.project or reader.project,
        line=trial.command,
        tainted=trial.tainted,
        outside_sandbox=trial.outside_sandbox,
    )
    if ruling := ruling_on(state, world.now, deed):
        return views.Outcome(
            effect=ruling.rules[0].rule.effect, rules=present_all(state, ruling.rules)
        )
    if (commands := plain_commands(trial.command)) is None:
        reason = f"It has {NOT_PLAIN}."
    elif trial.tainted:
        reason = "Taint suspends the rules that allow commands."
    else:
        search = Search(state, world.now, deed)
        found = search.rule_for_each(commands)
        left = (
            each._replace(then="") for each, rule in zip(commands, found, strict=True) if not rule
        )
        where = " outside the sandbox" * trial.outside_sandbox
        listed = " or ".join(f"`{spelled([each])}`" for each in left)
        reason = f"No rule allows {listed}{where}." if listed else "It is too long to search."
        if any(search.may_be_denied(each.words) for each in commands):
            reason = "One of its options may be another name for one that a rule denies."
    return views.Outcome(effect="ask", reason=reason, always=proposed_for(state, world.now, deed))
