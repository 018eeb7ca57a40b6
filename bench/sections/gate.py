"""a read-only 4 KB tool call, p50: through `intentd gate` beside a direct one"""

import json
import sqlite3
import subprocess
import textwrap
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from bench import servers
from bench.report import Report, Rounds, interleaved

ROUNDS = 7
CALLS_A_ROUND = 100
SERVER = Path(__file__).parents[2] / ".tools" / "bin" / "mcp-server-filesystem"
TOOL = "read_text_file"
TEXT = Path(textwrap.__file__).read_text()[:4096]


def ask(process: subprocess.Popen[str], method: str, **params: object) -> Any:
    assert process.stdin and process.stdout
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    print(json.dumps(request), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())["result"]


def shake_hands(process: subprocess.Popen[str]) -> None:
    about = {"name": "bench", "version": "1"}
    ask(process, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)


def _reader(process: subprocess.Popen[str], file: Path) -> Callable[[], None]:
    shake_hands(process)

    def read() -> None:
        result = ask(process, "tools/call", name=TOOL, arguments={"path": str(file)})
        if result["content"][0]["text"] != TEXT:
            raise RuntimeError(f"the call gave something else: {result}")

    return read


def _ms(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - began)


def _p50_ms(action: Callable[[], object]) -> float:
    return median(_ms(action) for _ in range(CALLS_A_ROUND))


def _p50s_in_turn(*actions: Callable[[], object]) -> list[float]:
    """No action follows itself, so each meets caches as cold as the others do."""
    turns = [[_ms(action) for action in actions] for _ in range(CALLS_A_ROUND)]
    return [median(times) for times in zip(*turns, strict=True)]


def _show(report: Report, gated: Rounds, direct: Rounds, commit: Rounds) -> None:
    report.figure("through the gate", gated, "ms")
    report.figure("direct", direct, "ms")
    report.figure("one commit", commit, "ms")
    beyond = [g - d - 2 * c for g, d, c in zip(gated, direct, commit, strict=True)]
    report.figure("slower, beyond two commits", beyond, "ms")


def run(folder: Path, report: Report) -> None:
    """A commit is one row of 4 KB in a bare SQLite database, synced as the broker's are."""
    if not SERVER.exists():
        raise SystemExit("bench: no MCP server; run `scripts/install-test-programs bench`.")
    file, command = folder / "page.txt", [str(SERVER), str(folder)]
    file.write_text(TEXT)
    env = servers.environment(folder / "home")
    env["PATH"] = f"{SERVER.parent}:{env['PATH']}"
    with (
        servers.broker(folder / "home") as broker,
        closing(sqlite3.connect(folder / "bare.db", isolation_level=None)) as db,
    ):
        db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON")
        db.execute("CREATE TABLE t (x)")
        broker.owner.add_provider(
            "files", command=command, env={"PATH": env["PATH"]}, folder=folder
        )
        broker.owner.pin_provider("files", {TOOL: "READ_ONLY"})
        with (
            servers.running(command, env) as server,
            servers.running([str(servers.PROGRAM), "gate", "files"], env) as gate,
        ):
            commit = partial(db.execute, "INSERT INTO t VALUES (?)", (TEXT,))
            sides = (_reader(gate, file), _reader(server, file), commit)
            in_runs = interleaved(ROUNDS, *(partial(_p50_ms, each) for each in sides))
            in_turn = zip(*(_p50s_in_turn(*sides) for _ in range(ROUNDS)), strict=True)
    _show(report, *in_runs)
    report.note("The same, with the three taking turns call by call:")
    _show(report, *in_turn)
