"""durable request_task sends a second, beside XADD with appendfsync always, and JetStream"""

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from bench import nats, servers
from bench.load import Load
from bench.report import Report, interleaved, ratios
from bench.wire import Http, Resp

ROUNDS = 9
ROUND_SECONDS = 1.5
MOST_CLIENTS = 32
SHARE_OF_REDIS = {1: 0.35, MOST_CLIENTS: 0.15}
SHARE_OF_NATS = {1: None, MOST_CLIENTS: 1}


def run(folder: Path, report: Report) -> None:
    with ExitStack() as stack:
        broker = stack.enter_context(servers.broker(folder / "home"))
        redis = stack.enter_context(servers.peer(folder / "peer"))
        jetstream = stack.enter_context(nats.server(folder / "nats"))
        broker.join("worker")
        tokens = [broker.join(f"sender-{number}") for number in range(MOST_CLIENTS)]
        events_before = broker.events()

        def load(clients: list) -> Load:
            return stack.enter_context(closing(Load(clients)))

        ours = load([Http(broker.port, token) for token in tokens])
        peers = [(redis.name, load([Resp(redis.port) for _ in tokens]), SHARE_OF_REDIS)]
        if jetstream:
            clients = [nats.Nats(jetstream.port) for _ in tokens]
            peers.append((jetstream.name, load(clients), SHARE_OF_NATS))
        else:
            report.note("No nats-server of version 2.10 or later is on the PATH.")
        loads = [ours, *(each for _, each, _ in peers)]
        for clients in SHARE_OF_REDIS:
            sides = (partial(each.rate, clients, ROUND_SECONDS) for each in loads)
            our_rates, *others = interleaved(ROUNDS, *sides)
            who = f"{clients} client{'s' * (clients > 1)}"
            report.figure(f"{who}, intentd", our_rates, "/s")
            for (name, _, shares), rates in zip(peers, others, strict=True):
                report.figure(f"{who}, {name}", rates, "/s")
                report.figure(f"{who}, ratio", ratios(our_rates, rates), at_least=shares[clients])

        with closing(Resp(redis.port)) as auditor:
            auditor.command(b"XLEN", b"worker")
            stored = [broker.events() - events_before, int(auditor.reply()[1:])]
        if jetstream:
            with closing(nats.Nats(jetstream.port)) as auditor:
                stored.append(auditor.stored())
        for load, count in zip(loads, stored, strict=True):
            load.require_stored(count)
        report.note(f"Every confirmed send is in its log: {', '.join(f'{n:,}' for n in stored)}.")
