"""What `why` says of each worker, and of a window that cannot go on."""

from datetime import timedelta

import pytest

from tests.subjects.waking.turns import is_woken, open_window
from tests.subjects.workers.working import (
    HOUR,
    MINUTE,
    ask_for,
    at_work,
    heard,
)
from tests.support.refusals import refused
from tests.support.scripted_runner import ScriptedRunner


def why(reader, identifier):
    found = reader.diagnose(identifier)
    return found.stuck, found.sentence.removeprefix(f"{identifier} ")


def test_why_follows_a_worker_from_its_request_to_its_end(story, owner, ann):
    runner, name = ScriptedRunner(story, places=1), "codex-w1"
    task = ask_for(ann)
    assert why(owner, name) == (True, "waits for owner to decide on a worker (a-1).")
    owner.respond_approval("a-1", "approved")
    assert why(ann, task) == (True, f"is for the worker {name}, which waits for a runner.")
    runner.check_in()
    assert why(ann, name) == (False, "is starting.")
    [worker] = runner.obey()
    assert why(ann, name) == (False, "is working.")
    ask_for(owner)
    assert why(owner, "codex-w2") == (False, "waits for a free place.")
    owner.cancel_task("t-2")

    worker.prompt()
    assert why(owner, name)[1].startswith("waits for owner to decide on codex-w1's")
    assert why(ann, name) == (True, "waits for an answer to its permission prompt.")
    owner.pause()
    assert why(ann, name) == (True, "waits for the end of a pause.")
    owner.resume()
    runner.obey()[0].exit("limited", resets_at=story.clock.now() + timedelta(hours=1))
    assert why(ann, name) == (
        True,
        "waits for the end of a usage limit, until 2027-01-04 10:00 UTC.",
    )
    story.advance(HOUR)
    review = runner.obey()[0].hand_in()
    assert why(ann, name) == (True, "waits for the review of its result.")
    ann.respond_approval(review, "approved")
    assert why(ann, name) == (False, "has ended (done): its task is completed.")


def test_why_names_the_approval_at_a_cap_and_the_reason_of_an_end(story, owner, eve, runner):
    worker = at_work(runner, tokens=5)
    worker.agent.report_usage(input_tokens=7)
    assert why(owner, worker.name) == (True, "waits for owner to decide on a worker (a-1).")
    owner.respond_approval("a-1", "rejected")
    stuck, words = why(owner, "t-1")
    assert stuck
    assert words.endswith("(over_budget): the task has used 7 tokens, and its cap is 5.")
    with refused("not_found"):
        eve.worker(worker.name)
    assert eve.workers().items == []


@pytest.fixture
def window(story, ann):
    """It holds t-1, which is ann's."""
    made = open_window(story, "win")
    made.ack(made.accept_task(ann.request_task("Work", to="win").task_id).event_id)
    return made


def test_a_limited_window_is_told_of_once_and_not_nudged_before_its_reset(
    story, owner, ann, window
):
    reset = story.clock.now() + timedelta(hours=1)
    for _ in range(2):
        window.signal("turn_failed", limited=True, resets_at=reset)
    assert [len(heard(each, "window_stopped")) for each in (owner, ann)] == [1, 1]
    assert why(ann, "t-1")[1].endswith("who has hit a usage limit, until 2027-01-04 10:00 UTC.")
    owner.send_message("Hello?", to="win")
    story.advance(HOUR - 1)
    assert not is_woken(window)
    story.advance(1)
    assert is_woken(window)
    assert "limit" not in why(ann, "win")[1]


def test_a_limit_with_no_reset_is_tried_every_quarter_hour_and_not_told_again(story, owner, window):
    owner.send_message("Hello?", to="win")
    for _ in range(3):
        assert is_woken(window)
        window.signal("turn_failed", limited=True)
        story.advance(15 * MINUTE - 1)
        assert not is_woken(window)
        story.advance(1)
    assert len(heard(owner, "window_stopped")) == 1


def test_a_limit_is_over_once_the_window_works_again(story, owner, window):
    window.signal("turn_failed", limited=True, resets_at=story.clock.now() + timedelta(days=1))
    window.signal("turn_ended")
    owner.send_message("Hello?", to="win")
    assert is_woken(window)


def test_a_failed_turn_is_told_once_and_its_notice_is_not_repeated(story, owner, ann, window):
    owner.send_message("Hello?", to="win")
    assert is_woken(window)
    for _ in range(2):
        window.signal("turn_failed")
    story.advance(MINUTE)
    assert not is_woken(window)
    assert why(ann, "win") == (True, "has had a turn fail.")
    assert [len(heard(each, "window_stopped")) for each in (owner, ann)] == [1, 1]


@pytest.mark.parametrize("answered", [False, True])
def test_the_requester_hears_once_of_a_prompt_that_drags_on(story, owner, ann, window, answered):
    prompt = window.request_permission("Run make").approval_id
    story.advance(5 * MINUTE - 1)
    assert heard(ann, "window_stopped") == []
    if answered:
        owner.respond_approval(prompt, "approved")
    for _ in range(3):
        story.advance(5 * MINUTE)
    assert [e.body["cause"] for e in heard(ann, "window_stopped")] == ["at_prompt"] * (not answered)
    assert heard(owner, "window_stopped") == []  # who has the prompt itself


def test_status_shows_a_windows_limit_with_its_reset(broker, owner):
    reset = broker.clock.now() + timedelta(hours=1)
    open_window(broker, "win").signal("turn_failed", limited=True, resets_at=reset)
    [shown] = (each for each in owner.status().participants if each.participant_id == "win")
    assert (shown.stopped, shown.resets_at) == ("limited", reset)
