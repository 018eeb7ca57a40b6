"""The agent clients that intentd supports, and what each declares about itself.

This module lies below the Python client, which must know whether it runs in an agent's shell.
Callbacks import it too, so it loads a client only by name, and does without pathlib and typing.
"""

# ruff: noqa: PTH118, PTH123
from __future__ import annotations

import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, Literal

# "claude-code" is declared as `CLIENT` in `agents/claude_code/__init__.py`, and so on.
CLIENT_NAMES = ("claude-code", "codex", "opencode", "gemini")

# The bridge's name among a client's MCP servers.
SERVER = "intentd"
# A permission dialog can block for as long as the user is away. JavaScript's timers end at 24 days.
PROMPT_SECONDS = 14 * 24 * 3600
INSTALL_RECORD = "installed.json"
# The runner sets it to the worker's name, for its client and for all that this starts.
WORKER_VARIABLE = "INTENTD_WORKER"

# Clients that have no folder here set these for the commands that their models run.
_OTHER_SHELL_VARIABLES = ("CURSOR_AGENT", "AI_AGENT")


class AgentClient:
    """All that shared code knows of one client. Every command loads this, so keep it light.

    The rest is in three modules of the client's folder, each loaded when it is first needed:

    - `callbacks.answer(event)` handles one callback.
    - `link.find_links()` tells a bridge or a gate which window started it, and wakes that window.
    - `config.CONFIG` serves `install` and `doctor`, and `config.DIALECT` serves `provider import`.
    """

    name: str
    title: str
    program: str
    tested_version: str

    # What `install` writes under `hooks`: the event, the tools (None for all) and the timeout in
    # seconds. Empty for a client whose plugin makes the callbacks.
    callbacks: tuple[tuple[str, str | None, int], ...] = ()
    # Those events that the client sends to the running bridge, each with the fields that it sends.
    bridge_events: Mapping[str, tuple[str, ...]] = {}

    # The variable that moves the client's own folder.
    folder_variable: str | None = None
    # Any one of these marks a command as run by the client's model.
    shell_variables: tuple[str, ...] = ()
    # These tell such a command the id of its window, and the id of its session.
    window_variable: str | None = None
    session_variables: tuple[str, ...] = ()
    # In their place, for a command that a `Host` runs: the id of its session.
    hosted_session_variable: str | None = None
    # Variables that start like this would make a headless run a part of the window that set them.
    window_prefixes: tuple[str, ...] = ()
    # `provider import` leaves these out of the variables that it saves for a server.
    unsaved_variables: tuple[str, ...] = ()
    # Whether the client's sandbox hides the parent processes from a command.
    hides_ancestors = False

    def part(self, module: Literal["callbacks", "link", "config"]) -> Any:
        return _load(f"{type(self).__module__}.{module}")

    def shell_variable(self) -> str | None:
        """The name of a variable that shows that this client's model runs this process."""
        return _first_set(self.shell_variables)

    def window_id(self) -> str | None:
        """The id of the window in whose shell this process runs."""
        return os.environ.get(self.window_variable) if self.window_variable else None

    def is_subagent_shell(self, session: str) -> bool:
        """Whether the variables show that a subagent runs this process, and not `session`."""
        return False

    def resume_arguments(self, session: str) -> list[str]:
        """What follows `program` to continue a session with no window. The prompt comes last.

        No flag may widen what the run can do: the user's own settings decide that.
        """
        raise NotImplementedError

    def resume_command(self, program: str, session: str) -> list[str]:
        """For a client whose arguments depend on the version of `program`."""
        return [program, *self.resume_arguments(session)]

    def holds_session(self, session: str, environment: Mapping[str, str]) -> bool:
        """Whether the client still has the session loaded, although its window has closed."""
        return False

    def fork_origin(self, transcript: str) -> str:
        """The session that a fork came from, for a client that writes this down only later."""
        return ""


def client_named(name: str) -> AgentClient:
    """`name` is one of `CLIENT_NAMES`."""
    client: AgentClient = _load(f"intentd.agents.{name.replace('-', '_')}").CLIENT
    return client


def all_clients() -> list[AgentClient]:
    return [client_named(name) for name in CLIENT_NAMES]


def in_words(field: Literal["name", "title", "program"], last: str = "and") -> str:
    """That field of every client, as in "a, b and c"."""
    *others, final = (getattr(client, field) for client in all_clients())
    return f"{', '.join(others)} {last} {final}"


def _load(module: str) -> Any:
    __import__(module)  # importlib would be one more import for every callback
    return sys.modules[module]


def _first_set(names: tuple[str, ...]) -> str | None:
    return next((name for name in names if os.environ.get(name)), None)


def agent_variable() -> str | None:
    """The name of a variable that shows that some client's model runs this process."""
    found = filter(None, (client.shell_variable() for client in all_clients()))
    return next(found, None) or _first_set(_OTHER_SHELL_VARIABLES)


def has_clients(home: str | os.PathLike[str]) -> bool:
    """Whether `intentd install` has connected a client to this home."""
    try:
        with open(os.path.join(home, INSTALL_RECORD), "rb") as file:
            return bool(json.load(file)["sites"])
    except (FileNotFoundError, NotADirectoryError):
        return False
    except (ValueError, KeyError, TypeError):  # the file is damaged, but an install wrote it
        return True


def may_be_agent(home: str | os.PathLike[str]) -> bool:
    """In a home with no client installed, no shell is an agent's, so anyone can try intentd out."""
    return WORKER_VARIABLE in os.environ or (agent_variable() is not None and has_clients(home))
