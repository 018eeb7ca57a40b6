import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def blocks(language, page="README.md"):
    text = (CHECKOUT / page).read_text()
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def without_times(text):
    return re.sub(r"\d\d:\d\d:\d\d", "", text)


@pytest.fixture
def run(tmp_path):
    environment = {"HOME": str(tmp_path), "INTENTD_HOME": os.environ["INTENTD_HOME"]}

    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, input="", capture_output=True, text=True
        )

    yield python
    assert python("-m", "intentd", "stop").returncode == 0


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_session_prints_what_the_page_shows(run, page):
    session = without_times(blocks("console", page))
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)
    assert len(steps) == session.count("$ ") > 0
    for command, shown in steps:
        done = run("-m", *shlex.split(command))
        assert (done.returncode, without_times(done.stdout), done.stderr) == (0, shown, ""), command


def test_the_python_example_completes_its_task(run):
    done = run("-c", blocks("python"))
    assert (done.returncode, done.stderr) == (0, "")
    assert "completed" in run("-m", "intentd", "task", "list", "--all").stdout
