"""OpenCode as a worker: `opencode acp`."""

import json

from intentd.agent_shell import SERVER
from intentd.agents.driving.acp import AcpDriver
from intentd.agents.driving.rpc import RpcError
from intentd.agents.opencode import CLIENT

# By default it asks about nothing, and it has no sandbox. The last rule that matches counts, and
# `*_*` matches the tools of MCP servers.
_PERMISSIONS = {
    **dict.fromkeys(("bash", "edit", "webfetch", "websearch", "codesearch", "*_*"), "ask"),
    f"{SERVER}_*": "allow",
    "question": "deny",
}


class OpenCodeDriver(AcpDriver):
    title, program, login = CLIENT.title, CLIENT.program, "Run `opencode auth login`"
    options = ("acp",)

    def variables(self) -> dict[str, str]:
        # An agent's own rules come after the general ones.
        agents = {name: {"permission": _PERMISSIONS} for name in ("build", "general")}
        config = {"permission": _PERMISSIONS, "agent": agents, "default_agent": "build"}
        return {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}

    def is_limit(self, error: RpcError) -> bool:
        """It passes on only the provider's words."""
        said = error.said.lower()
        is_worded_so = any(
            each in said for each in ("rate limit", "usage limit", "quota", "too many requests")
        )
        return super().is_limit(error) or is_worded_so


DRIVER = OpenCodeDriver
