"""What import reads from each client's files, before it starts anything."""

import json

import pytest

from intentd.agent_shell import client_named
from intentd.agents.claude_code import settings
from intentd.agents.config.client_config import config_of
from intentd.agents.config.dialect import dialect_of
from intentd.agents.config.launch import OAuth, Stays

URL = "https://MCP.example.com/v1/mcp"
WEB = {"type": "http", "url": URL}
COMMAND = {"command": "serve", "args": ["--all"]}
GATE = ["/bin/intentd", "gate", "x"]
USER, MANAGED = ".claude/settings.json", "managed/managed-settings.json"
INSTALLED = ".claude/plugins/installed_plugins.json"
CODEX, OPENCODE = ".codex/config.toml", ".config/opencode/opencode.json"


@pytest.fixture
def read(inside, monkeypatch):
    """Writes files, and gives the launch of the client's first server, or why that stays."""
    monkeypatch.setattr(settings, "MANAGED_SETTINGS", [inside.home / MANAGED])

    def read(client, files, *, project=False):
        for path, content in files.items():
            text = content if isinstance(content, str) else json.dumps(content)
            text = text.replace("HOME", str(inside.home)).replace("PROJECT", str(inside.project))
            inside.write(path.replace("PROJECT", str(inside.project)), text)
        dialect = dialect_of(config_of(client_named(client), inside.project if project else None))
        server = list(dialect.servers())[-1]
        try:
            launch = dialect.launch(server, dialect.variables(is_strict=True))
            dialect.require_movable(server, launch, GATE)
        except Stays as reason:
            return str(reason)
        return dialect.why_unused(server) or launch

    return read


def claude(entry, **state):
    return {".claude.json": {"mcpServers": {"x": entry}, **state}}


@pytest.mark.parametrize(
    ("pattern", "is_denied"),
    [
        ("*", True),
        ("https://mcp.example.com", True),
        ("https://mcp.example.com./*", True),
        ("https://mcp.example.com:443/v1/mcp", True),
        ("*://*.example.com/*", True),
        ("https://${HOST:-mcp.example.com}:*/v1/*", True),
        ("http://mcp.example.com/*", False),
        ("https://mcp.example.com:8443/*", False),
        ("https://mcp.example.com/V1/*", False),
        ("https://example.com/*", False),
    ],
)
def test_a_url_is_denied_in_any_spelling(read, pattern, is_denied):
    found = read(
        "claude-code", claude(WEB) | {USER: {"deniedMcpServers": [{"serverUrl": pattern}]}}
    )
    assert ("deniedMcpServers" in str(found)) == is_denied


DENY = {"deniedMcpServers": [{"serverUrl": "*"}]}
PLUGIN = {INSTALLED: {"plugins": {"p@m": [{"installPath": "HOME/p"}]}}}
MANIFEST = "p/.claude-plugin/plugin.json"
ELSEWHERE = {"projects": {"HOME/other": {}}}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (claude(WEB) | {"managed/managed-settings.d/1.json": DENY}, "denied"),
        (claude(WEB) | {"PROJECT/.claude/settings.local.json": DENY}, "denied"),
        (claude(WEB, **ELSEWHERE) | {"other/.claude/settings.json": DENY}, "other/.claude"),
        (claude(WEB) | {USER: {"deniedMcpServers": [{"serverCommand": GATE}]}}, "its gate"),
        (claude(WEB) | {USER: {"allowedMcpServers": []}}, "it is not allowed"),
        (claude(WEB) | {USER: {"allowedMcpServers": [{"serverUrl": "*"}]}}, "its gate"),
        (claude(WEB) | {"managed/managed-mcp.json": {}}, "only the servers of"),
        (claude(WEB) | {MANAGED: {"managedMcpServers": {"y": WEB}}}, "in its place"),
        (claude(COMMAND) | PLUGIN | {"p/.mcp.json": {"mcpServers": {"y": COMMAND}}}, "p@m"),
        (claude(WEB) | PLUGIN | {MANIFEST: {"mcpServers": {"y": WEB}}}, "p@m"),
        (claude(WEB) | PLUGIN | {MANIFEST: {"mcpServers": ["./s"]}, "p/s": {"y": WEB}}, "p@m"),
        (claude(WEB | {"headersHelper": "make"}), "a command makes its headers"),
        (claude(WEB | {"request_timeout_ms": 5}), "`request_timeout_ms`"),
        (claude(WEB | {"url": "https://[x"}) | {USER: DENY}, "not valid"),
        (claude(WEB | {"headers": {"A": "${npm_token:-x}"}}), "npm_token"),
        (claude(WEB) | {USER: {"env": {"HTTPS_PROXY": "http://proxy"}}}, "HTTPS_PROXY"),
        (claude(COMMAND | {"args": ["${OTEL_X}"]}, env={"OTEL_X": "1"}), "OTEL_X"),
        (claude(COMMAND, env={"CLAUDE_CODE_SHELL_PREFIX": "jail"}), "SHELL_PREFIX"),
        (claude(COMMAND | {"disabled": True}), "disabled"),
        (
            claude(WEB | {"url": "${AT:-https://a}"}, **ELSEWHERE)
            | {"other/.claude/settings.json": {"env": {"AT": "https://b"}}},
            "other changes it",
        ),
        (claude(COMMAND) | {"PROJECT/.claude/settings.json": {"env": {"DB": "a"}}}, "changes it"),
    ],
)
def test_a_server_of_claude_code_stays(read, files, cause):
    assert cause in read("claude-code", files)


@pytest.mark.parametrize(
    "files",
    [
        claude(COMMAND | {"description": "Mine", "//": "A comment", "alwaysLoad": True}),
        claude(WEB) | {USER: {"allowedMcpServers": [{"serverName": "x"}]}},
        claude(WEB)
        | PLUGIN
        | {"p/.mcp.json": {"y": WEB}, USER: {"enabledPlugins": {"p@m": False}}},
        claude(WEB) | PLUGIN | {"p/.mcp.json": {"y": WEB | {"url": f"{URL}?team=2"}, "z": 7}},
        claude(WEB | {"headers": {"A": "${GITHUB_TOKEN}"}}, env={"GITHUB_TOKEN": "t"}),
        claude(WEB, **ELSEWHERE) | {"other/.claude/settings.json": "{damaged"},
        claude(WEB) | {"PROJECT/.claude/settings.json": {"env": {"DB": "a"}}},
        claude(COMMAND) | {"PROJECT/.claude/settings.json": {"env": {"BASH_MAX_TIMEOUT_MS": 9}}},
    ],
)
def test_a_server_of_claude_code_can_move(read, files):
    launch = read("claude-code", files)
    assert launch.url == URL or launch.command == ["serve", "--all"]


@pytest.mark.parametrize("is_trusted", [True, False])
def test_a_projects_variables_count_once_it_is_trusted(read, is_trusted):
    files = {
        ".claude.json": {"projects": {"PROJECT": {"hasTrustDialogAccepted": is_trusted}}},
        USER: {"env": {"A": "user", "B": "user", "C": "user", "MCP_TOOL_TIMEOUT": 7_200_000}},
        "PROJECT/.claude/settings.json": {"env": {"B": "shared", "C": "shared"}},
        "PROJECT/.claude/settings.local.json": {"env": {"C": "local"}},
        "PROJECT/.mcp.json": {"mcpServers": {"x": COMMAND | {"args": ["${A} ${B} ${C:-no}"]}}},
    }
    found = read("claude-code", files, project=True)
    if is_trusted:
        assert (found.command, found.call_seconds) == (["serve", "user shared local"], 7200)
    else:
        assert "changes it" in found


def test_a_shared_server_that_the_client_passes_over_stays(read):
    shared = {"PROJECT/.mcp.json": {"mcpServers": {"x": COMMAND}}}
    hiding = {".claude.json": {"projects": {"PROJECT": {"mcpServers": {"x": WEB}}}}}
    refusing = {"PROJECT/.claude/settings.json": {"disabledMcpjsonServers": ["x"]}}

    assert "local server" in read("claude-code", shared | hiding, project=True)
    assert "disabled" in read("claude-code", refusing, project=True)


STDIO = '[mcp_servers.x]\ncommand = "serve"\n'
HTTP = f'[mcp_servers.x]\nurl = "{URL}"\n'
LOCAL = {"mcp": {"x": {"type": "local", "command": ["serve"]}}}
REMOTE = {"mcp": {"x": {"type": "remote", "url": URL}}}


@pytest.mark.parametrize(
    ("client", "files", "cause"),
    [
        ("codex", {CODEX: STDIO + 'env_vars = ["NODE_REPL_AUTH_TOKEN"]'}, "withhold"),
        (
            "codex",
            {CODEX: STDIO + 'env_vars = [{name = "A", source = "remote"}]'},
            "another machine",
        ),
        ("codex", {CODEX: STDIO + 'environment_id = "far"'}, "`environment_id`"),
        ("codex", {CODEX: HTTP + 'auth = "chatgpt"'}, "OAuth"),
        ("codex", {CODEX: STDIO + 'env_vars = ["A"]', ".codex/.env": "A=$B/c"}, "not plain text"),
        ("codex", {CODEX: STDIO, f"PROJECT/{CODEX}": "mcp_servers.x.env.A = 'b'"}, "merges"),
        ("opencode", {OPENCODE: LOCAL, "PROJECT/opencode.jsonc": REMOTE}, "merges"),
        ("opencode", {OPENCODE: {"mcp": {"x": {"command": ["serve"]}}}}, "does not start it"),
    ],
)
def test_a_server_of_another_client_stays(read, client, files, cause):
    assert cause in read(client, files)


def test_codex_takes_variables_from_its_own_file_and_sends_no_blank_header(read, monkeypatch):
    monkeypatch.setenv("KEY", "from the shell")
    entry = 'bearer_token_env_var = "KEY"\nenv_http_headers = {A = "BLANK", B = "TEAM"}\n'
    variables = '\ufeffexport KEY="from the file" # mine\r\nBLANK=\r\nTEAM=blue\r\n'

    launch = read(
        "codex", {CODEX: f"{HTTP}{entry}startup_timeout_sec = 300", ".codex/.env": variables}
    )

    assert launch.headers == {"Authorization": "Bearer from the file", "B": "blue"}
    assert launch.start_seconds == 300


def test_opencodes_timeout_starts_again_with_progress(read):
    launch = read("opencode", {OPENCODE: LOCAL | {"experimental": {"mcp_timeout": 3_600_000}}})
    assert launch.quiet_seconds == 3600 < launch.call_seconds


def test_opencode_2_has_its_own_tables(read):
    entry = LOCAL["mcp"]["x"] | {"timeout": {"execution": 3_600_000}}
    mcp = {"servers": {"x": entry}, "timeout": {"startup": 300_000}}
    launch = read("opencode", {OPENCODE: {"mcp": mcp}})
    assert (launch.start_seconds, launch.quiet_seconds) == (300, 3600)
    mcp["servers"]["x"]["disabled"] = True
    assert "disabled" in read("opencode", {OPENCODE: {"mcp": mcp}})


SIGNED_IN = {"mcpOAuth": {"x|1": {"serverName": "x", "accessToken": "t"}}}
OWN_CLIENT = {"type": "remote", "url": URL, "oauth": {"clientId": "a", "scope": "b c"}}


@pytest.mark.parametrize(
    ("client", "files", "oauth"),
    [
        ("claude-code", claude(WEB) | {".claude/.credentials.json": SIGNED_IN}, OAuth()),
        ("claude-code", claude(WEB | {"oauth": {"callbackPort": 8080}}), OAuth(port=8080)),
        ("codex", {CODEX: HTTP, ".codex/.credentials.json": {"k": {"server_name": "x"}}}, OAuth()),
        ("codex", {CODEX: HTTP + 'scopes = ["b"]'}, OAuth(scopes=["b"])),
        (
            "opencode",
            {OPENCODE: {"mcp": {"x": OWN_CLIENT}}},
            OAuth(client_id="a", scopes=["b", "c"]),
        ),
        (
            "opencode",
            {OPENCODE: {"mcp": {"servers": {"x": OWN_CLIENT | {"oauth": {"client_id": "a"}}}}}},
            OAuth(client_id="a"),
        ),
        (
            "opencode",
            {OPENCODE: REMOTE, ".local/share/opencode/mcp-auth.json": {"x": {"tokens": {"a": 1}}}},
            OAuth(),
        ),
    ],
)
def test_a_server_that_signs_in_is_known_as_one(read, client, files, oauth):
    assert read(client, files).oauth == oauth
