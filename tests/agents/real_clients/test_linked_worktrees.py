"""`install` and `provider import` in a linked worktree, held against the clients themselves."""

import json
import os

import pytest

from tests.agents.harness.steps import Say
from tests.agents.harness.team import CODEX_AWAITS_BRIDGE, tool
from tests.support.tool_server import ToolServer


@pytest.fixture
def enter_worktree(workspace):
    """Call it after the client's fixture has trusted the main checkout, which it returns."""

    def enter():
        main, linked = workspace.project, workspace.root / "linked"
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        workspace.run("git", *who, "commit", "--allow-empty", "-m", "Begin")
        workspace.run("git", "worktree", "add", linked)
        workspace.project = linked
        return main

    return enter


def test_codex_runs_our_callbacks_until_the_last_worktree_uninstalls(team, codex, enter_worktree):
    workspace, main = team.workspace, enter_worktree()
    linked = workspace.project
    team.run("install", "codex", "--project")
    workspace.project = main
    team.run("install", "codex", "--project")
    team.run("uninstall", "codex", "--project")
    workspace.project = linked

    options = ["--dangerously-bypass-hook-trust", *CODEX_AWAITS_BRIDGE]
    codex.run("Go", [tool("status"), Say("Done")], arguments=options)
    assert team.owner.usage().items, "only a callback reports usage"

    team.run("uninstall", "codex", "--project")
    assert not (main / ".codex").exists()
    assert not (linked / ".codex").exists()


def test_claude_code_runs_our_callbacks(team, claude, enter_worktree):
    enter_worktree()
    team.run("install", "claude", "--project")
    claude.run("Go", [tool("status"), Say("Done")])
    assert team.owner.usage().items, "only a callback reports usage"


def test_import_finds_claude_codes_local_servers(team, claude, enter_worktree):
    workspace, main = team.workspace, enter_worktree()
    workspace.env["KF_RULE_CACHE_DIR"] = os.environ["KF_RULE_CACHE_DIR"]
    server = ToolServer(workspace.root / "server")
    workspace.run("claude", "mcp", "add", "--scope", "local", "tools", "--", *server.command)

    def arguments():
        state = json.loads(claude.state_file.read_text())
        return state["projects"][str(main)]["mcpServers"]["tools"]["args"]

    team.run("--as", "owner", "provider", "import", "claude", "--project", "--as-proposed")
    assert "gate" in arguments()
    workspace.project = main
    team.run("--as", "owner", "provider", "import", "claude", "--project", "--undo")
    assert arguments() == server.command[1:]
