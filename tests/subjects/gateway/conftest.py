import pytest

from tests.support.gateway import Bench


@pytest.fixture
def start_gateway(start_broker, tmp_path):
    return lambda config="": Bench(start_broker(config), tmp_path)


@pytest.fixture
def gate(start_gateway):
    return start_gateway()
