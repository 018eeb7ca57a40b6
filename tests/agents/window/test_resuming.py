"""Headless resume, with a real broker and runner, and a script in the client's place."""

import os

import pytest

from intentd.agents.window import identifying
from intentd.agents.window.records import Agent
from tests.support.observing import eventually
from tests.support.process_handles import ends_within, handle_on
from tests.support.spawned import SpawnedHome

CLIENT = """#!/bin/sh
echo $$ "$PWD" "${CLAUDE_PID:-unset}" "$@" > draft && mv draft "ran-$2"
exec sleep 600
"""


@pytest.fixture
def spawned(env, monkeypatch):
    monkeypatch.setenv("CLAUDE_PID", "1")
    spawned = SpawnedHome()
    spawned.home.create()
    spawned.home.config.write_text("[wake]\nresume_closed = true\n")
    yield spawned
    spawned.end()


def serve(spawned):
    broker = spawned.command("serve", "--port", "0")
    assert "http://" in broker.stdout.readline(), broker.stderr.read()
    return broker


def window_with_work(spawned, project, name, *, closed, script=CLIENT):
    program = project / f"client-of-{name}"
    program.write_text(script)
    program.chmod(0o700)
    about = {"session": name, "folder": str(project), "attended": True}
    window = identifying.register(identifying.describe("claude-code", name, os.getpid(), **about))
    agent = spawned.client(name)
    Agent.change(window.agent, name=name, token=agent.token, program=str(program))
    spawned.client().send_message("Work", to=name)
    agent.signal("session_ended")
    if closed:
        window.drop()


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_only_a_closed_window_is_resumed_and_its_run_ends_with_the_broker(spawned, project, end):
    broker = serve(spawned)
    window_with_work(spawned, project, "open", closed=False)
    window_with_work(spawned, project, "closed", closed=True)

    eventually((project / "ran-closed").exists)

    pid, folder, inherited, arguments = (project / "ran-closed").read_text().split(maxsplit=3)
    assert (folder, inherited) == (str(project), "unset")
    assert arguments.startswith("--resume closed --print intentd notice")
    nudges = spawned.client().replay(kind="window_nudged").items
    assert [each.body["participant_id"] for each in nudges] == ["closed"]
    [logged] = eventually(lambda: spawned.client().replay(kind="window_resumed").items)
    assert logged.body["participant_id"] == "closed"
    with handle_on(int(pid)) as run:
        getattr(broker, end)()
        assert ends_within(run, 30)


def test_a_run_that_ended_with_its_broker_is_made_again_by_the_next(spawned, project):
    broker, ran = serve(spawned), project / "ran-closed"
    window_with_work(spawned, project, "closed", closed=True)
    eventually(ran.exists)
    broker.terminate()
    broker.wait()
    ran.unlink()

    serve(spawned)

    eventually(ran.exists)


def test_a_run_that_fails_leaves_the_notice_owed(spawned, project):
    serve(spawned)
    window_with_work(spawned, project, "broken", closed=True, script="#!/bin/sh\nexit 3\n")
    owner = spawned.client()

    eventually(lambda: owner.replay(kind="nudges_withdrawn").items)

    assert len(owner.inbox(participant="broken").items) == 1
    runs = owner.replay(kind="window_resumed").items
    assert [each.body.get("exit_code") for each in runs] == [None, 3]


def test_looking_for_work_does_not_bring_a_retired_window_back(broker):
    gone = broker.join("gone", client="claude-code")
    broker.advance(5 * 3600)
    assert broker.owner.participant("gone").retired

    assert gone.await_wake(0, "resume") is None
    assert broker.owner.replay(kind="participant_returned").items == []

    broker.owner.send_message("Work", to="gone")
    assert gone.await_wake(0, "resume") is not None
