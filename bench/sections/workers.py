"""from `intentd run` to the agent's first prompt, and the runner's memory"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench import servers
from bench.report import Report, interleaved, ratios
from intentd.home import Home
from intentd.runner.starting import is_running

FILES = 20_000
ROUNDS = 5
CROWDS = (3, 30)
PATIENCE_SECONDS = 300

# The least that speaks the Agent Client Protocol. It notes when it is prompted, and then waits.
AGENT = """
import json, sys, time
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "session/prompt":
        with open(sys.argv[1], "a") as prompts:
            print(time.time(), file=prompts)
        time.sleep(3600)
    result = {"protocolVersion": 1, "sessionId": "s"}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def _until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("bench: a worker or its runner did not do as expected.")
        time.sleep(0.02)


def _children(pid: int) -> list[int]:
    rows = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True).splitlines()
    return [int(child) for child, parent in map(str.split, rows) if int(parent) == pid]


def _megabytes(pid: int, measure: str) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(each.split()[1]) for each in lines if each.startswith(measure)) * 1024 / 1e6


class Site:
    """A repository, and a broker whose one client is `AGENT`."""

    def __init__(self, folder: Path, broker: servers.Broker, files: int) -> None:
        self.folder, self.broker, self.project = folder, broker, folder / "project"
        self.environment = servers.environment(broker.home)
        for number in range(files):
            file = self.project / f"package-{number // 100}" / f"module-{number}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(f"value_{line} = {number * line}\n" for line in range(100)))
        self.call("git", "init", "--quiet")
        self.call("git", "add", ".")
        identity = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com")
        self.call("git", *identity, "-c", "gc.auto=0", "commit", "--quiet", "--message", "Begin")
        self.call("git", "gc", "--quiet")

    def call(self, *command: str | Path) -> str:
        # Like the runner's git, in a session of its own: Linux shares busy cores out by session.
        return subprocess.check_output(
            command, cwd=self.project, env=self.environment, text=True, start_new_session=True
        )

    def prompts(self) -> list[float]:
        return [float(each) for each in (self.folder / "prompts").read_text().split()]

    def request(self) -> None:
        self.call(servers.PROGRAM, "run", "Work", "--with", "bare", "--as", "owner")

    def stop_workers(self) -> None:
        owner = self.broker.owner
        for worker in owner.workers(state="active").items:
            owner.stop_worker(worker.worker_id)

        def count(kind: str) -> int:
            return len(owner.replay(kind=kind, limit=1000).items)

        _until(lambda: count("worker_starting") == count("worker_exited"))

    def stop_runner(self) -> None:
        for pid in _children(self.broker.pid):
            os.kill(pid, signal.SIGTERM)
        _until(lambda: not (_children(self.broker.pid) or is_running(Home(self.broker.home))))

    def to_first_prompt(self, *, runner_is_up: bool) -> float:
        if not runner_is_up:
            self.stop_runner()
        elif not _children(self.broker.pid):
            self.to_first_prompt(runner_is_up=False)
        os.sync()
        before, began = len(self.prompts()), time.time()
        self.request()
        _until(lambda: len(self.prompts()) > before)
        self.stop_workers()
        return self.prompts()[-1] - began

    def stages(self) -> dict[str, list[float]]:
        """For every start, the seconds between the events that mark it."""
        marks = ("request_task", "worker_starting", "worktree_made", "worker_working")
        times = [
            [e.created_at.timestamp() for e in self.broker.owner.replay(kind=k).items]
            for k in marks
        ]
        labels = ("  until a runner takes it", "  making the worktree", "  starting the agent")
        return {
            label: [end - start for start, end in zip(*times[n : n + 2], strict=True)]
            for n, label in enumerate(labels)
        }

    def bare_worktree(self) -> float:
        os.sync()
        began = time.time()
        self.call("git", "worktree", "add", "--quiet", "--detach", self.folder / f"bare-{began}")
        return time.time() - began


@contextmanager
def site_with(folder: Path, files: int) -> Iterator[Site]:
    folder.mkdir()
    (folder / "prompts").touch()
    agent = json.dumps([sys.executable, "-I", "-S", "-c", AGENT, str(folder / "prompts")])
    config = f"[workers]\nmax = {max(CROWDS)}\n[workers.clients.bare]\nacp = {agent}\n"
    with servers.broker(folder / "home", f"[notifications]\ndesktop = false\n{config}") as broker:
        site = Site(folder, broker, files)
        yield site
        site.stop_workers()
        site.stop_runner()


def run(folder: Path, report: Report) -> None:
    with site_with(folder / "large", FILES) as site:
        warm, cold, bare = interleaved(
            ROUNDS,
            partial(site.to_first_prompt, runner_is_up=True),
            partial(site.to_first_prompt, runner_is_up=False),
            site.bare_worktree,
        )
        stages = site.stages()
    report.figure(f"git worktree add, {FILES:,} files", bare, "s")
    for label, ours in (("with the runner up", warm), ("with the runner to start", cold)):
        report.figure(label, ours, "s")
        report.figure("ratio", ratios(ours, bare), at_most=2)
    for label, seconds in stages.items():
        report.figure(label, seconds, "s")

    if sys.platform != "linux":
        return
    with site_with(folder / "small", 100) as site:
        for crowd in CROWDS:
            for _ in range(crowd - len(site.prompts())):
                site.request()
            _until(lambda: len(site.prompts()) == crowd)  # noqa: B023
            [runner] = _children(site.broker.pid)
            supervisors = sum(_megabytes(each, "Pss:") for each in _children(runner))
            report.figure(f"the runner, with {crowd} workers", [_megabytes(runner, "Rss:")], "MB")
            report.figure("their supervisors together (PSS)", [supervisors], "MB")
