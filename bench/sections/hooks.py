"""lateness, admission and idle load with 100,000 pending hooks"""

import json
import os
import random
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from bench import servers
from bench.load import Load
from bench.report import Report, interleaved, ratios
from bench.wire import Http

PENDING = 100_000
FILLING_CLIENTS = 32
ROUNDS = 5
ADMISSIONS_A_ROUND = 100
FIRINGS_A_ROUND = 300
FIRING_SECONDS = 3
IDLE_ROUNDS = 3
IDLE_SECONDS = 5
DAY_SECONDS = 86_400


def _reminder(target: str, schedule: dict[str, object]) -> bytes:
    params = {"target": target, "subject": "Check the build"}
    body = {"kind": "remind", "params": params, "schedule": schedule}
    return json.dumps({"kind": "schedule_hook", "body": body}).encode()


def _far_reminder(target: str) -> bytes:
    return _reminder(target, {"after_seconds": random.uniform(1, 300) * DAY_SECONDS})


class _Filler(Http):
    def send_task(self, intent_id: bytes) -> None:
        self.post(b"/intents", _far_reminder("owner"))


def _fill(broker: servers.Broker) -> int:
    """They are a human's, since an agent's are capped."""
    clients = [_Filler(broker.port, str(broker.owner.token)) for _ in range(FILLING_CLIENTS)]
    with closing(Load(clients)) as load:
        load.send_while(FILLING_CLIENTS, lambda: load.confirmed <= PENDING - FILLING_CLIENTS)
    return load.confirmed


def _admission_ms(port: int, token: str) -> float:
    """An agent's, which passes the budget too. Each is cancelled, so that "none" stays none."""
    times = []
    with closing(Http(port, token)) as agent:
        for _ in range(ADMISSIONS_A_ROUND):
            intent = _far_reminder("worker")
            began = time.perf_counter()
            agent.post(b"/intents", intent)
            reply = agent.reply()
            times.append(1000 * (time.perf_counter() - began))
            cancel = {"kind": "cancel_hook", "hook_id": json.loads(reply)["hook_id"]}
            agent.post(b"/intents", json.dumps(cancel).encode())
            agent.reply()
    return median(times)


def _lateness_p99_ms(broker: servers.Broker, token: str, lead_seconds: float) -> float:
    """From the due time until a waiting reader holds the stored event."""
    start = datetime.now(UTC) + timedelta(seconds=lead_seconds)
    due, lateness, after = {}, [], broker.events()
    with closing(Http(broker.port, str(broker.owner.token))) as owner:
        for _ in range(FIRINGS_A_ROUND):
            moment = start + timedelta(seconds=random.uniform(0, FIRING_SECONDS))
            owner.post(b"/intents", _reminder("worker", {"at": moment.isoformat()}))
            due[json.loads(owner.reply())["hook_id"]] = moment
    with closing(Http(broker.port, token)) as reader:
        while due:
            reader.get(f"/inbox/worker?wait=30&after={after}")
            items, now = json.loads(reader.reply())["items"], datetime.now(UTC)
            if not items:
                raise RuntimeError(f"{len(due)} hooks never fired")
            lateness += [1000 * (now - due.pop(item["hook_id"])).total_seconds() for item in items]
            after = items[-1]["event_id"]
    if min(lateness) < 0:
        raise RuntimeError(f"a hook fired {-min(lateness):.1f} ms early")
    return quantiles(lateness, n=100, method="inclusive")[-1]


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _idle_percent(pid: int) -> float:
    used, began = _cpu_seconds(pid), time.perf_counter()
    time.sleep(IDLE_SECONDS)
    return 100 * (_cpu_seconds(pid) - used) / (time.perf_counter() - began)


def run(folder: Path, report: Report) -> None:
    with servers.broker(folder / "full") as full, servers.broker(folder / "empty") as empty:
        full_token, empty_token = full.join("worker"), empty.join("worker")
        pending = _fill(full)
        loaded, bare = interleaved(
            ROUNDS,
            partial(_admission_ms, full.port, full_token),
            partial(_admission_ms, empty.port, empty_token),
        )
        report.figure(f"admission p50, {pending:,} pending", loaded, "ms")
        report.figure("admission p50, none pending", bare, "ms")
        report.figure("admission, ratio", ratios(loaded, bare), at_most=2)
        # Time enough to admit a whole round before its first hook is due.
        lead_seconds = 2 + 3 * FIRINGS_A_ROUND * max(loaded) / 1000
        lateness = [_lateness_p99_ms(full, full_token, lead_seconds) for _ in range(ROUNDS)]
        report.figure(f"lateness p99 of {FIRINGS_A_ROUND} runs", lateness, "ms")
        report.figure("  beside an admission", ratios(lateness, loaded), "x", at_most=38)
        idle = [_idle_percent(full.pid) for _ in range(IDLE_ROUNDS)]
        report.figure("idle, share of a core", idle, "%", at_most=1)
