"""Letting a task go on without one that it waits for."""

import pytest

from tests.support.refusals import refused


@pytest.fixture
def ann(story):
    """Her t-3 waits for t-1 and t-2."""
    ann, _ = story.join("ann"), story.join("bob")
    for needs in ([], [], ["t-1", "t-2"]):
        ann.request_task("Work", to="bob", depends_on=needs)
    return ann


def test_the_task_is_offered_once_nothing_else_is_in_its_way(story, ann):
    ann.drop_dependency("t-3", "T-1")
    assert story.kinds == ["drop_dependency"]
    ann.drop_dependency("t-3", "t-2")
    assert story.kinds == ["drop_dependency", "task_offered"]


def test_the_end_of_a_dropped_dependency_no_longer_concerns_the_task(story, ann):
    ann.drop_dependency("t-3", "t-1")
    ann.cancel_task("t-1")
    assert story.kinds == ["cancel_task"]


def test_only_the_requester_drops_one_and_only_one_that_is_awaited(story, ann):
    with refused("not_requester"):
        story.join("cat").drop_dependency("t-3", "t-1")
    with refused("wrong_state"):
        ann.drop_dependency("t-2", "t-1")
