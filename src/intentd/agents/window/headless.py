"""How each client continues a session without a window."""

import os
import shutil
from pathlib import Path

from intentd.agents.codex.app_server import AppServer, AppServerError
from intentd.agents.window.records import Agent, home_folder
from intentd.agents.wiring import SERVER_NAME

# The broker may have been started from inside a window. These would make the run a part of it.
_OF_A_WINDOW = (
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE"),
    *("CLAUDE_CODE_SESSION_", "CLAUDE_CODE_MESSAGING_", "CLAUDE_CODE_CHILD_"),
    *("CLAUDE_CODE_ENTRYPOINT", "CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_SANDBOX"),
    "OPENCODE_PID",
    *("INTENTD_OPENCODE_", "INTENTD_TOKEN", "INTENTD_DATABASE", "PGPASSWORD", "TMUX"),
)
# Codex gives a server about a second to start, and then begins the turn without its tools.
_AWAIT_BRIDGE = ("--config", f"mcp_servers.{SERVER_NAME}.required=true")


def command(agent: Agent, notice: str) -> list[str]:
    """No flag widens what the run may do: the user's own settings for headless runs decide."""
    usual_name = agent.client.removesuffix("-code")
    # An update may have removed the very file that the window ran.
    program = (
        shutil.which(agent.program)
        or shutil.which(usual_name, path=agent.environment.get("PATH"))
        or usual_name
    )
    arguments = {
        "claude-code": ["--resume", agent.session, "--print"],
        "codex": ["exec", "--skip-git-repo-check", *_AWAIT_BRIDGE, "resume", agent.session],
        "opencode": ["run", "--session", agent.session],
    }
    return [program, *arguments[agent.client], notice]


def environment(agent: Agent) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_OF_A_WINDOW)}
    return inherited | agent.environment | {"INTENTD_HOME": home_folder(), "PWD": agent.folder}


def is_ready(agent: Agent) -> bool:
    """Codex's daemon holds a thread for a minute after its window has closed."""
    if not (agent.session and Path(agent.folder).is_dir()):
        return False
    if agent.client != "codex":
        return True
    try:
        with AppServer(Path(agent.environment.get("CODEX_HOME") or Path.home() / ".codex")) as app:
            return agent.session not in app.loaded_threads()
    except AppServerError:
        return True
