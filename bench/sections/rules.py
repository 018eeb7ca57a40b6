"""deciding a prompt with 1,000 standing rules against 10"""

import json
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median

from bench import servers
from bench.report import Report, interleaved, ratios
from bench.wire import Http
from intentd.protocol.rules import Rule

COUNTS = (10, 1000)
ROUNDS = 5
PROMPTS_A_ROUND = 100
MOST_GROWTH = 1.25

PROMPTS = {
    "a line of three commands": {
        "tool": "Bash",
        "input": {"command": "npm run job1 -- --fix && npm run job3 | npm run job5"},
    },
    "an edit": {"tool": "Edit", "input": {"file_path": "a.py"}, "edits": ["src/part2/a.py"]},
}


def _fill(broker: servers.Broker, count: int) -> None:
    """They share their first words and their top folder, which is the hard case for an index."""
    for number in range(count):
        what = {"command": f"npm run job{number}"} if number % 2 else {"edit": f"src/part{number}"}
        broker.owner.add_rule(Rule(effect="allow", **what), everywhere=True)


def _decided_ms(agent: Http, intent: bytes) -> float:
    began = time.perf_counter()
    agent.post(b"/intents", intent)
    reply = agent.reply()
    took = 1000 * (time.perf_counter() - began)
    if json.loads(reply)["recipients"]:
        raise RuntimeError("no rule decided the prompt")
    return took


def run(folder: Path, report: Report) -> None:
    with ExitStack() as stack:
        agents = []
        for count in COUNTS:
            broker = stack.enter_context(servers.broker(folder / str(count)))
            _fill(broker, count)
            agents.append(stack.enter_context(closing(Http(broker.port, broker.join("worker")))))
        for name, prompt in PROMPTS.items():
            intent = json.dumps({"kind": "request_permission", "body": {"title": name, **prompt}})
            sides = [partial(_decided_ms, agent, intent.encode()) for agent in agents]
            rounds = [interleaved(PROMPTS_A_ROUND, *sides) for _ in range(ROUNDS)]
            few, many = ([median(times) for times in side] for side in zip(*rounds, strict=True))
            label = f"{name}, {median(few):.2f} to {median(many):.2f} ms"
            report.figure(label, ratios(many, few), "x", at_most=MOST_GROWTH)
