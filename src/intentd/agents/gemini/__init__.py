"""Gemini CLI. Each window is one process, and nothing outside it can start a turn."""

import os

from intentd.agent_shell import PROMPT_SECONDS, AgentClient

EDIT_TOOLS = ("write_file", "replace")
SUBAGENT_TOOL = "invoke_agent"


class Gemini(AgentClient):
    name, title, program, tested_version = "gemini", "Gemini CLI", "gemini", "0.72.0"
    # Not PreCompress, which fires before every call of the model.
    callbacks = (
        ("SessionStart", None, 15),
        ("BeforeAgent", None, 15),
        ("BeforeTool", f"^({'|'.join([*EDIT_TOOLS, SUBAGENT_TOOL])})$", 15),
        ("Notification", None, 15),
        ("AfterTool", None, 15),
        ("AfterAgent", None, PROMPT_SECONDS),
        ("SessionEnd", None, 3),
    )
    folder_variable = "GEMINI_CLI_HOME"
    shell_variables = ("GEMINI_CLI",)
    window_prefixes = (
        *("GEMINI_CLI_IN_SHELL", "GEMINI_CLI_NESTED_", "GEMINI_CLI_NO_RELAUNCH"),
        *("GEMINI_CLI_WORKTREE_", "GEMINI_SESSION_ID"),
    )
    unsaved_variables = ("GEMINI_CLI", "GEMINI_CLI_IN_SHELL", "GEMINI_CLI_NO_RELAUNCH")

    def window_id(self) -> str | None:
        """Its shell is told of no window, so we look among the ancestors."""
        if not os.environ.get("GEMINI_CLI"):
            return None
        from intentd.agents.gemini.host import find_host

        host = find_host(through_shells=True)
        return str(host.pid) if host else None

    def resume_arguments(self, session: str) -> list[str]:
        return ["--resume", session, "--prompt"]


CLIENT = Gemini()
