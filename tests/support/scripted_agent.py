"""An agent that speaks the Agent Client Protocol, and does what a test's script says.

It is started as `python scripted_agent.py SCRIPT.py NAME`. The script defines `turn(agent)`, which
is called for each prompt, in the worktree.
"""

import json
import os
import re
import runpy
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path
from uuid import uuid4


class Failure(Exception):
    """The turn ends with this JSON-RPC error."""

    def __init__(self, code, message, **data):
        self.error = {"code": code, "message": message, "data": data}


class Agent:
    def __init__(self, client_name, root):
        self.root = root
        self.client_name, self.name = client_name, os.environ["INTENTD_WORKER"]
        self.session, self.is_resumed, self.prompt, self.task_id = "", False, "", ""
        self.tokens, self.server = 110, {}

    @cached_property
    def broker(self):
        from intentd.client import Client

        return Client(os.environ["INTENTD_TOKEN"], start_broker=False)

    @property
    def task(self):
        return self.broker.task(self.task_id)

    def write(self, path, text):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)

    def note(self, *values):
        """Leave a line for the test, which reads it with `Shop.notes`."""
        with (self.root / "notes").open("a") as file:
            file.write(json.dumps(values) + "\n")

    def is_first(self, what="turn"):
        """True only once for each task, whichever process asks."""
        mark = self.root / f"{self.task_id}-{what}"
        was_there = mark.exists()
        mark.touch()
        return not was_there

    def leave_daemon(self):
        """A grandchild in a session of its own, which ignores a polite request to end."""
        line = "trap '' TERM HUP; sleep 1000 </dev/null >/dev/null 2>&1 &"
        subprocess.run(["sh", "-c", line], start_new_session=True, check=True)

    def hang(self):
        time.sleep(1000)

    def intentd(self, *arguments):
        """Run a command in its shell."""
        command = [sys.executable, "-P", "-m", "intentd", *arguments]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return done.stdout + done.stderr

    def use(self, tool, **arguments):
        """Call a tool of the MCP server that the runner named, and give its text."""
        about = {"name": "scripted", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}
        calls = {"initialize": hello, "tools/call": {"name": tool, "arguments": arguments}}
        command = [self.server["command"], *self.server["args"]]
        variables = {each["name"]: each["value"] for each in self.server["env"]}
        variables |= {name: os.environ[name] for name in ("HOME", "PATH")}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=variables, **pipes) as bridge:
            for method, params in calls.items():
                request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
                print(json.dumps(request), file=bridge.stdin, flush=True)
                reply = next(e for e in map(json.loads, bridge.stdout) if e.get("id") == method)
        return "\n".join(each["text"] for each in reply["result"]["content"])

    def submit(self, text="Done.", **fields):
        return self.broker.submit_result(self.task_id, text, **fields)

    def say(self, text):
        self.update("agent_message_chunk", content={"type": "text", "text": text})

    def update(self, kind, **fields):
        update = {"sessionUpdate": kind, **fields}
        send(method="session/update", params={"sessionId": self.session, "update": update})

    def may(self, kind, **raw_input):
        """Ask for permission, and wait for the answer."""
        call = {"toolCallId": uuid4().hex, "title": kind, "kind": kind, "rawInput": raw_input}
        kinds = ("allow_always", "allow_once", "reject_once")
        options = [{"optionId": each, "name": each, "kind": each} for each in kinds]
        params = {"sessionId": self.session, "toolCall": call, "options": options}
        send(id="asked", method="session/request_permission", params=params)
        return json.loads(input())["result"]["outcome"].get("optionId") == "allow_once"

    def hit_limit(self, resets_at=None):
        raise Failure(429, "The quota is used up.", resetsAt=resets_at)

    def fail(self, code, message):
        raise Failure(code, message)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(agent, script, method, params):
    if method == "initialize":
        can = {"sessionCapabilities": {"resume": {}}}
        return {"protocolVersion": 1, "agentCapabilities": can}
    if method in ("session/new", "session/resume"):
        [agent.server] = params["mcpServers"]
        agent.is_resumed = "sessionId" in params
        agent.session = params.get("sessionId", uuid4().hex)
        return {"sessionId": agent.session}
    agent.prompt = params["prompt"][0]["text"]
    agent.task_id = re.search(r"t-\d+", agent.prompt)[0]
    script["turn"](agent)
    return {"stopReason": "end_turn", "usage": {"inputTokens": agent.tokens, "outputTokens": 0}}


def main(script_path, client_name):
    script, agent = runpy.run_path(script_path), Agent(client_name, Path(script_path).parent)
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = {"result": answer(agent, script, request["method"], request["params"])}
        except Failure as failure:
            reply = {"error": failure.error}
        send(id=request["id"], **reply)


if __name__ == "__main__":
    main(*sys.argv[1:])
