"""A callback lets the agent work, whatever it is given and whatever the broker does."""

import json
import os
import socket
import subprocess
import sys

import pytest

from intentd.agent_shell import CLIENT_NAMES, all_clients
from intentd.agents.opencode import config
from intentd.agents.window import identifying
from intentd.agents.window.records import Agent
from tests.agents.window.stand_in import hurried, run_callback

STRANGE = [b"", b"\xff\xfe\x00", b"[1]", b"null", b'{"hook_event_name"', b"[" * 100_000, b"{}"]
FIELDS = (
    *("tool_name", "tool_input", "prompt", "cwd", "transcript_path", "last_assistant_message"),
    *("source", "reason", "session", "pid", "path", "patch", "replies", "tool", "input"),
)
EVENTS = {
    **{client.name: [event for event, *_ in client.callbacks] for client in all_clients()},
    "opencode": ["opened", "edit_planned", "tool_finished", "permission", "turn_ended"],
}
SLOW_IMPORTS = {
    "click",
    "http.client",
    "msgspec",
    "pathlib",
    "platformdirs",
    "subprocess",
    "typing",
}


def event_for(name, **fields):
    return {"hook_event_name": name, "event": name, "session_id": "s", "window": "w"} | fields


@pytest.fixture
def joined(env, project):
    """The environment of a window of each client, all of which have joined."""
    for client in CLIENT_NAMES:
        identifier = os.getpid() if client in ("claude-code", "gemini") else "w"
        about = {"session": "s", "folder": str(project), "attended": True}
        window = identifying.register(
            identifying.describe(client, identifier, os.getpid(), **about)
        )
        Agent.change(window.agent, name=client, token="a-token")
        window.change(window.key, owed_catch_up=False)
    return env | {"CLAUDE_PID": str(os.getpid())}


@pytest.mark.parametrize("client", CLIENT_NAMES)
def test_input_that_is_no_event_is_ignored(client, joined):
    assert {run_callback(client, raw, joined) for raw in STRANGE} == {None}


@pytest.mark.parametrize("client", CLIENT_NAMES)
@pytest.mark.parametrize("value", [None, 7, [{}]])
def test_fields_of_the_wrong_type_are_ignored(client, value, joined):
    events = (event_for(name, **dict.fromkeys(FIELDS, value)) for name in EVENTS[client])

    assert {run_callback(client, event, joined) for event in events} == {None}


def test_a_session_id_cannot_name_a_file(joined, tmp_path):
    event = event_for("SessionStart", session_id="../../../escaped")

    assert run_callback("claude-code", event, joined) is None
    assert not list(tmp_path.rglob("*escaped*"))


def test_damaged_records_count_as_absent(joined, tmp_path):
    for number, path in enumerate(sorted((tmp_path / "home" / "windows").rglob("*.json"))):
        path.write_text(["[", '{"agent": 5, "token": null}', "[]"][number % 3])

    for client in CLIENT_NAMES:
        for name in EVENTS[client]:
            assert run_callback(client, event_for(name), joined) is None


def test_a_broker_that_hangs_is_waited_for_once_and_not_at_every_tool_call(joined, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        address = {"url": f"http://127.0.0.1:{deaf.getsockname()[1]}", "pid": os.getpid()}
        (tmp_path / "home" / "server.json").write_text(json.dumps(address))

        program = hurried("turns", _TOOL_CALL_SECONDS=0.1)
        for _ in range(3):
            assert run_callback("claude-code", event_for("PostToolUse"), joined, program) is None

        deaf.setblocking(False)
        deaf.accept()[0].close()
        with pytest.raises(BlockingIOError):
            deaf.accept()


def test_no_token_is_sent_to_the_port_of_a_broker_that_died(joined, tmp_path):
    with subprocess.Popen(["true"]) as dead:
        pass
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        address = {"url": f"http://127.0.0.1:{stranger.getsockname()[1]}", "pid": dead.pid}
        (tmp_path / "home" / "server.json").write_text(json.dumps(address))

        assert run_callback("claude-code", event_for("Stop"), joined) is None

        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


@pytest.mark.parametrize("client", CLIENT_NAMES)
def test_a_tool_call_imports_nothing_slow(client, broker, joined):
    name = {"opencode": "tool_finished", "gemini": "AfterTool"}.get(client, "PostToolUse")
    script = "import sys; from intentd.__main__ import main; main(); print(*sys.modules)"

    done = subprocess.run(
        [sys.executable, "-c", script, "callback", client],
        input=json.dumps(event_for(name)),
        env=joined,
        capture_output=True,
        text=True,
    )

    loaded = set(done.stdout.split())
    assert "intentd.agents.window.request" in loaded
    assert not loaded & SLOW_IMPORTS


@pytest.mark.parametrize("client", all_clients(), ids=CLIENT_NAMES)
def test_every_command_loads_a_clients_declaration_and_none_of_its_other_files(client, env):
    script = "import sys; from intentd.agents.window import shell; shell.sign_of_agent()\n"
    script += "print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], env=env, text=True).split()

    folder = type(client).__module__
    assert [name for name in loaded if name.startswith(folder)] == [folder]


def test_the_plugin_is_told_how_to_run_intentd():
    plugin = config.plugin_source(['/a "b"/intentd'], {"INTENTD_HOME": "/h"})

    assert r'{"command": ["/a \"b\"/intentd"], "env": {"INTENTD_HOME": "/h"}}' in plugin
