"""Gemini CLI as a worker: `gemini --acp`."""

from intentd.agent_shell import SERVER
from intentd.agents.driving.acp import AcpDriver


class GeminiDriver(AcpDriver):
    title, program, login = "Gemini CLI", "gemini", "Run `gemini`, and then /auth"
    options = ("--acp", "--approval-mode", "default", "--allowed-tools", f"mcp_{SERVER}_*")

    def variables(self) -> dict[str, str]:
        # It starts no MCP server in a folder that it has not seen. The runner has checked this one.
        return {"GEMINI_CLI_TRUST_WORKSPACE": "true"}


DRIVER = GeminiDriver
