"""Deciding questions about a task, and their answers."""

from intentd.kernel import routing
from intentd.kernel.all_records import Participant, Question, Task
from intentd.kernel.rights import sees_task
from intentd.kernel.world import Entry, Proposal, World, about, union, without
from intentd.protocol import facts as f
from intentd.protocol.intents import AnswerClarification, AskClarification
from intentd.protocol.problems import Refusal
from intentd.subjects.approvals.rules_approvals import task_cause
from intentd.subjects.messages.rules import not_a_party
from intentd.subjects.tasks.rules.rules_task_table import require_move
from intentd.subjects.tasks.rules.rules_tasks import task_of


def ask(world: World, proposal: Proposal[AskClarification]) -> list[Entry]:
    task, sender = task_of(proposal), proposal.sender
    if sender.name not in (task.requester, *task.assignees, *task.offered):
        raise not_a_party(task.task_id)
    require_move(task, AskClarification.KIND)
    if proposal.to:
        addressed = routing.route(world.state, sender, proposal.to, proposal.thread)
    else:
        addressed = task.parties_other_than(sender.name) or task.candidates
    asked = without(addressed, sender.name)
    if not asked:
        raise Refusal(
            "no_recipients",
            f"There is nobody else on {task.task_id} to ask.",
            "Name who should answer in `to`.",
        )
    facts = f.QuestionAsked(blocking=proposal.body.blocking)
    return [about(task, facts, recipients=asked, caused_by=task_cause(task, sender.name))]


def answer(world: World, proposal: Proposal[AnswerClarification]) -> list[Entry]:
    task, sender = task_of(proposal), proposal.sender
    if not sees_task(sender, task):
        raise not_a_party(task.task_id)
    require_move(task, AnswerClarification.KIND)
    question = _choose(task, sender, proposal.body.question)
    copied = routing.route(world.state, sender, proposal.to, proposal.thread) if proposal.to else ()
    told = union([question.asker], task.parties_other_than(), copied)
    return [
        about(
            task,
            f.QuestionAnswered(question=question.event_id),
            recipients=without(told, sender.name),
            caused_by=question.event_id,
        )
    ]


def _choose(task: Task, sender: Participant, event_id: int | None) -> Question:
    meant = [each for each in task.questions if event_id in (None, each.event_id)]
    if not meant:
        which = "No question" if event_id is None else f"No question {event_id}"
        raise Refusal(
            "no_open_question",
            f"{which} is open on {task.task_id}.",
            "It may have been answered already. To add something, send a message.",
        )
    for question in meant:
        if sender.name in question.asked:
            return question
    if sender.is_owner:
        return meant[0]
    raise Refusal(
        "not_asked",
        f"You were not asked question {meant[0].event_id} on {task.task_id}.",
        "To add something, send a message.",
    )
