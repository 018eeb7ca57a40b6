import socket

import pytest

from intentd.client import Client
from tests.cli.shell import Shell
from tests.isolation import require_isolation
from tests.server.team import certificates
from tests.support.spawned import SpawnedHome


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class TeamBroker:
    """A real `intentd serve` with TLS on every address, in the test's own home."""

    def __init__(self, spawned, files):
        self.spawned, self.files, self.port = spawned, files, free_port()
        self.url = f"https://localhost:{self.port}"
        self.start()

    def start(self):
        self.process = self.spawned.command(
            *("serve", "--host", "0.0.0.0", "--port", self.port, "--public-url", self.url),
            *("--tls-certificate", self.files.certificate, "--tls-key", self.files.key),
        )
        assert self.url in self.process.stdout.readline(), self.process.stderr.read()
        self.owner = self.spawned.client()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0
        assert self.process.stderr.read() == ""

    def log_in(self, home, name, **terms):
        code = self.owner.invite(name, **terms).code
        # The first of the team's brokers is down, so whatever uses the home must fail over.
        urls = [f"https://localhost:{free_port()}", self.url]
        return Client.log_in(urls, code, ca_file=self.files.authority, home=home)


@pytest.fixture
def files(tmp_path):
    return certificates.issue(tmp_path / "tls")


@pytest.fixture
def spawned(own_home):
    spawned = SpawnedHome()
    spawned.home.create()
    spawned.home.config.write_text("[notifications]\ndesktop = false\n")
    yield spawned
    spawned.end()


@pytest.fixture
def server(spawned, files):
    require_isolation()
    return TeamBroker(spawned, files)


@pytest.fixture
def laptop(tmp_path, own_home):
    """The shell of a second home, which must never have started a broker."""
    (tmp_path / "laptop").mkdir()
    shell = Shell(tmp_path / "laptop")
    shell.home = tmp_path / "laptop" / "home"
    shell.env["INTENTD_HOME"] = str(shell.home)
    yield shell
    shell.end()
    assert not (shell.home / "server.log").exists()
