"""Real processes on one home, all of which end with the test."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

from intentd.client import Client
from intentd.client.daemon import is_locked
from intentd.home import Home
from intentd.server.subjects import fold
from intentd.store import verify
from tests.support.observing import eventually

INTENTD = (sys.executable, "-m", "intentd")


class SpawnedHome:
    def __init__(self):
        self.home = Home()
        self._processes = []
        self._clients = []

    def spawn(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._processes.append(subprocess.Popen([*map(str, command)], text=True, **pipes))
        return self._processes[-1]

    def command(self, *arguments):
        return self.spawn(*INTENTD, *arguments)

    def script(self, source, *arguments):
        return self.spawn(sys.executable, "-c", source, *arguments)

    def serve(self, *wrapper):
        """A broker in the foreground, once it answers."""
        process = self.spawn(*wrapper, *INTENTD, "serve", "--port", "0")
        assert "http://" in process.stdout.readline(), process.stderr.read()
        return process

    def client(self, name="owner", **connection):
        connection = {"start_broker": False, "retry_seconds": 0} | connection
        make = Client.named if name == "owner" else Client.join
        self._clients.append(make(name, **connection))
        return self._clients[-1]

    def verify(self):
        return verify.verify(self.home.store, fold, lambda *_: None)

    def end(self):
        for client in self._clients:
            client.close()
        for process in self._processes:
            process.kill()
        for process in self._processes:
            with suppress(BrokenPipeError), process:
                pass
        # A broker that a client started is nobody's child here, but it holds this home's lock.
        if is_locked(self.home):
            os.kill(eventually(self.home.address).pid, signal.SIGKILL)
            eventually(lambda: not is_locked(self.home))


def start_together(processes):
    """Each prints a line when it is ready, and then waits for one."""
    for process in processes:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
    for process in processes:
        process.stdin.write("go\n")
        process.stdin.flush()
