"""durable request_task sends a second, beside intentd's latest release"""

import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from bench import servers
from bench.load import Load
from bench.report import Report, interleaved, ratios
from bench.wire import Http

RELEASED = Path(__file__).resolve().parents[2] / ".tools/release/.venv/bin/intentd"
ROUNDS = 21
ROUND_SECONDS = 0.75
CLIENTS = 32
LEAST_SHARE = 0.85


def run(folder: Path, report: Report) -> None:
    if not RELEASED.exists():
        sys.exit("bench: no copy of the release; run `scripts/install-test-programs bench`.")
    with ExitStack() as stack:
        brokers, loads = [], []
        for name, program in (("ours", servers.PROGRAM), ("released", RELEASED)):
            brokers.append(
                broker := stack.enter_context(servers.broker(folder / name, program=program))
            )
            broker.join("worker")
            clients = [Http(broker.port, broker.join(f"sender-{n}")) for n in range(CLIENTS)]
            loads.append(stack.enter_context(closing(Load(clients))))
        before = [each.events() for each in brokers]
        for count in (1, CLIENTS):
            sides = (partial(each.rate, count, ROUND_SECONDS) for each in loads)
            ours, released = interleaved(ROUNDS, *sides)
            who = f"{count} client{'s' * (count > 1)}"
            report.figure(f"{who}, this checkout", ours, "/s")
            report.figure(f"{who}, the release", released, "/s")
            report.figure(f"{who}, ratio", ratios(ours, released), at_least=LEAST_SHARE)
        for broker, events, load in zip(brokers, before, loads, strict=True):
            load.require_stored(broker.events() - events)
