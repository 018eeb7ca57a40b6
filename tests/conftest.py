import os

import pytest

from intentd.agents.window import records as window_records
from tests.isolation import TOOLS, require_isolation, require_program
from tests.support.hosted import HostedBroker
from tests.support.spawned import SpawnedHome

# The secret scanner would compile its rules anew, for seconds, in each temporary home.
os.environ.setdefault("KF_RULE_CACHE_DIR", str(TOOLS / "scanner-cache"))


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Host every broker on PostgreSQL.")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a test often waits for a disk or another process."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_modifyitems(config, items):
    if config.getoption("--postgres"):
        items[:] = [item for item in items if not item.get_closest_marker("sqlite")]


@pytest.fixture(scope="session")
def postgres():
    """A private server. A test that stops or freezes one takes `own_postgres`."""
    with _new_server() as server:
        yield server


@pytest.fixture
def own_postgres():
    with _new_server() as server:
        yield server


def _new_server():
    from tests.support.postgres import Server, programs_folder

    require_isolation()
    require_program(str((programs_folder() or TOOLS) / "initdb"))
    return Server()


@pytest.fixture(scope="session", autouse=True)
def engine(request):
    if not request.config.getoption("--postgres"):
        return "sqlite"
    HostedBroker.new_database = request.getfixturevalue("postgres").new_store
    return "postgres"


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test may find the developer's broker, or call a tool in the developer's checkout."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("INTENTD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("INTENTD_HOME", str(tmp_path / "home"))
    window_records.home_folder.cache_clear()


@pytest.fixture
def start_broker(tmp_path, engine, request):
    """Start a broker with this config. Whatever the test did, the store must then verify."""
    started = []

    def start(config="", *, clock=None, verify=True, database=None):
        folder = tmp_path / ("home" if not started else f"home-{len(started)}")
        started.append((HostedBroker(folder, config, clock, database).start(), verify))
        return started[-1][0]

    server = request.getfixturevalue("postgres") if engine == "postgres" else None
    yield start
    for broker, _ in started:
        broker.stop()
    for broker, verify in started:
        if verify:
            found = broker.verify()
            assert found.ok, found
    if server:
        server.drop(*(broker.home.store for broker, _ in started))


@pytest.fixture
def broker(start_broker):
    return start_broker()


@pytest.fixture
def spawned(own_home):
    home = SpawnedHome()
    yield home
    home.end()
