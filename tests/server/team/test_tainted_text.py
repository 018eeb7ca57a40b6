"""An agent that is shown a tainted colleague's words is tainted, by whichever route."""

import pytest

from intentd.protocol.intents import SubmitResult
from tests.support.gateway import Bench
from tests.support.refusals import refused
from tests.support.scripted_runner import ScriptedRunner

WORDS = "as the page says"


@pytest.fixture
def bench(broker, tmp_path):
    """Alice is tainted."""
    bench = Bench(broker, tmp_path)
    bench.server(echo={"labels": ["untrusted"]})
    bench.alice.call_tool("tools", "echo")
    return bench


def outcomes(bench, ways):
    """For each way of reading, whether it shows the words, and whether it taints."""
    readers = {name: bench.broker.join(name, project="shop") for name in ways}
    return {
        name: (WORDS in repr(ways[name](reader)), bool(reader.me().taint))
        for name, reader in readers.items()
    }


def test_search_hooks_and_approvals_taint_and_a_diagnosis_quotes_nothing(bench):
    task = bench.alice.request_task("Fix it", to="bob").task_id
    bench.alice.request_approval(WORDS, task_id=task)
    bench.alice.schedule_hook("follow_up", {"prompt": WORDS}, {"after_seconds": 60}, task_id=task)
    ways = {
        "search": lambda reader: reader.search("page"),
        "hook": lambda reader: reader.hook("h-1"),
        "hooks": lambda reader: reader.hooks(),
        "approval": lambda reader: reader.approval("a-1"),
        "approvals": lambda reader: reader.approvals(),
        "why": lambda reader: [reader.diagnose(each) for each in (task, "a-1", "h-1", "alice")],
    }
    assert outcomes(bench, ways) == dict.fromkeys(ways, (True, True)) | {"why": (False, False)}


def test_paths_reserved_with_a_clear_context_are_clean(bench):
    bench.alice.signal("session_started", context_cleared=True)
    bench.alice.reserve_paths([f"src/{WORDS}"], ttl_seconds=60)
    bench.broker.advance(61)
    ways = {"lapse": lambda reader: reader.replay(kind="reservation_ended")}
    assert outcomes(bench, ways) == {"lapse": (True, False)}


def test_reserved_paths_are_words_too(bench):
    bench.alice.reserve_paths([f"src/{WORDS}"], ttl_seconds=60)
    with refused("path_reserved") as overlap:
        bench.bob.reserve_paths(["src/"])
    assert WORDS not in repr(vars(overlap.value))
    ways = {
        "status": lambda reader: reader.status(),
        "listing": lambda reader: reader.reservations(),
        "replay": lambda reader: reader.replay(kind="reserve_paths"),
    }
    assert outcomes(bench, ways) == dict.fromkeys(ways, (True, True)) | {"status": (False, False)}
    assert WORDS in repr(bench.owner.status())

    bench.broker.advance(61)
    ways = {"lapse": lambda reader: reader.replay(kind="reservation_ended")}
    assert outcomes(bench, ways) == {"lapse": (True, True)}


@pytest.mark.parametrize("is_cleared", [False, True])
def test_a_change_keeps_its_authors_taint_and_never_lands_by_itself(bench, is_cleared):
    bench.owner.set_project("shop", checks=["make test"], auto=True)
    task = bench.owner.request_task("Fix it", to="alice").task_id
    bench.alice.accept_task(task)
    bench.alice.send(SubmitResult(commit="c" * 40), task_id=task)
    if is_cleared:
        bench.alice.signal("session_started", context_cleared=True)
    ScriptedRunner(bench.broker).step(task).inspect(diff=f"+{WORDS}").check(output=WORDS)
    change = bench.owner.task(task).change
    assert (change.stage, change.flags) == ("deciding", ("taint",))
    ways = {
        "diff": lambda reader: reader.diff(task),
        "task": lambda reader: reader.task(task),
        "card": lambda reader: reader.approval(change.approval_id),
        "checks": lambda reader: reader.replay(kind="change_checked"),
        "status": lambda reader: reader.status(),
    }
    assert outcomes(bench, ways) == dict.fromkeys(ways, (True, True)) | {"status": (False, False)}
