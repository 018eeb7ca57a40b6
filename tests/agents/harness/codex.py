"""Codex, set up to run offline against the scripted model."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tests.agents.harness.client import DUMMY_KEY, Client, Launch
from tests.agents.harness.codex_threads import CodexThreads
from tests.agents.harness.conversation import Conversation, Script
from tests.agents.harness.request import Request
from tests.agents.harness.steps import Mcp, Reply, Shell, Tool, WriteFile
from tests.agents.harness.window import Window
from tests.agents.harness.workspace import Workspace

# The model's name decides how tools are offered. Both of these can edit files with apply_patch.
FUNCTIONS_MODEL = "gpt-5.5"
CODE_MODE_MODEL = "gpt-6.3-astra"

CONFIG = """\
model = "{model}"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[notice.model_migrations]
"gpt-5.5" = "gpt-6-sol"

# The sandbox leaves an empty .git in each folder that it may write to.
[sandbox_workspace_write]
exclude_slash_tmp = true

[tui]
animations = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_MODEL_KEY"

[projects."{project}"]
trust_level = "trusted"
"""


class Codex(Client):
    program = "codex"
    # The status line. The prompt box shows long before the daemon is up.
    ready_text = " · /"
    # What a headless run does with the thread that it is given: resume it, or fork it.
    resuming = "resume"

    def __init__(self, workspace: Workspace, *, code_mode: bool = False) -> None:
        super().__init__(workspace)
        self.code_mode = code_mode
        self.threads = CodexThreads()
        self.codex_home = Path(workspace.env.get("CODEX_HOME", workspace.home / ".codex"))
        self.config_file = self.codex_home / "config.toml"
        workspace.env["SCRIPTED_MODEL_KEY"] = DUMMY_KEY
        self.codex_home.mkdir(parents=True, exist_ok=True)
        self.config_file.write_text(
            CONFIG.format(
                model=CODE_MODE_MODEL if code_mode else FUNCTIONS_MODEL,
                url=workspace.model.mount(self._answer_by_thread),
                project=workspace.project,
            )
        )

    def add_mcp_server(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> None:
        program, *arguments = map(str, command)
        # Codex hides its environment from a server; the other clients pass theirs on.
        passed_on = sorted(self.workspace.env)
        lines = [
            f"\n[mcp_servers.{name}]",
            f"command = {json.dumps(program)}",
            f"args = {json.dumps(arguments)}",
            f"env_vars = {json.dumps(passed_on)}",
            'default_tools_approval_mode = "approve"',
            # The first turn then waits for the server; a script is quicker than any model.
            "required = true",
            *(f"env.{key} = {json.dumps(value)}" for key, value in (env or {}).items()),
        ]
        with self.config_file.open("a") as config:
            config.write("\n".join(lines) + "\n")

    def open(self, script: Script, **options: Any) -> Window:
        known = self.loaded_threads()
        window = super().open(script, **options)
        window.before_keys = lambda: self.threads.focus(window.conversation)
        resumes = options.get("resume") or "resume" in options.get("arguments", ())
        if not resumes and not options.get("wait_for"):
            self._wait_for_new_thread(window, known)
        return window

    def open_and_trust_hooks(self, script: Script, **options: Any) -> Window:
        """Open the first window after the hooks have changed, and confirm them as a user must."""
        known = self.loaded_threads()
        window = self.open(script, wait_for="Hooks need review", **options)
        # The dialog drops the keys that come in its first moments.
        chosen = "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} 2. Trust all"
        while chosen not in window.screen():
            window.press("Down")
            with suppress(TimeoutError):
                window.wait_for_text(chosen, timeout_seconds=2)
        window.press("Enter")
        window.wait_for_text(self.ready_text)
        self._wait_for_new_thread(window, known)
        return window

    def loaded_threads(self) -> set[str]:
        return {lock.stem for lock in self.codex_home.glob("thread-writer-locks/*-*.lock")}

    def _wait_for_new_thread(self, window: Window, known: set[str]) -> None:
        # Were the next window opened before this thread exists, the thread would play its script.
        window.wait_until(lambda _: self.loaded_threads() - known, "a thread of its own")

    def _answer_by_thread(self, request: Request) -> Reply:
        thread_id = request.body["client_metadata"]["thread_id"]
        return self._answer(self.threads.conversation_of(thread_id), request)

    def _headless(self, conversation: Conversation, prompt: str, resume: str | None) -> Launch:
        url = f'model_providers.scripted.base_url="{self._mount(conversation)}/v1"'
        resuming = [self.resuming, resume] if resume else []
        sandbox = ["--sandbox", "workspace-write"]
        return Launch(["exec", *sandbox, *resuming, "--json", "--config", url, prompt])

    def _windowed(self, conversation: Conversation, resume: str | None) -> Launch:
        self.threads.focus(conversation)
        if resume:
            self.threads.bind(resume, conversation)
        return Launch(["resume", resume] if resume else [])

    def _tool_for(self, step: Mcp | Shell | WriteFile) -> Tool:
        function = _function_for(step)
        if not self.code_mode:
            return function
        name = "__".join(filter(None, [function.namespace, function.name]))
        return Tool("exec", f"text(await tools.{name}({json.dumps(function.arguments)}))")


def _function_for(step: Mcp | Shell | WriteFile) -> Tool:
    match step:
        case Mcp(server, tool, arguments):
            return Tool(tool, arguments, namespace=f"mcp__{server}")
        case Shell(command, escalate):
            plea = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
            return Tool("exec_command", {"cmd": command, **(plea if escalate else {})})
        case WriteFile(path, text):
            added = "".join(f"+{line}\n" for line in text.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
            return Tool("apply_patch", patch)
