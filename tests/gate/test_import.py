"""`intentd provider import`, on the files of a user who has no client installed."""

import json
import os
import pty
import subprocess
import tomllib

import pytest

from intentd.client import Client
from tests.bridge.wire import HANDSHAKE
from tests.gate.process import Gate
from tests.scanning.samples import POISON
from tests.support.tool_server import ToolServer

SECRET = "plain-words-that-no-scanner-knows"
IMPORT = ("provider", "import", "--as", "owner")

CLAUDE = """\ufeff{\r
\t"numStartups": 7,\r
\t"mcpServers": {\r
\t\t"tools": {"env": {"KEY": "${MY_KEY}", "MODE": "${MODE:-快}"}, "timeout": 9000,\r
\t\t   "command": PROGRAM, "args": ARGUMENTS}\r
\t},\r
\t"theme": "dark"\r
}"""
CODEX = """# Mine
model = "x"

[mcp_servers.tools]
command = PROGRAM  # the scripted one
tool_timeout_sec = 9
args = ARGUMENTS
env_vars = ["MY_KEY", "UNSET"]

[mcp_servers.tools.env]
MODE = '快'

# About the profile
[profiles.fast]
model = "y"
"""
OPENCODE = """{
  // Mine, see https://example.org
  "mcp": {
    "tools": {
      "type": "local", /* the scripted one */
      "command": WORDS,
      "environment": {"KEY": "{env:MY_KEY}", "MODE": "{file:mode.txt}",},
      "timeout": 9000,
    },
  },
  "theme": "a // b",
}
"""
FILES = {
    "claude-code": (".claude.json", CLAUDE),
    "codex": (".codex/config.toml", CODEX),
    "opencode": (".config/opencode/opencode.jsonc", OPENCODE),
}


@pytest.fixture
def tools(machine):
    machine.env |= {"MY_KEY": SECRET, "KF_RULE_CACHE_DIR": os.environ["KF_RULE_CACHE_DIR"]}
    return ToolServer(machine.root / "server")


def entry_of(server, **more):
    return {"command": server.command[0], "args": server.command[1:], **more}


def configure(machine, server, client):
    path, text = FILES[client]
    program, *arguments = words = server.command
    for mark, value in {"PROGRAM": program, "ARGUMENTS": arguments, "WORDS": words}.items():
        text = text.replace(mark, json.dumps(value))
    machine.write(".config/opencode/mode.txt", "快\n")
    return machine.write(path, text)


def take(machine, *arguments, status=0):
    report = machine.json(*IMPORT, "--as-proposed", *arguments, status=status)
    return {each["server"]: each for each in report["servers"]}


def providers(machine):
    with Client.owner(home=machine.broker_home.path) as owner:
        return {each.provider_id: each.state for each in owner.providers().items}


def call_through_gate(machine, provider):
    gate = Gate([provider], machine.env, machine.project, HANDSHAKE)
    try:
        return gate.greet().begin("echo", do={"report": True}).outcome()["structuredContent"]
    finally:
        gate.kill()


@pytest.mark.parametrize("client", FILES)
def test_there_and_back_again(machine, tools, client):
    file = configure(machine, tools, client)
    before, text = machine.snapshot(), file.read_bytes()

    assert take(machine, "--dry-run")["tools"]["status"] == "moved"
    assert (machine.snapshot(), tools.calls()) == (before, [])
    assert not machine.broker_home.launch_file("tools").exists()

    printed = machine.run(*IMPORT, "--as-proposed").stdout
    assert "moved behind the gate as the provider tools" in printed
    assert "MY_KEY" in printed
    after = file.read_bytes()
    assert b'"gate"' in after
    assert b"MY_KEY" not in after
    assert b"9000" in after or b"tool_timeout_sec = 9" in after
    head, tail = text.index(b"tools") + 6, {"codex": 45}.get(client, 20)
    assert (after[:head], after[-tail:]) == (text[:head], text[-tail:])

    env = call_through_gate(machine, "tools")["env"]
    assert (env.get("KEY") or env["MY_KEY"], env["MODE"]) == (SECRET, "快")
    assert take(machine)["tools"]["status"] == "unchanged"
    assert file.read_bytes() == after

    assert take(machine, "--undo")["tools"]["status"] == "restored"
    assert machine.snapshot() == before
    assert providers(machine) == {}
    assert not (machine.broker_home.path / "imported.json").exists()


def test_credentials_are_in_two_private_files_and_nowhere_else(machine, tools):
    tools.configure(token=SECRET)
    with tools.http() as url:
        web = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {SECRET}"}}
        local = entry_of(tools, env={"KEY": SECRET})
        machine.write(".claude.json", {"mcpServers": {"web": web, "local": local}})
        done = machine.run(*IMPORT, "--as-proposed")

    assert providers(machine) == {"web": "READY", "local": "READY"}
    assert SECRET not in done.stdout + done.stderr
    files = [path for path in machine.home.rglob("*") if path.is_file()]
    holders = {
        path.name: path.stat().st_mode for path in files if SECRET.encode() in path.read_bytes()
    }
    assert holders == dict.fromkeys(("imported.json", "web.json", "local.json"), 0o100600)


def test_what_cannot_be_moved_stays_as_it_was_with_a_reason(machine, tools):
    poisoned = ToolServer(machine.root / "poisoned")
    poisoned.change("send", description=POISON)
    tools.configure(token="something else")
    with tools.http() as url:
        servers = {
            "old": ({"type": "ws", "url": url}, "its type is ws"),
            "oauth": ({"type": "http", "url": url, "oauth": {"clientId": "x"}}, "OAuth"),
            "locked": ({"type": "http", "url": url, "headers": {"Authorization": "old"}}, "401"),
            "unset": (entry_of(tools, env={"KEY": "${NOT_SET}"}), "NOT_SET"),
            "missing": ({"command": "no-such-program"}, "could not be read"),
            "invalid": ({"command": "x", "args": "one"}, "not valid"),
            "poisoned": (entry_of(poisoned), "warnings"),
        }
        entries = {name: entry for name, (entry, _) in servers.items()}
        machine.write(".claude.json", {"mcpServers": entries})
        machine.write(".codex/config.toml", '[mcp_servers.off]\ncommand = "x"\nenabled = false\n')
        machine.write(".config/opencode/opencode.json", "{broken")
        machine.run("install", "claude-code")
        before = machine.snapshot()

        report = take(machine, status=1)

    assert set(report) == {*servers, "off", None}
    for name, (_, cause) in (servers | {"off": (0, "disabled"), None: (0, "parse")}).items():
        assert cause in report[name]["reason"]
    assert machine.snapshot() == before
    assert providers(machine) == {}


def test_one_server_in_two_clients_is_one_provider_and_two_servers_are_two(machine, tools):
    other = ToolServer(machine.root / "other")
    machine.write(".claude.json", {"mcpServers": {"My Tools": entry_of(tools)}})
    same = {"type": "local", "command": tools.command}
    machine.write(".config/opencode/opencode.json", {"mcp": {"again": same}})
    program, *arguments = other.command
    lines = (
        f"[mcp_servers.my-tools]\ncommand = {json.dumps(program)}\nargs = {json.dumps(arguments)}"
    )
    codex = machine.write(".codex/config.toml", lines)

    moved = {name: each["provider"] for name, each in take(machine).items()}

    assert moved == {"My Tools": "my-tools", "my-tools": "my-tools-codex", "again": "my-tools"}
    assert "my-tools-codex" in tomllib.loads(codex.read_text())["mcp_servers"]["my-tools"]["args"]
    take(machine, "Claude", "my tools", "--undo")
    assert set(providers(machine)) == {"my-tools", "my-tools-codex"}
    take(machine, "opencode", "--undo")
    assert set(providers(machine)) == {"my-tools-codex"}


def test_a_projects_server_is_started_only_if_it_is_trusted_or_named(machine, tools):
    stranger, fixed = ToolServer(machine.root / "stranger"), str(machine.root / "tmp")
    local = {"mcpServers": {"local": entry_of(tools, cwd=fixed)}}
    machine.write(".claude.json", {"projects": {str(machine.project): local}})
    machine.write(machine.project / ".mcp.json", {"mcpServers": {"shared": entry_of(stranger)}})
    before = machine.snapshot()
    assert take(machine) == {}

    report = take(machine, "--project")

    assert (report["local"]["status"], report["shared"]["status"]) == ("moved", "left")
    assert stranger.records("start") == []
    # Claude Code passes over an entry's `cwd`.
    assert call_through_gate(machine, "local")["cwd"] == str(machine.project)
    assert take(machine, "claude-code", "shared", "--project")["shared"]["status"] == "moved"
    take(machine, "--project", "--undo")
    assert machine.snapshot() == before


def test_undo_keeps_what_was_changed_since(machine, tools):
    original = entry_of(tools, env={"KEY": SECRET})
    machine.write(".claude.json", {"mcpServers": {"tools": original, "gone": original}})
    take(machine)
    gated = machine.read_json(".claude.json")["mcpServers"]["tools"] | {"timeout": 5}
    machine.write(".claude.json", json.dumps({"theme": "dark", "mcpServers": {"tools": gated}}))

    assert take(machine, "--undo")["gone"]["status"] == "left"

    servers = {"tools": original | {"timeout": 5}}
    assert machine.read_json(".claude.json") == {"theme": "dark", "mcpServers": servers}
    assert take(machine, "claude", "gone", "--undo")["gone"]["status"] == "forgotten"
    assert providers(machine) == {}


def test_a_second_import_under_one_name_loses_nothing_of_the_first(machine, tools):
    machine.write(".claude.json", {"mcpServers": {"tools": entry_of(tools, env={"KEY": SECRET})}})
    take(machine)
    record = machine.broker_home.path / "imported.json"
    before = record.read_bytes()

    machine.write(".claude.json", {"mcpServers": {"tools": {"command": "no-such-program"}}})
    take(machine, status=1)
    assert (record.read_bytes(), providers(machine)) == (before, {"tools": "READY"})

    machine.write(".claude.json", {"mcpServers": {"tools": entry_of(tools, env={"KEY": "new"})}})
    assert "`intentd provider remove tools`" in take(machine)["tools"]["notes"][-1]


def test_a_moved_intentd_changes_only_the_program_of_a_gated_entry(machine, tools):
    machine.write(".claude.json", {"mcpServers": {"tools": entry_of(tools)}})
    take(machine)
    gated = machine.read_json(".claude.json")["mcpServers"]["tools"]
    gated |= {"env": {"INTENTD_TOKEN": SECRET}, "cwd": "/"}
    machine.write(".claude.json", {"mcpServers": {"tools": gated}})

    moved = machine.move_intentd("elsewhere")
    take(machine)

    after = machine.read_json(".claude.json")["mcpServers"]["tools"]
    assert after == gated | {"command": str(moved)}


def test_undo_needs_no_broker(machine, tools):
    file = configure(machine, tools, "codex")
    before = file.read_bytes()
    take(machine)
    machine.end()
    machine.broker_home.config.write_text("not valid")

    assert "provider remove tools" in take(machine, "--undo")["tools"]["notes"][0]
    assert file.read_bytes() == before


def test_on_a_terminal_the_user_chooses_and_hears_what_is_hidden(machine, tools):
    configure(machine, tools, "codex")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"read,untrusted\n\nskip\n")
    try:
        done = subprocess.run(
            [machine.intentd, "provider", "import", "codex"],
            cwd=machine.project,
            env=machine.env,
            stdin=terminal,
            capture_output=True,
            text=True,
        )
    finally:
        os.close(keyboard)
        os.close(terminal)

    assert done.returncode == 0, done.stderr
    assert "Not pinned, so hidden: write." in done.stdout


def test_it_refuses_before_it_starts_anything(machine, tools):
    configure(machine, tools, "codex").chmod(0o400)

    assert "--as-proposed" in machine.run(*IMPORT, status=2).stderr
    assert "terminal" in machine.run("provider", "import", "--as-proposed", status=1).stderr
    assert "mean tools?" in machine.run(*IMPORT, "codex", "tols", "--dry-run", status=1).stderr
    assert "read-only" in take(machine, status=1)["tools"]["reason"]
    assert tools.records("start") == []


def test_doctor_and_uninstall_know_of_gated_entries(machine, tools):
    def gate_check(status):
        checks = machine.json("doctor", "claude-code", status=status)["checks"]
        return next(each for each in checks if each["check"] == "gate")

    configure(machine, tools, "claude-code")
    machine.run("install", "claude-code")
    usual, moved = machine.intentd, machine.move_intentd("elsewhere")
    take(machine)
    machine.intentd = usual
    moved.unlink()
    assert "is missing" in gate_check(1)["detail"]

    take(machine)
    assert gate_check(0)["status"] == "ok"
    machine.run("--as", "owner", "provider", "disable", "tools")
    assert gate_check(1)["detail"] == "tools: tools is DISABLED"
    assert "stay behind the gate" in machine.run("uninstall", "claude-code").stdout
