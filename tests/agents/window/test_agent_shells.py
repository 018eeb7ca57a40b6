"""Whatever might be an agent is never the owner."""

import json
import os
import pty
import subprocess
import sys

import pytest

from intentd.agents.window import identifying
from tests.support.spawned import INTENTD

UNKNOWN = [
    {"CODEX_THREAD_ID": "unknown"},
    {"CODEX_SANDBOX_NETWORK_DISABLED": "1"},
    {"CLAUDECODE": "1"},
    {"CLAUDE_CODE_SESSION_ID": "unknown", "CLAUDE_PID": "1"},
    {"OPENCODE": "1"},
    {"GEMINI_CLI": "1"},
]
CODEX = UNKNOWN[0]


@pytest.fixture
def run(env, project):
    """On a terminal, as an agent can arrange."""

    def run(*arguments, program=INTENTD, **variables):
        leader, follower = pty.openpty()
        try:
            return subprocess.run(
                [*program, *arguments],
                env=env | variables,
                cwd=project,
                stdin=follower,
                capture_output=True,
                text=True,
            )
        finally:
            os.close(leader)
            os.close(follower)

    return run


@pytest.fixture
def installed(broker, run):
    assert run("install", "codex").returncode == 0
    broker.join("ann").request_approval("Deploy")


def speaker(done):
    return json.loads(done.stdout)["me"]["participant_id"]


def is_refused(done):
    return done.returncode == 1 and "not_permitted" in done.stderr


def codex_window(project, pid):
    about = {"session": "shown", "folder": str(project), "attended": True}
    return identifying.register(identifying.describe("codex", pid, pid, **about))


@pytest.mark.parametrize("variables", UNKNOWN, ids=lambda each: next(iter(each)))
def test_a_shell_of_no_known_window_approves_nothing(broker, installed, run, variables):
    assert is_refused(run("approve", "a-1", **variables))
    assert broker.owner.approval("a-1").status == "pending"


@pytest.mark.parametrize(
    "command",
    [
        "send @ann Hello",
        "--as owner approve a-1",
        "--as ann status",
        "open --print",
        "join eve --human",
        "export log.jsonl",
        "backup copy",
        "reset-tokens",
        "logout",
        "uninstall",
    ],
)
def test_nor_does_it_do_anything_else_of_the_owners(installed, run, command):
    assert is_refused(run(*command.split(), **CODEX))


def test_a_persons_token_in_the_environment_is_not_an_agents_to_use(broker, installed, run):
    ann = broker.home.saved_token("ann").read_text()

    assert is_refused(run("approve", "a-1", INTENTD_TOKEN=broker.owner.token, **CODEX))
    assert speaker(run("--json", "status", INTENTD_TOKEN=ann, **CODEX)) == "ann"


def test_nor_is_it_a_known_windows(broker, window):
    assert is_refused(window.shell("status", env={"INTENTD_TOKEN": broker.owner.token}))


@pytest.mark.parametrize("client", ["Client.user()", "Client.owner()", "Client()"])
def test_the_python_client_is_not_the_owner_either(broker, installed, run, client):
    code = f"from intentd.client import Client; {client}.respond_approval('a-1', 'approved')"
    python = {"program": [sys.executable, "-c"], "INTENTD_TOKEN": broker.owner.token}

    assert "agent's shell" in run(code, **python, **CODEX).stderr
    assert broker.owner.approval("a-1").status == "pending"
    assert run(code, **python).returncode == 0


def test_a_codex_subagents_shell_is_its_windows_agent_but_acks_nothing(broker, run, project):
    codex_window(project, os.getpid())
    subagent = {"CODEX_THREAD_ID": "its-own", "CODEX_SESSION_ID": "shown"}

    assert speaker(run("--json", "status", **subagent)) == "codex-1"
    assert run("open", "--print", **subagent).returncode == 1
    broker.owner.send_message("Do not push", to="codex-1")
    assert is_refused(run("inbox", "--ack", **subagent))
    assert "Do not push" in run("inbox", "--ack", CODEX_THREAD_ID="shown").stdout
    assert not broker.owner.inbox(participant="codex-1").items


def test_a_command_below_a_client_is_refused_even_with_its_variables_removed(broker, run, project):
    codex_window(project, os.getpid())

    assert is_refused(run("status"))


def test_the_users_own_terminals_are_the_owners(installed, window, run):
    assert speaker(run("--json", "status")) == "owner"
    in_editor = {"CLAUDECODE": "1", "CLAUDE_CODE_SSE_PORT": "40000"}
    assert speaker(run("--json", "status", **in_editor)) == "owner"


def test_with_no_client_installed_any_shell_is_the_owners(broker, run):
    everything = {name: value for each in UNKNOWN for name, value in each.items()}
    assert speaker(run("--json", "status", **everything)) == "owner"

    for command in ("install", "uninstall"):
        assert run(command, "codex").returncode == 0

    assert speaker(run("--json", "status", **everything)) == "owner"
