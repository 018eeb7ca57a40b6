"""Our reader of the Agent Client Protocol, against an implementation that is not ours."""

import json
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.programs


def test_an_agent_on_the_official_sdk_is_asked_limited_loaded_and_counted(shop):
    command = [sys.executable, str(Path(__file__).with_name("sdk_agent.py"))]
    shop.set_up(workers=f"[workers.clients.sdk]\nacp = {json.dumps(command)}")
    task_id = shop.run("Do it", "--with", "sdk")
    prompt = shop.pending_approval()
    assert "make deploy" in prompt.title
    shop.intentd("approve", prompt.approval_id)
    worker = shop.await_worker(task_id, waits_for="review")
    used = worker.usage
    assert shop.git("show", f"{worker.snapshot}:chosen.txt") == "allow_once"
    assert (used.input_tokens, used.cached_tokens, used.output_tokens) == (70, 30, 7)
    assert shop.events("worker_exited")[0].body["cause"] == "limited"
    log = shop.intentd("worker", "log", task_id)
    assert "完成 at last." in log
    assert "Replayed" not in log
