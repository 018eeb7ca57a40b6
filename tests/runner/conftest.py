import pytest

from tests.support.shop import Shop


@pytest.fixture
def shop():
    made = Shop()
    yield made
    made.close()
