"""OpenCode. Our plugin, in plugins/, makes the callbacks and wakes the window."""

import os

from intentd.agent_shell import AgentClient


class OpenCode(AgentClient):
    name, title, program, tested_version = "opencode", "OpenCode", "opencode", "1.19.5"
    shell_variables = ("INTENTD_OPENCODE_WINDOW", "OPENCODE", "OPENCODE_PID")
    window_variable = "INTENTD_OPENCODE_WINDOW"
    hosted_session_variable = "OPENCODE_SESSION_ID"
    window_prefixes = ("OPENCODE_PID", "OPENCODE_SESSION_ID", "INTENTD_OPENCODE_")
    unsaved_variables = ("OPENCODE", "OPENCODE_PID", "OPENCODE_SESSION_ID", "OPENCODE_TERMINAL")

    def is_subagent_shell(self, session: str) -> bool:
        is_another = os.environ.get(self.hosted_session_variable, session) != session
        return is_another or bool(os.environ.get("INTENTD_OPENCODE_ASIDE"))

    def resume_arguments(self, session: str) -> list[str]:
        return ["run", "--session", session]

    def resume_command(self, program: str, session: str) -> list[str]:
        """In version 2's shared service, the turn would go on after its run was ended."""
        from intentd.agents.opencode.versions import major_version

        private = ["--standalone"] if (major_version(program) or 1) > 1 else []
        return [*super().resume_command(program, session), *private]


CLIENT = OpenCode()
