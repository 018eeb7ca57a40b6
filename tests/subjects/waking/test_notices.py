import pytest

from intentd.kernel.waiters import inbox_topic
from tests.subjects.waking.turns import HOUR, MINUTE, is_woken, read_inbox, receipt, report
from tests.support.observing import drain, unread_texts


def test_a_receipt_goes_from_queued_to_nudged_to_acked_at_the_turns_end(story, ann, bob):
    sent = ann.send_message("the secret plan", to="bob")
    assert receipt(story, sent) == "queued"
    notice = bob.await_wake(0)
    assert "`inbox`" in notice
    assert "secret" not in notice
    bob.signal("turn_started")
    read_inbox(bob)
    assert receipt(story, sent) == "nudged"
    unseen = ann.send_message("one more", to="bob", wake=False)
    bob.signal("turn_ended")
    assert (receipt(story, sent), receipt(story, unseen)) == ("acked", "queued")


def test_a_waiting_window_gets_its_notice(broker, ann, bob, long_poll):
    waiting = long_poll(inbox_topic("bob"), lambda: bob.await_wake(50))
    ann.send_message("hello", to="bob")
    assert waiting.result()


@pytest.mark.parametrize("signal", ["wake_failed", "session_started"])
def test_a_notice_that_was_lost_is_withdrawn_and_owed_again(story, ann, bob, signal):
    sent = ann.send_message("hello", to="bob")
    first = bob.await_wake(0)
    assert not is_woken(bob)
    bob.signal(signal)
    assert receipt(story, sent) == "queued"
    assert bob.await_wake(0) not in (None, first)


@pytest.mark.parametrize("signal", ["turn_interrupted", "session_ended", "session_started"])
def test_what_a_broken_turn_was_shown_stays_unread(story, ann, bob, signal):
    ann.send_message("hello", to="bob")
    bob.signal("turn_started")
    read_inbox(bob)
    bob.signal(signal)
    assert unread_texts(bob) == ["hello"]


def test_a_new_session_is_woken_for_what_the_old_one_was_shown(story, ann, bob):
    ann.send_message("hello", to="bob")
    read_inbox(bob)
    assert not is_woken(bob)
    bob.signal("session_started")
    bob.signal("turn_ended", can_notify=False)
    assert is_woken(bob)


def test_a_busy_window_hears_at_its_next_tool_result_and_then_at_the_turns_end(story, ann, bob):
    bob.signal("turn_started")
    ann.send_message("hello", to="bob")
    assert not is_woken(bob)
    assert bob.signal("tool_finished", can_notify=False).notice is None
    assert [bool(bob.signal("tool_finished").notice) for _ in range(2)] == [True, False]
    assert bob.signal("turn_ended").notice
    assert story.owner.participant("bob").presence == "online"
    bob.signal("turn_ended")
    assert story.owner.participant("bob").presence == "idle"


def test_being_busy_wears_off_when_a_client_goes_quiet(story, ann, bob):
    bob.signal("turn_started")
    ann.send_message("hello", to="bob")
    story.advance(2 * MINUTE)
    assert is_woken(bob)


def test_a_burst_is_one_wake_until_the_window_has_had_time_to_look(story, ann, bob):
    woken = []
    for _ in range(5):
        ann.send_message("hello", to="bob")
        woken.append(is_woken(bob))
    assert woken == [True, False, False, False, False]
    story.advance(10)
    assert is_woken(bob)


def test_what_asks_nothing_wakes_nobody(story, ann, bob):
    task = ann.request_task("Fix it", to="bob").task_id
    bob.accept_task(task)
    bob.report_progress(task)
    bob.send_message("low", to="ann", priority="low")
    bob.send_message("quiet", to="ann", wake=False)
    bob.cancel_approval(bob.request_approval("Deploy?", to="ann").approval_id)
    assert not is_woken(ann)
    assert len(ann.inbox().items) == 5
    bob.submit_result(task)
    assert is_woken(ann)


def test_a_restart_neither_repeats_a_notice_nor_loses_one(broker, ann, bob):
    for sender, reader in ((ann, bob), (bob, ann)):
        sender.send_message("hello", to=reader.name)
    assert is_woken(bob)
    broker.restart(down_seconds=MINUTE)
    assert (is_woken(ann), is_woken(bob)) == (True, False)


def test_only_a_closed_window_is_resumed(story, ann, bob):
    sent = ann.send_message("hello", to="bob")
    assert bob.await_wake(0, "resume") is None
    assert bob.await_wake(0, "none") is None
    bob.signal("session_ended")
    assert (story.owner.participant("bob").presence, receipt(story, sent)) == (
        "offline",
        "queued",
    )
    assert bob.await_wake(0, "resume")


def test_ten_turn_ends_with_one_unread_item_extend_the_turn_once(story, ann, bob):
    ann.send_message("hello", to="bob")
    assert [bool(bob.signal("turn_ended").notice) for _ in range(10)] == [True] + [False] * 9
    assert not is_woken(bob)


def test_a_day_with_no_work_brings_no_wake_no_text_and_no_event(story, bob):
    before = len(story.log)
    for _ in range(24):
        story.advance(HOUR)
        assert not is_woken(bob)
        for signal in ("turn_started", "tool_finished", "turn_ended"):
            reply = bob.signal(signal)
            assert (reply.notice, reply.warning) == (None, None)
    assert len(story.log) == before


def test_a_wake_with_no_effect_leaves_the_item_unread_and_overdue(broker, ann, bob):
    ann.send_message("hello", to="bob")
    assert is_woken(bob)
    broker.advance(5 * MINUTE)
    assert not report(broker, "bob").overdue
    broker.advance(1)
    assert (report(broker, "bob").overdue, is_woken(bob)) == (True, False)
    assert unread_texts(bob) == ["hello"]
    drain(bob)
    assert not report(broker, "bob").overdue
