"""Work and notes whose reader is not there yet, or has stopped before the end."""

import pytest

from intentd.client import Audience
from tests.subjects.waking.turns import HOUR, is_woken, open_window, read_inbox, take_turn
from tests.support.observing import drain, unread_kinds, unread_texts
from tests.support.refusals import refused

NOTE = "Leave the schema alone"


def test_a_note_on_a_task_that_waits_for_another_comes_with_its_offer(story, ann, bob):
    first = story.owner.request_task("First", to="ann").task_id
    second = story.owner.request_task("Second", to="bob", depends_on=[first]).task_id
    sent = story.owner.send_message(NOTE, task_id=second)
    assert (sent.recipients, sent.kept, unread_kinds(bob)) == ((), True, [])

    ann.accept_task(first)
    story.owner.respond_approval(ann.submit_result(first, "Done").approval_id, "approved")
    assert unread_kinds(bob) == ["task_offered", "item_forwarded"]
    assert unread_texts(bob)[-1] == NOTE


def test_a_note_on_a_queued_task_reaches_each_who_is_offered_it_once(broker, intentd):
    to = Audience.parse("role:coder", queue=True)
    task = broker.owner.request_task("Fix it", to=to).task_id
    assert f"kept for whoever is offered {task}" in intentd("send", task, NOTE)
    ann = open_window(broker, "ann")
    broker.owner.send_message("And test it", task_id=task)
    bob = open_window(broker, "bob")
    broker.owner.reassign_task(task, to="ann, bob")
    for window in (ann, bob):
        assert list(filter(None, unread_texts(window))) == [NOTE, "And test it"]


def test_a_note_by_a_third_party_reaches_the_candidates_and_their_successors(story, ann, bob, cat):
    task = ann.request_task("Fix it", to="bob").task_id
    assert story.owner.send_message(NOTE, task_id=task).recipients == ("ann", "bob")
    ann.reassign_task(task, to="cat")
    assert unread_texts(cat)[-1] == NOTE


def test_a_note_that_nobody_will_get_is_not_called_sent(broker, intentd):
    task = broker.owner.request_task("Fix it", to=Audience.parse("all", queue=True)).task_id
    broker.owner.cancel_task(task)
    assert "goes to nobody" in intentd("send", task, NOTE)


def test_every_reply_says_that_a_window_is_closed(broker, ann, bob, intentd):
    held = broker.owner.request_task("Old", to="bob").task_id
    bob.accept_task(held)
    asked = bob.request_approval("Deploy?").approval_id
    bob.signal("session_ended")
    assert broker.owner.send_message("hello", to="ann, bob").closed_windows == ("bob",)
    for command in (
        ("task", "new", "Fix it", "--to", "bob"),
        ("send", "bob", "hello"),
        ("task", "ask", held, "How far?"),
        ("task", "reassign", "t-2", "--to", "bob"),
        ("approve", asked),
        ("status",),
    ):
        assert "the window of bob is closed" in intentd("--as", "owner", *command), command
    assert "closed" not in intentd("task", "new", "Fix it", "--to", "ann")


@pytest.mark.parametrize("order", ["closed first", "closed later"])
def test_a_task_that_only_closed_windows_were_offered_goes_to_the_next(story, bob, order):
    if order == "closed first":
        bob.signal("session_ended")
    task = story.owner.request_task("Fix it", to="role:coder").task_id
    by_name = story.owner.request_task("Yours", to="bob").task_id
    cat = open_window(story, "cat")
    if order == "closed later":
        assert not is_woken(cat)
        bob.signal("session_ended")
    assert is_woken(cat)
    cat.accept_task(task)
    with refused("not_offered"):
        cat.accept_task(by_name)


def test_a_task_that_becomes_ready_with_no_match_goes_to_the_next(story, bob):
    lead = story.join("lead", "lead", project="app")
    first = story.owner.request_task("First", to="lead").task_id
    second = story.owner.request_task("Second", to="role:coder", depends_on=[first]).task_id
    bob.signal("session_ended")
    story.advance(5 * HOUR)
    lead.accept_task(first)
    story.owner.respond_approval(lead.submit_result(first, "Done").approval_id, "approved")
    open_window(story, "cat").accept_task(second)


def begin_turn(window):
    assert is_woken(window)
    window.signal("turn_started")
    return read_inbox(window)


@pytest.mark.parametrize("accepts_all", [False, True])
def test_an_agent_that_stops_after_each_task_is_woken_until_none_is_left(story, bob, accepts_all):
    tasks = [story.owner.request_task(f"Part {n}", to="bob").task_id for n in range(10)]
    begin_turn(bob)
    for task in tasks if accepts_all else ():
        bob.accept_task(task)
    for done, task in enumerate(tasks, 1):
        if not accepts_all:
            bob.accept_task(task)
        bob.submit_result(task, "Done")
        assert bool(bob.signal("turn_ended").notice) == (done < 10)
        if done < 10:
            [reminder] = read_inbox(bob)
            assert reminder.body["held" if accepts_all else "offered"] == tasks[done:]


@pytest.mark.parametrize(
    "set_aside",
    [
        lambda story, bob: bob.decline_task("t-1"),
        lambda story, bob: bob.ask_clarification("t-1", "Which one?"),
        lambda story, bob: bob.request_approval("Deploy?", task_id="t-1"),
        lambda story, bob: (story.owner.cancel_task("t-1"), drain(bob)),
    ],
)
def test_an_agent_is_reminded_once_however_it_left_the_first_task(story, bob, set_aside):
    for title in ("One", "Two"):
        story.owner.request_task(title, to="bob")
    begin_turn(bob)
    bob.accept_task("t-1")
    set_aside(story, bob)
    assert bob.signal("turn_ended").notice
    assert read_inbox(bob)[0].body == {"offered": ["t-2"]}
    assert bob.signal("turn_ended").notice is None
    story.advance(HOUR)
    assert not is_woken(bob)


def test_the_brakes_hold_a_reminder_of_other_work(story, bob):
    for title in ("One", "Two"):
        story.owner.request_task(title, to="bob")
    begin_turn(bob)
    bob.accept_task("t-1")
    bob.submit_result("t-1", "Done")
    story.owner.pause("bob")
    assert bob.signal("turn_ended").notice is None
    story.owner.resume("bob")
    assert is_woken(bob)


def test_a_stranded_task_stays_in_its_project(story, bob):
    task = story.owner.request_task("Fix it", to="role:coder").task_id
    bob.signal("session_ended")
    assert story.task(task).project == "app"
    assert unread_kinds(open_window(story, "eve", project="site")) == []
    assert unread_kinds(open_window(story, "cat")) == ["task_offered"]


def test_reminders_of_other_work_do_not_lift_the_chain_brake(story, ann, bob):
    for title in ("Asked about", "Never started"):
        bob.accept_task(ann.request_task(title, to="bob").task_id)
    drain(ann, bob)
    wakes = 0
    while wakes < 20:
        bob.ask_clarification("t-1", "Which one?")
        assert bob.signal("turn_ended").notice
        assert read_inbox(bob)[-1].kind == "work_waiting"
        bob.signal("turn_ended")
        if not take_turn(ann):
            break
        ann.answer_clarification("t-1", "The other.")
        begin_turn(bob)
        wakes += 2
    assert wakes == 8
    assert unread_kinds(story.owner) == ["wakes_held"]
