"""The parent process of one outside program. `children.Child` starts it, as

    supervisor.py CONTROL_FD SECONDS_TO_TERM SECONDS_TO_KILL descendants|group COMMAND...

The control socket closes when the broker wants the program gone, and also however the broker dies.
With `descendants`, all that the program started ends with it, even if it ends by itself. With
`group`, only its process group is signalled, and only while the program runs.
One supervisor runs for each program, so it imports next to nothing.
"""

import ctypes
import os
import select
import signal
import sys
import time
from contextlib import suppress
from typing import NoReturn

GIVE_UP_SECONDS = 10

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def execute(command: list[str]) -> NoReturn:
    os.setsid()
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # Python ignores these two, and an ignored signal stays ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}.", file=sys.stderr, flush=True)
    os._exit(127)


def own_children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


class Supervisor:
    def __init__(self, command: list[str], ends_descendants: bool) -> None:
        self.ends_descendants = ends_descendants
        if ends_descendants:
            # Orphans come to us rather than to init, even those that left the process group.
            prctl(PR_SET_CHILD_SUBREAPER, 1)
        self.signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        self.exit_code: int | None = None
        self.child = os.fork() or execute(command)
        # The broker must see the program's own end of each pipe close.
        os.closerange(0, 2)

    def reap(self) -> bool:
        """Whether any child is left."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.child:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self.exit_code = code if code >= 0 else 128 - code
            return True
        return False

    def watch(self, control: int) -> None:
        """Wait until the program ends, the control socket closes or a signal says to stop."""
        # Not select(), because a busy broker hands us a descriptor past its limit of 1,024.
        watched = select.poll()
        watched.register(control, select.POLLIN)
        watched.register(self.signals, select.POLLIN)
        while self.reap() and self.exit_code is None:
            if control in dict(watched.poll()):
                return
            if set(os.read(self.signals, 4096)) != {signal.SIGCHLD}:
                return

    def allow(self, seconds: float) -> None:
        """Wait that long for every child to end."""
        deadline = time.monotonic() + seconds
        while self.reap() and (left := deadline - time.monotonic()) > 0:
            if select.select([self.signals], [], [], left)[0]:
                os.read(self.signals, 4096)

    def send(self, number: int) -> None:
        # Once its leader is reaped, the group's id may be given out again. Only Linux has a
        # better way to find what is left.
        if self.exit_code is None or (self.ends_descendants and sys.platform != "linux"):
            with suppress(OSError):
                os.killpg(self.child, number)
        if self.ends_descendants and sys.platform == "linux" and self.reap():
            for child in own_children():
                with suppress(OSError):
                    os.kill(child, number)

    def end_all(self, seconds_to_term: float, seconds_to_kill: float) -> None:
        if self.exit_code is None:
            self.allow(seconds_to_term)
        self.send(signal.SIGTERM)
        self.allow(seconds_to_kill)
        self.send(signal.SIGKILL)
        # Each round hands us the next generation. One that became another user cannot be killed.
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while self.reap() and time.monotonic() < deadline:
            self.allow(0.02)
            self.send(signal.SIGKILL)


def main() -> NoReturn:
    control = int(sys.argv[1])
    os.set_inheritable(control, False)
    supervisor = Supervisor(sys.argv[5:], ends_descendants=sys.argv[4] == "descendants")
    supervisor.watch(control)
    supervisor.end_all(float(sys.argv[2]), float(sys.argv[3]))
    os._exit(128 + signal.SIGKILL if supervisor.exit_code is None else supervisor.exit_code)


if __name__ == "__main__":
    main()
