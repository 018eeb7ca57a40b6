"""Clients that `intentd install` has set up, and the user who works with them."""

import json
import re
import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from intentd.client import Client as Broker
from intentd.home import Home
from tests.agents.harness.client import Client
from tests.agents.harness.codex import Codex
from tests.agents.harness.conversation import PATIENCE_SECONDS
from tests.agents.harness.request import Request
from tests.agents.harness.steps import Mcp, Say, Step
from tests.agents.harness.window import Window
from tests.agents.harness.workspace import Workspace
from tests.support.observing import eventually

INTENTD = str(Path(sys.executable).with_name("intentd"))
NOTICE = "your inbox has new items"
# Off the daemon, Codex begins a turn without a server that takes over a second to start.
CODEX_AWAITS_BRIDGE = ["--config", "mcp_servers.intentd.required=true"]
UNCUED = Say("I was not expecting that.")

_numbers = count(1)


def tool(name: str, /, **arguments: Any) -> Mcp:
    return Mcp("intentd", name, arguments)


def doing(task_id: str) -> list[Step]:
    """What a model does on a notice that a task is offered."""
    update = {"task_id": task_id, "text": "As asked."}
    return [
        tool("inbox"),
        tool("update_task", action="accept", **update),
        tool("update_task", action="submit", **update),
    ]


class Cues:
    """A script that the test writes as it goes, one turn at a time.

    A function among the steps is called while the model thinks about the next one.
    """

    def __init__(self) -> None:
        self._steps: deque[Step] = deque()

    def __call__(self, request: Request) -> Step:
        while self._steps and callable(self._steps[0]):
            self._steps.popleft()()
        return self._steps.popleft() if self._steps else UNCUED

    def cue(self, *steps: Step) -> Say:
        """Returns the words that will end the turn."""
        last = Say(f"Turn {next(_numbers)} is over.")
        self._steps.extend([*steps, last])
        return last

    def clear(self) -> None:
        self._steps.clear()


@dataclass
class Member:
    """A window that has joined."""

    team: "Team"
    name: str
    window: Window
    cues: Cues
    is_off_screen: bool = False

    @property
    def requests(self) -> list[Request]:
        return self.window.conversation.requests

    def begin(self, *steps: Step) -> Say:
        """The user types a prompt."""
        last = self.cues.cue(*steps)
        self.window.submit(f"Prompt {next(_numbers)}")
        return last

    def finish(self, last: Say) -> None:
        if self.is_off_screen:
            self.window.conversation.wait_for_reply(last)
        else:
            self.window.wait_for_text(last.text)
        self.window.wait_until_idle()
        self.team.await_presence(self.name, "idle")

    def turn(self, *steps: Step) -> list[Request]:
        """A whole turn from a typed prompt. Returns what the model was sent in it."""
        before = len(self.requests)
        self.finish(self.begin(*steps))
        return self.requests[before:]

    def close(self) -> None:
        self.window.close()
        self.team.await_presence(self.name, "offline")


class Team:
    patience_seconds = PATIENCE_SECONDS

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.home = Home(workspace.home / ".local/share/intentd")
        self._installed: set[Client] = set()
        self._trusted = False
        self._windows: list[Window] = []
        self._owner: Broker | None = None

    def run(self, *arguments: str) -> str:
        return self.workspace.run(INTENTD, *arguments)

    def configure(self, config: str) -> None:
        self.home.create()
        self.home.config.write_text(config)

    def install(self, client: Client, intentd: str | Path = INTENTD) -> None:
        if client not in self._installed:
            self._installed.add(client)
            self.workspace.run(intentd, "install", client.name)

    @property
    def owner(self) -> Broker:
        """It never starts the broker: that is for the first window to do."""
        if self._owner is None:
            eventually(self.home.address, PATIENCE_SECONDS)
            self._owner = Broker.owner(home=self.home.path, start_broker=False)
        return self._owner

    def agents(self) -> dict[str, str]:
        """Each one's presence."""
        found = self.owner.participants(kind="agent").items
        return {each.participant_id: each.presence for each in found}

    def await_presence(self, name: str, presence: str) -> None:
        self.until(lambda: self.agents().get(name) == presence)

    def until(self, condition: Any) -> Any:
        """The broker has no signal for presence, so this looks a few times a second."""
        return eventually(lambda: condition() or time.sleep(0.1), self.patience_seconds)

    def open(self, client: Client, name: str, cued: Sequence[Step] = (), **options: Any) -> Member:
        """Open a window, which must turn out to be `name`. `cued` is for a turn that it starts."""
        self.install(client)
        cues = Cues()
        if cued:
            cues.cue(*cued)
        if isinstance(client, Codex) and not self._trusted:
            window, self._trusted = client.open_and_trust_hooks(cues, **options), True
        else:
            window = client.open(cues, **options)
        self._windows.append(window)
        self.await_presence(name, "idle")
        return Member(self, name, window, cues)

    def session_of(self, name: str) -> str:
        """The client's own id for what that agent's window shows."""
        files = (self.home.path / "windows" / "agents").glob("*.json")
        agents = (json.loads(path.read_text()) for path in files)
        return next(agent["session"] for agent in agents if agent.get("name") == name)

    def tokens_of(self, name: str) -> int:
        """Its input tokens. OpenCode 2's service reports a run's after the run has exited."""

        def reported() -> list[int]:
            used = self.owner.usage().items
            return [each.input_tokens for each in used if each.participant_id == name]

        return sum(self.until(reported))

    def pending_approval(self) -> Any:
        [approval] = self.until(lambda: self.owner.approvals(status="pending").items)
        return approval

    def close(self) -> None:
        """What it prints is shown if the test has failed."""
        for window in self._windows:
            with suppress(AssertionError):  # it has been closed
                print(re.sub(r"\s*\n\s*", "\n", window.screen()))
        if self._owner and self.home.address():
            for event in self._owner.replay(limit=100).items:
                print(event.event_id, event.kind, event.sender, event.recipients, event.body)
        if self._owner:
            self._owner.close()
        failure = self.home.path / "windows" / "callback-error.txt"
        assert not failure.exists(), failure.read_text()
