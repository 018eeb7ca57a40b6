"""What a test must have before it starts an outside program. Lacking it skips, or fails in CI."""

import os
import shutil
import socket
from pathlib import Path
from typing import NoReturn

import pytest

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
EMPTIED_ENVIRONMENT = {"PATH", "LANG", "TERM", "CI", "HOME", "TMPDIR", "XDG_RUNTIME_DIR"}

# Only the pinned copies will do: the user's own are other versions, and may be signed in.
PINNED_PROGRAMS = {"claude", "codex", "gemini", "opencode", "opencode2"}


def require_isolation() -> None:
    """Go on only under scripts/isolated.py, with its namespaces."""
    how = "run `make test-all`, or `.venv/bin/python scripts/isolated.py .venv/bin/pytest ...`"
    if interfaces := _interfaces_beyond_loopback():
        _unavailable(f"the network is not isolated ({', '.join(interfaces)}): {how}")
    if inherited := sorted(_variables_at_start() - EMPTIED_ENVIRONMENT):
        _unavailable(f"the environment was not emptied ({', '.join(inherited[:3])}): {how}")


def require_program(name: str) -> Path:
    """Where the program is."""
    found = shutil.which(name, path=TOOLS / "bin" if name in PINNED_PROGRAMS else None)
    if found is None:
        _unavailable(f"{name} is not installed: run scripts/install-test-programs")
    return Path(found)


def _interfaces_beyond_loopback() -> list[str]:
    # With a tunnel module loaded, the kernel puts an unconnected device in every namespace.
    placeholders = {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0"}
    placeholders |= {"ip6tnl0", "ip6gre0"}
    return sorted({name for _, name in socket.if_nameindex()} - placeholders - {"lo"})


def _variables_at_start() -> set[str]:
    # Not os.environ, to which pytest and fixtures add their own.
    # A worker of pytest-xdist starts with those additions, so its parent is the one to ask.
    process = os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else "self"
    entries = Path(f"/proc/{process}/environ").read_bytes().split(b"\0")
    return {os.fsdecode(entry.partition(b"=")[0]) for entry in entries if entry}


def _unavailable(reason: str) -> NoReturn:
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
