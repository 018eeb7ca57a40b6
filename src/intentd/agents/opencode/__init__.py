"""OpenCode. Our plugin, plugin.js, makes the callbacks and wakes the window."""

import os

from intentd.agent_shell import AgentClient


class OpenCode(AgentClient):
    name, title, program, tested_version = "opencode", "OpenCode", "opencode", "1.19.5"
    shell_variables = ("INTENTD_OPENCODE_WINDOW", "OPENCODE", "OPENCODE_PID")
    window_variable = "INTENTD_OPENCODE_WINDOW"
    window_prefixes = ("OPENCODE_PID", "INTENTD_OPENCODE_")
    unsaved_variables = ("OPENCODE", "OPENCODE_PID")

    def is_subagent_shell(self, session: str) -> bool:
        return bool(os.environ.get("INTENTD_OPENCODE_ASIDE"))

    def resume_arguments(self, session: str) -> list[str]:
        return ["run", "--session", session]


CLIENT = OpenCode()
