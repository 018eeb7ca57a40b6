"""OpenCode, set up to run offline against the scripted model."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tests.agents.harness.client import DUMMY_KEY, Client, Launch, editing_json
from tests.agents.harness.conversation import SIDE_REPLY, Conversation, Script
from tests.agents.harness.request import Request
from tests.agents.harness.steps import Mcp, Reply, Say, Shell, Tool, WriteFile
from tests.agents.harness.window import Window
from tests.agents.harness.workspace import Workspace
from tests.isolation import require_program

NEEDS_THE_NETWORK = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")


class OpenCode(Client):
    program = "opencode"
    ready_text = "ctrl+p commands"

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        config_home = Path(workspace.env.get("XDG_CONFIG_HOME", workspace.home / ".config"))
        self.config_file = config_home / "opencode" / "opencode.json"
        workspace.env |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in NEEDS_THE_NETWORK}
        # With a plugin present, start-up waits for an npm install; this makes it fail at once.
        workspace.env["npm_config_offline"] = "true"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "models": {"model": {}},
            "options": {"baseURL": "{env:SCRIPTED_MODEL_URL}/v1", "apiKey": DUMMY_KEY},
        }
        with editing_json(self.config_file) as config:
            # OpenCode rewrites a file that lacks this key.
            config["$schema"] = "https://opencode.ai/config.json"
            config["model"] = "scripted/model"
            config["enabled_providers"] = ["scripted"]
            config["provider"] = {"scripted": provider}

    def add_mcp_server(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> None:
        entry = {"type": "local", "command": [*map(str, command)], "environment": dict(env or {})}
        with editing_json(self.config_file) as config:
            config.setdefault("mcp", {})[name] = entry

    def _headless(self, conversation: Conversation, prompt: str, resume: str | None) -> Launch:
        arguments, env = self._windowed(conversation, resume)
        return Launch(["run", "--format", "json", prompt, *arguments], env)

    def _windowed(self, conversation: Conversation, resume: str | None) -> Launch:
        arguments = ["--session", resume] if resume else []
        return Launch(arguments, {"SCRIPTED_MODEL_URL": self._mount(conversation)})

    def _tool_for(self, step: Mcp | Shell | WriteFile) -> Tool:
        match step:
            case Mcp(server, tool, arguments):
                return Tool(f"{server}_{tool}", arguments)
            case Shell(command):
                return Tool("bash", {"command": command, "description": "Run a command"})
            case WriteFile(path, text):
                return Tool("write", {"filePath": str(path), "content": text})


class OpenCode2(OpenCode):
    """Version 2, as the user's `opencode`. A home has one or the other.

    Its windows share a service, and so one model. That plays the script of the window or the run
    that was last started or typed at.
    """

    # It drops a prompt that comes before it knows its model.
    ready_text = "model scripted"

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._executable = str(require_program("opencode2"))
        (folder := workspace.root / "bin").mkdir()
        (folder / "opencode").symlink_to(self._executable)
        workspace.env["PATH"] = os.pathsep.join([str(folder), workspace.env["PATH"]])
        # By default every home's service takes one port. A process runs one test at a time, and
        # the system hands out no port this low.
        with editing_json(self.config_file.with_name("service.json")) as service:
            service["port"] = 20_000 + os.getpid() % 10_000
        self._playing: Conversation
        self._last: Reply | None = None
        self._url = workspace.model.mount(lambda request: self._answer(self._playing, request))

    def add_mcp_server(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> None:
        super().add_mcp_server(name, command, env)
        with editing_json(self.config_file) as config:
            config["mcp"].setdefault("servers", {})[name] = config["mcp"].pop(name)

    def open(self, script: Script, **options: Any) -> Window:
        window = super().open(script, **options)
        window.before_keys = lambda: self.play(window.conversation)
        return window

    def play(self, conversation: Conversation) -> None:
        self._playing = conversation

    def api(self, path: str) -> Any:
        return json.loads(self.workspace.run("opencode", "api", "GET", path))["data"]

    def fork(self, session: str) -> str:
        """As a window's /fork does. It has no option for that."""
        command = ("opencode", "api", "POST", f"/api/session/{session}/fork", "--data", "{}")
        return json.loads(self.workspace.run(*command))["data"]["id"]

    def running_sessions(self) -> list[str]:
        return list(self.api("/api/session/active"))

    def _answer(self, conversation: Conversation, request: Request) -> Reply:
        # It asks for a summary with the usual tools, and takes one only under its own headings.
        if "<template>" in request.user_text:
            return Say(f"## Objective\n- {SIDE_REPLY.text}")
        # Without our plugin, a turn does not wait for a server that is still starting.
        if not (self._last and request.result.startswith("Unknown tool")):
            self._last = super()._answer(conversation, request)
        return self._last

    def _mount(self, conversation: Conversation) -> str:
        self.play(conversation)
        return self._url

    def _tool_for(self, step: Mcp | Shell | WriteFile) -> Tool:
        match step:
            case Mcp("intentd", _, _):
                return super()._tool_for(step)
            case Mcp(server, tool, arguments):
                code = f"return await tools.{server}.{tool}({json.dumps(arguments)})"
                return Tool("execute", {"code": code})
            case Shell(command):
                return Tool("shell", {"command": command})
            case WriteFile(path, text):
                return Tool("write", {"path": str(path), "content": text})
