import os

import pytest

from tests.bridge.wire import STATELESS, Bridge
from tests.isolation import require_isolation
from tests.support.spawned import INTENTD, SpawnedHome


@pytest.fixture
def spawned(own_home):
    """It ends any broker that a bridge started."""
    home = SpawnedHome()
    yield home
    # A hosted broker holds the lock from this very process, and ends with its own fixture.
    if (address := home.home.address()) is None or address.pid != os.getpid():
        home.end()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def bridge_env(tmp_path, own_home):
    require_isolation()
    return {name: os.environ[name] for name in ("PATH", "INTENTD_HOME")} | {"HOME": str(tmp_path)}


@pytest.fixture
def open_bridge(spawned, start_broker, bridge_env, folder):
    """It comes after the brokers' fixtures so that it ends first, and restarts none of them."""
    opened = []

    def open_bridge(*arguments, version=STATELESS, env=None, cwd=folder, program=INTENTD):
        opened.append(Bridge(arguments, bridge_env | (env or {}), cwd, version, program))
        return opened[-1].greet()

    yield open_bridge
    for bridge in opened:
        bridge.kill()


@pytest.fixture
def bob(broker, open_bridge):
    """The bridge of the coder `bob`, who has joined."""
    bridge = open_bridge("--name", "bob")
    assert "You are bob" in bridge("status")
    return bridge


@pytest.fixture
def ann(broker):
    return broker.join("ann", "coder")
