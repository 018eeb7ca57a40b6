"""Which worker gets a place, and on which runner."""

from tests.subjects.workers.working import ask_for, at_work, heard, names, standing
from tests.support.scripted_runner import ScriptedRunner


def tasks_of(processes):
    return [each.task_id for each in processes]


def test_no_more_work_at_once_than_there_are_places(story, owner):
    runner = ScriptedRunner(story, places=2)
    first, second, third = (ask_for(owner) for _ in range(3))
    begun = runner.obey()
    assert (tasks_of(begun), standing(owner, third)) == ([first, second], "queued place")

    begun[0].submit()
    assert len(runner.check_in().orders) == 2  # its process has not gone yet
    assert standing(owner, third) == "queued place"
    assert tasks_of(runner.obey()) == [third]


def test_priority_comes_first_and_then_work_that_has_begun(story, owner):
    runner = ScriptedRunner(story, places=1)
    low, older = ask_for(owner, priority="low"), ask_for(owner)
    [worker] = runner.obey()
    newer, urgent = ask_for(owner), ask_for(owner, priority="high")
    runner.obey()
    worker.exit("crashed")
    order = []
    while begun := runner.obey():
        order += tasks_of(begun)
        begun[0].submit()
    assert order == [urgent, older, newer, low]


def test_a_prompt_frees_the_place_and_its_answer_waits_for_one(story, owner):
    runner = ScriptedRunner(story, places=1)
    first = at_work(runner)
    prompt = first.prompt()
    second, third = at_work(runner), ask_for(owner)
    owner.respond_approval(prompt, "approved")
    assert (runner.obey(), standing(owner, first.name)) == ([], "queued place")

    second.submit()
    assert runner.obey() == []  # it goes on in the same process
    assert (standing(owner, first.name), first.order.run) == ("working", 1)
    assert standing(owner, third) == "queued place"


def test_with_those_at_a_prompt_there_are_at_most_twice_as_many_processes(story, owner):
    runner = ScriptedRunner(story, places=1)
    for _ in range(2):
        at_work(runner).prompt()
    third = ask_for(owner)
    assert (runner.obey(), standing(owner, third)) == ([], "queued place")


def test_a_dependent_starts_once_its_dependency_is_completed(story, owner, runner):
    first = at_work(runner)
    second = ask_for(owner, depends_on=[first.task_id])
    review = first.hand_in()
    assert (runner.obey(), standing(owner, second)) == ([], "queued dependencies")
    owner.respond_approval(review, "approved")
    assert tasks_of(runner.obey()) == [second]


def test_a_dependent_of_a_cancelled_task_never_starts(story, owner, runner):
    first = ask_for(owner)
    second = ask_for(owner, depends_on=[first])
    owner.cancel_task(first)
    assert runner.obey() == []
    assert "can never start" in owner.diagnose(second).sentence


def test_any_means_the_runners_order(story, owner):
    runner = ScriptedRunner(story, clients=("gemini", "codex"))
    worker = at_work(runner, "any")
    worker.exit("limited")
    assert names([worker, *runner.obey()]) == ["gemini-w1", "codex-w1"]


def test_any_with_no_client_installed_says_so(story, owner):
    task = ask_for(owner, "any")
    assert ScriptedRunner(story, clients=()).obey() == []
    assert standing(owner, task) == "ended crashed"
    assert "Install" in heard(owner, "worker_ended")[0].body["reason"]


def test_two_runners_share_a_backlog_and_no_task_starts_twice(story, owner):
    laptop, desk = (ScriptedRunner(story, name=name, places=1) for name in ("laptop", "desk"))
    both = [ask_for(owner), ask_for(owner)]
    orders = [each.check_in(claims=both).orders for each in (laptop, desk)]
    assert [[order.assignment.task_id for order in each] for each in orders] == [["t-1"], ["t-2"]]


def test_a_runner_gets_only_what_it_claims(story, owner, runner):
    ask_for(owner)
    second = ask_for(owner)
    [order] = runner.check_in(claims=[second]).orders
    assert order.assignment.task_id == second


def test_a_task_and_its_dependents_stay_with_the_runner_that_has_the_work(story, owner, runner):
    desk, first = ScriptedRunner(story, name="desk"), at_work(runner)
    second = ask_for(owner, depends_on=[first.task_id])
    first.exit("crashed")
    assert desk.check_in(claims=[first.task_id]).orders == []
    [again] = runner.obey()
    owner.respond_approval(again.hand_in(), "approved")
    assert desk.check_in(claims=[second]).orders == []
    assert tasks_of(runner.obey()) == [second]


def test_a_reassigned_task_waits_for_its_last_process_and_keeps_its_worktree(story, owner, runner):
    first = at_work(runner)
    folder = owner.worker(first.name).folder
    owner.reassign_task(first.task_id, to="new:claude-code")
    [order] = runner.check_in().orders
    assert (order.worker_id, order.wanted) == (first.name, False)
    first.exit("ordered", files=("a.py",))
    [second] = runner.obey()
    shown = owner.worker(second.name)
    assert (second.order.prompt, shown.folder, shown.files) == ("take_over", folder, ("a.py",))
