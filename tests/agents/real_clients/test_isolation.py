"""scripts/isolated.py keeps its promises, and tests notice when they run without it."""

import os
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.isolation import require_isolation, require_program

CHECKOUT = Path(__file__).parents[3]
ISOLATED = [sys.executable, str(CHECKOUT / "scripts" / "isolated.py")]


@pytest.fixture(autouse=True)
def namespaces() -> None:
    require_isolation()


def run_isolated(*command: str) -> subprocess.CompletedProcess[str]:
    env = {**os.environ, "SESSION_SECRET": "leaked"}
    return subprocess.run([*ISOLATED, *command], env=env, capture_output=True, text=True)


def test_the_environment_is_emptied_and_the_home_is_removed() -> None:
    variables = dict(line.split("=", 1) for line in run_isolated("env").stdout.splitlines())
    assert "SESSION_SECRET" not in variables
    assert not Path(variables["HOME"]).exists()


def test_a_server_outside_cannot_be_reached() -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        assert "ConnectionRefusedError" in run_isolated(sys.executable, "-c", connect).stderr


@pytest.mark.timeout(20)
def test_the_exit_code_comes_back_and_nothing_outlives_the_command() -> None:
    # A surviving sleep would hold the output open, and the test would time out.
    assert run_isolated("sh", "-c", "sleep 60 & exit 7").returncode == 7


def test_an_interrupt_reaches_the_command() -> None:
    command = [*ISOLATED, "sh", "-c", "trap 'exit 9' INT; sleep 60 & echo ready; wait"]
    # A suite that runs as a background job inherits an ignored SIGINT, which no shell can trap.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert process.wait() == 9


def test_an_inherited_variable_is_noticed() -> None:
    check = [sys.executable, "-c", "import tests.isolation; tests.isolation.require_isolation()"]
    env = {"SESSION_SECRET": "leaked"}
    done = subprocess.run(check, cwd=CHECKOUT, env=env, capture_output=True, text=True)
    assert "the environment was not emptied (SESSION_SECRET)" in done.stderr


@pytest.mark.parametrize(
    ("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)]
)
def test_a_missing_program_skips_but_fails_in_ci(
    ci: str, outcome: type[BaseException], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as raised:
        require_program("no-such-program")
    assert raised.type is outcome
