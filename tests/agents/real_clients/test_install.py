"""Each real client loads what `intentd install` wrote, and doctor agrees with it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from intentd.client import Client as Broker
from tests.agents.harness.claude_code import ClaudeCode
from tests.agents.harness.client import Client, editing_json
from tests.agents.harness.codex import Codex
from tests.agents.harness.opencode import OpenCode, OpenCode2
from tests.agents.harness.steps import Mcp, Say
from tests.agents.harness.workspace import Workspace
from tests.support.observing import eventually

ODD_FOLDER = "Zoë's $tools"
FOLDER_VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "GEMINI_CLI_HOME")


def intentd(workspace: Workspace, *arguments: str) -> Any:
    """From an odd path and with a home that the clients know only from what install wrote."""
    folder = workspace.root / ODD_FOLDER
    if not folder.exists():
        folder.mkdir()
        shutil.copy(Path(sys.executable).with_name("intentd"), folder)
    # With a model elsewhere, Claude Code does not spend 20 seconds on its remote settings.
    model = {"ANTHROPIC_BASE_URL": workspace.model.mount(lambda _: Say("Nobody asks"))}
    done = subprocess.run(
        [folder / "intentd", *arguments, "--json"],
        cwd=workspace.project,
        env=workspace.env | model | {"INTENTD_HOME": str(folder / "home")},
        capture_output=True,
    )
    assert done.stderr == b""
    return json.loads(done.stdout)


def failures(client: Client) -> dict[str, str]:
    checks = intentd(client.workspace, "doctor", client.program)["checks"]
    return {c["check"]: f"{c['detail']} | {c['fix']}" for c in checks if c["status"] == "fail"}


def other_callback(word: str) -> dict[str, Any]:
    return {"hooks": [{"type": "command", "command": f"echo {word}"}]}


@pytest.mark.parametrize("level", [[], ["--project"]], ids=["user", "project"])
def test_a_window_has_our_tools_and_callbacks(client: Client, level: list[str]) -> None:
    workspace = client.workspace
    intentd(workspace, "install", client.program, *level)
    # This tool is not read-only, so only what install wrote spares it a prompt.
    script = [Mcp("intentd", "send_message", {"to": "owner", "text": "Hello"}), Say("All sent")]
    if isinstance(client, Codex):
        assert "Hooks need review" in failures(client)["trust"]
        window = client.open_and_trust_hooks(script)
    else:
        window = client.open(script)
    with Broker.owner(home=workspace.root / ODD_FOLDER / "home") as owner:
        eventually(lambda: len(owner.participants().items) > 1)
        window.submit("Say hello")
        window.wait_for_text("All sent")
        assert "Hello" in [item.body.get("text") for item in owner.inbox().items]
        # Only a callback reports usage.
        assert eventually(lambda: owner.usage().items)[0].participant_id == f"{client.program}-1"
    assert failures(client) == {}
    assert len(intentd(workspace, "--as", "owner", "who")["items"]) == 2  # its trials join nobody
    assert not (workspace.home / ".local/share/intentd").exists()

    window.close()
    intentd(workspace, "uninstall", client.program, *level)
    if isinstance(client, OpenCode2):  # its service is what has loaded the plugin
        workspace.run("opencode", "service", "stop")
    (request,) = client.run("Hello", [Say("Bare")]).conversation.requests
    assert "mcp__intentd" not in json.dumps(request.body)
    assert "intentd_inbox" not in json.dumps(request.body)


@pytest.mark.parametrize("level", [[], ["--project"]], ids=["user", "project"])
def test_claude_code_lists_our_tools_up_front(claude: ClaudeCode, level: list[str]) -> None:
    intentd(claude.workspace, "install", "claude", *level)
    # Headless, since a window's first turn does not wait for a server that is still starting.
    (request,) = claude.run("Hello", [Say("Hello")]).conversation.requests
    (inbox,) = (tool for tool in request.body["tools"] if tool["name"] == "mcp__intentd__inbox")
    assert not inbox.get("defer_loading")


@pytest.mark.parametrize(
    ("kind", "variable"),
    [(ClaudeCode, "CLAUDE_CONFIG_DIR"), (Codex, "CODEX_HOME"), (OpenCode, "XDG_CONFIG_HOME")],
)
def test_a_moved_settings_folder_is_where_the_client_looks(
    workspace: Workspace, kind: type[Client], variable: str
) -> None:
    workspace.env[variable] = str(workspace.root / "moved")
    client = kind(workspace)
    intentd(workspace, "install", client.program)
    assert ODD_FOLDER in workspace.run(client.program, "mcp", "list")


def test_other_tools_keep_codexs_trust_through_install_and_uninstall(codex: Codex) -> None:
    callbacks = codex.codex_home / "hooks.json"
    with editing_json(callbacks) as settings:
        settings["hooks"] = {"SessionStart": [other_callback("the earlier one")]}
    intentd(codex.workspace, "install", "codex")
    with editing_json(callbacks) as settings:
        settings["hooks"]["SessionStart"].append(other_callback("the later one"))
    codex.open_and_trust_hooks([]).close()

    intentd(codex.workspace, "uninstall", "codex")
    (request,) = codex.run("Hello", [Say("Hello")]).conversation.requests
    assert "the earlier one" in request.text
    assert "the later one" in request.text

    intentd(codex.workspace, "install", "codex")
    assert failures(codex) == {}


def test_doctor_sees_why_codex_ignores_our_callbacks(codex: Codex) -> None:
    intentd(codex.workspace, "install", "codex", "--project")
    trusting = codex.config_file.read_text()
    codex.config_file.write_text(trusting.partition("[projects.")[0])
    assert "Trust this folder" in failures(codex)["trust"]

    codex.config_file.write_text(trusting)
    with editing_json(codex.workspace.project / ".codex" / "hooks.json") as settings:
        settings["hooks"]["Stop"].append({"hooks": [{"type": "http", "url": "http://localhost"}]})
    assert "Codex rejects" in failures(codex)["trust"]


@pytest.mark.parametrize(
    "client", ["claude", "codex", "opencode", "opencode2", "gemini"], indirect=True
)
def test_doctor_fails_on_a_client_that_does_not_load_what_install_wrote(client: Client) -> None:
    """As with a later version that looks elsewhere for its settings."""
    workspace = client.workspace
    intentd(workspace, "install", client.program)
    (folder := workspace.root / "later").mkdir()
    real = shutil.which(client.program, path=workspace.env["PATH"])
    (elsewhere := workspace.root / "elsewhere").mkdir()
    moved = " ".join(f"{each}={elsewhere}" for each in FOLDER_VARIABLES)
    (folder / client.program).write_text(f'#!/bin/sh\n{moved} exec {real} "$@"\n')
    (folder / client.program).chmod(0o755)
    workspace.env["PATH"] = f"{folder}:{workspace.env['PATH']}"

    assert "not load intentd" in failures(client)["loaded"]


def test_doctor_sees_the_settings_of_opencode_2(opencode2: OpenCode) -> None:
    intentd(opencode2.workspace, "install", "opencode")
    with editing_json(opencode2.config_file) as config:
        config["plugins"] = ["-intentd"]
    found = failures(opencode2)
    assert "OpenCode does not load intentd" in found["loaded"]
    assert "switches off intentd" in found["settings"]


@pytest.mark.timeout(400)  # each run of doctor starts OpenCode 1 several times
def test_doctor_sees_opencodes_own_settings(opencode: OpenCode) -> None:
    intentd(opencode.workspace, "install", "opencode")
    config = opencode.workspace.project / "opencode.jsonc"
    config.write_text('{ /* careful */ "permission": {"*": "ask"} }')
    assert '"intentd_*": "allow"' in failures(opencode)["settings"]
    config.write_text('{"permission": {"*": "ask", "intentd_*": "allow"}}')
    assert failures(opencode) == {}
    config.write_text('{"mcp": {"intentd": {"enabled": false}}}')
    assert "enabled is false" in failures(opencode)["settings"]
