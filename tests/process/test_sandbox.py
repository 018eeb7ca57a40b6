"""Every file and listener here is the test's own."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from intentd.process import sandbox
from tests.support.programs import program

pytestmark = [pytest.mark.anyio, pytest.mark.programs]

PYTHON = [Path(sys.prefix), Path(sys.base_prefix)]
MEGABYTE = 1 << 20


@pytest.fixture
def project(tmp_path):
    program("bwrap")
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "notes").write_text("original\n")
    return tmp_path / "project"


@pytest.fixture(params=["overlay", "read-only"])
def either_bubblewrap(request, project, tmp_path, monkeypatch):
    """The installed one, and the same behind a wrapper that lacks overlays as older ones do."""
    if request.param == "read-only":
        wrapper = tmp_path / "bin" / "bwrap"
        wrapper.parent.mkdir()
        refusal = 'case "$*" in *--tmp-overlay*) echo "Unknown option" >&2; exit 1;; esac'
        wrapper.write_text(f'#!/bin/sh\n{refusal}\nexec {shutil.which("bwrap")} "$@"\n')
        wrapper.chmod(0o755)
        monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)
    return request.param


async def run(command, project, **changes):
    limits = {"timeout_seconds": 60, "memory_bytes": 200 * MEGABYTE, "max_output_bytes": 10_000}
    command = ["sh", "-c", command] if isinstance(command, str) else command
    return await sandbox.run(
        command, project, **limits | {"hidden": [], "readable": PYTHON} | changes
    )


def python(code):
    # Without -S, Python 3.15 remarks on our editable install, which the sandbox hides.
    return [sys.executable, "-S", "-c", code]


@pytest.fixture
def marker():
    """A time for `sleep` by which to find it, and which no other test run has."""
    return f"600.{uuid.uuid4().int % 10**12:012}"


def running(marker):
    found = []
    for line in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [line] if line.read_bytes().startswith(b"sleep\0" + marker.encode()) else []
    return found


async def test_a_command_reads_the_project_and_reports(project, either_bubblewrap):
    finished = await run("cat notes; echo 警告 >/dev/stderr; exit 3", project)
    assert finished == sandbox.Finished(3, "original\n警告\n", False, False)


async def test_no_write_reaches_the_real_files(project, tmp_path, either_bubblewrap):
    shared = tmp_path / "shared"
    shared.mkdir()
    (project / "link").symlink_to(shared)
    before = sorted(tmp_path.rglob("*"))
    script = f"echo x >notes; touch new ../beside link/through {shared}/in; rm link; echo tried"
    assert (await run(script, project, readable=[shared])).output.endswith("tried\n")
    assert sorted(tmp_path.rglob("*")) == before
    assert (project / "notes").read_text() == "original\n"


async def test_scratch_space_lasts_for_one_run(project, either_bubblewrap):
    assert (await run("echo kept >/tmp/note; cat /tmp/note", project)).output == "kept\n"
    assert (await run("test -e /tmp/note", project)).exit_code == 1


async def test_an_overlay_lets_a_build_write_in_its_project(project):
    if "--tmp-overlay" not in subprocess.getoutput("bwrap --help"):
        pytest.skip("this bubblewrap has no overlays")
    assert (await run("echo built >notes; cat notes", project)).output == "built\n"


@pytest.mark.parametrize("kind", ["loopback", "socket file", "abstract"])
async def test_a_listener_outside_cannot_be_reached(project, monkeypatch, either_bubblewrap, kind):
    family, address = {
        "loopback": (socket.AF_INET, ("127.0.0.1", 0)),
        "socket file": (socket.AF_UNIX, "listener"),
        "abstract": (socket.AF_UNIX, f"\0{uuid.uuid4()}"),
    }[kind]
    monkeypatch.chdir(project)
    with socket.create_server(address, family=family) as listener:
        listener.setblocking(False)
        command = python(
            f"import socket; socket.socket({family}).connect({listener.getsockname()!r})"
        )
        finished = await run(command, project)
        assert "ConnectionRefusedError" in finished.output or "PermissionError" in finished.output
        with pytest.raises(BlockingIOError):
            listener.accept()
        subprocess.run(command, check=True)
        listener.accept()[0].close()


async def test_a_command_may_talk_to_itself(project):
    code = """
import asyncio, socket
own = socket.create_server(("127.0.0.1", 0))
socket.create_connection(own.getsockname())
asyncio.run(asyncio.sleep(0))
"""
    assert await run(python(code), project) == sandbox.Finished(0, "", False, False)


async def test_homes_are_invisible_even_inside_what_is_shown(
    project, tmp_path, monkeypatch, either_bubblewrap
):
    home = tmp_path / "user"
    for path in (
        home / "key",
        home / "tools" / "tool",
        project / "broker" / "key",
        project / "env",
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("shown\n" if path.name == "tool" else "private\n")
    monkeypatch.setenv("HOME", str(home))
    finished = await run(
        f"cat {home}/key broker/key env {home}/tools/tool notes 2>/dev/null",
        project,
        hidden=[project / "broker", project / "env", tmp_path / "absent"],
        readable=[tmp_path, home / "tools", project / "broker"],
    )
    assert finished.output == "shown\noriginal\n"


async def test_a_project_and_a_readable_folder_behind_links(project, tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "tool").write_text("shown\n")
    (tmp_path / "current").symlink_to("tools")
    (tmp_path / "work").symlink_to("project")
    script = f"cat notes {tmp_path}/current/tool"
    finished = await run(script, tmp_path / "work", readable=[tmp_path / "current"])
    assert finished.output == "original\nshown\n"


async def test_nothing_of_the_environment_goes_in(project):
    lines = (await run(["env"], project)).output.splitlines()
    assert dict(line.split("=") for line in lines) == sandbox.ENVIRONMENT | {"PWD": str(project)}


async def test_a_missing_program_is_named(project):
    finished = await run(["no-such-runner"], project)
    assert finished.exit_code == 127
    assert "no-such-runner" in finished.output


async def test_the_time_limit_ends_every_process(project, marker):
    finished = await run(
        f"trap '' TERM; setsid sleep {marker} & echo up; wait", project, timeout_seconds=2
    )
    assert (finished.timed_out, finished.output) == (True, "up\n")
    assert finished.exit_code != 0
    assert running(marker) == []


async def test_cancelling_ends_every_process(project, marker):
    task = asyncio.create_task(run(f"setsid sleep {marker} & wait", project))
    while not running(marker):
        assert not (await asyncio.wait([task], timeout=0.01))[0]
    task.cancel()
    await asyncio.wait([task])
    assert running(marker) == []


async def test_long_output_keeps_its_beginning_and_its_end(project):
    finished = await run("seq 1000000; echo 1 failed", project, max_output_bytes=100)
    assert (finished.exit_code, finished.truncated) == (0, True)
    assert len(finished.output) <= 100
    assert finished.output.startswith("1\n2\n")
    assert finished.output.endswith("1000000\n1 failed\n")


async def test_one_process_cannot_pass_the_memory_limit(project):
    assert (await run(python(f"b'x' * {100 * MEGABYTE}"), project)).exit_code == 0
    assert "MemoryError" in (await run(python(f"b'x' * {300 * MEGABYTE}"), project)).output


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (
            python("import os, signal; os.fork(); held = b'x' * (120 << 20); signal.pause()"),
            "bytes of memory",
        ),
        ("for f in /tmp/a /dev/shm/b; do head -c 120M /dev/zero >$f; done; sleep 99", "of memory"),
        ("for n in $(seq 300); do sleep 99 & done; wait", "256 processes"),
    ],
    ids=["memory", "files", "processes"],
)
async def test_limits_hold_for_all_its_processes_together(project, command, cause):
    finished = await run(command, project)
    assert (finished.timed_out, finished.exit_code != 0) == (False, True)
    assert cause in finished.output


@pytest.mark.parametrize(
    ("wrapper", "reason"),
    [(None, "install bubblewrap"), ("echo No namespaces >&2; exit 1", "No n")],
)
async def test_without_a_working_sandbox_nothing_runs(
    project, tmp_path, monkeypatch, request, wrapper, reason
):
    (tmp_path / "prlimit").symlink_to(program("prlimit"))
    if wrapper:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{wrapper}\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    sandbox.unavailable.cache_clear()
    request.addfinalizer(sandbox.unavailable.cache_clear)
    assert reason in sandbox.unavailable()
    with pytest.raises(sandbox.NoSandbox, match=reason):
        await run(["/bin/true"], project)
