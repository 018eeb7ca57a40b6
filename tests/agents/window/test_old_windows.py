"""Nothing that anybody waits for reads the records of the windows that have come and gone."""

import os
from pathlib import Path
from uuid import uuid4

import pytest

from intentd.agents.claude_code.callbacks import answer
from intentd.agents.window import identifying
from intentd.agents.window.joining import JoinOptions, joined
from intentd.agents.window.records import Agent, Record, Window, place
from intentd.client.runner import RunnerClient
from intentd.runner.resumer import Resumer
from tests.agents.window.test_cleared_context import (
    is_tainted,
    taint,  # noqa: F401
)

OLD_WINDOWS = 300


@pytest.fixture
def loads(broker, project, monkeypatch):
    """The keys of the records that this process loads, in a home with many old ones."""
    for number in range(OLD_WINDOWS):
        about = {"session": f"old-{number}", "folder": str(project), "attended": True}
        window = identifying.register(identifying.describe("claude-code", number, 0, **about))
        Agent.change(window.agent, name=f"old-{number}", token="forgotten")
    keys, load = set(), Record.load.__func__

    def counting(cls, key):
        keys.add(key)
        return load(cls, key)

    monkeypatch.setattr(Record, "load", classmethod(counting))
    monkeypatch.setenv("CLAUDE_PID", str(os.getpid()))
    return keys


def start(project, source):
    about = {"hook_event_name": "SessionStart", "session_id": str(uuid4()), "cwd": str(project)}
    answer(about | {"source": source})
    return Window.load(f"claude-code-{os.getpid()}")


def test_opening_a_window_on_the_day_of_pruning(project, loads):
    os.utime(Path(place("pruned")), (0, 0))

    joined(start(project, "startup"), JoinOptions(), {})

    assert len(loads) < 20


def test_clearing_a_tainted_window(broker, project, loads, taint):  # noqa: F811
    taint(joined(start(project, "startup"), JoinOptions(), {}).name)

    start(project, "clear")

    assert not is_tainted(broker)
    assert len(loads) < 20


def test_a_pass_of_the_resumer(broker, loads):
    resumer = Resumer(RunnerClient(broker.home.runner_token.read_text(), "laptop"))
    resumer._look()
    loads.clear()

    resumer._look()

    assert 50 <= len(loads) < 60
