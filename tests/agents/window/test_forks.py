"""Taint goes wherever the conversation that read the untrusted output goes."""

import json
from uuid import uuid4

import pytest

from tests.agents.window.stand_in import hurried
from tests.agents.window.test_cleared_context import (
    is_tainted,
    taint,  # noqa: F401
)


@pytest.fixture
def tainted(window, taint):  # noqa: F811
    """The session of `claude-1`."""
    taint("claude-1")
    return window.session


@pytest.fixture
def fork(tmp_path):
    def fork(window, origin, *, is_written=True):
        """Returns the function that writes its transcript."""
        window.session = str(uuid4())
        path = tmp_path / f"{window.session}.jsonl"
        entry = {"type": "assistant", "sessionId": window.session, "requestSessionId": origin}

        def write():
            path.write_text(json.dumps(entry) + "\n")

        if is_written:
            write()
        window.event("SessionStart", source="fork", transcript_path=str(path))
        return write

    return fork


def acts_tainted(window):
    return "untrusted output" in window.greet()("status")


@pytest.mark.parametrize("origin_is", ["open", "closed", "cleared"])
def test_a_fork_into_a_new_window(broker, window, tainted, launch, fork, origin_is):
    if origin_is == "closed":
        window.kill()
    elif origin_is == "cleared":
        window.start("clear", str(uuid4()))
    second = launch()

    fork(second, tainted)

    assert acts_tainted(second)
    assert broker.owner.participant("claude-2").taint.via == ("claude-1", "claude-2")
    assert is_tainted(broker) == (origin_is != "cleared")


def test_a_fork_in_the_same_window_after_a_clear(broker, window, tainted, fork):
    window.start("clear", clean := str(uuid4()))
    fork(window, clean)
    assert not is_tainted(broker)

    fork(window, tainted)

    assert is_tainted(broker)


@pytest.mark.parametrize("origin_is_tainted", [True, False])
def test_a_fork_whose_transcript_comes_late(tainted, open_window, launch, fork, origin_is_tainted):
    origin = tainted if origin_is_tainted else open_window().session
    second = launch()
    write = fork(second, origin, is_written=False)
    second.event("UserPromptSubmit", prompt="Go on")

    write()

    assert acts_tainted(second) == origin_is_tainted


def test_a_fork_that_never_names_its_origin_may_be_of_the_tainted_one(tainted, launch, fork):
    second = launch(program=hurried("context", _TRANSCRIPT_SECONDS=0.1))

    fork(second, tainted, is_written=False)

    assert acts_tainted(second)


def test_a_fork_of_a_fork_that_never_reached_the_broker(broker, tainted, launch, fork):
    second, third = launch(), launch()
    second.kill()
    fork(second, tainted)

    fork(third, second.session)

    assert acts_tainted(third)


@pytest.mark.parametrize("was_cleared", [False, True])
def test_resuming_it_beside_its_own_window(window, tainted, launch, was_cleared):
    if was_cleared:
        window.start("clear", str(uuid4()))
    second = launch(session=tainted)

    second.start("resume")

    assert acts_tainted(second)


def test_the_owners_word_ends_it_for_the_fork(broker, tainted, launch, fork):
    second = launch()
    fork(second, tainted)
    assert acts_tainted(second)
    broker.owner.clear_taint("claude-2")
    second.kill()

    again = launch(session=second.session)
    again.start("resume")

    assert not acts_tainted(again)
