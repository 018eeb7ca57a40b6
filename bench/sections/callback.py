"""`intentd callback`, which runs as a turn begins and ends, beside a bare Python

It is timed on the end of a tool call, for which the entries of release 0.1.0 run it too.
"""

import json
import os
import subprocess
import time
from pathlib import Path
from uuid import uuid4

from bench import servers
from bench.processes import beside_bare_python
from bench.report import Report
from intentd.protocol.windows import NOTICE_PREFIX

CALLBACK = ["callback", "claude-code"]
JOIN_SECONDS = 60


def _await_window(broker: servers.Broker) -> str:
    deadline = time.monotonic() + JOIN_SECONDS
    # It is present only once it has recorded its token, which the callback needs.
    while time.monotonic() < deadline:
        for each in broker.owner.participants(kind="agent").items:
            if each.presence != "offline":
                return each.participant_id
        time.sleep(0.05)
    raise TimeoutError("the window did not join")


def run(folder: Path, report: Report) -> None:
    """This process plays Claude Code: it is the parent of the bridge and of each callback."""
    session, project = str(uuid4()), folder / "project"
    subprocess.run(["git", "init", "--quiet", project], check=True)

    def event(name: str, **fields: object) -> bytes:
        common = {"session_id": session, "cwd": str(project), "hook_event_name": name}
        return json.dumps(common | {"transcript_path": str(folder / "log.jsonl")} | fields).encode()

    tool_finished = event(
        "PostToolUse",
        tool_name="Bash",
        tool_use_id="toolu_1",
        tool_input={"command": "make test"},
        tool_response={"stdout": "one more test has passed\n" * 100, "stderr": ""},
    )
    bridge_env = servers.environment(folder / "home") | {
        "CLAUDE_PROJECT_DIR": str(project),
        "CLAUDE_CODE_SESSION_ID": session,
    }
    env = bridge_env | {"CLAUDE_PID": str(os.getpid()), "CLAUDE_CODE_SESSION_ATTENDED": "1"}

    def call_back(payload: bytes) -> bytes:
        return subprocess.check_output([servers.PROGRAM, *CALLBACK], input=payload, env=env)

    bridge = [str(servers.PROGRAM), "mcp", "--client", "claude-code"]
    with servers.broker(folder / "home") as broker, servers.running(bridge, bridge_env) as mcp:
        call_back(event("SessionStart", source="startup"))
        name = _await_window(broker)
        # Once it has answered, the bridge has finished loading and takes no core from the rounds.
        assert mcp.stdin and mcp.stdout
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=mcp.stdin, flush=True)
        mcp.stdout.readline()
        beside_bare_python(report, CALLBACK, env, project, stdin=tool_finished, at_most=3)
        # A callback that cannot reach the broker is quick too, and as silent.
        broker.owner.request_task("Fix the flaky reconnect test", to=name)
        if NOTICE_PREFIX.encode() not in call_back(tool_finished):
            raise RuntimeError("the callback that was timed does not reach the broker")
