"""Codex. Its windows usually share one daemon, and are woken through its app-server."""

from __future__ import annotations

import os

from intentd.agent_shell import PROMPT_SECONDS, SERVER, AgentClient

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# Codex skips a callback that names a field which its event lacks, as most lack `agent_id`. And
# after any change here, the user must trust the entries again.
_OF_A_CALL = ("hook_event_name", "session_id", "cwd", "tool_name", "tool_input", "tool_use_id")


class Codex(AgentClient):
    name, title, program, tested_version = "codex", "Codex", "codex", "0.177.3"
    callbacks = (
        ("SessionStart", None, 15),
        ("UserPromptSubmit", None, 15),
        ("PreToolUse", "apply_patch", 5),
        ("PermissionRequest", None, PROMPT_SECONDS),
        ("PostToolUse", None, 5),
        ("Stop", None, 15),
        ("SessionEnd", None, 3),
    )
    bridge_events = dict.fromkeys(("PreToolUse", "PostToolUse"), _OF_A_CALL)
    folder_variable = "CODEX_HOME"
    # A subagent has a thread of its own, in the session of the thread that the window shows.
    session_variables = ("CODEX_THREAD_ID", "CODEX_SESSION_ID")
    window_prefixes = (*session_variables, "CODEX_SANDBOX")
    shell_variables = (*window_prefixes, "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_CI")
    unsaved_variables = ("CODEX_THREAD_ID",)
    hides_ancestors = True

    def is_subagent_shell(self, session: str) -> bool:
        return os.environ.get("CODEX_THREAD_ID", "") not in ("", session)

    def resume_arguments(self, session: str) -> list[str]:
        # Codex gives a server about a second to start, and then begins the turn without its tools.
        await_bridge = ("--config", f"mcp_servers.{SERVER}.required=true")
        return ["exec", "--skip-git-repo-check", *await_bridge, "resume", session]

    def holds_session(self, session: str, environment: Mapping[str, str]) -> bool:
        """The daemon keeps a thread loaded for a minute after its window has closed."""
        from intentd.agents.codex.app_server import AppServer, AppServerError, codex_home

        try:
            with AppServer(codex_home(environment)) as app:
                return session in app.loaded_threads()
        except AppServerError:
            return False


CLIENT = Codex()
