"""How much of the disk intentd takes, for `intentd doctor`."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from intentd.agents.config.client_config import Finding
from intentd.client import Client, ClientError, Refusal
from intentd.home import Home
from intentd.runner.leftovers import keys_in
from intentd.text.phrases import size

_LARGE_BYTES = 10**9
_ADVICE = "`intentd prune --before 90d --dry-run` says what could go."


def check_sizes(home: Home) -> Iterator[Finding]:
    # Only the owner is told, so not an agent that runs the doctor, nor an invited person.
    with (
        suppress(ClientError, Refusal, OSError),
        Client.user(home=home.path, retry_seconds=0) as me,
    ):
        store = me.store_size()
        yield _finding("store", store.size_bytes, f"for {store.events:,} events", _ADVICE)
    if keys := keys_in(home):
        logs = f"for the logs of {len({key.rpartition('-')[0] for key in keys}):,} task(s)"
        yield _finding("workers", _disk_usage([home.workers_folder]), logs, _ADVICE)
    if worktrees := [it for key in keys if (it := home.worktrees_folder / key).exists()]:
        where = f"for {len(worktrees):,} in {home.worktrees_folder}"
        yield _finding("worktrees", _disk_usage(worktrees), where, _ADVICE)
    if (caches := home.worktrees_folder / "caches").exists():
        yield _finding("caches", _disk_usage([caches]), f"in {caches}", "You can delete them.")


def _finding(name: str, size_bytes: int, words: str, advice: str) -> Finding:
    detail = f"{size(size_bytes)} {words}"
    if size_bytes < _LARGE_BYTES:
        return Finding("ok", name, detail)
    return Finding("note", name, detail, advice)


def _disk_usage(folders: list[Path]) -> int:
    """`du` counts a file with many links once, as package managers make them."""
    said = subprocess.run(["du", "-skc", *folders], capture_output=True, check=False).stdout
    return 1024 * int(said.splitlines()[-1].split()[0])
