import os

import pytest

from tests.bridge.conftest import bridge_env, folder, open_bridge, spawned  # noqa: F401
from tests.bridge.wire import HANDSHAKE
from tests.cli.shell import Shell
from tests.gate.process import Gate
from tests.install.conftest import machine  # noqa: F401
from tests.support.gateway import Bench
from tests.support.spawned import INTENTD


@pytest.fixture
def bench(broker, tmp_path):
    return Bench(broker, tmp_path)


@pytest.fixture
def server(bench):
    """The provider `tools`, pinned."""
    return bench.server()


@pytest.fixture
def start_gate(spawned, start_broker, bridge_env, folder):  # noqa: F811
    """It comes after the brokers' fixtures so that it ends first, and restarts none of them."""
    started = []

    def start_gate(*arguments, version=HANDSHAKE, env=None, program=INTENTD, cwd=folder):
        scanner = {"KF_RULE_CACHE_DIR": os.environ["KF_RULE_CACHE_DIR"]}
        env = bridge_env | scanner | (env or {})
        started.append(Gate(arguments or ["tools"], env, cwd, version, program))
        return started[-1]

    yield start_gate
    for gate in started:
        gate.kill()


@pytest.fixture
def open_gate(start_gate):
    return lambda *arguments, **options: start_gate(*arguments, **options).greet()


@pytest.fixture
def shell(spawned, start_broker, folder):  # noqa: F811
    shell = Shell(folder)
    yield shell
    shell.end()


@pytest.fixture
def gate(server, open_gate):
    return open_gate()
