import json
import sys

import pytest

from tests.subjects.hooks.scheduling import HOUR, IN_AN_HOUR, config, follow_up, remind
from tests.support.observing import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="notify-send is Linux's")


@pytest.fixture
def shown(tmp_path, monkeypatch):
    """Waits for a notification with this title, and gives the arguments of all so far."""
    record, program = tmp_path / "shown", tmp_path / "bin" / "notify-send"
    record.touch()
    program.parent.mkdir()
    program.write_text(
        f"#!{sys.executable} -S\nimport json, sys\n"
        f"print(json.dumps(sys.argv[1:]), file=open({str(record)!r}, 'a'))\n"
        "sys.exit('fail' in sys.argv)\n"
    )
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(program.parent))

    def calls():
        return [json.loads(line) for line in record.read_text().split("\n")[:-1]]

    def through(title):
        eventually(lambda: any(call[-2] == title for call in calls()), 10)
        assert all(call[-3] == "--" for call in calls())
        return [call[-2:] for call in calls()]

    return through


@pytest.fixture
def broker(shown, start_broker):
    return start_broker(config() + "[notifications]\ndesktop = true")


def note(author, subject, message=None):
    params = {"target": "owner", "subject": subject, "message": message}
    author.schedule_hook("remind", params, IN_AN_HOUR)


def test_a_reminder_is_shown_as_plain_text_under_its_authors_name(broker, ann, shown):
    note(ann, "--help $(date)\x1b", "<b>R&D</b>\nC:\\new")
    broker.advance(HOUR)
    title = "ann: --help $(date) "
    assert shown(title) == [[title, "&lt;b&gt;R&amp;D&lt;/b&gt; C:\\\\new"]]


def test_nothing_is_shown_for_an_agent_or_at_low_priority(broker, ann, shown):
    follow_up(ann), remind(broker.owner, target="ann"), remind(ann, priority="low")
    broker.advance(HOUR)
    note(broker.owner, "last")
    broker.sleep(2 * HOUR)
    assert shown("last (late)") == [["last (late)", ""]]


def test_a_failing_notifier_loses_neither_the_item_nor_the_next_one(broker, shown):
    for subject in ("fail", "next"):
        note(broker.owner, subject)
        broker.advance(HOUR)
    assert shown("next") == [["fail", ""], ["next", ""]]
    assert len(broker.owner.inbox().items) == 2


def test_the_setting_turns_notifications_off(broker, shown):
    for subject, enabled in (("off", False), ("on", True)):
        broker.restart(config=config() + f"[notifications]\ndesktop = {json.dumps(enabled)}")
        note(broker.owner, subject)
        broker.advance(HOUR)
    assert shown("on") == [["on", ""]]


def test_agents_hooks_in_the_same_instant_crowd_out_no_reminder(broker, ann, shown):
    for _ in range(40):
        follow_up(ann, {"after_seconds": HOUR - 1})
    note(broker.owner, "mine")
    broker.advance(HOUR)
    assert shown("mine") == [["mine", ""]]
