"""A worker's turns and waits, and what others do to it."""

from datetime import timedelta

import pytest

from intentd.protocol import workers as wire
from tests.subjects.workers.working import (
    DAY,
    HOUR,
    ask_for,
    at_work,
    heard,
    pending,
    standing,
)
from tests.support.observing import eventually
from tests.support.refusals import refused


def test_from_the_request_to_the_tidied_worktree(story, owner, runner):
    worker = at_work(runner)
    assert (standing(owner, worker.name), worker.order.prompt) == ("working", "begin")
    worker.submit(files=("a.py",))
    assert (standing(owner, worker.name), worker.order.wanted) == ("waiting review", False)
    runner.obey()
    runner.step(worker.task_id).inspect().check()

    owner.respond_approval(pending(owner)[0].approval_id, "approved")
    assert runner.tidy() == []
    runner.step(worker.task_id).land()
    assert standing(owner, worker.name) == "ended done"
    assert owner.participant(worker.name).retired
    assert (runner.tidy(), runner.tidy()) == ([worker.task_id], [])
    assert (owner.worker(worker.name).folder, owner.worker(worker.name).files) == (None, ("a.py",))


def test_work_that_cannot_be_saved_is_told_once_and_its_worktree_stays(story, owner, runner):
    worker, partly = at_work(runner), wire.Saved(unsaved="vendor is a repository")
    worker.submit(saved=partly)
    worker.exit("ordered", saved=partly)
    assert [each.body["text"] for each in heard(owner, "work_saved")] == [partly.unsaved]
    assert (pending(owner), owner.task("t-1").change.stage) == ([], "returned")
    [again] = runner.obey()
    assert heard(again.agent, "change_returned")[0].body["text"] == partly.unsaved
    owner.respond_approval(again.hand_in(files=("a.py",)), "approved")
    runner.step("t-1").land()
    runner.tidy(kept=partly.unsaved)
    assert heard(owner, "worktree_tidied")
    assert owner.worker(worker.name).folder


def test_a_rejected_result_resumes_the_same_session(story, owner, runner):
    worker = at_work(runner)
    review = worker.hand_in()
    runner.obey()
    story.advance(3 * DAY)
    owner.respond_approval(review, "rejected", "Add a test")
    [again] = runner.obey()
    assert (again.name, again.order.session) == (worker.name, "session-of-codex-w1")
    assert (again.order.prompt, again.order.run) == ("news", 2)
    assert heard(again.agent, "respond_approval")[0].body["text"] == "Add a test"


def test_an_idle_turn_is_nudged_once_and_then_its_last_words_are_asked(story, owner, ann, runner):
    worker = at_work(runner, by=ann)
    worker.end_turn("Hm.")
    assert (worker.order.prompt, worker.order.wanted) == ("nudge", True)
    worker.end_turn("Which database?")
    assert [each.body["text"] for each in heard(ann, "ask_clarification")] == ["Which database?"]
    assert (runner.obey(), standing(ann, worker.name)) == ([], "waiting answer")
    assert story.task(worker.task_id).status == "blocked"

    ann.answer_clarification(worker.task_id, "SQLite")
    [again] = runner.obey()
    again.end_turn("I see.")
    assert again.order.prompt == "nudge"


@pytest.mark.parametrize("asked", ["question", "approval", "task", "follow_up"])
def test_what_it_has_set_in_motion_is_waited_for_without_a_process(
    story, owner, bob, runner, asked
):
    worker = at_work(runner)
    agent, task = worker.agent, worker.task_id
    ask, answer = {
        "question": (
            lambda: agent.ask_clarification(task, "Which?"),
            lambda _: owner.answer_clarification(task, "That"),
        ),
        "approval": (
            lambda: agent.request_approval("May I?"),
            lambda sent: owner.respond_approval(sent.approval_id, "approved"),
        ),
        "task": (
            lambda: agent.request_task("Help", to="bob"),
            lambda sent: (bob.accept_task(sent.task_id), bob.submit_result(sent.task_id)),
        ),
        "follow_up": (
            lambda: agent.schedule_hook("follow_up", {"prompt": "Look"}, {"after_seconds": 600}),
            lambda _: story.advance(600),
        ),
    }[asked]
    sent = ask()
    worker.end_turn()
    assert (runner.obey(), runner.processes) == ([], {})
    assert owner.worker(task).waits_for == ("follow_up" if asked == "follow_up" else "answer")
    answer(sent)
    assert [each.order.prompt for each in runner.obey()] == ["news"]


def test_news_during_a_turn_begins_the_next_in_the_same_process(story, owner, runner):
    worker = at_work(runner)
    owner.send_message("Also the docs", task_id=worker.task_id)
    worker.report("turn_ended", turn=worker.order.turn)
    assert (worker.order.prompt, worker.order.run, worker.order.turn) == ("news", 1, 2)


def test_a_report_that_comes_twice_or_late_changes_nothing(story, runner):
    worker = at_work(runner)
    worker.end_turn()
    worker.report("turn_ended", turn=1)
    assert story.kinds == []
    worker.exit("crashed")
    runner.obey()
    worker.report("exited", cause="crashed")
    assert story.kinds == []


def test_a_worker_is_neither_stale_nor_out_of_its_lease(story, owner, runner):
    worker = at_work(runner, lease_seconds=60)
    worker.exit("limited", resets_at=story.clock.now() + timedelta(days=2))
    assert story.advance(DAY) == []
    assert story.task(worker.task_id).assignees == (worker.name,)


def test_a_prompt_waits_as_long_as_its_process_and_no_longer(story, owner, runner):
    worker = at_work(runner)
    prompt = worker.prompt()
    for _ in range(3):
        story.clock.advance(DAY)
        runner.obey()
        story.advance(0)
    assert story.approval(prompt).status == "pending"
    worker.exit("crashed")
    assert story.approval(prompt).status == "cancelled"


def test_the_note_on_a_rejected_prompt_reaches_the_worker(story, owner, runner):
    worker = at_work(runner)
    owner.respond_approval(worker.prompt(), "rejected", "Use the script")
    runner.obey()
    assert standing(owner, worker.name) == "working"
    assert "Use the script" in str(worker.agent.inbox().items)


@pytest.mark.parametrize("decision", ["approved", "rejected"])
def test_changed_client_config_waits_for_a_person(story, owner, runner, decision):
    worker = at_work(runner)
    worker.exit("config_differs", reason="it differs", said="+ a hook", digest="abc")
    [asked] = pending(owner)
    assert (runner.obey(), asked.shown["diff"]) == ([], "+ a hook")
    with refused("wrong_state"):
        owner.respond_approval(asked.approval_id, "approved", grant="project")
    owner.respond_approval(asked.approval_id, decision)
    assert [each.order.agreed for each in runner.obey()] == [("abc",)] * (decision == "approved")


def test_stopping_ends_the_process_keeps_the_work_and_opens_the_task(story, owner, bob, runner):
    worker = at_work(runner)
    for other in (bob, worker.agent):
        with refused("not_permitted"):
            other.stop_worker(worker.name)
    owner.stop_worker(worker.task_id)
    assert [each.wanted for each in runner.check_in().orders] == [False]
    worker.exit("ordered", files=("a.py",))
    assert (runner.obey(), runner.tidy()) == ([], [])
    assert (story.task(worker.task_id).status, owner.worker("t-1").files) == ("open", ("a.py",))
    with refused("wrong_state"):
        owner.stop_worker(worker.name)


@pytest.mark.parametrize("ending", ["stop while queued", "stop", "revoke", "refuse to go on"])
def test_a_worker_does_not_wait_for_a_helper_that_has_ended(owner, runner, ending):
    first = at_work(runner, tokens=1000)
    if ending == "stop while queued":
        ask_for(first.agent)
    else:
        helper = at_work(runner, by=first.agent, tokens=10)
    first.end_turn()
    runner.obey()
    assert standing(owner, first.name) == "waiting answer"

    if ending == "revoke":
        owner.revoke_tokens(helper.name)
    elif ending == "refuse to go on":
        helper.agent.report_usage(input_tokens=10)
        owner.respond_approval(pending(owner)[0].approval_id, "rejected")
    else:
        owner.stop_worker("t-2")

    [woken] = eventually(runner.obey)  # the broker wakes it in a write of its own
    assert (woken.name, woken.order.prompt) == (first.name, "news")
    [told] = heard(woken.agent, "worker_ended") + heard(woken.agent, "task_unclaimed")
    assert told.task_id == "t-2"
    woken.agent.ack(woken.agent.inbox().items[-1].event_id)
    woken.end_turn()
    assert standing(owner, first.name) == "working"  # it is nudged, and not left waiting


def test_a_stopped_workers_result_can_still_be_reviewed(story, owner, runner):
    worker = at_work(runner)
    review = worker.hand_in()
    owner.stop_worker(worker.name)
    owner.respond_approval(review, "rejected")
    assert (runner.obey(), story.task(worker.task_id).status) == ([], "open")


@pytest.mark.parametrize("end", ["cancel", "decline", "give up", "revoke"])
def test_a_worker_ends_with_its_hold_on_the_task(story, owner, runner, end):
    worker = at_work(runner)
    {
        "cancel": lambda: owner.cancel_task(worker.task_id),
        "decline": lambda: worker.agent.decline_task(worker.task_id),
        "give up": lambda: worker.agent.decline_task(worker.task_id, failed=True),
        "revoke": lambda: owner.revoke_tokens(worker.name),
    }[end]()
    assert (runner.obey(), runner.processes, runner.tidy()) == ([], {}, [])
    assert standing(owner, worker.name) == "ended stopped"


@pytest.mark.parametrize("state", ["working", "at its cap", "about to be succeeded"])
def test_a_task_that_an_agent_adopts_is_that_agents_alone(story, owner, bob, runner, state):
    worker = at_work(runner, "codex,claude-code", tokens=10)
    if state == "at its cap":
        worker.agent.report_usage(input_tokens=10)
    elif state == "about to be succeeded":
        worker.exit("limited")
    owner.adopt(worker.name, into="bob")
    assert (runner.obey(), runner.processes, pending(owner)) == ([], {}, [])
    task = owner.task(worker.task_id)
    assert (task.assignees, task.worker) == (("bob",), None)
    story.advance(HOUR)
    assert "task_stalled" in story.kinds


def test_a_worker_adopts_nobody_and_takes_no_second_task(story, owner, held, runner):
    worker = at_work(runner)
    with refused("invalid_intent"):
        owner.adopt("bob", into=worker.name)
    with refused("invalid_intent"):
        owner.request_task("More", to=worker.name)
    with refused("invalid_intent"):
        owner.reassign_task(held, to=worker.name)


@pytest.mark.parametrize("whom", [None, "codex-w1"])
def test_a_pause_ends_its_process_and_resuming_goes_on(story, owner, runner, whom):
    worker = at_work(runner)
    owner.pause(whom)
    assert (runner.obey(), runner.processes) == ([], {})
    assert standing(owner, worker.name) == "waiting pause"
    owner.resume(whom)
    [again] = runner.obey()
    assert (again.name, again.order.prompt) == (worker.name, "go_on")


def test_nothing_starts_in_a_pause_and_a_submitted_worker_is_not_resumed(story, owner, runner):
    worker = at_work(runner)
    worker.agent.submit_result(worker.task_id)
    owner.pause()
    later = ask_for(owner)
    assert (runner.obey(), standing(owner, later)) == ([], "queued pause")
    owner.resume()
    assert [each.task_id for each in runner.obey()] == [later]
    assert standing(owner, worker.name) == "waiting review"
