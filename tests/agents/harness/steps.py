"""What a script can have the model do. Each client turns a step into its own kind of tool call."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Say:
    """Answer in words, which ends the turn."""

    text: str


@dataclass(frozen=True)
class Mcp:
    server: str
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Shell:
    command: str
    # Codex asks for permission only when the model wants to leave the sandbox.
    escalate: bool = False


@dataclass(frozen=True)
class WriteFile:
    """Create a file with the client's editing tool."""

    path: Path
    text: str


@dataclass(frozen=True)
class Tool:
    """Call a tool by the name that the client gives it. Text arguments go to a free-form tool."""

    name: str
    arguments: dict[str, Any] | str
    namespace: str | None = None


@dataclass(frozen=True)
class Limit:
    """Refuse the request as a vendor does when the usage limit is reached."""

    # In seconds since 1970.
    resets_at: int = field(default_factory=lambda: int(time.time()) + 3600)

    @property
    def seconds_left(self) -> int:
        return max(1, self.resets_at - int(time.time()))


@dataclass(frozen=True)
class BadKey:
    """Refuse the request as one from somebody who is not logged in."""


# What the model's server can send. A client turns the other steps into a `Tool`.
Reply = Say | Tool | Limit | BadKey
Step = Reply | Mcp | Shell | WriteFile
