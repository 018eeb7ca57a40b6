from itertools import cycle, islice, pairwise

import pytest

from intentd.kernel.waiters import inbox_topic
from tests.subjects.waking.turns import HOUR, MINUTE, is_woken, open_window, report, take_turn
from tests.support.observing import unread_kinds, unread_texts
from tests.support.refusals import refused


def pass_notes(ring, most=20, between=lambda sender: None):
    """How many wakes in a row there are, when each woken window writes to the next."""
    for count, (sender, reader) in enumerate(islice(pairwise(cycle(ring)), most)):
        between(sender)
        sender.send_message("thanks", to=reader.name)
        if not take_turn(reader):
            return count
    return most


@pytest.mark.parametrize("size", [2, 3])
def test_agents_that_thank_each_other_stop_at_the_cap_and_lose_nothing(broker, ann, bob, cat, size):
    ring = [ann, bob, cat][:size]
    assert pass_notes(ring) == 8
    last = ring[9 % size]
    broker.restart(down_seconds=2 * HOUR)
    for _ in range(3):
        assert not is_woken(last)
        assert last.signal("tool_finished").notice is last.signal("turn_ended").notice is None
    assert unread_texts(last) == ["thanks"]
    assert unread_kinds(broker.owner) == ["wakes_held"]
    assert report(broker, last.name).held_by == "chain"


def test_a_chain_is_reported_as_held_only_while_every_item_is_beyond_it(start_broker):
    broker = start_broker("[wake]\nmax_chain = 0")
    ann, _, _ = (open_window(broker, name) for name in ("ann", "bob", "cat"))
    broker.owner.send_message("go on", to="bob")
    ann.send_message("thanks", to=["bob", "cat"])
    assert [report(broker, name).held_by for name in ("bob", "cat")] == [None, "chain"]


@pytest.mark.parametrize("release", ["resume", "a human's message"])
def test_a_human_releases_a_held_chain_which_is_then_capped_anew(story, ann, bob, release):
    pass_notes([ann, bob])
    if release == "resume":
        story.owner.resume("bob")
    else:
        story.owner.send_message("go on", to="bob")
    assert take_turn(bob)
    assert pass_notes([bob, ann]) == 8
    assert unread_kinds(story.owner) == ["wakes_held"] * 2


@pytest.mark.parametrize("sign", ["typing", "progress"])
def test_a_chain_with_a_human_or_progress_in_it_goes_on(story, ann, bob, sign):
    task = ann.request_task("Fix it", to="bob").task_id
    bob.accept_task(task)

    def between(sender):
        if sender is bob and sign == "progress":
            bob.report_progress(task)
        elif sender is bob:
            bob.signal("turn_started", by_human=True)
            bob.signal("turn_ended")

    assert pass_notes([ann, bob], between=between) == 20


@pytest.mark.parametrize("release", ["an hour", "resume"])
def test_wakes_are_capped_by_the_hour_for_each_agent(broker, ann, bob, release):
    broker.restart(config="[wake]\nmax_per_hour = 3")
    woken = []
    for number in range(5):
        broker.owner.send_message(str(number), to="bob")
        woken.append(take_turn(bob))
        broker.advance(MINUTE)
    assert woken == [True, True, True, False, False]
    assert bob.signal("turn_ended").notice is None
    assert (unread_texts(bob), unread_kinds(broker.owner)) == (["3", "4"], ["wakes_held"])
    assert report(broker, "bob").held_by == "hourly"
    bob.send_message("hello", to="ann")
    assert is_woken(ann)

    broker.advance(HOUR - 5 * MINUTE - 1)
    assert not is_woken(bob)
    if release == "resume":
        broker.owner.resume()
    else:
        broker.advance(1)
    assert is_woken(bob)


@pytest.mark.parametrize(
    ("switches", "woken"),
    [
        ("pause bob", "ann"),
        ("pause", ""),
        ("pause, resume bob", "bob"),
        ("pause bob, resume", "ann bob"),
        ("resume bob, pause", ""),
        ("pause bob, pause, resume", "ann"),
        ("pause, pause bob, resume", "ann"),
        ("pause bob, pause, resume bob", "bob"),
        ("pause bob, pause, resume bob, resume", "ann bob"),
        ("pause bob, pause, resume, resume bob", "ann bob"),
        ("pause bob, resume, pause, resume", "ann bob"),
    ],
)
def test_a_resume_undoes_its_own_pause_through_a_restart(broker, ann, bob, switches, woken):
    for verb, *name in map(str.split, switches.split(",")):
        getattr(broker.owner, verb)(*name)
    broker.restart()
    broker.owner.send_message("hello", to="all")
    assert [each.name for each in (ann, bob) if is_woken(each)] == woken.split()
    assert unread_texts(ann) == unread_texts(bob) == ["hello"]


def test_a_pause_holds_every_route_and_resuming_reaches_a_waiting_window(broker, bob, long_poll):
    broker.owner.pause("@Bob")
    broker.owner.send_message("hello", to="bob")
    assert bob.signal("tool_finished").notice is bob.signal("turn_ended").notice is None
    waiting = long_poll(inbox_topic("bob"), lambda: bob.await_wake(50))
    broker.owner.resume("bob")
    assert waiting.result()


def test_only_the_owner_works_the_switches(story, bob):
    for switch in (bob.pause, bob.resume, bob.set_away):
        with refused("not_permitted"):
            switch()
    with refused("not_found"):
        story.owner.pause("bbo")


def test_asking_again_after_every_decline_is_a_chain_too(story, ann, bob):
    wakes = 0
    while wakes < 20:
        task = ann.request_task("Fix it", to="bob").task_id
        if not take_turn(bob):
            break
        bob.decline_task(task)
        if not take_turn(ann):
            break
        wakes += 2
    assert 0 < wakes <= 16


def test_reminding_each_other_is_a_chain_too(story, ann, bob):
    woken = []
    for sender, reader in islice(pairwise(cycle([ann, bob])), 9):
        params = {"target": reader.name, "subject": "thanks"}
        sender.schedule_hook("remind", params, {"after_seconds": 1})
        story.advance(1)
        woken.append(bool(take_turn(reader)))
    assert woken == [True] * 8 + [False]
