"""Native Windows gets one sentence, before anything that it lacks is imported."""

import subprocess
import sys

import pytest

from intentd import NEEDS_WSL

AS_ON_WINDOWS = """
import runpy, sys
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios", "uvloop"]))
"""


def run(code, *arguments):
    command = [sys.executable, "-c", AS_ON_WINDOWS + code, *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)


@pytest.mark.parametrize("words", ["", "--help", "serve", "mcp", "gate git", "callback codex"])
def test_every_command_points_to_wsl(words):
    done = run("runpy.run_module('intentd', run_name='__main__')", *words.split())
    # Not 2, with which a callback would block its agent.
    assert (done.returncode, done.stdout, done.stderr) == (1, "", f"{NEEDS_WSL}\n")


def test_the_python_client_points_to_wsl():
    assert run("import intentd.client").stderr.endswith(f"ImportError: {NEEDS_WSL}\n")
