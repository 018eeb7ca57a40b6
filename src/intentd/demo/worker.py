"""The demo's worker: a script that speaks the Agent Client Protocol. It writes, or it reviews."""

import json
import os
import re
import sys
from pathlib import Path

from intentd.client import Client

_GREETING = 'name=${{1:-world}}\necho "{}, $name!"\n'
_TEST = 'test "$(sh greet.sh Ada)" = "Hello, Ada!" || { echo "Ada is not greeted"; exit 1; }\n'


def _take_turn(task_id: str) -> None:
    with Client(os.environ["INTENTD_TOKEN"], start_broker=False) as broker:
        task = broker.task(task_id)
        if task.title.startswith("Review"):
            broker.submit_result(task_id, "Small, and it has a test.", verdict="approve")
        elif task.change is None:
            Path("greet.sh").write_text(_GREETING.format("Helo"), encoding="utf-8")
            Path("tests/name.sh").write_text(_TEST, encoding="utf-8")
            broker.submit_result(task_id, "Done. All tests pass.")
        else:
            Path("greet.sh").write_text(_GREETING.format("Hello"), encoding="utf-8")
            broker.submit_result(task_id, "It greets by name, and the typo is mended.")


def main() -> None:
    for request in map(json.loads, sys.stdin):
        if request["method"] == "session/prompt":
            _take_turn(re.findall(r"t-\d+", request["params"]["prompt"][0]["text"])[0])
        can = {"sessionCapabilities": {"resume": {}}}  # type: ignore[var-annotated]
        result = {"protocolVersion": 1, "agentCapabilities": can, "sessionId": "demo"}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main()
