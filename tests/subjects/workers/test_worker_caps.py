"""Caps on tokens and time, and going on past one."""

from tests.subjects.workers.working import DAY, ask_for, at_work, pending, standing
from tests.support.refusals import refused
from tests.support.scripted_runner import ScriptedRunner


def test_at_its_cap_a_worker_is_stopped_and_one_approval_goes_on(story, owner, runner):
    worker = at_work(runner, tokens=1000)
    worker.agent.report_usage(input_tokens=900, output_tokens=99, cached_tokens=10**6)
    assert standing(owner, "t-1") == "working"
    for _ in range(2):
        worker.agent.report_usage(output_tokens=1, cost_usd=0.25)
    assert (runner.obey(), standing(owner, "t-1")) == ([], "ended over_budget")
    assert owner.worker("t-1").usage.cost_usd == 0.5

    [asked] = pending(owner)
    owner.respond_approval(asked.approval_id, "approved")
    [again] = runner.obey()
    assert (again.order.session, again.order.prompt) == ("session-of-codex-w1", "go_on")
    again.agent.report_usage(input_tokens=999)
    assert standing(owner, "t-1") == "working"
    again.agent.report_usage(input_tokens=1)
    assert standing(owner, "t-1") == "ended over_budget"


def test_refusing_to_go_on_opens_the_task_and_keeps_its_worktree(story, owner, runner):
    at_work(runner, tokens=1).agent.report_usage(input_tokens=1)
    owner.respond_approval(pending(owner)[0].approval_id, "rejected")
    assert (runner.obey(), runner.tidy(), story.task("t-1").status) == ([], [], "open")


def test_an_agent_cannot_let_its_own_worker_go_on(story, owner, ann, runner):
    at_work(runner, by=ann, tokens=1).agent.report_usage(input_tokens=1)
    [asked] = pending(owner)
    with refused("not_an_approver"):
        ann.respond_approval(asked.approval_id, "approved")


def test_successors_share_the_tasks_tokens(story, owner, runner):
    first = at_work(runner, "codex,claude-code", tokens=1000)
    first.agent.report_usage(input_tokens=600)
    first.exit("limited")
    runner.obey()[0].agent.report_usage(input_tokens=400)
    assert standing(owner, "t-1") == "ended over_budget"


def test_a_worker_cannot_book_its_tokens_elsewhere(story, owner, held, runner):
    worker = at_work(runner, tokens=10)
    worker.agent.report_usage(input_tokens=10, task_id=held)
    assert standing(owner, worker.name) == "ended over_budget"


def test_tokens_that_are_reported_after_a_submission_ask_for_nothing_yet(story, owner, runner):
    worker = at_work(runner, tokens=10)
    worker.agent.submit_result("t-1")
    worker.agent.report_usage(input_tokens=50)
    assert (runner.obey(), [each.subject for each in pending(owner)]) == ([], ["result"])
    owner.respond_approval(pending(owner)[0].approval_id, "rejected")
    assert (runner.obey(), [each.subject for each in pending(owner)]) == ([], ["worker"])


def test_a_workers_own_workers_count_against_its_task(story, owner, runner):
    first = at_work(runner, tokens=1000)
    helper = at_work(runner, by=first.agent)
    helper.agent.report_usage(input_tokens=1000)
    assert (runner.obey(), runner.processes) == ([], {})
    assert standing(owner, helper.name) == "queued budget"
    [asked] = pending(owner)
    owner.respond_approval(asked.approval_id, "approved")
    assert {each.task_id for each in runner.obey()} == {first.task_id, helper.task_id}


def test_a_question_on_config_gives_way_to_the_one_on_the_cap(story, owner, runner):
    first = at_work(runner, tokens=1000)
    helper = at_work(runner, by=first.agent)
    first.exit("config_differs", digest="abc")
    helper.agent.report_usage(input_tokens=1000)
    assert [each.shown["question"] for each in pending(owner)] == ["go_on"]


def test_time_counts_work_and_no_waits(start_story):
    story = start_story("[workers]\ntask_seconds = 100")
    owner, runner = story.owner, ScriptedRunner(story)
    review = at_work(runner).hand_in(seconds=60)
    runner.obey()
    story.advance(DAY)
    owner.respond_approval(review, "rejected")
    [worker] = runner.obey()
    assert worker.order.seconds_left == 40
    worker.exit("out_of_time", seconds=40)
    assert standing(owner, "t-1") == "ended over_budget"
    owner.respond_approval(pending(owner)[0].approval_id, "approved")
    assert [each.order.seconds_left for each in runner.obey()] == [100]


def test_a_worker_that_is_out_of_time_is_not_nudged(start_story):
    story = start_story("[workers]\ntask_seconds = 100")
    at_work(ScriptedRunner(story)).end_turn(seconds=100)
    assert standing(story.owner, "t-1") == "ended over_budget"


def test_the_days_tokens_stop_workers_and_hold_new_ones_until_tomorrow(start_story):
    story = start_story("[workers]\ndaily_tokens = 1000")
    owner, runner = story.owner, ScriptedRunner(story)
    first, second = at_work(runner), at_work(runner)
    first.agent.report_usage(input_tokens=600)
    second.agent.report_usage(input_tokens=400)
    third = ask_for(owner)
    assert standing(owner, second.name) == "ended over_budget"
    assert (runner.obey(), standing(owner, third)) == ([], "queued budget")

    owner.respond_approval(pending(owner)[0].approval_id, "approved")
    [again] = runner.obey()
    for each in (again, first):
        each.agent.report_usage(input_tokens=1)
    assert [standing(owner, each.name) for each in (again, first)] == [
        "working",
        "ended over_budget",
    ]
    again.submit()
    runner.obey()
    story.advance(DAY)
    assert [each.task_id for each in runner.obey()] == [third]
