"""The routes of standing rules. Making one reads pending prompts, so it is no plain intent."""

from collections.abc import Iterable

from msgspec.structs import replace

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.kernel.submit import submit, written
from intentd.kernel.transaction import Transaction
from intentd.protocol import rules as wire
from intentd.protocol import views
from intentd.protocol.decoding import validate
from intentd.protocol.intents import Envelope, Intent, RespondApproval
from intentd.protocol.problems import Refusal, invalid
from intentd.protocol.rule_facts import RuleAdded
from intentd.store.entries import Entry
from intentd.subjects.approvals.reads import StoredTexts
from intentd.subjects.approvals.records import Approval
from intentd.subjects.standing_rules import reads, rules, typed
from intentd.subjects.standing_rules.proposing import proposed_for
from intentd.subjects.standing_rules.records import StandingRule
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/rules")
async def list_rules(
    broker: Broker, caller: Participant, query: wire.RuleQuery
) -> views.Page[wire.StandingRule]:
    """The standing rules that you made, or that are for your agents. The owner sees all."""

    def look(state: StoredState) -> views.Page[wire.StandingRule]:
        rules.a_person(state, caller, "read the rules")
        found = reads.visible(state, caller, query.project)
        return views.Page(list(reads.present_all(state, found)), more=False)

    return await broker.readers.scan(look)


@routes.on("POST", "/rules", status=201)
async def add_rule(broker: Broker, caller: Participant, body: wire.NewRule) -> wire.RulesMade:
    """Make a rule for your own agents, and settle what is pending by it. For a person."""
    if body.everywhere and body.project:
        raise invalid("A rule is for one project or for `everywhere`, not both.")
    rule = typed.tidied(body.rule)
    typed.require_no_credential(rule.command, rule.edit, rule.tool, body.text)

    def job(transaction: Transaction) -> wire.RulesMade:
        return _make(transaction, caller, [rule], body.project or caller.project, body)

    return await submit(broker, caller, "make a rule", job, may=rules.a_person, confined=False)


@routes.on("POST", "/approvals/{approval_id}/always", status=201)
async def approve_always(
    broker: Broker, caller: Participant, approval_id: str, body: wire.Always
) -> wire.RulesMade:
    """Approve it, and make the rules that it has in `always`. For a person."""
    typed.require_no_credential(body.text)
    envelope = validate({"kind": RespondApproval.KIND, "approval_id": approval_id}, Envelope)

    def job(transaction: Transaction) -> wire.RulesMade:
        transaction.flush()
        state, sender = transaction.state, transaction.state.roster()[caller.name]
        answer = RespondApproval(decision="approved", digest=body.digest, text=body.text)
        entries = transaction.rulebook.decide(transaction.world, sender, Intent(envelope, answer))
        approval = state.require(Approval, envelope.approval_id)
        proposed = _proposed(state, sender, approval, body)
        transaction.append(entries, written({"text": body.text} if body.text else {}))
        reach = replace(body, text=None)
        made = _make(transaction, sender, proposed, approval.project, reach, approval)
        return replace(made, settled=(approval.approval_id, *made.settled))

    return await submit(broker, caller, "make a rule", job, may=rules.a_person)


def _proposed(
    state: StoredState, sender: Participant, approval: Approval, wanted: wire.Always
) -> list[wire.Rule]:
    name, deed = approval.approval_id, rules.deed_of(state, approval, StoredTexts(state))
    if deed is None or not (proposed := proposed_for(state, approval.created_at, deed)):
        raise Refusal(
            "wrong_state",
            f"No rule can be made of {name}. One can be of a plain command, an edit in the "
            "checkout, a gated call or a worker's start; and if its agent is tainted, only of what "
            "stays in the checkout.",
            "Approve it this once.",
        )
    if deed.person != rules.person_of(sender):
        raise Refusal(
            "not_permitted",
            f"A rule is for its maker's own agents, and {approval.asker} is not one of yours.",
            "Approve it this once, or with `grant`.",
        )
    if deed.tainted and not wanted.even_if_tainted:
        raise Refusal(
            "wrong_state",
            f"{approval.asker} has read untrusted output, and that suspends rules.",
            "Approve it this once, or say `even_if_tainted`.",
        )
    widened = (
        replace(
            each,
            even_if_tainted=wanted.even_if_tainted,
            outside_sandbox=each.outside_sandbox or wanted.outside_sandbox,
        )
        for each in proposed
    )
    return list(map(typed.tidied, widened))


def _make(
    transaction: Transaction,
    maker: Participant,
    wanted: Iterable[wire.Rule],
    project: str | None,
    reach: wire.Reach,
    made_from: Approval | None = None,
) -> wire.RulesMade:
    state, made, settled = transaction.state, [], []
    for rule in wanted:
        added = rules.add(transaction.world, maker, rule, project, reach, made_from)
        if isinstance(added, Entry):
            assert isinstance(added.facts, RuleAdded)
            transaction.append([added], written({"text": reach.text} if reach.text else {}))
            added = state.require(StandingRule, added.facts.rule_id)
        made.append(added)
    transaction.flush()  # a prompt may be in this very batch
    for decision in rules.settle_pending(transaction.world, StoredTexts(state)):
        transaction.append([decision])
        settled.append(str(decision.approval_id))
    return wire.RulesMade(rules=reads.present_all(state, made), settled=tuple(settled))


@routes.on("DELETE", "/rules/{rule_id}")
async def remove_rule(broker: Broker, caller: Participant, rule_id: str) -> wire.StandingRule:
    """End a rule that you made, or that is for your agents. The owner may end any."""

    def job(transaction: Transaction) -> wire.StandingRule:
        state = transaction.state
        transaction.append([rules.remove(state, caller, rule_id)])
        transaction.flush()
        return reads.present(state, state.require(StandingRule, rule_id))

    return await submit(broker, caller, "remove a rule", job, may=rules.a_person)


@routes.on("POST", "/rule-tests")
async def try_rules(broker: Broker, caller: Participant, body: wire.Trial) -> wire.Outcome:
    """What the rules for your agents would do with a command line. It runs and stores nothing."""

    def look(state: StoredState) -> wire.Outcome:
        rules.a_person(state, caller, "try the rules")
        return reads.tried(broker.world(state), state, caller, body)

    return await broker.readers.scan(look)
