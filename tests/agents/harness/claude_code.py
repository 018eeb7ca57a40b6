"""Claude Code, set up to run offline against the scripted model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from tests.agents.harness.client import DUMMY_KEY, Client, Launch, editing_json
from tests.agents.harness.conversation import Conversation
from tests.agents.harness.steps import Mcp, Shell, Tool, WriteFile
from tests.agents.harness.workspace import Workspace

# The default mode asks a server-side check, which the scripted model does not provide.
PERMISSION_MODE = ["--permission-mode", "manual"]


class ClaudeCode(Client):
    program = "claude"
    ready_text = "for shortcuts"
    without_prompts: ClassVar = {"arguments": ["--allowedTools", "Bash,Write"]}

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        moved = workspace.env.get("CLAUDE_CONFIG_DIR")
        self.state_file = Path(moved or workspace.home) / ".claude.json"
        self.settings_file = Path(moved or workspace.home / ".claude") / "settings.json"
        workspace.env |= {
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }
        with editing_json(self.state_file) as state:
            state["hasCompletedOnboarding"] = True
            state["theme"] = "dark"
            state["customApiKeyResponses"] = {"approved": [DUMMY_KEY[-20:]], "rejected": []}
            state["projects"] = {str(workspace.project): {"hasTrustDialogAccepted": True}}

    def use_subscription(self) -> None:
        """Only with a subscription does it learn when a usage limit ends."""
        del self.workspace.env["ANTHROPIC_API_KEY"]
        self.workspace.env["CLAUDE_CODE_OAUTH_TOKEN"] = DUMMY_KEY

    def add_mcp_server(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> None:
        program, *arguments = map(str, command)
        # With alwaysLoad the first turn waits for the server; a script is quicker than any model.
        entry = {"command": program, "args": arguments, "env": dict(env or {}), "alwaysLoad": True}
        with editing_json(self.state_file) as state:
            state.setdefault("mcpServers", {})[name] = entry
        with editing_json(self.settings_file) as settings:
            settings.setdefault("permissions", {}).setdefault("allow", []).append(f"mcp__{name}")

    def _headless(self, conversation: Conversation, prompt: str, resume: str | None) -> Launch:
        arguments, env = self._windowed(conversation, resume)
        return Launch(["-p", prompt, "--output-format", "json", *arguments], env)

    def _windowed(self, conversation: Conversation, resume: str | None) -> Launch:
        arguments = [*PERMISSION_MODE, *(["--resume", resume] if resume else [])]
        return Launch(arguments, {"ANTHROPIC_BASE_URL": self._mount(conversation)})

    def _tool_for(self, step: Mcp | Shell | WriteFile) -> Tool:
        match step:
            case Mcp(server, tool, arguments):
                return Tool(f"mcp__{server}__{tool}", arguments)
            case Shell(command):
                return Tool("Bash", {"command": command})
            case WriteFile(path, text):
                return Tool("Write", {"file_path": str(path), "content": text})
