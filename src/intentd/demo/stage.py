"""What the demo's stories use: a real broker process, and agents, tool servers and hosts in it."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from intentd.client import Client, ClientError, Host
from intentd.client.base import Connection
from intentd.demo import tool_server
from intentd.home import Home
from intentd.process import marked, signals
from intentd.protocol import views
from intentd.runner import strays

_WORKER = json.dumps([sys.executable, "-P", "-m", "intentd.demo.worker"], ensure_ascii=False)
# A decision waits for as long as someone may be looking at it.
_CONFIG = f"""\
[notifications]
desktop = false

[workers]
order = ["writer", "reviewer"]
clients.writer.acp = {_WORKER}
clients.reviewer.acp = {_WORKER}

[gateway.tiers.user_added_reviewed]
approval_ttl_seconds = 28800
"""

_STOP_SECONDS = 10
# Not INTENTD_HOME, which the person may set for commands of their own.
_MARK = "INTENTD_DEMO"

Sight = str | views.Event | views.Approval

PROJECT = "demo"

_PINS: dict[str, dict[str, Any]] = {
    "mail": {
        "read_inbox": {"effect": "READ_ONLY", "sensitivity": "USER_PRIVATE"},
        "read_invoice": "READ_ONLY",
    },
    "notes": {"search": "READ_ONLY", "save": "LOCAL_SIDE_EFFECT"},
    "web": {"fetch": {"effect": "READ_ONLY", "labels": ["untrusted"]}},
}


class Cast:
    """Adds the demo's agents, tool servers and hosts to a running broker."""

    def __init__(self, home: Home) -> None:
        if (address := home.address()) is None:
            raise ClientError(f"No broker is running in {home.path}.")
        self._home = home
        self._connection: Connection = {"url": address.url, "home": home.path}
        self.owner = Client.owner(**self._connection)

    def agent(self, name: str, *roles: str, project: str = PROJECT, **traits: Any) -> Client:
        token = self.owner.register(name, roles=roles, project=project, **traits).token
        return Client(token, **self._connection)

    def server(self, name: str, tier: str = "USER_ADDED_REVIEWED") -> None:
        folder = self._home.path
        command = [sys.executable, "-I", "-S", tool_server.__file__, name, str(folder)]
        self.owner.add_provider(name, tier=tier, command=command, cwd=folder, folder=folder)
        self.owner.pin_provider(name, _PINS[name])

    def update_server(self, name: str) -> None:
        """Make the server change its descriptors without announcing it."""
        (self._home.path / (name + tool_server.UPDATED)).touch()

    def host(self, name: str, *kinds: str, tier: str = "USER_ADDED_REVIEWED") -> Host:
        descriptor = {"kinds": {kind: {"type": "object"} for kind in kinds}}
        added = self.owner.add_provider(
            name, kind="host", tier=tier, project=PROJECT, descriptor=descriptor
        )
        self.owner.pin_provider(name)
        return Host(str(added.token), **self._connection)


class Stage:
    """A broker that can be killed and restarted. `show` gets each remark, event and approval."""

    def __init__(self, home: Home, show: Callable[[Sight], None]) -> None:
        self.home, self._show = home, show
        self._process: subprocess.Popen[bytes] | None = None
        self._beside: list[subprocess.Popen[bytes]] = []
        self._shown_through = 1  # past the owner's registration
        self._url = ""
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("INTENTD_")}
        self._environment["INTENTD_HOME"] = self._environment[_MARK] = str(home.path)
        # The secret scanner's compiled rules are used if they are there, and never left behind.
        if not (Path.home() / ".cache" / "kingfisher").is_dir():
            self._environment["XDG_CACHE_HOME"] = str(home.path / "cache")

    def _python(self, *arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", *arguments],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )

    def start(self) -> None:
        """On the same port after a restart, so that the clients find it again."""
        port = self._url.rpartition(":")[2] or "0"
        self._process = self._python("-m", "intentd", "serve", "--port", port)
        assert self._process.stdout
        self._process.stdout.readline()  # it prints one line, once it answers
        address = self.home.address()
        if address is None or address.pid != self._process.pid:
            raise ClientError("The demo's broker did not start.")
        self._url = address.url
        self.cast = Cast(self.home)

    @property
    def owner(self) -> Client:
        return self.cast.owner

    def run_beside(self, function: str) -> None:
        """Call `module:name` in another process, which Ctrl-C ends without a word."""
        calling = (
            "import pkgutil, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); "
            "pkgutil.resolve_name(sys.argv[1])()"
        )
        self._beside.append(self._python("-c", calling, function))

    def wait(self) -> None:
        """Until the broker has stopped."""
        assert self._process
        self._process.wait()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def end(self) -> None:
        while self._beside:
            process = self._beside.pop()
            process.kill()
            process.communicate()
        if self._process:
            self._process.terminate()  # so that it ends its tool servers first
            try:
                self._process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                pass
            finally:
                self.kill()
        # A runner outlives the broker that started it, and would write to the home again.
        marked.end(lambda variables: variables.get(_MARK) == str(self.home.path), _STOP_SECONDS)
        strays.end(self.home)

    def say(self, words: str) -> None:
        """Show the events since the last remark, then this one."""
        self.catch_up()
        self.remark(words)

    def remark(self, words: str) -> None:
        self._show(words)

    def show_approval(self, approval_id: str) -> None:
        self._show(self.owner.approval(approval_id))

    def catch_up(self, through: str | None = None) -> None:
        """Show the events that are new, or those up to the first of the kind `through`."""
        for event in self.owner.replay(after=self._shown_through, limit=1000).items:
            self._show(event)
            self._shown_through = event.event_id
            if event.kind == through:
                return


@contextmanager
def throwaway_stage(show: Callable[[Sight], None]) -> Iterator[Stage]:
    """A stage in a temporary home. Its broker is not started yet. It takes over the signals."""
    signals.on_ending(signal.default_int_handler)
    with TemporaryDirectory(prefix="intentd-demo-") as folder:
        stage = Stage(Home(Path(folder, "home")), show)  # its worktrees go beside it
        stage.home.create()
        stage.home.config.write_text(_CONFIG, encoding="utf-8")
        try:
            yield stage
        finally:
            signals.on_ending(lambda *_: None)  # a second Ctrl-C would cut the cleaning up short
            stage.end()
