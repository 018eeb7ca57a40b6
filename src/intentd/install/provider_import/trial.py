"""Trying a server out. That takes the gateway's own MCP client, which the command line supplies."""

from pathlib import Path
from typing import Any, NamedTuple, Protocol

from intentd.install.provider_import.launch import Launch


class Trial(NamedTuple):
    """`loss` is what it would lose behind the gate, and `failure` why its tools were not read."""

    loss: str | None
    failure: str | None
    tools: list[str]
    # The tools whose descriptors have warnings, and "" for the server's instructions.
    suspected: list[str]


class TryServer(Protocol):
    def __call__(
        self, launch: Launch, folder: Path, capabilities: dict[str, Any], *, scans: bool = False
    ) -> Trial:
        """`capabilities` are those of its client. Only with `scans` is anything `suspected`."""
