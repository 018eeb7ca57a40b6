import pytest

from tests.isolation import require_program
from tests.support.shop import Shop


@pytest.fixture
def shop():
    require_program("bwrap")
    made = Shop()
    yield made
    made.close()
