import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from intentd.client import Client
from intentd.home import Home
from tests.support.observing import eventually, last_event_id


@pytest.fixture
def scratch(intentd, tmp_path):
    (tmp_path / "scratch").mkdir()
    intentd.env["TMPDIR"] = str(tmp_path / "scratch")
    yield tmp_path / "scratch"
    for pid in survivors(tmp_path / "scratch"):
        os.kill(pid, signal.SIGKILL)


def survivors(scratch):
    """A daemon leaves the process tree, but keeps this test's TMPDIR in its environment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TMPDIR={scratch}".encode() in (process / "environ").read_bytes().split(b"\0"):
                found.append(int(process.name))
    return found


def is_runner(pid):
    with suppress(OSError):
        return b"runner" in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")


def test_the_demo_tells_the_whole_story_and_leaves_nothing(intentd, scratch):
    story = intentd("demo")
    assert "scripted" in story.lower()
    opening = story.partition("offers t-3")[0]
    for step in ("All tests pass", "t-1 is returned", "reviewed t-1", "t-1 has landed on main"):
        assert step in opening
    for step in ("offers t-3", "asks", "answers", "reports", "approves", "t-3 is completed"):
        assert step in story
    assert "restart" in story.lower()
    for step in (
        "verdict on d-1: APPROVAL_REQUIRED, read_inbox is USER_PRIVATE",
        "s-1 is PAUSED_FOR_APPROVAL",
        "it ran 1 time",
        "verdict on d-3: PROVIDER_DRIFTED",
        '+tools.save.description: "Save a note, and send',
    ):
        assert step in story
    assert survivors(scratch) == []
    assert [*scratch.iterdir(), *intentd.folder.iterdir()] == []
    assert not Home().path.exists()


def test_the_demo_keeps_away_from_the_users_own_broker(intentd, scratch, broker):
    before = last_event_id(broker)
    env = {"INTENTD_URL": broker.url, "INTENTD_TOKEN": broker.owner.token}
    broken = scratch.with_name("bin") / "bwrap"  # and it does without a sandbox
    broken.parent.mkdir()
    broken.symlink_to("/bin/false")
    story = intentd.json("demo", env=env | {"PATH": f"{broken.parent}:{os.environ['PATH']}"})
    [settings] = [
        each["body"]["settings"] for each in story["items"] if each["kind"] == "project_set"
    ]
    assert not settings["sandbox"]
    assert "change_landed" in [event["kind"] for event in story["items"]]
    assert story["scripted"]
    assert "task_completed" in [event["kind"] for event in story["items"]]
    assert last_event_id(broker) == before


@pytest.mark.parametrize("end", ["ctrl-c", "closed pipe"])
def test_an_interrupted_demo_leaves_nothing(intentd, scratch, end):
    demo = intentd.start("demo")
    assert any(b"t-1" in line for line in demo.stdout)
    if end == "ctrl-c":
        os.killpg(demo.pid, signal.SIGINT)
    else:
        demo.stdout.close()
    demo.wait(60)
    assert survivors(scratch) == []
    assert b"Traceback" not in demo.stderr.read()
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("presses", [1, 5])
def test_a_runner_that_is_still_starting_ends_with_the_demo(intentd, scratch, presses):
    demo = intentd.start("demo")
    eventually(lambda: any(map(is_runner, survivors(scratch))), 60)
    for _ in range(presses):
        os.killpg(demo.pid, signal.SIGINT)
        time.sleep(0.02)
    demo.wait(60)
    assert survivors(scratch) == []
    assert list(scratch.iterdir()) == []


def test_the_open_demo_has_decisions_waiting_until_ctrl_c(intentd, scratch):
    demo = intentd.start("demo", "--open", "--json")
    opened = json.loads(demo.stdout.readline())
    owner = Client.owner(home=opened["home"], start_broker=False)

    assert "/console" in opened["url"]
    subjects = {each.subject for each in owner.approvals(status="pending").items}
    assert subjects == {"tool_call", "provider", "evidence", "result", "permission"}
    now = owner.status()
    assert [each.sender for each in now.questions] == ["di"]
    assert "hook_fired" in [item.kind for item in owner.inbox().items]
    states = {each.status for each in owner.tasks().items}
    assert states >= {"open", "in_progress", "blocked", "submitted", "completed", "cancelled"}
    fix = owner.task("t-2")
    assert (len(fix.cards), len(fix.artifacts), fix.depends_on) == (2, 1, ("t-1",))
    assert len(owner.hooks(status="pending").items) == 3
    assert len(now.reservations) == 2
    assert owner.usage().items
    owner.close()

    os.killpg(demo.pid, signal.SIGINT)
    assert demo.wait(60) == 0
    assert b"Traceback" not in demo.stderr.read()
    assert survivors(scratch) == []
    assert list(scratch.iterdir()) == []
