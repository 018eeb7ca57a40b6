"""Gemini CLI, set up to run offline against the scripted model."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from tests.agents.harness.client import DUMMY_KEY, Client, Launch, editing_json
from tests.agents.harness.conversation import PATIENCE_SECONDS, Conversation
from tests.agents.harness.model_server import GEMINI_MODEL
from tests.agents.harness.steps import Mcp, Shell, Tool, WriteFile
from tests.agents.harness.window import KEY_SECONDS, Window
from tests.agents.harness.workspace import Workspace

PASTE_SECONDS = 10


class GeminiWindow(Window):
    def type(self, text: str) -> None:
        """Just after a dialog has closed, the prompt box is on the screen but drops a paste."""
        self._workspace.run(*self._tmux, "set-buffer", "--", text)
        for _ in range(PATIENCE_SECONDS // PASTE_SECONDS):
            self.wait_for_text(Gemini.ready_text)
            self._workspace.run(*self._tmux, "paste-buffer", "-p")
            with suppress(TimeoutError):
                self.wait_until(
                    lambda now: text in now and Gemini.ready_text not in now, "it", PASTE_SECONDS
                )
                return
        raise TimeoutError(f"the window did not take {text!r}:\n{self.screen().rstrip()}")

    def submit(self, text: str) -> None:
        self.type(text)
        # For 40 ms after a paste it takes Enter for a line break, and nothing shows when that ends.
        # On a busy machine that lasts longer, so Enter is repeated while the draft is in the box.
        time.sleep(0.3)
        draft = re.compile(rf"{re.escape(text)}\s+workspace \(/directory\)")
        for _ in range(PATIENCE_SECONDS // KEY_SECONDS):
            self.press("Enter")
            with suppress(TimeoutError):
                self.wait_until(lambda screen: not draft.search(screen), "no draft", KEY_SECONDS)
                return
        raise TimeoutError(f"the window did not take Enter:\n{self.screen().rstrip()}")


class Gemini(Client):
    program = "gemini"
    ready_text = "Type your message"
    window_type = GeminiWindow
    without_prompts: ClassVar = {"arguments": ["--yolo"]}

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.settings_file = workspace.home / ".gemini" / "settings.json"
        workspace.env["GEMINI_API_KEY"] = DUMMY_KEY
        with editing_json(self.settings_file.with_name("trustedFolders.json")) as folders:
            folders[str(workspace.project)] = "TRUST_FOLDER"
        with editing_json(self.settings_file) as settings:
            settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
            settings["privacy"] = {"usageStatisticsEnabled": False}
            settings["general"] = {"enableAutoUpdate": False}
            # Without a name, it asks one model which other to use.
            settings["model"] = {"name": GEMINI_MODEL}

    def add_mcp_server(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> None:
        program, *arguments = map(str, command)
        entry = {"command": program, "args": arguments, "env": dict(env or {}), "trust": True}
        with editing_json(self.settings_file) as settings:
            settings.setdefault("mcpServers", {})[name] = entry

    def _headless(self, conversation: Conversation, prompt: str, resume: str | None) -> Launch:
        arguments, env = self._windowed(conversation, resume)
        return Launch(["-p", prompt, "--output-format", "stream-json", *arguments], env)

    def _windowed(self, conversation: Conversation, resume: str | None) -> Launch:
        arguments = ["--resume", resume] if resume else []
        return Launch(arguments, {"GOOGLE_GEMINI_BASE_URL": self._mount(conversation)})

    def _tool_for(self, step: Mcp | Shell | WriteFile) -> Tool:
        match step:
            case Mcp(server, tool, arguments):
                return Tool(f"mcp_{server}_{tool}", arguments)
            case Shell(command):
                return Tool("run_shell_command", {"command": command})
            case WriteFile(path, text):
                return Tool("write_file", {"file_path": str(path), "content": text})
