from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tests.subjects.hooks.scheduling import config, follow_up, remind
from tests.support.clock import ManualClock


def test_remind_prints_the_moment_it_understood_in_the_users_zone(start_broker, intentd):
    # The command reads "tomorrow" by the real clock.
    broker = start_broker(config(), clock=ManualClock(datetime.now(UTC)))
    tokyo = ZoneInfo("Asia/Tokyo")
    said = intentd("remind", "喝水", "--at", "tomorrow 9:00", env={"TZ": tokyo.key})
    hook = broker.owner.hook("h-1")
    days = {now.astimezone(tokyo).date() for now in (broker.clock.now(), datetime.now(UTC))}
    assert hook.next_run_at.date() - timedelta(days=1) in days
    assert f"{hook.next_run_at:%Y-%m-%d} 09:00 Asia/Tokyo (00:00Z)" in said
    assert (hook.params["target"], hook.params["subject"]) == ("owner", "喝水")


def test_a_hook_is_added_listed_moved_shown_and_cancelled(broker, bob, intentd):
    chicago = ("--at", "2027-05-06T10:00", "--tz", "America/Chicago")
    added = intentd("--as", "bob", "hook", "add", "follow_up", "check the build", *chicago)
    assert "h-1 is pending: Thu 2027-05-06 10:00 America/Chicago (15:00Z)" in added
    assert "2,000 reserved" in intentd("budget")
    assert "check the build" in intentd("hook", "list")
    assert "2027-01-04 11:00" in intentd(
        "hook", "reschedule", "H-1", "it", "is", "ready", "--in", "2h"
    )
    shown = intentd("hook", "show", "h-1")
    assert all(each in shown for each in ("rescheduled from Thu 2027-05-06", "it is ready"))
    assert intentd("hook", "cancel", "h-1") == "h-1 is cancelled.\n"
    assert "No hooks" in intentd("hook", "list")


def test_each_command_gives_json(broker, bob, intentd):
    weekly = ("--cron", "0 6 * * 1", "--max-runs", "2", "--tz", "UTC")
    times = intentd.json("hook", "preview", *weekly)["times"]
    assert times == ["2027-01-11T06:00:00Z", "2027-01-18T06:00:00Z"]
    hook = intentd.json("hook", "add", "request_task", "Audit", "--to", "role:coder", *weekly)[
        "hook_id"
    ]
    assert intentd.json("hook", "show", hook)["next_run_at"] == times[0]
    idle = ("--when", "idle:bob:10m", "--until", "2027-02-01")
    assert intentd.json("hook", "reschedule", hook, *idle)["hook_id"] == hook
    assert intentd.json("hook", "cancel", hook)["hook_id"] == hook
    [listed] = intentd.json("hook", "list", "--all")["items"]
    assert listed["status"] == "cancelled"
    assert listed["schedule"]["when"] == {"idle": "bob", "seconds": 600}
    follow_up(bob)
    assert intentd.json("budget", "bob")["items"][0]["days"][0]["left"] == 198_000


def test_doubtful_input_is_a_usage_error_and_a_rejection_is_a_refusal(broker, intentd):
    for arguments, cause in [
        (("--at", "tomorrow 9"), "morning or evening"),
        ((), "exactly one"),
        (("--in", "2h", "--tz", "Chicgo"), "America/Chicago"),
    ]:
        assert cause in intentd.fails("remind", "stretch", *arguments, code=2)
    assert broker.owner.hooks().items == []
    assert "no end" in intentd.fails("remind", "stretch", "--when", "idle:owner:1h")
    assert "invalid_schedule" in intentd("hook", "list", "--status", "rejected")


def test_status_shows_what_is_coming_up(broker, ann, intentd):
    remind(ann)
    assert "h-1 remind owner" in intentd("status").partition("Coming up")[2]
