import pytest

from tests.bridge.conftest import bridge_env, folder, open_bridge, spawned  # noqa: F401
from tests.cli.conftest import intentd  # noqa: F401
from tests.subjects.conftest import (
    ann,  # noqa: F401
    bob,  # noqa: F401
    cat,  # noqa: F401
    eve,  # noqa: F401
    held,  # noqa: F401
)
from tests.subjects.hooks.scheduling import config


@pytest.fixture
def broker(start_broker):
    """It is Monday 2027-01-04, 09:00, in the broker's zone of UTC."""
    return start_broker(config())
