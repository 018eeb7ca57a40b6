"""Here the usual participants are open windows."""

import pytest

from tests.subjects.conftest import story_or_broker
from tests.subjects.waking.turns import open_window


@pytest.fixture
def ann(request):
    return open_window(story_or_broker(request), "ann")


@pytest.fixture
def bob(request):
    return open_window(story_or_broker(request), "bob")


@pytest.fixture
def cat(request):
    return open_window(story_or_broker(request), "cat")
