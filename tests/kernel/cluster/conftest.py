import pytest

from tests.cli.conftest import intentd  # noqa: F401
from tests.kernel.cluster.processes import Brokers
from tests.subjects.conftest import long_poll  # noqa: F401
from tests.support.clock import ManualClock
from tests.support.observing import eventually


@pytest.fixture
def start_pair(postgres, start_broker):
    """Two brokers of this process on one database and one clock, once they know of each other."""

    def start(config=""):
        url, clock = postgres.new_store(), ManualClock()
        pair = [start_broker(config, clock=clock, database=url) for _ in range(2)]
        eventually(lambda: all(each.core.cluster.peers for each in pair))
        return pair

    return start


@pytest.fixture
def pair(start_pair):
    return start_pair()


@pytest.fixture
def brokers(own_postgres, tmp_path):
    running = Brokers(own_postgres.empty_database(), tmp_path)
    yield running
    running.end()
