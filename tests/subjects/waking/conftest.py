import pytest

from tests.cli.conftest import intentd  # noqa: F401
from tests.subjects.conftest import long_poll  # noqa: F401
from tests.subjects.waking.turns import open_window


@pytest.fixture
def ann(broker):
    return open_window(broker, "ann")


@pytest.fixture
def bob(broker):
    return open_window(broker, "bob")


@pytest.fixture
def cat(broker):
    return open_window(broker, "cat")


@pytest.fixture
def eve(broker):
    """Of another project."""
    return open_window(broker, "eve", project="site")
