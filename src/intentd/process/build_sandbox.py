"""Running a project's set-up or checks where they can write one checkout, and see no credentials.

The command's HOME is the project's cache. Unless it `keeps_cache`, what it writes there lasts only
as long as the scratch folder.
"""

import functools
import os
import selectors
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from intentd.process import sandbox, seatbelt, toolchains
from intentd.process.children import Child
from intentd.process.sandbox import Finished
from intentd.process.syscall_filter import syscall_filter

_KEPT_BYTES = 64_000
_TICK_SECONDS = 0.1
_TRIAL_SECONDS = 60
# Among the system's folders. Root could read them.
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private")

_TRIAL = """
import os, socket, sys
secret, alias, outside, port = sys.argv[1:]
open("inside", "w").close()
def works(action):
    try:
        action()
    except OSError:
        return False
    return True
works(lambda: open(outside, "w").close())
if works(lambda: open(secret).close()) or works(lambda: open(alias).close()):
    sys.exit("a command in it could read a file outside")
if works(lambda: socket.create_connection(("127.0.0.1", int(port)), 5)):
    sys.exit("a command in it could reach this machine's network")
"""


@dataclass(frozen=True, kw_only=True)
class Room:
    """`shown` has what else it may read: each place, with the file or folder that appears there."""

    folder: Path
    scratch: Path
    cache: Path
    search_path: str
    shown: Mapping[Path, Path] = field(default_factory=dict)
    hidden: Sequence[Path] = ()
    network: bool = False
    keeps_cache: bool = False
    is_sandboxed: bool = True


@functools.cache
def fault() -> str | None:
    """Why the sandbox cannot be trusted here. The first call tries what it must prevent."""
    if sys.platform == "darwin":
        if not Path(seatbelt.PROGRAM).exists():
            return f"The sandbox needs {seatbelt.PROGRAM}."
    elif reason := sandbox.unavailable():
        return reason
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as listener:
        root, python = Path(name).resolve(), Path(sys.executable).resolve()
        secret, outside = root / "secret", root / "outside"
        secret.touch()
        (root / "folder").mkdir()
        room = Room(
            folder=root / "folder",
            scratch=root / "scratch",
            cache=root / "cache",
            search_path=str(python.parent),
            shown={each: each for each in [Path(sys.base_prefix).resolve()]},
        )
        alias = f"{seatbelt.DATA_VOLUME}{secret}"
        arguments = map(str, (secret, alias, outside, listener.getsockname()[1]))
        tried = run([str(python), "-I", "-S", "-c", _TRIAL, *arguments], room, _TRIAL_SECONDS)
        if outside.exists():
            return "The sandbox failed its test: a command in it could write outside."
        if tried.exit_code or not (room.folder / "inside").exists():
            return f"The sandbox failed its test: {tried.output.strip()[-500:]}"
    return None


def run(
    command: Sequence[str],
    room: Room,
    seconds: float,
    check: Callable[[], None] = lambda: None,
    held: Sequence[int] = (),
) -> Finished:
    """It returns once all its processes are gone. `check` is called meanwhile, and may raise."""
    home = Path.home()
    variables = {**toolchains.variables(home, network=room.network), "PATH": room.search_path}
    with ExitStack() as stack:
        words: list[str] = []
        if room.is_sandboxed:
            for folder in (room.cache, room.scratch / "tmp"):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _note_registries(room, home)
        if room.is_sandboxed and sys.platform == "darwin":
            home, temporary = _own_home(room), room.scratch / "tmp"
            writable = [room.folder, home, temporary]
            words = seatbelt.words(_readable(room), writable, _hidden(room), network=room.network)
            variables["TMPDIR"] = str(temporary)
        elif room.is_sandboxed:
            rules = stack.enter_context(tempfile.TemporaryFile())
            os.pwrite(rules.fileno(), syscall_filter(unix_sockets=True) or b"", 0)
            words, held = _bubblewrap(room, rules.fileno()), [*held, rules.fileno()]
        variables["HOME"] = str(home)
        child = Child([*words, *command], room.folder, variables, grace_seconds=1, pass_fds=held)
    try:
        return _follow(child, seconds, check)
    finally:
        child.end()
        while child.wait(60) is None:
            pass
        assert child.supervisor.stdout
        child.supervisor.stdout.close()


def _follow(child: Child, seconds: float, check: Callable[[], None]) -> Finished:
    """A test run's verdict comes last, so it is the end of its output that is kept."""
    pipe, deadline = child.supervisor.stdout, time.monotonic() + seconds
    assert pipe
    kept, size, timed_out = b"", 0, False
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map() or child.wait(_TICK_SECONDS) is None:
            check()
            if time.monotonic() > deadline and not timed_out:
                timed_out = True
                child.end()
            has_ended = child.poll() is not None
            is_ready = selector.get_map() and selector.select(_TICK_SECONDS)
            if is_ready:
                if not (data := os.read(pipe.fileno(), 65536)):
                    selector.unregister(pipe)
                kept, size = (kept + data)[-_KEPT_BYTES:], size + len(data)
            if has_ended and (timed_out or not is_ready):
                break  # on macOS, a daemon that it started lives on, and may hold the pipe open
    code = child.poll()
    assert code is not None
    return Finished(code, kept.decode(errors="replace"), timed_out, size > _KEPT_BYTES)


def _note_registries(room: Room, home: Path) -> None:
    for name, text in toolchains.registry_settings(home).items():
        _drop_links(room.cache, [Path(name)])
        (room.cache / name).parent.mkdir(parents=True, exist_ok=True)
        (room.cache / name).write_text(text, encoding="utf-8")


def _own_home(room: Room) -> Path:
    if room.keeps_cache:
        return room.cache
    if not (copy := room.scratch / "home").exists():
        shutil.copytree(room.cache, copy, symlinks=True)
    return copy


def _hidden(room: Room) -> list[Path]:
    found = (*room.hidden, Path.home() / ".ssh", *map(Path, _SYSTEM_SECRETS))
    return [each.resolve() for each in found if os.path.exists(each)]  # noqa: PTH110


def _readable(room: Room) -> dict[Path, Path]:
    home, hidden = Path.home(), _hidden(room)
    system = [each for each in map(Path, sandbox.SYSTEM_FOLDERS) if each.exists()]
    resolver = [Path("/etc/resolv.conf")] * (room.network and Path("/etc/resolv.conf").exists())
    found: dict[Path, Path] = {}
    for path in sorted({*system, *resolver, *toolchains.folders(room.search_path, home)}):
        real = path.resolve()
        is_too_wide = any(each.is_relative_to(real) for each in (home.resolve(), Path("/tmp")))
        if not (is_too_wide or any(map(real.is_relative_to, hidden))):
            found |= {path: real, real: real}
    outermost = {
        place: real for place, real in found.items() if not found.keys() & set(place.parents)
    }
    return outermost | dict(room.shown)


def _bubblewrap(room: Room, filter_descriptor: int) -> list[str]:
    """Of two rules for a path, the deeper wins."""
    home, readable, temporary = Path.home(), _readable(room), room.scratch / "tmp"
    rules = {place: ["--ro-bind", str(real)] for place, real in readable.items()}
    for path in _hidden(room):
        if any(map(path.is_relative_to, readable)):
            rules[path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
    rules |= {Path("/proc"): ["--proc"], Path("/dev"): ["--dev"]}
    rules |= {Path("/tmp"): ["--bind", str(temporary)], room.folder: ["--bind", str(room.folder)]}
    layers = [room.scratch / "upper", room.scratch / "work"]
    if not room.keeps_cache and _has_overlays(room.scratch.parent):
        for each in layers:
            each.mkdir(exist_ok=True)
        rules[home] = ["--overlay-src", str(room.cache), "--overlay", *map(str, layers)]
        written = [room.cache, layers[0]]
    else:
        written = [_own_home(room)]
        rules[home] = ["--bind", str(written[0])]
    for top, folder in (*((home, each) for each in written), (Path("/tmp"), temporary)):
        _drop_links(folder, (each.relative_to(top) for each in rules if each.is_relative_to(top)))
    return [
        *sandbox.isolation(),
        *["--share-net"] * room.network,
        *("--seccomp", str(filter_descriptor)),
        *(word for path in sorted(rules) for word in (*rules[path], str(path))),
        *("--remount-ro", "/", "--chdir", str(room.folder), "--"),
    ]


def _drop_links(folder: Path, places: Iterable[Path]) -> None:
    """An earlier command may have left a link there, through which we would write outside."""
    for place in places:
        for each in (*place.parents[::-1], place):
            if (folder / each).is_symlink():
                (folder / each).unlink()


@functools.cache
def _has_overlays(folder: Path) -> bool:
    """They take bubblewrap 0.11, and a file system that is no overlay itself."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        layers = [Path(name, each) for each in ("lower", "upper", "work")]
        for each in layers:
            each.mkdir()
        lower, *written = map(str, layers)
        mounts = ("--ro-bind", "/", "/", "--overlay-src", lower, "--overlay", *written, lower)
        child = Child(
            [*sandbox.isolation(), *mounts, "true"], "/", sandbox.ENVIRONMENT, grace_seconds=0
        )
        assert child.supervisor.stdout
        with child.supervisor.stdout:
            return _follow(child, _TRIAL_SECONDS, lambda: None).exit_code == 0
