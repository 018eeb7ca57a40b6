"""What a test can do with any of the agent clients."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from tests.agents.harness.conversation import Conversation, Script
from tests.agents.harness.headless import Headless
from tests.agents.harness.request import Request
from tests.agents.harness.steps import Mcp, Reply, Shell, Tool, WriteFile
from tests.agents.harness.window import Window
from tests.agents.harness.workspace import Workspace
from tests.isolation import require_program

DUMMY_KEY = "dummy-key-for-the-scripted-model"


class Launch(NamedTuple):
    """What makes a client start with a given conversation as its model."""

    arguments: list[str]
    env: Mapping[str, str] = {}


class Client(ABC):
    program: ClassVar[str]
    # On the screen once the window takes a prompt.
    ready_text: ClassVar[str]
    window_type: ClassVar[type[Window]] = Window
    # Options for `open` and `start` under which commands and edits in the project just run.
    without_prompts: ClassVar[dict[str, Any]] = {}

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._executable = str(require_program(self.program))

    @abstractmethod
    def add_mcp_server(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> None:
        """Register a stdio server for the user, and let its tools run without a prompt."""

    def start(
        self,
        prompt: str,
        script: Script,
        *,
        resume: str | None = None,
        arguments: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> Headless:
        """Start a headless run, which goes on beside the test."""
        conversation = self._converse(script)
        launch = self._headless(conversation, prompt, resume)
        command = [self._executable, *launch.arguments, *arguments]
        full_env = {**self.workspace.env, **launch.env, **(env or {})}
        return Headless(self.workspace, command, full_env, conversation)

    def run(self, prompt: str, script: Script, **options: Any) -> Headless:
        """Like `start`, and waits for the end."""
        return self.start(prompt, script, **options).wait()

    def open(
        self,
        script: Script,
        *,
        resume: str | None = None,
        arguments: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        wait_for: str | None = None,
    ) -> Window:
        """Open a window and wait until it takes a prompt, or else shows `wait_for`."""
        conversation = self._converse(script)
        launch = self._windowed(conversation, resume)
        command = [self._executable, *launch.arguments, *arguments]
        full_env = {**self.workspace.env, **launch.env, **(env or {})}
        window = self.window_type(self.workspace, command, full_env, conversation)
        window.wait_for_text(wait_for or self.ready_text)
        return window

    @property
    def name(self) -> str:
        """What intentd calls it."""
        return {"claude": "claude-code"}.get(self.program, self.program)

    def script_workers(self, script: Script) -> Conversation:
        """Every worker of this client plays this one script, through all of its processes."""
        conversation = self._converse(script)
        self.workspace.env |= self._as_worker(conversation)
        return conversation

    def _as_worker(self, conversation: Conversation) -> Mapping[str, str]:
        """The variables that lead a worker to this conversation."""
        return self._windowed(conversation, None).env

    def _converse(self, script: Script) -> Conversation:
        conversation = Conversation(script)
        self.workspace.conversations.append(conversation)
        return conversation

    def _answer(self, conversation: Conversation, request: Request) -> Reply:
        step = conversation.answer(request)
        return step if isinstance(step, Reply) else self._tool_for(step)

    def _mount(self, conversation: Conversation) -> str:
        return self.workspace.model.mount(lambda request: self._answer(conversation, request))

    @abstractmethod
    def _headless(self, conversation: Conversation, prompt: str, resume: str | None) -> Launch: ...

    @abstractmethod
    def _windowed(self, conversation: Conversation, resume: str | None) -> Launch: ...

    @abstractmethod
    def _tool_for(self, step: Mcp | Shell | WriteFile) -> Tool: ...


@contextmanager
def editing_json(path: Path) -> Iterator[dict[str, Any]]:
    """Change a client's settings file, which need not exist yet."""
    settings = json.loads(path.read_text()) if path.exists() else {}
    yield settings
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings, indent=2) + "\n")
