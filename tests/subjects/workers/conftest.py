import pytest

from tests.subjects.conftest import story_or_broker
from tests.support.scripted_runner import ScriptedRunner


@pytest.fixture
def runner(request):
    return ScriptedRunner(story_or_broker(request))


@pytest.fixture
def owner(request):
    return story_or_broker(request).owner
