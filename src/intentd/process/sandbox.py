"""Running a command where it can read a project and touch nothing: bubblewrap, with limits."""

import asyncio
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from intentd.process.children import AsyncChild, Child
from intentd.process.syscall_filter import syscall_filter

MAX_PROCESSES = 256
MAX_THREADS = 2048
METER_SECONDS = 0.05

SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store"]
# The command gets none of the broker's environment.
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}


@dataclass(frozen=True)
class Finished:
    exit_code: int
    output: str
    timed_out: bool
    truncated: bool


class NoSandbox(Exception):
    """Nothing ran, for the reason that `unavailable` gives."""


@functools.cache
def unavailable() -> str | None:
    """Why there is no working sandbox. The first call tries one, which blocks for a moment."""
    if sys.platform != "linux":
        return "The sandbox needs Linux."
    for program, package in (("bwrap", "bubblewrap"), ("prlimit", "util-linux")):
        if not shutil.which(program):
            return f"The sandbox needs {program}: install {package}."
    if syscall_filter() is None:
        return f"The sandbox does not support {os.uname().machine} processors."
    failure = _rehearse(_mounts(Path("/usr"), [], [], overlay=False))
    return None if failure is None else f"bubblewrap does not work here: {failure}"


async def run(
    command: list[str],
    folder: Path,
    *,
    timeout_seconds: float,
    memory_bytes: int,
    max_output_bytes: int,
    hidden: Sequence[Path],
    readable: Sequence[Path],
) -> Finished:
    """`output` is stdout and stderr together; if `truncated`, its beginning and its end.

    `memory_bytes` is for all its processes and the files that they write, which live in memory.
    """
    if reason := await asyncio.to_thread(unavailable):
        raise NoSandbox(reason)
    folder = folder.resolve()
    # An overlay takes bubblewrap 0.11, Linux 5.11 and a folder with no mount below it.
    overlay = await asyncio.to_thread(_rehearse, _mounts(folder, hidden, readable, True)) is None
    mounts = _mounts(folder, hidden, readable, overlay)
    with tempfile.TemporaryFile() as status:
        with _bubblewrap(mounts, memory_bytes) as (options, filter_fd):
            started = Child(
                [options[0], "--info-fd", str(status.fileno()), *options[1:], *command],
                Path("/"),
                ENVIRONMENT,
                grace_seconds=0,
                pass_fds=(filter_fd, status.fileno()),
            )
        child = AsyncChild(started)
        scratch = ["/tmp", "/dev", *([str(folder)] if overlay else [])]
        reading = asyncio.create_task(_output(child, max_output_bytes))
        metering = asyncio.create_task(_excess(status.fileno(), scratch, memory_bytes))
        try:
            done, _ = await asyncio.wait(
                [reading, metering], timeout=timeout_seconds, return_when=asyncio.FIRST_COMPLETED
            )
            child.end()
            output, truncated = await reading
            if metering in done:
                output += f"\n[The sandbox stopped this command: {metering.result()}.]\n"
            return Finished(await child.exit_code(), output, not done, truncated)
        finally:
            reading.cancel()
            metering.cancel()
            child.close()
            await child.exit_code()


async def _output(child: AsyncChild, max_bytes: int) -> tuple[str, bool]:
    """Returns when the command has ended. A test run's verdict comes last, so the end is kept."""
    stream = await child.reader(child.stdout)
    gap = b"\n[...]\n"[:max_bytes]
    half = (max_bytes - len(gap)) // 2
    kept, truncated = bytearray(), False
    while data := await stream.read(65536):
        kept += data
        if len(kept) > max_bytes:
            kept[half : len(kept) - half] = gap
            truncated = True
            # Output that is only thrown away may not keep the broker busy.
            await asyncio.sleep(0.001)
    await child.exit_code()
    return kept.decode(errors="replace"), truncated


async def _excess(status_fd: int, scratch: list[str], memory_bytes: int) -> str:
    """Wait until a limit is passed. The kernel's limits are per process, and some exempt root."""
    while True:
        await asyncio.sleep(METER_SECONDS)
        # Before the sandbox stands and after it has gone, there is nothing to measure.
        with suppress(FileNotFoundError, ProcessLookupError, PermissionError, msgspec.DecodeError):
            first = msgspec.json.decode(os.pread(status_fd, 4096, 0))["child-pid"]
            processes, used_bytes = await asyncio.to_thread(_usage, first, scratch)
            if processes > MAX_PROCESSES:
                return f"it ran more than {MAX_PROCESSES} processes"
            if used_bytes > memory_bytes:
                return f"it used more than {memory_bytes:,} bytes of memory"


def _usage(first_process: int, scratch: list[str]) -> tuple[int, int]:
    root = f"/proc/{first_process}/root"
    if Path(root, "proc").samefile("/proc"):
        return 0, 0
    processes = list(Path(root, "proc").glob("[0-9]*"))
    used_bytes = 0
    for process in processes[:MAX_PROCESSES]:
        with suppress(OSError):
            # The proportional size counts once what forked workers share.
            share = (process / "smaps_rollup").read_text().partition("\nPss:")[2]
            used_bytes += 1024 * int(share.partition("kB")[0] or 0)
    for folder in scratch:
        space = os.statvfs(root + folder)
        used_bytes += (space.f_blocks - space.f_bfree) * space.f_frsize
    return len(processes), used_bytes


def _mounts(
    folder: Path, hidden: Sequence[Path], readable: Sequence[Path], overlay: bool
) -> list[str]:
    """Of two rules for a path the deeper wins, and at the same depth the one that hides."""
    named = [path.absolute() for path in (*map(Path, SYSTEM_FOLDERS), *readable) if path.exists()]
    rules = {Path("/proc"): ["--proc"], Path("/dev"): ["--dev"], Path("/tmp"): ["--tmpfs"]}
    shown = {path.resolve() for path in named} | {folder}
    rules |= {path: ["--ro-bind", str(path)] for path in shown}
    if overlay:
        rules[folder] = ["--overlay-src", str(folder), "--tmp-overlay"]
    for link in named:
        if not any(map(link.is_relative_to, shown | set(named) - {link})):
            rules[link] = ["--symlink", str(link.resolve())]
    sealed = [Path("/")]
    for path in {path.resolve() for path in (Path.home(), *hidden) if path.exists()}:
        if any(map(path.is_relative_to, shown)):
            rules[path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
            sealed.append(path)
    return [
        *(word for path in sorted(rules) for word in (*rules[path], str(path))),
        *(word for path in sealed for word in ("--remount-ro", str(path))),
        *("--chdir", str(folder)),
    ]


def isolation() -> list[str]:
    """How every sandbox's command begins."""
    return [
        shutil.which("bwrap") or "bwrap",
        *("--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
        *("--die-with-parent", "--new-session"),
    ]


@contextmanager
def _bubblewrap(mounts: list[str], memory_bytes: int) -> Iterator[tuple[list[str], int]]:
    """The words to put before a command, and the descriptor that they name."""
    with tempfile.TemporaryFile() as rules:
        os.pwrite(rules.fileno(), syscall_filter() or b"", 0)
        words = [
            *isolation(),
            *("--seccomp", str(rules.fileno())),
            *mounts,
            # Inside, so that the user's other threads do not count. The limit is on data, since
            # Node, Go and Java reserve far more addresses than they use.
            *("--", shutil.which("prlimit") or "prlimit", "--core=0", f"--nproc={MAX_THREADS}"),
            *(f"--data={memory_bytes}", f"--fsize={memory_bytes}", "--"),
        ]
        yield words, rules.fileno()


def _rehearse(mounts: list[str]) -> str | None:
    """What goes wrong in such a sandbox, if anything."""
    with _bubblewrap(mounts, 64 << 20) as (words, filter_fd):
        try:
            tried = subprocess.run(
                [*words, "sh", "-c", "true & wait $!"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=ENVIRONMENT,
                pass_fds=[filter_fd],
                timeout=20,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return type(error).__name__
    return tried.stderr.decode(errors="replace").strip() if tried.returncode else None
