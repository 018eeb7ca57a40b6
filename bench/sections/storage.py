"""disk for a gated read of 40 KB, and a redaction's time at ten times the size"""

import sysconfig
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median

from bench import history, servers
from bench.report import Report, interleaved, ratios
from bench.sections.gate import SERVER, TOOL, ask, shake_hands
from intentd.store.engines import connect
from tests.support.postgres import Server, programs_folder

READ_BYTES = 40_000
READS = 90
READS_BETWEEN_PAUSES = 5
MOST_KB_A_READ = 20
# Events, and messages of 40 KB among them.
SIZES = ((20_000, 200), (200_000, 2000))
ROUNDS = 5
REDACTIONS_A_ROUND = 6
MOST_GROWTH = 1.5


def sources() -> Iterator[str]:
    """Python's own library, in pieces of 40 KB that do not overlap."""
    library = Path(sysconfig.get_path("stdlib"))
    for file in sorted(library.rglob("*.py")):
        if not {"site-packages", "test", "pydoc_data"} & set(file.relative_to(library).parts):
            data = file.read_bytes()
            for start in range(0, len(data) - READ_BYTES, READ_BYTES):
                yield data[start : start + READ_BYTES].decode(errors="ignore")


def _store_bytes(broker: servers.Broker, database: str) -> int:
    """With the index brought up to date, and without the WAL, whose size is bounded."""
    broker.owner.search("anything")
    with closing(connect(database or broker.home / "intentd.db")) as db:
        if not database:
            return int(db.value("PRAGMA page_count") * db.value("PRAGMA page_size"))
        # New terms wait in a list of bounded size, which is used again and again.
        db.rows("SELECT gin_clean_pending_list('search_index_1')")
        return int(db.value("SELECT pg_database_size(current_database())"))


def kb_a_read(folder: Path, database: str = "") -> float:
    """Each read is of another text, through `intentd gate` and the real filesystem server."""
    if not SERVER.exists():
        raise SystemExit("bench: no MCP server; run `scripts/install-test-programs bench`.")
    folder.mkdir()
    file, env = folder / "source.py", servers.environment(folder / "home")
    env["PATH"] = f"{SERVER.parent}:{env['PATH']}"
    with servers.broker(folder / "home", database=database) as broker:
        command = [str(SERVER), str(folder)]
        broker.owner.add_provider(
            "files", command=command, env={"PATH": env["PATH"]}, folder=folder
        )
        broker.owner.pin_provider("files", {TOOL: "READ_ONLY"})
        with servers.running([str(servers.PROGRAM), "gate", "files"], env) as gate:
            shake_hands(gate)
            before, whole = _store_bytes(broker, database), 0
            for number, text in enumerate(islice(sources(), READS), 1):
                file.write_text(text)
                result = ask(gate, "tools/call", name=TOOL, arguments={"path": str(file)})
                whole += result["content"][0]["text"] == text
                if number % READS_BETWEEN_PAUSES == 0:
                    _store_bytes(broker, database)
            if whole < 0.9 * READS:  # the firewall may hold or mask a few
                raise RuntimeError(f"only {whole} of {READS} reads came back whole")
            return (_store_bytes(broker, database) - before) / READS / 1000


def _leaks(broker: servers.Broker, large: int) -> dict[str, list[int]]:
    """Events to redact, from all over a history of `large` long messages."""
    wanted = (ROUNDS + 1) * REDACTIONS_A_ROUND
    texts, numbers = cycle(sources()), count()
    found: dict[str, list[int]] = {"four bytes": [], "40 KB": []}

    def send(text: str) -> int:
        return broker.owner.send_message(text, to="worker").event_id

    for leak in islice(sources(), wanted):
        found["four bytes"].append(send(f"{next(numbers):04}"))
        found["40 KB"].append(send(leak))
        for text in islice(texts, large // wanted):
            send(text)
        broker.owner.search("anything")
    return found


def _redaction_ms(broker: servers.Broker, leaks: list[int]) -> float:
    times = []
    for _ in range(REDACTIONS_A_ROUND):
        began = time.perf_counter()
        broker.owner.redact(leaks.pop())
        times.append(1000 * (time.perf_counter() - began))
    return median(times)


def run(folder: Path, report: Report) -> None:
    report.figure("disk for each read", [kb_a_read(folder / "reads")], "KB", at_most=MOST_KB_A_READ)
    if programs_folder():
        folder.chmod(0o711)  # under root, the server runs as another user
        with Server(folder) as server:
            on_postgres = kb_a_read(folder / "shared", server.empty_database())
        report.figure("the same on PostgreSQL", [on_postgres], "KB", at_most=MOST_KB_A_READ)
    with ExitStack() as stack:
        sides, megabytes = [], []
        for events, large in SIZES:
            history.fill(folder / str(events), events)
            broker = stack.enter_context(servers.broker(folder / str(events)))
            sides.append((broker, _leaks(broker, large)))
            megabytes.append(f"{_store_bytes(broker, '') / 1e6:.0f}")
        report.note(f"The stores have {' and '.join(megabytes)} MB.")
        for name in sides[0][1]:
            small, large_ms = interleaved(
                ROUNDS, *(partial(_redaction_ms, broker, leaks[name]) for broker, leaks in sides)
            )
            label = f"redact {name}, {median(small):.0f} to {median(large_ms):.0f} ms"
            report.figure(label, ratios(large_ms, small), "x", at_most=MOST_GROWTH)
