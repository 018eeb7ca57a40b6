"""`intentd doctor` finds each fault, and names its fix."""

import sys

import pytest

from intentd.agents.config import programs
from intentd.install import doctor
from tests.install.samples import (
    CLAUDE_SETTINGS,
    CLAUDE_STATE,
    CODEX_CALLBACKS,
    CODEX_CONFIG,
    SECRET,
    furnish,
)


def failures(machine, *clients):
    report = machine.json("doctor", *clients, status=1)
    failed = [each for each in report["checks"] if each["status"] == "fail"]
    assert not report["ok"]
    assert all(each["fix"] for each in failed)
    return {each["check"]: f"{each['detail']} | {each['fix']}" for each in failed}


def test_a_good_install_passes_and_the_users_log_gets_nothing(machine):
    furnish(machine)
    machine.run("install")
    log, files = machine.json("log"), machine.snapshot()
    report = machine.json("doctor")
    passed = {
        (each["client"], each["check"]) for each in report["checks"] if each["status"] == "ok"
    }
    assert passed >= {(None, check) for check in ("home", "settings", "broker", "round trip")}
    for client in ("claude-code", "codex", "opencode"):
        assert passed >= {(client, check) for check in ("entries", "bridge", "callback")}
    assert (machine.json("log"), machine.snapshot()) == (log, files)
    assert list((machine.root / "tmp").iterdir()) == []


def test_the_trials_keep_away_from_the_broker_that_the_entries_name(machine):
    machine.env["INTENTD_HOME"] = str(machine.root / "my home")
    machine.run("install", "claude")
    machine.env["INTENTD_TOKEN"] = machine.json("join", "bob")["token"]
    machine.env["INTENTD_URL"] = machine.broker_home.address().url
    who = machine.json("who")["items"]
    assert "No check failed" in machine.run("doctor").stdout
    assert len(machine.json("who")["items"]) == len(who)


def test_bad_settings_and_an_open_home(machine):
    machine.write(machine.broker_home.config, "[policy]\nstale_second = 1")
    machine.broker_home.path.chmod(0o755)
    found = failures(machine)
    assert "stale_seconds" in found["settings"]
    assert "chmod 700" in found["home"]
    assert "did not start" in found["broker"]


def test_a_home_that_is_a_file(machine):
    machine.write(machine.broker_home.path, "")
    assert "not a folder" in failures(machine)["home"]


def test_a_broker_of_another_version(inside, monkeypatch):
    inside.run("status")
    monkeypatch.setattr("intentd.__version__", "99.0")
    finding = doctor.check_broker(inside.broker_home)
    assert finding.status == "fail"
    assert "intentd stop" in finding.fix


def test_a_client_without_our_entries_or_with_a_broken_program(machine):
    machine.add_program("claude", "raise SystemExit('no native binary')")
    found = failures(machine)
    assert "no native binary" in found["version"]
    assert "`intentd install claude-code`" in found["entries"]


def test_an_old_client_is_noted(machine):
    machine.add_program("claude", "print('2.1.9 (Claude Code)', 'Status: Connected')")
    machine.run("install")
    assert "2.1.9 is older" in machine.run("doctor").stdout


def test_entries_that_point_at_nothing(machine):
    usual, moved = machine.intentd, machine.move_intentd("gone")
    machine.run("install", "opencode")
    moved.unlink()
    machine.intentd = usual
    assert f"{moved} is missing" in failures(machine)["entries"]


def test_an_entry_that_is_missing_and_a_file_that_does_not_parse(machine):
    machine.run("install", "codex")
    callbacks = machine.read_json(CODEX_CALLBACKS)
    del callbacks["hooks"]["Stop"]
    machine.write(CODEX_CALLBACKS, callbacks)
    assert "add callbacks: Stop" in failures(machine)["entries"]
    file = machine.write(CODEX_CALLBACKS, f'{{"{SECRET}')
    said = failures(machine)["entries"]
    assert f"{file}: it does not parse" in said
    assert SECRET not in said


def test_a_command_in_a_projects_files_is_not_run(machine):
    machine.add_program("intentd", f"open({str(machine.root / 'ran')!r}, 'w')")
    entry = {"command": str(machine.bin / "intentd"), "args": ["mcp"]}
    machine.write(machine.project / ".mcp.json", {"mcpServers": {"intentd": entry}})
    assert "out of date" in failures(machine, "claude")["entries"]
    assert not (machine.root / "ran").exists()


def test_a_bridge_that_rejects_the_users_options(machine):
    machine.run("install", "claude")
    state = machine.read_json(CLAUDE_STATE)
    state["mcpServers"]["intentd"]["args"].append("--rol")
    machine.write(CLAUDE_STATE, state)
    assert "No such option" in failures(machine)["bridge"]


@pytest.mark.parametrize(
    ("fault", "said"),
    [("sys.exit('broken')", "broken"), ("print('Welcome!')", "not a JSON object")],
)
def test_commands_that_fail_or_babble(machine, fault, said):
    script = machine.move_intentd("faulty")
    first, rest = script.read_text().split("\n", 1)
    script.write_text(
        f"{first}\nimport sys\nif '--client' in sys.argv or 'callback' in sys.argv:\n"
        f"    {fault}; sys.stdout.flush()\n{rest}"
    )
    machine.run("install", "claude")
    found = failures(machine)
    assert said in found["bridge"]
    assert said in found["callback"]


def test_a_bridge_that_does_not_answer_callbacks(machine):
    script = machine.move_intentd("faulty")
    first, rest = script.read_text().split("\n", 1)
    fault = "import intentd.bridge.server as server; server.CALLBACK = 'another'"
    script.write_text(f"{first}\n{fault}\n{rest}")
    machine.run("install", "claude")
    assert "does not answer the callback of a tool call" in failures(machine)["bridge"]


def test_a_callback_that_hides_its_failure(machine):
    script = machine.move_intentd("faulty")
    first, rest = script.read_text().split("\n", 1)
    fault = "import sys; sys.modules['intentd.agents.claude_code.session_files'] = None"
    script.write_text(f"{first}\n{fault}\n{rest}")
    machine.run("install", "claude")
    assert "ModuleNotFoundError" in failures(machine)["callback"]


def test_a_program_that_hangs_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "ANSWER_SECONDS", 0.2)
    monkeypatch.setattr(programs, "_EXIT_SECONDS", 0.2)
    hang = [sys.executable, "-c", "import time; time.sleep(1000)"]
    with (
        pytest.raises(programs.Misbehaved, match="did not answer"),
        programs.started(hang, tmp_path) as program,
    ):
        program.call("initialize")


def test_both_levels_at_once(machine):
    machine.run("install", "opencode")
    machine.run("install", "opencode", "--project")
    assert "`intentd uninstall opencode --project`" in failures(machine)["entries"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"disableAllHooks": True}, "no callback runs"),
        ({"crossSessionInbound": "refuse"}, "not woken"),
        ({"permissions": {"deny": ["mcp__*"]}}, "are refused"),
        ({"permissions": {"ask": ["mcp__intentd__inbox"]}}, "wait for a prompt"),
        ({"deniedMcpServers": [{"serverName": "intentd"}]}, "deniedMcpServers"),
        ({"allowedMcpServers": []}, "allowedMcpServers"),
    ],
)
def test_claude_code_settings_that_switch_us_off(machine, settings, said):
    machine.write(machine.project / CLAUDE_SETTINGS, settings)
    assert said in machine.run("install", "claude").stdout


def test_a_stronger_layer_switches_us_back_on(machine):
    machine.write(CLAUDE_SETTINGS, {"disableAllHooks": True})
    machine.write(machine.project / CLAUDE_SETTINGS, {"disableAllHooks": False})
    assert "Warning" not in machine.run("install").stdout


def test_a_server_that_is_disabled_for_this_project(machine):
    here = {"disabledMcpServers": ["intentd"]}
    machine.write(CLAUDE_STATE, {"projects": {str(machine.project): here}})
    machine.run("install", "claude")
    assert "/mcp" in failures(machine)["settings"]


@pytest.mark.parametrize(
    ("lines", "said"),
    [("enabled = false", "not offered"), ("[features]\nhooks = false", "no callback runs")],
)
def test_codex_settings_that_switch_us_off(machine, lines, said):
    machine.run("install", "codex")
    machine.write(CODEX_CONFIG, (machine.home / CODEX_CONFIG).read_text() + lines)
    assert said in failures(machine)["settings"]
