"""A worker's way from the request to its result."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.programs


def test_a_worker_does_its_task_in_a_worktree_of_its_own(shop):
    shop.set_up()
    said = shop.intentd("run", "Write a file", "--with", "one")
    assert "one-w1" in said
    worker = shop.await_worker("t-1", waits_for="review")
    assert (worker.files, worker.usage.input_tokens) == (("t-1.txt",), 110)
    assert shop.git("show", f"{worker.snapshot}:t-1.txt") == "done"
    assert shop.git("status", "--porcelain") == ""
    shop.until(lambda: not shop.processes("INTENTD_WORKER"))

    shop.intentd("approve", shop.pending_approval().approval_id)
    shop.intentd("task", "wait", "t-1")
    assert shop.await_worker("t-1", folder=None).outcome == "done"
    assert not Path(worker.folder).exists()
