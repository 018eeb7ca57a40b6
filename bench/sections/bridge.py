"""the bridge's start, up to its list of tools, beside a bare Python; and its resident memory"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from uuid import uuid4

from bench import servers
from bench.report import Report, interleaved, ratios
from bench.sections.gate import ask, shake_hands

ROUNDS = 20
# A client that intentd does not know, and one whose windows it wakes.
CLIENTS = ("agent", "claude-code")


@contextmanager
def _started(client: str, env: dict[str, str]) -> Iterator[subprocess.Popen[str]]:
    command = [str(servers.PROGRAM), "mcp", "--client", client]
    with servers.running(command, env | {"CLAUDE_CODE_SESSION_ID": str(uuid4())}) as bridge:
        shake_hands(bridge)
        if not ask(bridge, "tools/list")["tools"]:
            raise RuntimeError("the bridge lists no tools")
        yield bridge


def _start_ms(client: str, env: dict[str, str], sizes_mb: list[float]) -> float:
    """It also adds to `sizes_mb` the bridge's size once it has joined and served two calls."""
    began = time.perf_counter()
    with _started(client, env) as bridge:
        took_ms = 1000 * (time.perf_counter() - began)
        for tool in ("status", "inbox"):
            if (result := ask(bridge, "tools/call", name=tool))["isError"]:
                raise RuntimeError(f"the call failed: {result}")
        kibibytes = subprocess.check_output(["ps", "-o", "rss=", "-p", str(bridge.pid)])
    sizes_mb.append(int(kibibytes) * 1024 / 1e6)
    return took_ms


def _bare_ms(env: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "pass"], env=env, check=True)
    return 1000 * (time.perf_counter() - began)


def run(folder: Path, report: Report) -> None:
    project = folder / "project"
    subprocess.run(["git", "init", "--quiet", project], check=True)
    env = servers.environment(folder / "home") | {"CLAUDE_PROJECT_DIR": str(project)}
    with servers.broker(folder / "home"):
        for client in CLIENTS:
            sizes_mb: list[float] = []
            ours, bare = interleaved(
                ROUNDS, partial(_start_ms, client, env, sizes_mb), partial(_bare_ms, env)
            )
            report.figure(f"intentd mcp --client {client}", ours, "ms")
            report.figure("python -c pass", bare, "ms")
            report.figure("ratio", ratios(ours, bare), at_most=15)
            report.figure("resident", sizes_mb, "MB", at_most=35)
