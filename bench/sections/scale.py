"""reads, the digest, acks, starting, verify and export, at 1,000,000 events against 10,000"""

import json
import random
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from bench import history, servers
from bench.history import History
from bench.report import Report, interleaved, ratios
from bench.wire import Http
from intentd.protocol.rules import Rule

SIZES = (10_000, 1_000_000)
ROUNDS = 5
READS_A_ROUND = 60
MOST_GROWTH = 1.5
TASKS_A_NIGHT = 40
LOOK_SECONDS = 0.1
# The smallest size at which a whole pass is past its start-up, and its caches are full.
AUDITED_SIZE = 100_000

# Places are random, so that no one page stays cached.
READS: dict[str, Callable[[int], str]] = {
    "task view": lambda cycle: f"/tasks/t-{2 * cycle}",
    "inbox of 20": lambda cycle: (
        f"/inbox/worker?limit=20&after={cycle * history.EVENTS_A_CYCLE // 2}"
    ),
    "rare word": lambda cycle: f"/search?q={history.rare_word(cycle)}",
    "tasks": lambda _: "/tasks?limit=20&order=newest",
    "open tasks": lambda _: "/tasks?limit=20&status=active",
    "a worker's tasks": lambda _: "/tasks?limit=20&assignee=worker",
    "approvals": lambda _: "/approvals?limit=20&order=newest",
    "pending approvals": lambda _: "/approvals?limit=20&status=pending",
    "hooks": lambda _: "/hooks?limit=20&status=active",
    "the log": lambda _: "/events/replay?limit=20&order=newest",
    "status": lambda _: "/status",
    "digest of it all": lambda _: "/digest",
}


def _timed_ms(connection: Http, send: Callable[[], None]) -> float:
    began = time.perf_counter()
    send()
    connection.reply()
    return 1000 * (time.perf_counter() - began)


def _read_ms(reader: Http, path: Callable[[int], str], filled: History) -> float:
    return _timed_ms(reader, partial(reader.get, path(random.randint(1, filled.cycles))))


def _ack_ms(worker: Http, places: count) -> float:
    body = b'{"event_id":%d}' % next(places)
    return _timed_ms(worker, partial(worker.post, b"/inbox/worker/ack", body))


def _work_a_night(broker: servers.Broker, worker: Http) -> None:
    """Each task has four prompts that a rule decides, one that it does not, and five turns."""

    def send(kind: str, body: dict[str, object], **about: str) -> dict[str, str]:
        worker.post(b"/intents", json.dumps({"kind": kind, "body": body, **about}).encode())
        return json.loads(worker.reply())

    broker.owner.add_rule(Rule(effect="allow", command="make"), everywhere=True)
    for _ in range(TASKS_A_NIGHT):
        task_id = str(broker.owner.request_task("Mend it", to="worker").task_id)
        send("accept_task", {}, task_id=task_id)
        for line in [*["make test"] * 4, "npm test"]:
            send("report_usage", {"input_tokens": 5000, "cost_usd": 0.02})
            prompt = {"title": line, "tool": "Bash", "input": {"command": line}}
            asked = send("request_permission", prompt)
        for each in (asked, send("submit_result", {}, task_id=task_id)):
            broker.owner.respond_approval(each["approval_id"], "approved")


def _compare(report: Report, name: str, sides: list[Callable[[], float]]) -> None:
    # The brokers take turns at every request, so that a burst of noise hits both.
    rounds = [interleaved(READS_A_ROUND, *sides) for _ in range(ROUNDS)]
    small, large = ([median(times) for times in side] for side in zip(*rounds, strict=True))
    label = f"{name}, {median(small):.2f} to {median(large):.2f} ms"
    report.figure(label, ratios(large, small), "x", at_most=MOST_GROWTH)


def _start_seconds(home: Path) -> float:
    began = time.perf_counter()
    with servers.broker(home) as broker:
        broker.owner.me()
        return time.perf_counter() - began


def _bare_python_seconds() -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "pass"], env={}, check=True)
    return time.perf_counter() - began


def _whole_pass(home: Path, *arguments: str | Path) -> tuple[float, float]:
    """Its seconds, and its most memory in MB. The kernel's own peak would include this process."""
    began, most_kibibytes = time.perf_counter(), 0
    command, env = [servers.PROGRAM, *arguments], servers.environment(home)
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            seen = subprocess.run(["ps", "-o", "rss=", "-p", str(process.pid)], capture_output=True)
            most_kibibytes = max(most_kibibytes, int(seen.stdout or 0))
            time.sleep(LOOK_SECONDS)
    if process.returncode:
        raise RuntimeError(f"{arguments[0]} failed")
    return time.perf_counter() - began, most_kibibytes * 1024 / 1e6


def run(folder: Path, report: Report) -> None:
    homes = {size: folder / str(size) for size in (*SIZES, AUDITED_SIZE)}
    filled = {size: history.fill(home, size) for size, home in homes.items()}

    sides = (partial(_start_seconds, homes[size]) for size in SIZES)
    bare, *starts = interleaved(ROUNDS, _bare_python_seconds, *sides)
    for size, seconds in zip(SIZES, starts, strict=True):
        report.figure(f"start to first answer, {size:,}", seconds, "s")
        report.figure("  beside python -c pass", ratios(seconds, bare), "x", at_most=45)

    with ExitStack() as stack:
        brokers = [stack.enter_context(servers.broker(homes[size])) for size in SIZES]
        report.note(
            f"The logs have {' and '.join(f'{each.events():,}' for each in brokers)} events."
        )

        def connect(broker: servers.Broker, token: str) -> Http:
            return stack.enter_context(closing(Http(broker.port, token)))

        owners = [connect(broker, broker.owner.token) for broker in brokers]
        for name, path in READS.items():
            readers = zip(owners, SIZES, strict=True)
            _compare(
                report, name, [partial(_read_ms, r, path, filled[size]) for r, size in readers]
            )
        tokens = (filled[size].worker_token for size in SIZES)
        workers = list(map(connect, brokers, tokens))
        _compare(report, "ack", [partial(_ack_ms, worker, count(3)) for worker in workers])
        night = f"/digest?since={datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        for broker, worker in zip(brokers, workers, strict=True):
            _work_a_night(broker, worker)
        sides = [partial(_timed_ms, owner, partial(owner.get, night)) for owner in owners]
        _compare(report, "digest of a night", sides)

    growth = SIZES[-1] / AUDITED_SIZE
    for command in ("verify", "export"):
        small, large = (
            _whole_pass(homes[size], command, *([folder / f"{size}.jsonl"] * (command == "export")))
            for size in (AUDITED_SIZE, SIZES[-1])
        )
        report.note(
            f"{command}, once each: {small[0]:.1f} s and {small[1]:.0f} MB at {AUDITED_SIZE:,}; "
            f"{large[0]:.1f} s and {large[1]:.0f} MB at {SIZES[-1]:,}."
        )
        report.figure(
            f"{command}, time for each event",
            [large[0] / small[0] / growth],
            "x",
            at_most=MOST_GROWTH,
        )
        report.figure(f"{command}, peak memory", [large[1] / small[1]], "x", at_most=MOST_GROWTH)
