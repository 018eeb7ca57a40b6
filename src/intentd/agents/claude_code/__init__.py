"""Claude Code. Each window is one process, which is woken through its inbox socket."""

import os

from intentd.agent_shell import PROMPT_SECONDS, AgentClient

QUESTION_TOOL = "AskUserQuestion"

_OF_A_CALL = (
    *("hook_event_name", "session_id", "cwd", "agent_id"),
    *("tool_name", "tool_input", "tool_use_id"),
)


class ClaudeCode(AgentClient):
    name, title, program, tested_version = "claude-code", "Claude Code", "claude", "2.1.358"
    callbacks = (
        ("SessionStart", None, 15),
        ("UserPromptSubmit", None, 15),
        ("PreToolUse", "Write|Edit|MultiEdit|NotebookEdit", 5),
        ("PermissionRequest", None, PROMPT_SECONDS),
        ("PostToolUse", None, 5),
        ("PostToolUseFailure", None, 5),
        ("SubagentStart", None, 15),
        ("SubagentStop", None, 15),
        ("Stop", None, 15),
        ("StopFailure", None, 15),
        ("SessionEnd", None, 3),
    )
    bridge_events = dict.fromkeys(("PreToolUse", "PostToolUse", "PostToolUseFailure"), _OF_A_CALL)
    folder_variable = "CLAUDE_CONFIG_DIR"
    shell_variables = ("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_PID")
    window_variable = "CLAUDE_PID"
    session_variables = ("CLAUDE_CODE_SESSION_ID",)
    window_prefixes = (
        *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE"),
        *("CLAUDE_CODE_SESSION_", "CLAUDE_CODE_MESSAGING_", "CLAUDE_CODE_CHILD_"),
        "CLAUDE_CODE_ENTRYPOINT",
    )
    unsaved_variables = ("CLAUDECODE", "CLAUDE_PROJECT_DIR")

    def shell_variable(self) -> str | None:
        # An editor's extension sets CLAUDECODE in the user's own terminals too, with its port.
        is_marked = os.environ.get("CLAUDECODE") and "CLAUDE_CODE_SSE_PORT" not in os.environ
        return super().shell_variable() or ("CLAUDECODE" if is_marked else None)

    def resume_arguments(self, session: str) -> list[str]:
        return ["--resume", session, "--print"]

    def fork_origin(self, transcript: str) -> str:
        from intentd.agents.claude_code.session_files import origin_of

        return origin_of(transcript)


CLIENT = ClaudeCode()
