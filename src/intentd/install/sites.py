"""The clients that we know, and choosing among them."""

import re

from intentd.agents.claude_code.config import ClaudeCodeConfig, ClaudeCodeDialect
from intentd.agents.codex.config import CodexConfig, CodexDialect
from intentd.agents.config.client_config import ClientConfig
from intentd.agents.config.dialect import Dialect
from intentd.agents.opencode.config import OpenCodeConfig, OpenCodeDialect
from intentd.protocol.names import fold, nearest

CLIENTS: dict[str, type[ClientConfig]] = {
    each.name: each for each in (ClaudeCodeConfig, CodexConfig, OpenCodeConfig)
}


def client_named(typed: str) -> type[ClientConfig]:
    """`Claude`, `claude code` and `open-code` will do."""
    letters = re.sub(r"[\W_]", "", fold(typed)).removesuffix("cli")
    for client in CLIENTS.values():
        if letters in (client.program, client.name.replace("-", "")):
            return client
    near = nearest(letters, CLIENTS)
    raise ValueError(
        f"{typed!r} is not one of {', '.join(CLIENTS)}. "
        + (f"Did you mean {near}?" if near else "Give any other MCP client `intentd mcp`.")
    )


def dialect_of(config: ClientConfig, *, is_named: bool = False) -> Dialect:
    dialects: dict[str, type[Dialect]] = {
        "claude-code": ClaudeCodeDialect,
        "codex": CodexDialect,
        "opencode": OpenCodeDialect,
    }
    return dialects[config.name](config, is_named=is_named)
