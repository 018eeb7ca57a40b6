from tests.subjects.hooks.scheduling import HOUR, advance_to, config, remind, runs, steps, used, utc
from tests.support.observing import drain


def test_a_reminder_for_tomorrows_interview_fires_at_eight_in_its_thread(start_broker, intentd):
    broker = start_broker(config(timezone="Asia/Shanghai"))
    ann = broker.join("ann")
    told = broker.owner.send_message("I have an interview tomorrow at 9", to="ann")
    drain(ann)
    hook = remind(ann, {"at": "2027-01-05T08:00"}, thread_id=told.thread_id, token_estimate=2000)

    for _ in range(14):
        broker.advance(HOUR)
    advance_to(broker, utc("2027-01-04T23:59:59"))
    assert broker.owner.inbox().items == []
    broker.advance(1)

    [item] = broker.owner.inbox().items
    assert (item.kind, item.thread_id, item.body["late"]) == ("hook_fired", told.thread_id, False)
    assert item.body["params"]["message"] == "Good luck"
    assert broker.owner.approvals().items == []
    assert used(ann) == {}
    audit = [event["kind"] for event in intentd.json("why", hook)["items"]]
    assert audit == ["send_message", "schedule_hook", "hook_fired", "hook_completed"]


def test_an_agent_reads_why_its_hook_is_rejected_and_succeeds_with_another(broker, open_bridge):
    bridge = open_bridge("--name", "bob")
    asked = {"kind": "follow_up", "params": {"prompt": "check the build"}}

    said = bridge.refused("hook", **asked, schedule={"cron": "* * * * *", "max_runs": 500})
    assert "over_budget" in said
    assert "fewer runs" in said
    assert "200000 of 200000 today" in said
    assert steps(broker, "h-1") == ["rejected"]

    said = bridge("hook", **asked, schedule={"cron": "0 * * * *", "max_runs": 5})
    assert said.startswith("h-2 is pending")
    broker.advance(HOUR)
    assert runs(broker, "h-1") == []
    assert "check the build" in bridge("inbox")


def test_why_shows_both_times_and_the_reason_of_a_move(broker, ann, intentd):
    hook = remind(ann, {"at": "2027-01-05T08:00"})
    ann.reschedule_hook(hook, {"at": "2027-01-06T13:30"}, "the interview was put off")

    assert steps(broker, hook) == ["pending", "rescheduled", "pending"]
    story = " ".join(intentd("why", hook).split())
    assert "from Tue 2027-01-05 08:00 UTC to Wed 2027-01-06 13:30 UTC" in story
    assert "the interview was put off" in story
    advance_to(broker, utc("2027-01-06T13:29:59"))
    assert runs(broker, hook) == []
    broker.advance(1)
    assert len(runs(broker, hook)) == 1
