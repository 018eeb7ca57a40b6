from tests.subjects.waking.turns import HOUR, MINUTE, is_woken, open_window, report


def troubles(intentd):
    return " ".join(intentd("status").partition("Needs a look")[2].partition("Here")[0].split())


def test_pause_and_resume_show_in_status(broker, ann, bob, intentd):
    assert "intentd resume bob" in intentd("pause", "@Bob")
    ann.send_message("hello", to="bob")
    assert troubles(intentd) == "bob is paused, with 1 unread intentd resume bob"
    assert intentd.json("pause", "all")["all_paused"]
    assert troubles(intentd) == "All wakes are paused intentd resume"
    assert "only on a terminal" in intentd.fails("resume")
    assert not is_woken(bob)
    assert "except for bob" in intentd("--as", "owner", "resume")
    assert not is_woken(bob)
    intentd("--as", "owner", "resume", "bob")
    assert is_woken(bob)


def test_status_names_a_brake_and_an_overdue_wake(broker, ann, bob, intentd):
    broker.restart(config="[wake]\nmax_chain = 0")
    ann.send_message("hello", to="bob")
    broker.owner.send_message("hello", to="ann")
    assert is_woken(ann)
    broker.advance(6 * MINUTE)
    assert (is_woken(ann), is_woken(bob)) == (False, False)
    said = troubles(intentd)
    assert "bob is held by the chain brake, with 1 unread" in said
    assert "ann was nudged, but 1 unread are overdue" in said


def test_status_offers_to_adopt_a_window_that_left_work(broker, ann, bob, intentd):
    task = broker.owner.request_task("Fix it", to="bob").task_id
    bob.accept_task(task)
    for window in (ann, bob):
        window.signal("session_ended")
    assert (report(broker, "ann").left_work, report(broker, "bob").left_work) == (False, True)
    heir = open_window(broker, "cat")
    open_window(broker, "eve", project="site")
    assert troubles(intentd) == "bob has closed with work left intentd adopt bob --into cat"

    intentd("--as", "owner", "adopt", "bob", "--into", "cat")
    assert troubles(intentd) == ""
    assert heir.task(task).assignees == ("cat",)
    assert is_woken(heir)


def test_away_is_switched_on_and_off(broker, intentd):
    assert intentd.json("--as", "owner", "away")["away"]
    assert "away --off" in troubles(intentd)
    intentd("--as", "owner", "away", "--off")
    assert not broker.owner.status().away


def test_paths_are_reserved_listed_and_released(broker, ann, bob, intentd):
    intentd("--as", "ann", "paths", "reserve", "src/**", "--for", "10m")
    assert "ann has reserved it" in intentd.fails("--as", "bob", "paths", "reserve", "src/a.py")
    assert "src/**" in intentd("paths", "list")
    intentd("--as", "owner", "paths", "release", "--of", "ann")
    assert intentd.json("paths", "list")["items"] == []


def test_usage_is_summed_by_task(broker, ann, bob, intentd):
    task = ann.request_task("Fix it", to="bob").task_id
    for window in (ann, bob):
        window.report_usage(input_tokens=1000, output_tokens=2, task_id=task)
    assert intentd("usage", "--by", "task").split()[:5] == [task, "2,000", "input", "4", "output"]
    assert len(intentd.json("usage", "bob")["items"]) == 1


def test_status_names_an_heir_for_a_retired_window_too(broker, bob, intentd):
    bob.accept_task(broker.owner.request_task("Fix it", to="bob").task_id)
    bob.signal("session_ended")
    broker.advance(5 * HOUR)
    open_window(broker, "cat")
    assert "intentd adopt bob --into cat" in intentd("status")
