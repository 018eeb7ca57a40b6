"""Reading other processes, both from /proc and in the way that macOS takes."""

import os
import shutil
import subprocess
import sys

import pytest

from intentd.agents.codex.host import find_host
from intentd.agents.gemini import host as gemini_host
from intentd.agents.window import processes
from tests.agents.window.stand_in import hurried, run_callback
from tests.isolation import require_program


@pytest.fixture(params=[True, False], ids=["proc", "no proc"], autouse=True)
def has_proc(request, monkeypatch):
    monkeypatch.setattr(processes, "_HAS_PROC", request.param and processes._HAS_PROC)
    return processes._HAS_PROC


@pytest.fixture
def start(tmp_path):
    """A process that waits, and whose command line is the given one."""
    started = []

    def start(name, *words):
        program = tmp_path / "My Tools" / name
        program.parent.mkdir(exist_ok=True)
        shutil.copy(shutil.which("yes"), program)
        # `yes` takes any words, as long as it does not look for options, and blocks on a full pipe.
        process = subprocess.Popen([program, "y", *words], stdout=subprocess.PIPE, env=STRICT)
        started.append(process)
        process.stdout.read(1)
        return process

    yield start
    for process in started:
        process.kill()
        process.stdout.close()
        process.wait()


STRICT = {"POSIXLY_CORRECT": "1"}


def test_words_stay_whole(start, tmp_path):
    words = ["--prompt", "please run  the tests", "", "Zoë's -p"]
    process = start("claude", *words)
    program = str(tmp_path / "My Tools" / "claude")
    assert processes.arguments(process.pid) == [program, "y", *words]
    assert processes.program(process.pid, "claude") == program
    assert processes.parent(process.pid) == os.getpid()


def test_a_process_has_one_mark_for_every_caller_until_it_ends(start, has_proc):
    process = start("claude")
    asking = f"from intentd.agents.window import processes as p; p._HAS_PROC = {has_proc}\n"
    asking += f"print(p.started({process.pid}), end='')"
    theirs = subprocess.check_output([sys.executable, "-c", asking], env={"TZ": "Asia/Tokyo"})
    assert processes.started(process.pid) == theirs.decode() != ""
    process.kill()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert processes.started(process.pid) == ""
    process.wait()
    assert processes.started(process.pid) == processes.started(0) == ""
    assert not any(processes.arguments(process.pid))


@pytest.mark.programs
@pytest.mark.parametrize("piped", [None, "stdin", "stdout"])
def test_a_pipe_at_either_end_is_no_terminal(piped):
    require_program("lsof")
    leader, follower = os.openpty()
    ends = {name: subprocess.PIPE if name == piped else follower for name in ("stdin", "stdout")}
    with subprocess.Popen(["sleep", "600"], **ends) as process:
        found = processes.is_on_terminal(process.pid)
        process.kill()
    os.close(leader)
    os.close(follower)
    assert found == (piped is None)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["--no-warnings", "/My Tools/bin/gemini", "-i", "run -p now"], {"--no-warnings", "-i"}),
        (["/lib/@google/gemini-cli/bundle/index.js", "--prompt=Go", "--", "--acp"], {"--prompt"}),
        (["server.js", "gemini"], None),
    ],
)
def test_gemini_is_known_by_the_script_that_node_runs(start, monkeypatch, words, options):
    process, read = start("node", *words), processes.arguments
    monkeypatch.setattr(processes, "ancestors", lambda: iter([process.pid]))
    monkeypatch.setattr(processes, "arguments", lambda pid: [w for w in read(pid) if w != "y"])
    host = gemini_host.find_host()
    assert (host and {each for each in host.options if each.startswith("-")}) == options


def test_ancestors_begin_with_the_parent_and_end():
    assert [*processes.ancestors()][:1] == [os.getppid()] * bool(os.getppid())


@pytest.mark.parametrize(
    ("words", "is_daemon", "is_headless"),
    [
        (["please review the exec path"], False, False),
        (["--profile", "review", "-C", "exec"], False, False),
        (["resume", "--last", "review"], False, False),
        (["--", "review"], False, False),
        (["-m", "e", "exec", "app-server"], False, True),
        (["-c", "a=b", "app-server", "--listen", "unix://"], True, False),
    ],
)
def test_codex_is_judged_by_its_subcommand(start, monkeypatch, words, is_daemon, is_headless):
    process, read = start("codex", *words), processes.arguments
    monkeypatch.setattr(processes, "ancestors", lambda: iter([process.pid]))
    monkeypatch.setattr(processes, "arguments", lambda pid: [w for w in read(pid) if w != "y"])
    assert find_host() == (process.pid, is_daemon, is_headless)


def test_opencodes_plugin_is_told_its_command_line(start, env, has_proc):
    process = start("opencode", "--prompt", "please run the tests")
    event = {"event": "command_line", "pid": process.pid}
    answer = run_callback("opencode", event, env, hurried("processes", _HAS_PROC=has_proc))
    assert answer == {"words": ["y", "--prompt", "please run the tests"]}
