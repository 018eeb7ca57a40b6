"""The two servers under measurement, each a real process that ends with its `with` block."""

import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from intentd.client import Client

PROGRAM = Path(sys.executable).with_name("intentd")


class Broker(NamedTuple):
    home: Path
    port: int
    pid: int
    owner: Client

    def join(self, name: str) -> str:
        """The token of a new coder."""
        credentials = self.owner.register(name, roles=["coder"])
        self.owner.save_token(credentials)
        return credentials.token

    def events(self) -> int:
        return self.owner.replay(order="newest", limit=1).items[0].event_id


class Peer(NamedTuple):
    name: str
    port: int


def environment(home: Path) -> dict[str, str]:
    """Nothing else is inherited, so nothing measured can find the user's broker or agent."""
    return {"PATH": os.environ["PATH"], "HOME": str(home.parent), "INTENTD_HOME": str(home)}


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[subprocess.Popen[str]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def broker(
    home: Path, config: str = "", database: str = "", program: Path = PROGRAM
) -> Iterator[Broker]:
    """`intentd serve` as shipped, except that the rate limit is off."""
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f"[limits]\nintents_per_second = 0\n{config}")
    env = environment(home) | ({"INTENTD_DATABASE": database} if database else {})
    with running([str(program), "serve", "--port", "0", "--json"], env) as process:
        assert process.stdout
        address = json.loads(
            process.stdout.readline() or sys.exit("bench: the broker did not start.")
        )
        with Client.owner(url=address["url"], home=home) as owner:
            yield Broker(home, int(address["url"].rpartition(":")[2]), address["pid"], owner)


@contextmanager
def peer(folder: Path) -> Iterator[Peer]:
    """Valkey or Redis, which syncs its log before every reply, as we do."""
    program = shutil.which("valkey-server") or shutil.which("redis-server")
    if program is None:
        sys.exit("bench: no Redis or Valkey; run `scripts/install-test-programs bench`.")
    version = subprocess.check_output([program, "--version"], text=True).split()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder.mkdir()
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder)]
    command += ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
    # A rewrite would run on into our next round, and take a core from it.
    command += ["--auto-aof-rewrite-percentage", "0"]
    with running(command, {}) as process:
        assert process.stdout
        if not any("Ready to accept" in line for line in process.stdout):
            sys.exit(f"bench: {program} did not start.")
        yield Peer(f"{version[0]} {version[2].removeprefix('v=')}", port)
