"""Bursts are grouped within the server's quota, and trouble is announced."""

from datetime import UTC, datetime, timedelta

import pytest

from intentd.server.notifying.phone.quota import Quota
from intentd.server.notifying.phone.records import Progress
from tests.server.notifying.conftest import config, connect, prompt, rest
from tests.support.observing import eventually

programs = pytest.mark.programs


def cards(app):
    return [key for key in app.screen() if key.startswith("a-")]


@programs
def test_a_burst_is_a_few_cards_and_a_summary_and_each_press_brings_the_next(start_broker, ntfy):
    broker = start_broker(config(ntfy, delay_seconds=5))
    app, ann = connect(broker.owner, ntfy), broker.join("ann")
    asked = [prompt(ann, f"make part-{number}") for number in range(1, 41)]
    broker.advance(5)

    summary = app.card("summary")
    broker.advance(600)
    rest(broker)
    assert (cards(app), len(app.events())) == (asked[:5], 7)
    assert summary["title"] == "35 more decisions wait"
    assert "make part-6" in summary["message"] and "and 27 more" in summary["message"]

    app.press(app.card("a-2"), "Approve")
    app.card("a-6")
    fresh = prompt(ann, "make fresh")
    broker.advance(5)
    app.card(fresh)
    rest(broker)
    assert len(app.events()) == 9

    for each in broker.owner.approvals(status="pending", limit=100).items[::-1]:
        broker.owner.respond_approval(each.approval_id, "rejected")
    rest(broker)
    assert (cards(app), "summary" in app.screen()) == (["a-2"], False)  # the app clears that one


@programs
def test_cards_that_a_phone_cannot_approve_do_not_hold_back_the_rest(start_broker, ntfy):
    broker = start_broker(config(ntfy, delay_seconds=5))
    app, ann = connect(broker.owner, ntfy), broker.join("ann")
    too_long = [prompt(ann, f"make {number} " + "x" * 600) for number in range(5)]
    short = [prompt(ann, f"make {number}") for number in range(2)]
    broker.advance(5)
    app.card("summary")
    for _ in range(2):
        rest(broker)
        broker.advance(600)
    rest(broker)
    assert cards(app) == [*too_long, short[0]]


@programs
def test_a_busy_day_stays_within_the_quota_and_ends_with_buttons(start_broker, start_ntfy, caplog):
    server = start_ntfy("--visitor-message-daily-limit", "30")
    broker = start_broker(config(server))
    app, ann = connect(broker.owner, server), broker.join("ann")
    for hour in range(12):
        asked = [ann.request_approval(f"Step {hour}.{n}").approval_id for n in range(5)]
        rest(broker)
        for each in asked:
            broker.owner.respond_approval(each, "approved")
        broker.advance(2 * 3600 - 1)

    app.press(app.card(last := ann.request_approval("The last").approval_id), "Approve")

    assert broker.owner.approval(last, wait=30).status == "approved"
    assert "quota" not in caplog.text
    assert 20 < len(app.events()) <= 30


@pytest.mark.parametrize("sharers", [1, 3])
def test_no_day_has_more_messages_than_the_public_server_takes(sharers):
    quota, now = Quota.of(250, sharers), datetime(2027, 1, 4, tzinfo=UTC)
    progress = Progress(alerted_through=0, allowance=quota.burst, counted_at=now)
    sent, end = 0, now + timedelta(days=1)
    while (now := quota.reaches(1, progress, now)) <= end:
        left = quota.allowance(progress, now) - 1
        progress, sent = Progress(alerted_through=0, allowance=left, counted_at=now), sent + 1
    assert 230 < sent * sharers < 250


@programs
def test_alerts_arrive_once_and_those_of_one_moment_together(broker, app, ann):
    for subject in ("Stretch", "Call back"):
        params = {"target": "owner", "subject": subject}
        broker.owner.schedule_hook("remind", params, {"after_seconds": 60})
    ann.schedule_hook("follow_up", {"prompt": "Look"}, {"after_seconds": 60})
    broker.clock.advance(60)
    broker.restart()
    eventually(lambda: "Call back" in str(app.events()) or broker.advance(1))
    rest(broker)

    broker.advance(3600)

    eventually(lambda: "A hook has failed (pay)" in app.titles())
    rest(broker)
    assert str(app.events()).count("Stretch") == 1
    assert app.events()[-1]["message"] == "h-3 has failed: ann never acked it"
