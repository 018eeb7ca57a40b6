from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cli.conftest import intentd  # noqa: F401
from tests.support.observing import eventually, is_waiting_on
from tests.support.story import Story


@pytest.fixture
def start_story():
    """Start a story with this config. Whatever the test did, its log must then replay."""
    started = []

    def start(config="", **options):
        started.append(Story(config, **options))
        return started[-1]

    yield start
    for each in started:
        each.check_replay()


@pytest.fixture
def story(start_story):
    return start_story()


def story_or_broker(request):
    """Where a test's participants join: in its story if it takes one, and else on a broker."""
    return request.getfixturevalue("story" if "story" in request.fixturenames else "broker")


@pytest.fixture
def ann(request):
    return story_or_broker(request).join("ann", "lead", project="app")


@pytest.fixture
def bob(request):
    return story_or_broker(request).join(
        "bob", "coder", capabilities=["python", "sql"], project="app"
    )


@pytest.fixture
def cat(request):
    return story_or_broker(request).join("cat", "coder", capabilities=["python"], project="app")


@pytest.fixture
def eve(request):
    """Of another project."""
    return story_or_broker(request).join("eve", "coder", project="site")


@pytest.fixture
def held(ann, bob, cat):
    """The id of a task of ann's that bob holds, and that cat was offered too."""
    task = ann.request_task("Fix it", to="role:coder").task_id
    bob.accept_task(task)
    return task


@pytest.fixture
def long_poll(broker):
    """Start a read, and give its future once the broker holds it open."""

    def start(topic, read):
        future = pool.submit(read)
        eventually(lambda: is_waiting_on(broker, topic))
        return future

    with ThreadPoolExecutor() as pool:
        yield start
        broker.stop()
