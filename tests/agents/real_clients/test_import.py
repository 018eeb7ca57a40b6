"""Import's picture of each client, held against the client itself."""

import json
import os

from intentd.agents.claude_code.config import WITHHELD_FROM_URLS
from tests.agents.harness.client import editing_json
from tests.agents.harness.opencode import OpenCode2
from tests.agents.harness.steps import Mcp, Say
from tests.support.tool_server import ToolServer

# One or two of each family, and last some that Claude Code does send.
NAMES = """
ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN OTEL_EXPORTER_OTLP_HEADERS
MCP_CLIENT_SECRET AWS_SECRET_ACCESS_KEY AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CLIENT_SECRET MSI_SECRET
GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_AUTH_ACCESS_TOKEN VAULT_TOKEN NOMAD_TOKEN npm_token
NODE_AUTH_TOKEN PIP_INDEX_URL UV_DEFAULT_INDEX TWINE_USERNAME CARGO_REGISTRIES_MINE_TOKEN GOPROXY
BUNDLE_GEMS__EXAMPLE__COM POETRY_PYPI_TOKEN_MINE https_proxy GIT_CONFIG_VALUE_0 INPUT_NPM_TOKEN
SLACK_WEBHOOK_URL SONAR_TOKEN ACTIONS_RUNTIME_TOKEN CI_REGISTRY_USER SSH_SIGNING_KEY
GITHUB_TOKEN OPENAI_API_KEY AWS_REGION SLACK_BOT_TOKEN GOOGLE_API_KEY HF_TOKEN
""".split()  # noqa: SIM905


def test_claude_code_withholds_from_a_url_what_import_says_it_does(workspace, claude):
    server = ToolServer(workspace.root / "server")
    with server.http() as url:
        header = " ".join(f"${{{name}:-{name}}}" for name in NAMES)
        with editing_json(claude.state_file) as state:
            state["mcpServers"] = {"web": {"type": "http", "url": url, "headers": {"sent": header}}}
        workspace.run("claude", "mcp", "list")

    sent = server.records("http")[0]["headers"]["sent"].split()
    assert sent == [name for name in NAMES if not WITHHELD_FROM_URLS.fullmatch(name)]


def test_a_server_has_the_same_variables_and_folder_behind_the_gate(team, client):
    workspace = team.workspace
    workspace.env["KF_RULE_CACHE_DIR"] = os.environ["KF_RULE_CACHE_DIR"]
    server, report = ToolServer(workspace.root / "server"), workspace.root / "report"
    names = ["NAMED", "UNNAMED", "OTEL_NOTE", "FROM_SETTINGS", "PWD"]
    telling = f'echo {" ".join(f"{name}=${name}" for name in names)} >> {report}; exec "$@"'
    named = {"claude": "${FROM_SETTINGS:-default}", "opencode": "{env:UNNAMED}"}
    env = {"NAMED": named.get(client.program, "plain")}
    client.add_mcp_server("tools", ["/bin/sh", "-c", telling, "sh", *server.command], env)
    workspace.env |= {"UNNAMED": "shell", "OTEL_NOTE": "shell"}
    if client.program == "claude":
        with editing_json(client.settings_file) as settings:
            settings["env"] = {"FROM_SETTINGS": "settings"}

    def seen_by_the_server():
        report.write_text("")
        client.run("Go", [Mcp("tools", "echo"), Say("Done")])
        if isinstance(client, OpenCode2):  # or the server would outlive the run
            workspace.run("opencode", "service", "stop")
        return set(report.read_text().splitlines())

    before = seen_by_the_server()
    team.run("--as", "owner", "provider", "import", "--as-proposed")

    assert len(before) == 1
    assert seen_by_the_server() == before
    assert len(team.owner.requests().items) == 1


def test_a_plugins_twin_is_found_where_claude_code_installs_it(team, claude):
    workspace, server = team.workspace, ToolServer(team.workspace.root / "server")
    claude.add_mcp_server("tools", server.command)
    market = workspace.root / "market"
    with editing_json(market / ".claude-plugin/marketplace.json") as listing:
        listing |= {"name": "market", "owner": {"name": "Us"}}
        listing["plugins"] = [{"name": "helper", "source": "./helper"}]
    with editing_json(market / "helper/.claude-plugin/plugin.json") as manifest:
        twin = {"command": server.command[0], "args": server.command[1:]}
        manifest |= {"name": "helper", "mcpServers": {"twin": twin}}
    workspace.run("claude", "plugin", "marketplace", "add", market)
    workspace.run("claude", "plugin", "install", "helper@market")

    report = json.loads(team.run("provider", "import", "--dry-run", "--json"))

    assert "helper@market" in report["servers"][0]["reason"]
