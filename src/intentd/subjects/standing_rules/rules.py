"""Making and ending standing rules, and the decisions that they give."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from intentd.kernel import routing
from intentd.kernel.records import Participant
from intentd.kernel.rules import Rules
from intentd.kernel.world import Liveness, MutableState, State, World, next_id, set_timer, use_id
from intentd.protocol import facts as f
from intentd.protocol import rule_facts as r
from intentd.protocol.names import APPROVER, OWNER
from intentd.protocol.problems import Refusal, not_found
from intentd.protocol.rules import Reach, Rule
from intentd.store.entries import Entry
from intentd.subjects.approvals import rules as approvals
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.subjects import Texts
from intentd.subjects.standing_rules.matching import Ruling, file_of, ruling_on
from intentd.subjects.standing_rules.proposing import proposed_for
from intentd.subjects.standing_rules.records import Deed, RuleUse, StandingRule

rules = Rules()

_EXPIRY_TIMER = "rule"

# What a pending approval of each subject asks to do. Only a prompt needs its `Texts` for that.
DeedOf = Callable[[State, Approval, Texts | None], Deed | None]
DEEDS: dict[str, DeedOf] = {}
# The gateway's, which gives a rule for one of its tools as it is to be stored, and its provider.
TOOL_FINDERS: list[Callable[[State, Participant, Rule], tuple[Rule, str]]] = []


def person_of(participant: Participant) -> str:
    """Whose agents it is one of; or for a person, whose agents are their own."""
    return participant.person or OWNER


def deed_of(state: State, approval: Approval, texts: Texts | None) -> Deed | None:
    find = DEEDS.get(approval.subject)
    return find(state, approval, texts) if find else None


def always(state: State, approval: Approval, texts: Texts) -> tuple[Rule, ...]:
    deed = deed_of(state, approval, texts)
    return proposed_for(state, approval.created_at, deed) if deed else ()


# --- Making and ending ---


def makes_rules(sender: Participant) -> bool:
    return sender.kind == "human" and (sender.is_person or APPROVER in sender.roles)


def a_person(state: State, sender: Participant, action: str) -> None:
    if not makes_rules(sender):
        raise Refusal(
            "not_permitted",
            f"Only a person who decides prompts may {action}.",
            "If a rule would help, say so in a message to your user.",
        )


def add(
    world: World,
    maker: Participant,
    rule: Rule,
    project: str | None,
    reach: Reach,
    made_from: Approval | None = None,
) -> Entry | StandingRule:
    """The event that makes it; or the rule that says so already, and for good."""
    state, provider_id = world.state, None
    project = None if reach.everywhere else routing.known_project(state, project)
    if not reach.everywhere:
        routing.require_within(maker, project)
    if not maker.is_person and maker.project not in (None, project):
        detail = f"You decide the prompts of {maker.project} only."
        raise Refusal("not_permitted", detail, "Make the rule for that project.")
    for find in TOOL_FINDERS if "." in (rule.tool or "") else ():
        rule, provider_id = find(state, maker, rule)
    wanted = (rule, person_of(maker), project, reach.everywhere, None)
    for each in (
        () if reach.text else state.find(StandingRule, live=True, filed_under=file_of(rule))
    ):
        if (each.rule, each.person, each.project, each.everywhere, each.expires_at) == wanted:
            return each
    facts = r.RuleAdded(
        rule_id=next_id(state, "r"),
        rule=rule,
        person=person_of(maker),
        everywhere=reach.everywhere,
        provider_id=provider_id,
        made_from=made_from.approval_id if made_from else None,
        expires_at=world.now + timedelta(seconds=reach.seconds) if reach.seconds else None,
    )
    cause = made_from.event_id if made_from else None
    return Entry(facts=facts, sender=maker.name, private=True, project=project, caused_by=cause)


@rules.evolve(r.RuleAdded)
def _on_added(state: MutableState, entry: Entry, facts: r.RuleAdded) -> None:
    same = {name: getattr(facts, name) for name in ("person", "everywhere", "provider_id")}
    keep(state, entry, facts.rule, approval_id=facts.made_from, expires_at=facts.expires_at, **same)
    if facts.expires_at:
        set_timer(state, _EXPIRY_TIMER, facts.rule_id, facts.expires_at)


def keep(state: MutableState, entry: Entry, rule: Rule, **fields: Any) -> None:
    """Record the rule that this event makes."""
    rule_id = next_id(state, "r")
    use_id(state, rule_id)
    fields.setdefault("project", entry.project)
    state.put(
        StandingRule(
            rule_id=rule_id,
            event_id=entry.event_id,
            rule=rule,
            filed_under=file_of(rule),
            made_by=entry.sender,
            created_at=entry.at,
            **fields,
        )
    )


def is_made(state: State, maker: Participant, project: str | None, rule: Rule) -> bool:
    return any(
        (each.rule, each.person) == (rule, person_of(maker))
        and (each.everywhere or each.project == project)
        for each in state.find(StandingRule, live=True, filed_under=file_of(rule))
    )


def is_for_reader(reader: Participant, made: StandingRule) -> bool:
    is_own = made.person == person_of(reader) and routing.same_project(reader.project, made.project)
    return reader.is_owner or reader.name == made.made_by or is_own


def remove(state: State, sender: Participant, rule_id: str) -> Entry:
    made = state.get(StandingRule, rule_id)
    if made is None or not is_for_reader(sender, made):
        raise not_found("rule", rule_id)
    if not made.live:
        raise Refusal("wrong_state", f"{rule_id} has already ended.", "Nothing more is needed.")
    return _about(made, r.RuleRemoved(rule_id=rule_id), sender=sender.name)


@rules.timer(_EXPIRY_TIMER)
def expire(world: World, rule_id: str, _: Liveness) -> list[Entry] | datetime:
    return [_about(world.state.require(StandingRule, rule_id), r.RuleExpired(rule_id=rule_id))]


def _about(made: StandingRule, facts: f.Facts, **fields: Any) -> Entry:
    return Entry(facts=facts, private=True, project=made.project, caused_by=made.event_id, **fields)


@rules.evolve(r.RuleRemoved, r.RuleExpired)
def _on_removed(state: MutableState, _: Entry, facts: r.RuleRemoved) -> None:
    end(state, [state.require(StandingRule, facts.rule_id)])


@rules.evolve(f.ParticipantChanged, f.TokensRevoked)
def _on_right_lost(
    state: MutableState, _: Entry, facts: f.ParticipantChanged | f.TokensRevoked
) -> None:
    """What only an approver may allow ends with that role. A deny stays, as does a tool's grant."""
    name = facts.participant_id
    if name == OWNER or (isinstance(facts, f.ParticipantChanged) and APPROVER in facts.roles):
        return
    made = (x for x in state.find(StandingRule, live=True) if x.made_by == name and not x.scope)
    end(
        state, [x for x in made if x.rule.effect == "allow" and (x.provider_id or x.person != name)]
    )


def end(state: MutableState, ended: Iterable[StandingRule]) -> None:
    for each in ended:
        state.put(replace(each, live=False))
        set_timer(state, _EXPIRY_TIMER, each.rule_id, None)


# --- Deciding ---


def ruled(opening: Entry, ruling: Ruling | None) -> Entry:
    """If there is a ruling, nobody is asked: `decide_at_once` follows in the same commit."""
    if ruling and (terms := opening.facts.opens):
        opening.facts = replace(opening.facts, opens=replace(terms, ruled_by=ruling.rule_ids))
        opening.recipients = ()
    return opening


def decide_at_once(world: World, entry: Entry) -> list[Entry]:
    """The reaction to each kind of event that `ruled` is given."""
    terms = entry.facts.opens
    if not (terms and terms.ruled_by):
        return []
    made = tuple(world.state.require(StandingRule, each) for each in terms.ruled_by)
    ruling = Ruling("approved" if made[0].rule.effect == "allow" else "rejected", made)
    return [_decision(world.state.require(Approval, entry.approval_id), ruling)]


def settle_pending(world: World, texts: Texts | None) -> Iterator[Entry]:
    """Each approval is looked at afresh, since one decision can end others."""
    state = world.state
    for listed in state.find(Approval, status="pending"):
        approval = state.require(Approval, listed.approval_id)
        deed = deed_of(state, approval, texts) if approvals.is_open(approval, world.now) else None
        if deed and (ruling := ruling_on(state, world.now, deed)):
            maker = state.roster()[ruling.rules[0].made_by]
            if maker.kind == "human" or maker.name != approval.asker:  # an approver's own grant
                yield _decision(approval, ruling)


@rules.react(f.ApprovalAnswered)
def settle_after_grant(world: World, entry: Entry) -> list[Entry]:
    assert isinstance(entry.facts, f.ApprovalAnswered)
    return list(settle_pending(world, None)) if entry.facts.grant else []


@rules.evolve(f.ApprovalAnswered)
def _on_decided(state: MutableState, entry: Entry, facts: f.ApprovalAnswered) -> None:
    if facts.rules:
        state.put(RuleUse(entry.event_id, facts.rules[0]))


def _decision(approval: Approval, ruling: Ruling) -> Entry:
    first = ruling.rules[0]
    facts = f.ApprovalAnswered(
        decision=ruling.decision,
        subject=approval.subject,
        digest=approval.digest,
        rules=ruling.rule_ids,
    )
    return approvals.about(
        approval,
        facts,
        sender=first.made_by,
        recipients=(approval.asker,),
        caused_by=approval.event_id,
        quotes=first.event_id if ruling.decision == "rejected" else None,
    )
