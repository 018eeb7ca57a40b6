"""A supervised program without pipes, as a resumed agent is."""

import os
import signal
import sys

import pytest

from intentd.process.children import Child
from tests.support.observing import eventually
from tests.support.process_handles import ends_within, handle_on

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it follows processes by pidfd")

LONG_SECONDS = 600


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def start(tmp_path, log):
    started = []

    def start(*command, grace_seconds=LONG_SECONDS, ends_descendants=False):
        options = {"grace_seconds": grace_seconds, "ends_descendants": ends_descendants}
        with log.open("wb") as output:
            started.append(Child(command, tmp_path, os.environ, output=output, **options))
        return started[-1]

    yield start
    for child in started:
        child.end()
        child.wait(30)


def test_it_has_no_input_and_both_its_outputs_go_to_the_file(start, log):
    child = start("sh", "-c", "cat; echo out; echo err >&2; exit 3")
    assert (child.wait(30), child.poll()) == (3, 3)
    assert log.read_text() == "out\nerr\n"


def test_a_missing_program_is_named(start, log):
    assert start("no-such-agent").wait(30) == 127
    assert "Cannot run no-such-agent" in log.read_text()


def test_ending_it_signals_its_whole_group_without_a_grace(start, log):
    child = start("sh", "-c", f"sleep {LONG_SECONDS} & echo $!; wait")
    with handle_on(int(eventually(log.read_text))) as sleeper:
        assert child.poll() is None
        child.end()
        assert child.wait(30) == 128 + signal.SIGTERM
        assert ends_within(sleeper, 30)


def test_one_that_ignores_the_signal_is_killed_after_its_grace(start, log):
    child = start("sh", "-c", f"trap '' TERM; echo up; sleep {LONG_SECONDS}", grace_seconds=0.05)
    eventually(log.read_text)
    child.end()
    assert child.wait(30) == 128 + signal.SIGKILL


@pytest.mark.parametrize("ends_descendants", [False, True])
def test_what_it_leaves_running_ends_only_if_asked(start, log, tmp_path, ends_descendants):
    script = f"sleep {LONG_SECONDS} & echo $!; until [ -e go ]; do sleep 0.01; done"
    child = start("sh", "-c", script, ends_descendants=ends_descendants)
    pid = int(eventually(log.read_text))
    with handle_on(pid) as sleeper:
        (tmp_path / "go").touch()
        assert child.wait(30) == 0
        assert ends_within(sleeper, 0.1) == ends_descendants
        if not ends_descendants:
            os.kill(pid, signal.SIGKILL)
