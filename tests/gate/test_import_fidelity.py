"""A server behaves the same behind the gate, or is left in place with the reason."""

import json
import sys
from pathlib import Path

import pytest

from intentd.client import Client
from intentd.client.daemon import is_locked
from tests.bridge.wire import HANDSHAKE
from tests.gate.process import Gate
from tests.gate.test_import import (  # noqa: F401
    IMPORT,
    SECRET,
    call_through_gate,
    entry_of,
    providers,
    take,
    tools,
)
from tests.scanning.samples import POISON
from tests.support.observing import eventually
from tests.support.programs import program
from tests.support.tool_server import ToolServer

# ruff: noqa: F811

EXTRAS = str(Path(__file__).with_name("extras_server.py"))


def web(url, **more):
    return {"type": "http", "url": url, **more}


def for_claude(machine, **servers):
    machine.write(".claude.json", {"mcpServers": servers})


def for_codex(machine, server, lines=""):
    program, *arguments = map(json.dumps, server.command)
    entry = f"[mcp_servers.tools]\ncommand = {program}\nargs = [{', '.join(arguments)}]\n"
    machine.write(".codex/config.toml", entry + lines)


def reasons_for_leaving(machine, *arguments, status=0):
    """A dry run and an import leave the same servers, for the same reasons."""
    found = []
    for flags in (["--dry-run"], []):
        report = take(machine, *arguments, *flags, status=status).items()
        found.append({name: each["reason"] for name, each in report if each["status"] == "left"})
    assert found[0] == found[1]
    return found[0]


def gate_checks(machine, client="claude-code"):
    # It fails in any case, since intentd is not installed in the client.
    checks = machine.json("doctor", client, status=1)["checks"]
    return {each["detail"].partition(":")[0]: each for each in checks if each["check"] == "gate"}


def owner_of(machine):
    return Client.owner(home=machine.broker_home.path)


def test_a_key_that_claude_code_withholds_is_never_sent(machine, tools):
    machine.env["ANTHROPIC_API_KEY"] = key = "the-key-of-the-users-model"
    with tools.http() as url:
        servers = {
            "header": web(url, headers={"X-Key": "${ANTHROPIC_API_KEY}"}),
            "query": web(url + "?key=${ANTHROPIC_API_KEY:-none}"),
        }
        machine.write(machine.project / ".mcp.json", {"mcpServers": servers})
        machine.write(".claude/settings.json", {"enableAllProjectMcpServers": True})

        reasons = reasons_for_leaving(machine, "claude", *servers, "--project", status=1)

    assert [name for name, why in reasons.items() if "ANTHROPIC_API_KEY" in why] == [*servers]
    assert tools.records("http") == []
    files = filter(Path.is_file, machine.home.rglob("*"))
    assert [path for path in files if key.encode() in path.read_bytes()] == []


def test_a_cloned_repository_cannot_approve_its_own_servers(machine, tools):
    machine.write(machine.project / ".mcp.json", {"mcpServers": {"shared": entry_of(tools)}})
    for name in ("settings.json", "settings.local.json"):
        machine.write(machine.project / ".claude" / name, {"enableAllProjectMcpServers": True})
    local = {"type": "local", "command": tools.command}
    machine.write(machine.project / "opencode.json", {"mcp": {"open": local}})

    reasons = reasons_for_leaving(machine, "--project")
    named = take(machine, "claude", "shared", "--project", "--dry-run", status=1)

    assert [name for name, why in reasons.items() if "trust" in why] == ["shared", "open"]
    assert "a dry run does not start it" in named["shared"]["reason"]
    assert tools.records("start") == []

    trusted = {"projects": {str(machine.project): {"hasTrustDialogAccepted": True}}}
    machine.write(".claude.json", trusted)
    machine.write(machine.project / ".git/opencode", "opened here")
    report = take(machine, "--project", "--dry-run")
    assert [each["status"] for each in report.values()] == ["moved", "moved"]


def test_a_server_with_more_than_tools_moves_with_those_features(machine, tools):
    folders, poisoned = ToolServer(machine.root / "folders"), ToolServer(machine.root / "poisoned")
    folders.configure(on_list={"ask": "roots/list"})
    poisoned.change("send", description=POISON)
    tools.configure(token="from a sign-in")
    extras = {
        kind: {"command": sys.executable, "args": [EXTRAS, kind]}
        for kind in ("resource", "template", "prompt", "none")
    }
    with tools.http() as url:
        others = {"folders": entry_of(folders), "locked": web(url), "poisoned": entry_of(poisoned)}
        for_claude(machine, **others, **extras)
        reasons = reasons_for_leaving(machine)

    causes = {"locked": "OAuth", "poisoned": "warnings"}
    assert {name: causes[name] for name, why in reasons.items() if causes[name] in why} == causes
    assert providers(machine) == dict.fromkeys(("folders", *extras), "READY")
    with owner_of(machine) as owner:
        assert owner.pinned_tools("folders").features == ("roots", "elicitation")
        for name, method, params, text in (
            ("resource", "resources/read", {"uri": "notes://today"}, "Nothing"),
            ("template", "resources/read", {"uri": "notes://monday"}, "monday"),
            ("prompt", "prompts/get", {"name": "review"}, "Review this"),
        ):
            assert f"'text': '{text}'" in str(owner.read_from(name, method, params).result)


@pytest.mark.programs
def test_the_filesystem_server_gets_roots_only_from_a_client_that_gave_them(machine, tools):
    tools.command = [str(program("node")), str(program("mcp-server-filesystem")), str(machine.root)]
    for_claude(machine, claude=entry_of(tools))
    local = {"type": "local", "command": tools.command}
    machine.write(".config/opencode/opencode.json", {"mcp": {"open": local}})
    for_codex(machine, tools)

    moved = take(machine)

    with owner_of(machine) as owner:
        pinned = {name: owner.pinned_tools(each["provider"]) for name, each in moved.items()}
    assert [name for name, each in pinned.items() if "roots" in each.features] == ["claude", "open"]
    assert len(pinned) == 3


def test_a_server_that_policy_denies_or_a_plugin_doubles_is_not_even_reached(machine, tools):
    with tools.http() as url:
        for_claude(
            machine, by_url=web(f"{url}/a"), by_command=entry_of(tools), twin=web(f"{url}/b")
        )
        denied = [{"serverUrl": "http://127.0.0.1:*/mcp/a*"}, {"serverCommand": tools.command}]
        machine.write(".claude/settings.json", {"deniedMcpServers": denied})
        plugin = machine.write("plugin/.mcp.json", {"same": web(f"{url}/b/")}).parent
        installed = {"plugins": {"helper@market": [{"installPath": str(plugin)}]}}
        machine.write(".claude/plugins/installed_plugins.json", installed)

        reasons = reasons_for_leaving(machine)

    assert [name for name, why in reasons.items() if "denied" in why] == ["by_url", "by_command"]
    assert "helper@market" in reasons["twin"]
    assert (tools.records("http"), len(tools.records("start"))) == ([], 1)


def test_a_server_has_the_variables_that_its_client_would_give_it(machine, tools):
    machine.env |= {"PROFILE": "work", "MODE": "shell", "CLAUDE_CODE_OAUTH_TOKEN": SECRET}
    machine.write(".claude/settings.json", {"env": {"MODE": "read-only", "REGION": "north"}})
    for_claude(machine, tools=entry_of(tools, env={"ACCESS": "${MODE:-everything}"}))
    for_codex(machine, tools)

    take(machine)

    env = call_through_gate(machine, "tools")["env"]
    assert (env["ACCESS"], env["REGION"], env["PROFILE"]) == ("read-only", "north", "work")
    assert env["CLAUDE_PROJECT_DIR"] == str(machine.project)
    assert "CLAUDE_CODE_OAUTH_TOKEN" not in env
    assert "PROFILE" not in call_through_gate(machine, "tools-codex")["env"]


def test_a_key_that_a_server_only_inherits_reaches_it_and_is_stored_nowhere(machine, tools):
    keys = {"PAYMENTS_TOKEN": "first value", "DATABASE": "postgresql://app:hunter2@db/app"}
    machine.env |= keys
    for_claude(machine, tools=entry_of(tools))
    take(machine)
    files = filter(Path.is_file, machine.broker_home.path.rglob("*"))
    stored = b"".join(each.read_bytes() for each in files)
    assert (b"first value" in stored, b"hunter2" in stored) == (False, False)
    env = call_through_gate(machine, "tools")["env"]
    assert (env["PAYMENTS_TOKEN"], env["DATABASE"][-7:]) == ("first value", "@db/app")

    # A broker whose own environment lacks them, and a window that has a newer key.
    with owner_of(machine) as owner:
        owner.shut_down()
    eventually(lambda: not is_locked(machine.broker_home))
    for name in keys:
        del machine.env[name]
    machine.json("status")
    machine.env["PAYMENTS_TOKEN"] = "second value"
    assert call_through_gate(machine, "tools")["env"]["PAYMENTS_TOKEN"] == "second value"

    assert b"second value" not in machine.broker_home.launch_file("tools").read_bytes()


def test_a_tool_that_the_client_hides_cannot_be_called_around_it(machine, tools):
    for_claude(machine, guarded=entry_of(tools))
    machine.write(".claude/settings.json", {"permissions": {"deny": ["mcp__guarded__send"]}})
    for_codex(machine, tools, 'enabled_tools = ["echo", "send"]\ndisabled_tools = ["send"]\n')

    take(machine)

    with owner_of(machine) as owner:
        pinned = {name: owner.pinned_tools(name).tools for name in ("guarded", "tools")}
    names = {name: [tool["name"] for tool in listed] for name, listed in pinned.items()}
    assert names == {"guarded": ["echo", "write"], "tools": ["echo"]}


@pytest.mark.parametrize("client", ["claude-code", "codex", "opencode"])
def test_an_entrys_own_timeout_holds(machine, tools, client):
    machine.broker_home.create()
    machine.broker_home.config.write_text("[gateway]\nquiet_seconds = 0.05\ncall_seconds = 0.1\n")
    for_claude(machine, tools=entry_of(tools, timeout=1_800_000))
    for_codex(machine, tools, "tool_timeout_sec = 1800\n")
    local = {"type": "local", "command": tools.command, "timeout": 1_800_000}
    machine.write(".config/opencode/opencode.json", {"mcp": {"tools": local}})
    take(machine, client)
    tools.behave("echo", progress=1, pause=0.7, text="In its own time")

    gate = Gate(["tools"], machine.env, machine.project, HANDSHAKE)
    try:
        assert gate.greet().begin("echo").text() == "In its own time"
    finally:
        gate.kill()

    with owner_of(machine) as owner:
        assert owner.call_tool("tools", "echo").outcome == "succeeded"
        started = owner.replay(kind="action_started").items[-1]
    deadline = type(started.created_at).fromisoformat(started.body["deadline"])
    assert (deadline - started.created_at).total_seconds() >= 1800


def test_an_agents_shell_cannot_take_a_server_out_from_behind_the_gate(machine, tools):
    for_claude(machine, tools=entry_of(tools))
    machine.run("install", "claude-code")
    take(machine)
    gated = machine.snapshot()
    machine.env |= {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "of-no-known-window"}

    assert "agent" in machine.run("provider", "import", "--undo", status=1).stderr
    assert machine.snapshot() == gated


def test_a_timeout_that_is_raised_later_is_noticed_and_carried(machine, tools):
    for_claude(machine, tools=entry_of(tools, timeout=60_000))
    take(machine)
    gated = machine.read_json(".claude.json")["mcpServers"]["tools"]
    for_claude(machine, tools=gated | {"timeout": 7_200_000})
    assert "before its timeout" in gate_checks(machine)["tools"]["detail"]

    take(machine)

    with owner_of(machine) as owner:
        assert owner.pinned_tools("tools").quiet_seconds == 7200


def test_a_sign_in_that_only_calls_need_is_reported_at_the_first_with_the_way_back(machine, tools):
    tools.behave("echo", status=401)
    with tools.http() as url:
        for_claude(machine, tools=web(url))
        before = machine.snapshot()
        take(machine)
        with owner_of(machine) as owner:
            for _ in range(2):
                assert owner.call_tool("tools", "echo").code == "sign_in_needed"
            notices = [each for each in owner.inbox().items if "provider" in each.kind]
        check = gate_checks(machine)["tools"]

    way_back = "intentd provider import --undo --provider tools"
    assert [each.body["status"] for each in notices] == ["lapsed"]
    assert (check["status"], "provider login tools" in check["detail"]) == ("fail", True)
    assert way_back in check["fix"]
    assert "mean tools?" in machine.run(*IMPORT, "--undo", "--provider", "tols", status=1).stderr
    machine.run(*way_back.split()[1:], "--as", "owner")
    assert machine.snapshot() == before


@pytest.mark.parametrize("method", ["roots/list", "elicitation/create", "sampling/createMessage"])
def test_a_need_that_shows_only_in_a_call_is_reported_until_that_tool_does_without(bench, method):
    bench.server()
    bench.alice.call_tool("tools", "echo", {"do": {"ask": method}})

    (notice,) = [each for each in bench.owner.inbox().items if "provider" in each.kind]
    assert method.partition("/")[0] in notice.body["reason"]
    bench.owner.call_tool("tools", "write")
    assert bench.owner.provider("tools").state == "DEGRADED"
    bench.owner.call_tool("tools", "echo")
    assert bench.owner.provider("tools").state == "READY"


def test_doctor_finds_the_servers_that_should_not_be_behind_the_gate(machine, tools):
    """Version 0.1.0 moved these as they are here. Today they can only change after the import."""
    servers = {
        name: ToolServer(machine.root / name) for name in ("folders", "denied", "fine", "gone")
    }
    entries = {name: entry_of(server) for name, server in servers.items()}
    with tools.http() as url:
        for_claude(
            machine, **entries, leak=web(url), mode=web(url, headers={"Mode": "${MODE:-all}"})
        )
        take(machine)
        servers["folders"].configure(on_list={"ask": "roots/list"})
        with owner_of(machine) as owner:
            owner.pin_provider("folders", {"echo": "READ_ONLY"})
        servers["gone"].configure(on_start={"crash": 3})
        denied = [{"serverCommand": servers["denied"].command}]
        machine.write(".claude/settings.json", {"deniedMcpServers": denied})
        record = machine.broker_home.path / "imported.json"
        moves = json.loads(record.read_text())
        moves[-2]["original"]["headers"] = {"X-Key": "${ANTHROPIC_API_KEY}"}
        record.write_text(json.dumps(moves))
        checks = gate_checks(machine)
        machine.write(".claude/settings.json", {"env": {"MODE": "read-only"}})
        checks["mode"] = gate_checks(machine)["mode"]
        machine.write(".claude/settings.json", {})
        machine.env["MODE"] = "read-only"
        assert "MODE that differs" in gate_checks(machine)["mode"]["detail"]

    assert checks.pop("fine")["status"] == "ok"
    assert checks["folders"]["detail"] == "folders: it has roots, which its pin leaves out"
    causes = {"denied": "denied by", "gone": "exit code 3"}
    causes |= {"leak": "ANTHROPIC_API_KEY", "mode": "MODE"}
    for name, cause in causes.items():
        assert (checks[name]["status"], cause in checks[name]["detail"]) == ("fail", True), name
        assert f"--undo --provider {name}" in checks[name]["fix"]
