"""Many actors do whatever comes to mind, and the invariants hold after every step."""

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from intentd.client import Refusal, every
from intentd.subjects.tasks.rules.machine import JOINING, TRANSITIONS
from tests.support.refusals import check_refusal
from tests.support.story import Story

STEPS = 150
FINAL = ("completed", "cancelled", "failed")
MEMBERS = {"ann": "app", "bob": "app", "cat": "app", "dan": None, "eve": "site"}
POLICIES = (
    "",
    "[policy]\nlease_seconds = 900",
    "[policy.human_review]\nalways = true",
    "[policy]\napprove_roles = ['lead']",
)
WEIGHTS = {
    "request_task": 3,
    "accept_task": 8,
    "decline_task": 3,
    "ask_clarification": 4,
    "answer_clarification": 3,
    "report_progress": 2,
    "submit_result": 3,
    "request_approval": 2,
    "respond_approval": 5,
    "cancel_task": 0.5,
    "reassign_task": 1,
    "send_message": 1,
    "adopt": 0.6,
    "wait": 1.5,
}


class Walk:
    def __init__(self, story, random):
        self.story, self.random = story, random
        self.team = {name: story.join(name, "coder", project=at) for name, at in MEMBERS.items()}
        self.team["owner"] = story.owner
        self.tasks, self.pending = {}, []

    def actor(self, likely=()):
        """Mostly someone with the right to act, or the walk would be all refusals."""
        plausible = likely and self.random.random() < 0.85
        return self.team[self.random.choice(list(likely if plausible else self.team))]

    def act(self, kind):
        pick = self.random.choice
        to = pick(["all", "all", "role:coder", "bob,cat", *MEMBERS])
        active = [each for each in self.tasks.values() if each.status not in FINAL]
        if kind == "wait":
            return pick([self.story.advance, self.story.sleep])(pick([30, 700, 2000]))
        if kind == "adopt":
            return self.story.owner.adopt(pick(list(MEMBERS)), into=pick(list(MEMBERS)))
        if kind == "respond_approval" and self.pending:
            approval = pick(self.pending)
            decision = pick(["approved", "rejected"])
            return self.actor(approval.approvers).respond_approval(approval.approval_id, decision)
        if kind in ("request_task", "respond_approval") or not active:
            return self.actor().request_task(
                "Work",
                to=to,
                assignment=pick(["first", "pick", "collaborative"]),
                depends_on=pick([[], [], [], list(self.tasks)[-2:]]),
                lease_seconds=pick([None, 600]),
            )
        task = pick(active[-3:] if self.random.random() < 0.9 else list(self.tasks.values()))
        it, holder, requester = task.task_id, self.actor(task.assignees), [task.requester]
        candidate = self.actor(task.offered_to)
        asked = [name for question in task.questions for name in question.to]
        return {
            "accept_task": lambda: candidate.accept_task(it),
            "decline_task": lambda: pick([holder, candidate]).decline_task(
                it, failed=self.random.random() < 0.2
            ),
            "ask_clarification": lambda: holder.ask_clarification(it, "?", to=pick([None, to])),
            "answer_clarification": lambda: self.actor(asked).answer_clarification(it, "!"),
            "report_progress": lambda: holder.report_progress(it),
            "submit_result": lambda: holder.submit_result(it),
            "request_approval": lambda: holder.request_approval("?", task_id=it, ttl_seconds=600),
            "cancel_task": lambda: self.actor(requester).cancel_task(it),
            "reassign_task": lambda: self.actor(requester).reassign_task(it, to=to),
            "send_message": lambda: self.actor().send_message("Note", task_id=it),
        }[kind]()

    def step(self):
        [kind] = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
        before, owner = self.tasks, self.story.owner
        try:
            self.act(kind)
        except Refusal as refusal:
            check_refusal(refusal)
            assert refusal.status < 500
            assert {each.task_id: each for each in every(owner.tasks)} == before
            return
        self.tasks = {each.task_id: each for each in every(owner.tasks)}
        self.pending = list(every(owner.approvals, status="pending"))
        for task in self.tasks.values():
            self.check_state(task)
            if task.task_id in before:
                check_move(before[task.task_id], task, kind)

    def check_state(self, task):
        pending = [each for each in self.pending if each.task_id == task.task_id]
        assert len(set(task.assignees)) == len(task.assignees)
        assert len(task.assignees) <= 1 or task.assignment == "collaborative"
        if task.status in FINAL:
            assert (pending, task.questions, task.waiting_on) == ([], (), ())
            return
        assert (task.status == "open") == (not task.assignees)
        assert (task.status == "submitted") == any(each.subject == "result" for each in pending)
        assert task.status != "blocked" or task.waiting_on
        if task.assignees:
            assert all(self.tasks[each].status == "completed" for each in task.depends_on)
            assert not any(each.subject == "claim" for each in pending)


def check_move(before, after, kind):
    if after.status == before.status:
        return
    assert before.status not in FINAL
    if kind in ("wait", "adopt"):
        assert after.status not in FINAL
        return
    moves = TRANSITIONS[before.status]
    if before.assignment == "collaborative":
        moves = moves | JOINING.get(before.status, {})
    assert after.status in moves[kind], (before, kind)


@settings(max_examples=16, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(random=st.randoms(use_true_random=True))
def test_no_sequence_of_intents_breaks_an_invariant(random):
    story = Story(random.choice(POLICIES))
    walk = Walk(story, random)
    for _ in range(STEPS):
        walk.step()
    assert len(story.log) > STEPS / 3, "the walk was mostly refused"
    story.check_replay()
