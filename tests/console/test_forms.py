"""A form does what its page showed, and nothing more."""

import re
from urllib.parse import urlencode

import pytest

from tests.console.visitor import fields_of, submit
from tests.scanning.samples import github_token
from tests.subjects.hooks.scheduling import DAY, HOUR, config, follow_up, utc
from tests.subjects.waking.turns import open_window
from tests.support.observing import drain


@pytest.fixture
def broker(start_broker):
    return start_broker(config())


@pytest.fixture
def ann(broker):
    return broker.join("ann")


def preview(visitor, **typed):
    """The page that the form leads to. A field that is typed as "" is cleared."""
    page = visitor.get("/hooks/h-1").text
    form = re.search('action="[^"]*/hooks/h-1"(.*?)</form>', page, re.S)[1]
    return "/hooks/h-1?" + urlencode(fields_of(form, "Preview") | typed)


def move(visitor, **typed):
    return submit(visitor, preview(visitor, **typed), "/hooks/h-1/move")


def last_run(ann):
    return ann.hook("h-1").schedule["until"]


@pytest.mark.parametrize(
    ("before", "after", "last"),
    [
        ("0 8 * * *", "0 10 * * *", "2027-01-06T10:00:00Z"),
        ("0 6 * * 1", "0 6 * * *", "2027-01-07T06:00:00Z"),
        ("0 6 * * *", "0 6 * * 1", "2027-01-25T06:00:00Z"),
    ],
)
def test_a_new_line_keeps_three_runs(visitor, ann, before, after, last):
    follow_up(ann, {"cron": before, "max_runs": 3})
    move(visitor, cron=after)
    assert last_run(ann) == last


def test_runs_that_were_made_are_not_given_again(broker, visitor, ann):
    follow_up(ann, {"cron": "0 6 * * *", "max_runs": 3, "timezone": "Asia/Tokyo", "missed": "skip"})
    broker.advance(12 * HOUR)
    drain(ann)
    move(visitor, cron="0 7 * * *")
    kept = ann.hook("h-1").schedule
    assert (kept["timezone"], kept["missed"]) == ("Asia/Tokyo", "skip")
    assert last_run(ann) == "2027-01-05T22:00:00Z"
    move(visitor, max_runs="4")
    assert last_run(ann) == "2027-01-07T22:00:00Z"


def test_an_end_in_time_stays_to_the_minute(visitor, ann):
    follow_up(ann, {"cron": "0 6 * * 1", "until": "2027-01-14T12:30"})
    move(visitor, cron="0 * * * *")
    assert last_run(ann) == "2027-01-14T12:00:00Z"
    move(visitor, max_runs="900")
    assert last_run(ann) == "2027-01-14T12:00:00Z"
    move(visitor, until="2027-01-05")
    assert last_run(ann) == "2027-01-05T23:00:00Z"


def test_a_condition_stays_unless_a_time_replaces_it(visitor, ann):
    follow_up(ann, {"when": {"idle": "ann", "seconds": 600}, "for_seconds": DAY})
    move(visitor, until="2027-01-09T10:00")
    assert ann.hook("h-1").schedule["when"] == {"idle": "ann", "seconds": 600}
    assert last_run(ann) == "2027-01-09T10:00:00Z"
    assert "drops" not in visitor.get(preview(visitor, until="2027-01-08T10:00")).words
    warned = visitor.get(preview(visitor, at="2027-01-06T10:00")).words
    assert "This drops its condition" in warned and "when ann has been idle" in warned
    move(visitor, at="2027-01-06T10:00")
    assert ann.hook("h-1").next_run_at == utc("2027-01-06T10:00")


@pytest.mark.parametrize("schedule", [{"after_seconds": 3630}, {"cron": "@daily", "max_runs": 3}])
def test_a_form_that_changes_nothing_keeps_the_approval(broker, visitor, ann, schedule):
    follow_up(ann, schedule, requires_approval=True)
    broker.owner.respond_approval("a-1", "approved")
    before = ann.hook("h-1")
    assert "Nothing was changed" in visitor.get(preview(visitor)).words
    assert ann.hook("h-1") == before
    assert "This drops its approval" in visitor.get(preview(visitor, at="2027-01-06T10:00")).words
    assert ann.hook("h-1") == before
    assert "needs the approval a-2" in move(visitor, at="2027-01-06T10:00")


def test_a_daily_hook_is_moved_in_the_browsers_own_time(visitor, ann):
    follow_up(ann, {"cron": "0 1 * * *", "max_runs": 3})
    visitor.cookies["intentd_zone"] = "Asia/Shanghai"
    assert "every day at 09:00" in visitor.get("/schedule").words
    assert visitor.get("/hooks/h-1").field("time") == "09:00"
    shown = visitor.get(preview(visitor, time="07:30")).words
    assert "tomorrow 07:30 Wed 6 Jan 07:30 Thu 7 Jan 07:30 Times are in Asia/Shanghai" in shown
    assert ann.hook("h-1").next_run_at == utc("2027-01-05T01:00")
    move(visitor, time="07:30")
    assert ann.hook("h-1").next_run_at == utc("2027-01-04T23:30")
    assert last_run(ann) == "2027-01-06T23:30:00Z"


def test_days_and_the_last_day_are_the_browsers_too(visitor, ann):
    follow_up(ann, {"cron": "0 20 * * Sun", "until": "2027-02-01"})
    visitor.cookies["intentd_zone"] = "Asia/Shanghai"
    assert "every Mon at 04:00" in visitor.get("/schedule").words
    move(visitor, until="2027-01-17")
    assert last_run(ann) == "2027-01-10T20:00:00Z"
    move(visitor, Mon="", Fri="yes")
    assert ann.hook("h-1").next_run_at == utc("2027-01-07T20:00")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"time": "25:00"}, "time of day"),
        ({"Mon": ""}, "No day is chosen"),
        ({"until": "soon"}, "The end is"),
        ({"cron": "0 0"}, "needs 5"),
    ],
)
def test_a_move_that_cannot_be_says_why_and_keeps_what_was_typed(visitor, ann, typed, cause):
    follow_up(ann, {"cron": "0 6 * * 1", "max_runs": 3})
    page = visitor.get(preview(visitor, text="Too early", **typed))
    assert cause in page.words and page.field("text") == "Too early" and "/move" not in page.text


def test_a_reminder_is_set_in_the_browsers_zone(broker, visitor):
    visitor.cookies["intentd_zone"] = "Asia/Shanghai"
    submit(visitor, "/schedule", "/reminders", text="Tea", at="2027-01-05T08:00")
    assert broker.owner.hook("h-1").next_run_at == utc("2027-01-05T00:00")


def unread(broker):
    return [item.body.get("text") for item in broker.owner.inbox(limit=100).items]


def test_done_up_to_here_clears_only_what_was_shown(broker, visitor, ann):
    for number in range(25):
        ann.send_message(str(number), to="owner")
    submit(visitor, "", "/inbox/read", nth=18, button="Done up to here")
    assert unread(broker) == ["0", "1", "2", "3", "4", "24"]
    assert visitor.get().text.count('class="notice"') == 6


def test_done_clears_one_notice_a_reply_none_and_an_answer_its_question(broker, visitor, ann):
    ann.accept_task(broker.owner.request_task("Fix", to="ann").task_id)
    ann.report_progress("t-1", "Not on the page")
    asked = ann.ask_clarification("t-1", "Which?")
    sent = [ann.send_message(text, to="owner") for text in ("One", "Two")]
    before = unread(broker)
    submit(visitor, "", f"/threads/{sent[1].thread_id}/write", text="Thanks")
    submit(visitor, "", f"/tasks/t-1/questions/{asked.event_id}/answer", text="That")
    submit(visitor, "", "/inbox/read", nth=0, button="Done")
    assert unread(broker) == [each for each in before if each not in ("One", "Which?")]


def test_a_note_says_who_gets_it(broker, visitor):
    open_window(broker, "bob").signal("session_ended")
    created = submit(visitor, "/board", "/tasks", title="Fix", to="bob")
    assert "The window of bob is closed" in created
    waits = broker.owner.request_task("Ship", to="bob", depends_on=["t-1"])
    said = submit(visitor, "/tasks/t-2", f"/threads/{waits.thread_id}/write", text="Careful")
    assert "kept for whoever is offered t-2" in said


def test_a_form_says_that_it_masked_a_credential(broker, visitor, ann):
    sent = ann.send_message("Which key?", to="owner")
    said = submit(visitor, "", f"/threads/{sent.thread_id}/write", text=f"Use {github_token()}")
    assert "Masked before it was stored" in said


def test_a_window_at_a_permission_prompt_shows_as_blocked(broker, visitor):
    window = open_window(broker, "bob")
    assert "blocked" not in visitor.get("/agents").words
    window.request_permission("Bash")
    assert "blocked" in visitor.get("/agents").words


def test_a_hook_with_no_end_is_moved_and_still_has_none(broker, visitor):
    note = {"target": "owner", "subject": "Tea"}
    broker.owner.schedule_hook("remind", note, {"cron": "0 8 * * *"})
    move(visitor, time="10:30")
    schedule = broker.owner.hook("h-1").schedule
    assert schedule["cron"] == "30 10 * * *" and not schedule.get("until")
