"""Whatever goes wrong, the task gets a clear reason, no work is lost and no process is left."""

import ctypes
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

pytestmark = pytest.mark.programs

MNT_DETACH = 2


def gives_up(shop, task_id, **options):
    """What the person reads, once the task's last worker has ended."""
    shop.await_worker(task_id, state="ended")
    said = shop.intentd("task", "wait", task_id, code=1, **options)
    assert shop.owner.task(task_id).status == "open"
    return said


def test_a_start_that_cannot_work_names_its_cause_and_the_fix_works(shop):
    shop.set_up(workers='[workers.clients.gone]\nacp = ["no-such-agent"]')
    shop.intentd("run", "Do it", "--with", "gone")
    assert "`no-such-agent` is not on your PATH" in gives_up(shop, "t-1")
    shop.intentd("run", "Do it", "--with", "onee")
    assert "Did you mean `one`?" in gives_up(shop, "t-2")

    plain, empty = shop.root / "plain", shop.root / "empty"
    plain.mkdir()
    shop.intentd("run", "Do it", folder=plain)
    assert "outside any git repository" in gives_up(shop, "t-3")
    shop.git("init", "--quiet", empty)
    shop.intentd("run", "Do it", folder=empty)
    assert "has no commit yet" in gives_up(shop, "t-4")
    shop.intentd("run", "Do it", "--here", folder=empty)
    assert "has no commit yet" in gives_up(shop, "t-5")
    assert not list(shop.home.worktrees_folder.glob("*"))

    shop.git("commit", "--quiet", "--allow-empty", "--message", "Begin", folder=empty)
    shop.intentd("task", "reassign", "t-1", "--to", "new:one")
    shop.intentd("task", "reassign", "t-3", "--to", "new:one")
    shop.intentd("task", "reassign", "t-4", "--to", "new:one", folder=empty)
    for task_id in ("t-1", "t-3", "t-4"):
        assert shop.await_worker(task_id, waits_for="review").files == (f"{task_id}.txt",)


MISBEHAVES = """
import sys

def turn(agent):
    kind = agent.task.title
    with open(f"{kind}.txt", "a") as file:
        file.write("kept\\n")
    agent.leave_daemon()
    while kind == "floods":
        sys.stdout.write('{"jsonrpc": "2.0", "method": "noise"}\\n' * 1000)
    while kind == "rambles":
        sys.stdout.write("x" * 1_000_000)
    while kind == "complains":
        sys.stderr.write("x" * 1_000_000)
    while kind == "babbles":
        os.write(1, b"\\x1b[2J\\xff\\x00 not JSON\\n[1]\\n")
    if kind == "exits":
        sys.exit("Out of cheese.")
    agent.hang()
"""
REASONS = {
    "floods": "one flooded the runner with output",
    "rambles": "one sent a line of over 32 MB",
    "complains": "one flooded the runner with output",
    "babbles": "one sent what is not its protocol",
    "exits": "one exited with the code 1.\n  │ Out of cheese.",
}


def test_an_agent_that_floods_or_speaks_junk_is_ended_and_its_work_is_kept(shop):
    shop.set_up(MISBEHAVES, "max = 5", clients=("one",))
    tasks = {kind: shop.run(kind) for kind in REASONS}
    for kind, task_id in tasks.items():
        said = gives_up(shop, task_id)
        assert REASONS[kind] in said
        assert "\x1b" not in said
        assert len(said.splitlines()) < 10
        assert "Its work is kept in" in said
        snapshot = shop.owner.worker(task_id).snapshot
        assert shop.git("show", f"{snapshot}:{kind}.txt").split() == ["kept"] * 3
    assert not shop.processes("INTENTD_WORKER")


def test_an_agent_that_hangs_is_ended(shop):
    script = """
        def turn(agent):
            agent.write("half.txt", "kept")
            agent.hang()
    """
    shop.set_up(script, 'quiet_seconds = 2\n[workers.clients.mute]\nacp = ["sleep", "1000"]')
    hangs, mute = shop.run("Do it", "--with", "one"), shop.run("Do it", "--with", "mute")
    assert "one sent nothing for 2 seconds" in gives_up(shop, hangs)
    assert "mute sent nothing for 2 seconds" in gives_up(shop, mute)
    worker = shop.owner.worker(hangs)
    assert (worker.outcome, worker.files) == ("stalled", ("half.txt",))
    assert not shop.processes("INTENTD_WORKER")


def test_what_a_worker_left_running_ends_even_if_its_supervisor_and_runner_are_killed(shop):
    script = """
        def turn(agent):
            agent.write(f"{agent.task_id}.txt", "kept")
            if agent.is_first():
                agent.leave_daemon()
                agent.note(os.getppid())
                agent.hang()
            agent.submit()
    """
    shop.set_up(script)
    for number in (1, 2):
        task_id = shop.run()
        [supervisor] = shop.until(lambda: shop.notes()[number - 1 :])[0]  # noqa: B023
        victims = [supervisor, *(shop.runners() if number == 2 else ())]
        for pid in victims:
            os.kill(pid, signal.SIGSTOP)  # stopped first, so that none can tidy up after another
        for pid in victims:
            shop.kill(pid)
        assert shop.await_worker(task_id, waits_for="review").files == (f"{task_id}.txt",)
        shop.await_no_agents()


@contextmanager
def small_disk(folder, megabytes):
    """The mount is private to the tests' own namespace."""
    libc = ctypes.CDLL(None, use_errno=True)
    folder.mkdir(parents=True, exist_ok=True)
    if libc.mount(b"tmpfs", bytes(folder), b"tmpfs", 0, f"size={megabytes}m".encode()):
        pytest.skip(f"a small disk cannot be mounted: {os.strerror(ctypes.get_errno())}")
    try:
        yield folder
    finally:
        libc.umount2(bytes(folder), MNT_DETACH)


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(64 << 20))
    return disk / "filler"


def test_a_disk_too_full_for_a_worktree_is_named(shop):
    shop.set_up()
    shop.commit({"large.txt": "x" * 2_000_000})
    with small_disk(shop.home.worktrees_folder, 3) as disk:
        (disk / "filler").write_bytes(bytes(2_000_000))
        shop.intentd("run", "Do it")
        assert "the disk is full" in gives_up(shop, "t-1")
        assert [each.name for each in disk.iterdir()] == ["filler"]
        assert len(shop.git("worktree", "list").splitlines()) == 1
        (disk / "filler").unlink()
        shop.intentd("task", "reassign", "t-1", "--to", "new:any")
        shop.await_worker("t-1", waits_for="review")


def test_work_that_a_full_repository_cannot_take_stays_in_its_worktree(shop):
    script = """
        def turn(agent):
            agent.write("work.txt", "kept")
            agent.note("written")
            agent.hang()
    """
    shop.set_up(script)
    with small_disk(shop.root / "small", 2) as disk:
        shop.git("clone", "--quiet", shop.project, disk / "clone")
        task_id = shop.run(folder=disk / "clone")
        shop.until(shop.notes)
        filler = fill(disk)
        shop.intentd("worker", "stop", task_id)
        shop.until(lambda: shop.events("worker_exited"))
        assert "the disk is full" in shop.intentd("task", "show", task_id)
        assert "the disk is full" in shop.intentd("inbox")
        assert not shop.processes("INTENTD_WORKER")
        filler.unlink()
        shop.script("def turn(agent): agent.submit()")
        shop.intentd("task", "reassign", task_id, "--to", "new:any", folder=disk / "clone")
        worker = shop.await_worker(task_id, waits_for="review")
        assert worker.files == ("work.txt",)
        assert Path(worker.folder, "work.txt").read_text() == "kept"


def test_work_goes_on_once_the_brokers_own_disk_has_room_again(shop):
    script = """
        def turn(agent):
            if agent.is_resumed:
                return agent.submit()
            agent.write("work.txt", "kept")
            agent.note("written")
            while not (ROOT / "full").exists():
                time.sleep(0.05)
    """
    with small_disk(shop.home.path, 16) as disk:
        shop.set_up(script + "            os._exit(1)")
        task_id = shop.run()
        shop.until(shop.notes)
        filler = fill(disk)
        (shop.root / "full").touch()
        shop.await_no_agents()
        assert "full" in shop.intentd("run", "Another", code=1)
        filler.unlink()
        assert shop.await_worker(task_id, waits_for="review").files == ("work.txt",)
        shop.intentd("stop")
        del shop.owner
