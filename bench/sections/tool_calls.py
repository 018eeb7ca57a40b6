"""what callbacks add to a tool call in real Claude Code and Codex windows, beside hcom's

Each window stays in one long turn. Its scripted model gives it one tool call at a time, and the
clock runs from that reply until the window sends the result.
"""

import json
import os
import queue
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench.report import Report, Rounds, interleaved
from tests.agents.harness.claude_code import ClaudeCode
from tests.agents.harness.client import Launch
from tests.agents.harness.codex import Codex
from tests.agents.harness.conversation import PATIENCE_SECONDS, Conversation
from tests.agents.harness.request import Request
from tests.agents.harness.steps import Shell, Step, Tool
from tests.agents.harness.team import NOTICE, Team
from tests.agents.harness.window import Window
from tests.agents.harness.workspace import Workspace
from tests.isolation import TOOLS

HCOM = TOOLS / "hcom/venv/bin/hcom"
ROUNDS, CALLS_IN_A_ROUND = 5, 16
WARM_UP_CALLS = 4
# A model thinks between calls, so what one window does afterwards does not fall on the next.
THINKING_SECONDS = 0.2

Kind = type[ClaudeCode] | type[Codex]


class Side:
    """One window, in a home of its own."""

    def __init__(self, kind: Kind, stack: ExitStack) -> None:
        self.workspace = Workspace()
        stack.callback(self.workspace.close)
        self.client = kind(self.workspace)
        self._steps: queue.SimpleQueue[Step] = queue.SimpleQueue()
        self._requests: queue.SimpleQueue[tuple[float, Request]] = queue.SimpleQueue()
        self._calls = 0

    def script(self, request: Request) -> Step:
        self._requests.put((time.perf_counter(), request))
        return self._steps.get()

    def begin_turn(self, window: Window) -> None:
        window.submit("Work")
        self._requests.get(timeout=PATIENCE_SECONDS)

    def call(self) -> tuple[float, Request]:
        """The milliseconds that one call takes, and what the model is then sent."""
        self._calls += 1
        word = f"call-{self._calls}"
        path = self.workspace.project / word
        path.write_text(word)
        is_claude = isinstance(self.client, ClaudeCode)
        step = Tool("Read", {"file_path": str(path)}) if is_claude else Shell(f"echo {word}")
        time.sleep(THINKING_SECONDS)
        began = time.perf_counter()
        self._steps.put(step)
        ended, request = self._requests.get(timeout=PATIENCE_SECONDS)
        if word not in request.result:
            sys.exit(f"bench: a tool call did not run: {request}")
        return (ended - began) * 1000, request

    def milliseconds(self) -> float:
        return self.call()[0]

    def require_told(self, words: str, whose: str) -> None:
        """Callbacks that reach nobody are quick too."""
        if words not in self.call()[1].new_text:
            sys.exit(f"bench: {whose} callbacks did not bring a message with the next tool result.")


def _bare(side: Side, *arguments: str) -> None:
    side.begin_turn(side.client.open(side.script, arguments=arguments))


def _with_ours(side: Side, stack: ExitStack) -> Callable[[], None]:
    """It returns the check that the callbacks work."""
    team, client = Team(side.workspace), side.client
    team.install(client)
    opening = client.open_and_trust_hooks if isinstance(client, Codex) else client.open
    window, name = opening(side.script), f"{client.program}-1"
    team.await_presence(name, "idle")
    stack.enter_context(team.owner)
    side.begin_turn(window)

    def check() -> None:
        team.owner.send_message("Hello", to=name)
        side.require_told(NOTICE, "our")

    return check


def _through_hcom(kind: Kind) -> Kind:
    """hcom adds its callbacks to the windows that it starts."""

    class Started(kind):
        def _windowed(self, conversation: Conversation, resume: str | None) -> Launch:
            self._executable = str(HCOM)
            arguments, env = super()._windowed(conversation, resume)
            self.workspace.env["PATH"] += f"{os.pathsep}{HCOM.parent}"
            return Launch([self.program, *arguments], env)

    return Started


def _with_hcom(side: Side) -> Callable[[], None]:
    if json.loads(side.workspace.run(HCOM, "status", "--json"))["relay"]["configured"]:
        sys.exit("bench: hcom has a relay, which it should not have in a new home.")
    _bare(side)

    def check() -> None:
        [agent] = json.loads(side.workspace.run(HCOM, "list", "--json"))
        side.workspace.run(HCOM, "send", "--from", "bench", f"@{agent['name']}", "--", "Greetings")
        side.require_told("Greetings", "hcom's")

    return check


def _in_rounds(calls: Rounds) -> list[float]:
    return [median(calls[n : n + CALLS_IN_A_ROUND]) for n in range(0, len(calls), CALLS_IN_A_ROUND)]


def _less(these: Rounds, those: Rounds) -> list[float]:
    return [one - other for one, other in zip(these, those, strict=True)]


def _compare(kind: Kind, title: str, report: Report) -> None:
    with ExitStack() as stack:
        bare, ours, hcom = (Side(each, stack) for each in (kind, kind, _through_hcom(kind)))
        _bare(bare)
        checks = [_with_ours(ours, stack), _with_hcom(hcom)]
        sides = [bare, ours, hcom]
        if kind is Codex:  # hcom takes it off the daemon, which is not its callbacks' doing
            sides.append(Side(kind, stack))
            _bare(sides[-1], "--no-daemon")
        calls = WARM_UP_CALLS + ROUNDS * CALLS_IN_A_ROUND
        timed = interleaved(calls, *(side.milliseconds for side in sides))
        for check in checks:
            check()
    without, with_ours, with_hcom, *off_daemon = (each[WARM_UP_CALLS:] for each in timed)
    by_us, by_hcom = _less(with_ours, without), _less(with_hcom, [*off_daemon, without][0])
    report.figure(f"{title}, no callback", _in_rounds(without), "ms")
    report.figure("  added by ours", _in_rounds(by_us), "ms")
    report.figure("  added by hcom's", _in_rounds(by_hcom), "ms")
    report.figure("  ours less hcom's", _in_rounds(_less(by_us, by_hcom)), "ms", at_most=0)


def run(folder: Path, report: Report) -> None:
    _compare(ClaudeCode, "Claude Code's Read", report)
    _compare(Codex, "Codex's echo", report)
