"""PostgreSQL beside SQLite: durable sends a second, and a wake from one broker to another"""

import json
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from bench import servers
from bench.load import Load
from bench.report import Report, interleaved, ratios
from bench.sections.wake import _p50_ms
from bench.wire import Http
from tests.support.postgres import Server, programs_folder

ROUNDS = 7
ROUND_SECONDS = 1.5
CLIENTS = 32


def run(folder: Path, report: Report) -> None:
    if programs_folder() is None:
        sys.exit("bench: no PostgreSQL; run `scripts/install-test-programs bench`.")
    folder.chmod(0o711)  # under root, the server runs as another user
    with ExitStack() as stack:
        server = stack.enter_context(Server(folder, durable=True))
        url = server.empty_database()
        [(version,)] = server.sql(url, "SHOW server_version")
        report.note(f"PostgreSQL {version.split()[0]} as installed, on the same disk and cores.")
        alone = stack.enter_context(servers.broker(folder / "alone"))
        first = stack.enter_context(servers.broker(folder / "first", database=url))
        readers = [each.join("worker") for each in (alone, first)]
        _sends(report, alone, first)
        second = stack.enter_context(servers.broker(folder / "second", database=url))
        _wakes(report, first, second, readers[1])
        _sends_on_two(report, first, second)


def _tokens(broker: servers.Broker, prefix: str) -> list[str]:
    return [broker.join(f"{prefix}-{number}") for number in range(CLIENTS)]


def _sends(report: Report, *brokers: servers.Broker) -> None:
    with ExitStack() as stack:
        clients = (
            [Http(each.port, token) for token in _tokens(each, "sender")] for each in brokers
        )
        loads = [stack.enter_context(closing(Load(each))) for each in clients]
        before = [each.events() for each in brokers]
        for count, share in ((1, None), (CLIENTS, 0.4)):
            sides = (partial(each.rate, count, ROUND_SECONDS) for each in loads)
            sqlite, postgres = interleaved(ROUNDS, *sides)
            who = f"{count} client{'s' * (count > 1)}"
            report.figure(f"{who}, SQLite", sqlite, "/s")
            report.figure(f"{who}, PostgreSQL", postgres, "/s")
            report.figure(f"{who}, ratio", ratios(postgres, sqlite), at_least=share)
        for broker, events, load in zip(brokers, before, loads, strict=True):
            load.require_stored(broker.events() - events)


def _wakes(report: Report, first: servers.Broker, second: servers.Broker, token: str) -> None:
    with (
        closing(Http(first.port, first.join("waker"))) as sender,
        closing(Http(second.port, token)) as far,
        closing(Http(first.port, token)) as near,
    ):

        def long_poll(reader: Http, reply: bytes) -> None:
            reader.get(f"/inbox/worker?wait=30&after={json.loads(reply)['event_id']}")

        sides = (partial(_p50_ms, sender, each, partial(long_poll, each)) for each in (far, near))
        across, within = interleaved(ROUNDS, *sides)
    report.figure("wake across brokers, p50", across, "ms")
    report.figure("  beside a wake on one", ratios(across, within), "x", at_most=3)


def _sends_on_two(report: Report, *brokers: servers.Broker) -> None:
    """They take turns at one log, so this shows its ceiling."""
    tokens = enumerate(_tokens(brokers[0], "spread"))
    with closing(Load([Http(brokers[at % 2].port, token) for at, token in tokens])) as load:
        before = brokers[0].events()
        [rates] = interleaved(ROUNDS, partial(load.rate, CLIENTS, ROUND_SECONDS))
        load.require_stored(brokers[0].events() - before)
    report.figure(f"{CLIENTS} clients on two brokers", rates, "/s")
