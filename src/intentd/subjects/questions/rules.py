"""A question is an approval, which is answered by approving it."""

from datetime import timedelta

from intentd.kernel import routing
from intentd.kernel.rules import Rules
from intentd.kernel.world import Proposal, State, World, without
from intentd.protocol import facts as f
from intentd.protocol.intents import AskQuestion
from intentd.protocol.problems import Refusal, invalid
from intentd.store.entries import Entry
from intentd.subjects.approvals.records import Approval
from intentd.subjects.approvals.rules import opening
from intentd.subjects.approvals.subjects import ApprovalSubject, Terms, Texts
from intentd.subjects.messages.records import Thread
from intentd.subjects.messages.rules import not_a_party, require_member
from intentd.subjects.permissions.rules import deciders
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task, task_of

rules = Rules()


def _terms(state: State, approval: Approval, texts: Texts) -> Terms:
    written = texts.content(approval.event_id)
    first = written["questions"][0]["text"] if "questions" in written else written["text"]
    return first.strip().partition("\n")[0][:200], written


ApprovalSubject(
    name="question",
    described_as="{asker}'s question",
    announced_as="{asker} has a question",
    terms=_terms,
    is_among_colleagues=True,
    needs_no_role=lambda participant: True,  # an answer allows nothing
    can_be_withdrawn=True,
    cancelling_wakes=True,
)


@rules.decide(AskQuestion)
def ask(world: World, proposal: Proposal[AskQuestion]) -> list[Entry]:
    sender, body, thread = proposal.sender, proposal.body, proposal.about(Thread)
    if body.is_dialog and (thread or proposal.to):
        raise invalid("A client's dialog goes to its own person, so it takes no task and no `to`.")
    asked = _asked(world, proposal)
    policy = world.settings.policy
    usual = policy.permission_ttl_seconds if body.is_dialog else policy.approval_ttl_seconds
    expires_at = world.now + timedelta(seconds=body.ttl_seconds or usual)
    facts = f.QuestionPut(
        opens=f.ApprovalTerms("question", asked, expires_at),
        count=len(body.questions),
        blocking=body.blocking,
        is_dialog=body.is_dialog,
        lasts_while_open=body.is_dialog and not body.ttl_seconds,
    )
    return [opening(world.state, sender, thread, facts)]


def _asked(world: World, proposal: Proposal[AskQuestion]) -> tuple[str, ...]:
    sender, thread, task = proposal.sender, proposal.about(Thread), proposal.about(Task)
    if task and not sees_task(sender, task_of(proposal)):
        raise not_a_party(task.task_id)
    if thread and not task:
        require_member(sender, thread)
    if proposal.to:
        addressed = routing.resolve(world.state, sender, proposal.to, thread)
    else:
        parties = task.parties_other_than(sender.name) if task else ()
        addressed = parties or deciders(world, sender)
    roster = world.state.roster()
    if asked := tuple(name for name in without(addressed, sender.name) if not roster[name].is_host):
        return asked
    raise Refusal(
        "no_recipients", "There is nobody else to ask.", "Name who should answer in `to`."
    )
