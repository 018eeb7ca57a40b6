from concurrent.futures import ThreadPoolExecutor

import pytest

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


@pytest.fixture
def ann(broker):
    return broker.join("ann", "lead", project="app")


@pytest.fixture
def bob(broker):
    return broker.join("bob", "coder", capabilities=["python", "sql"], project="app")


@pytest.fixture
def cat(broker):
    return broker.join("cat", "coder", capabilities=["python"], project="app")


@pytest.fixture
def eve(broker):
    """Of another project."""
    return broker.join("eve", "coder", project="site")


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
