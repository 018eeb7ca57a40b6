"""Tokens used, as clients report them, counted for each agent and task."""

from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, Proposal, World
from intentd.protocol import facts as f
from intentd.protocol.intents import ReportUsage
from intentd.protocol.views import Spending
from intentd.store.entries import Entry
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import budget
from intentd.subjects.messages.rules import not_a_party
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task
from intentd.subjects.usage.records import LastTask, Usage

rules = Rules()

NO_TASK = ""

_WORK = (f.TaskAccepted, f.ProgressReported, f.QuestionAsked, f.ResultSubmitted)


@rules.decide(ReportUsage)
def report(world: World, proposal: Proposal[ReportUsage]) -> list[Entry]:
    """Without a `task_id`, it counts for the task that the sender last worked on."""
    sender, task, body = proposal.sender, proposal.about(Task), proposal.body
    if task and not sees_task(sender, task):
        raise not_a_party(task.task_id)
    last = world.state.get(LastTask, sender.name)
    runs = budget.runs_to_bill(world.state, sender.name, proposal.about(Hook))
    run = runs[-1] if runs else None
    facts = f.UsageReported(
        input_tokens=body.input_tokens,
        output_tokens=body.output_tokens,
        cached_tokens=body.cached_tokens,
        cost_usd=body.cost_usd,
        for_task=task.task_id if task else last.task_id if last else None,
        for_day=budget.today(world) if run else None,
        for_runs=tuple(each.event_id for each in runs),
    )
    return [
        Entry(
            facts=facts,
            private=True,
            project=sender.project,
            hook_id=run.hook_id if run else None,
            caused_by=run.event_id if run else None,
        )
    ]


def spending_in(facts: f.UsageReported) -> Spending:
    return Spending(
        input_tokens=facts.input_tokens,
        output_tokens=facts.output_tokens,
        cached_tokens=facts.cached_tokens,
        cost_usd=facts.cost_usd,
    )


@rules.evolve(f.UsageReported)
def _on_reported(state: MutableState, entry: Entry, facts: f.UsageReported) -> None:
    name = entry.sender
    key = (name, facts.for_task or NO_TASK)
    before = state.get(Usage, key)
    state.put(Usage(*key, before.spent + spending_in(facts) if before else spending_in(facts)))
    # The turn that finished a task still counts for it; later ones do not.
    last = state.get(LastTask, name)
    task = state.require(Task, last.task_id) if last else None
    if task and (task.is_final or name not in task.assignees):
        state.drop(LastTask, name)


@rules.evolve(*_WORK, having="task_id")
def _on_work(state: MutableState, entry: Entry, _: f.Facts) -> None:
    assert entry.task_id
    state.put(LastTask(entry.sender, entry.task_id))
