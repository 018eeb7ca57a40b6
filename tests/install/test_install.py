"""`intentd install` and `uninstall`, as the user runs them."""

import json
import shlex
import tomllib

import pytest

from intentd.agent_shell import client_named
from intentd.agents.codex import config as codex_config
from intentd.agents.opencode import config as opencode_config
from tests.install.machine import INTENTD
from tests.install.samples import (
    CLAUDE_SETTINGS,
    CLAUDE_STATE,
    CODEX_CALLBACKS,
    CODEX_CONFIG,
    LIVED_IN,
    PLUGIN,
    SECRET,
    furnish,
)

ALL = ("claude-code", "codex", "opencode", "gemini")
THEIRS = {"hooks": [{"type": "command", "command": "guard"}]}


def statuses(report):
    return {each["client"]: each["status"] for each in report["clients"]}


def codex_server(machine):
    text = (machine.home / CODEX_CONFIG).read_text(encoding="utf-8-sig")
    return tomllib.loads(text)["mcp_servers"]["intentd"]


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(each in rest for each in part)


@pytest.mark.parametrize(
    "form",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip],
    ids=["plain", "bom-and-crlf", "no-last-newline"],
)
def test_install_twice_then_uninstall_keeps_every_byte_of_theirs(machine, form):
    furnish(machine, form)
    (machine.home / CLAUDE_SETTINGS).chmod(0o640)
    before = machine.snapshot()

    assert SECRET not in machine.run("install").stdout
    installed = machine.snapshot()
    for path in (machine.home / each for each in LIVED_IN):
        (mode, old), (new_mode, new) = before[path], installed[path]
        assert new_mode == mode
        assert is_subsequence(old, new)
        assert new.count(b"\r\n") == (new.count(b"\n") if b"\r\n" in old else 0)
    assert codex_server(machine)["command"] == str(INTENTD)

    assert statuses(machine.json("install")) == dict.fromkeys(ALL, "unchanged")
    assert machine.snapshot() == installed

    assert statuses(machine.json("uninstall")) == dict.fromkeys(ALL, "changed")
    assert machine.snapshot() == before
    assert statuses(machine.json("uninstall")) == dict.fromkeys(ALL, "unchanged")


def test_the_entries_are_those_that_the_clients_need(machine):
    said = machine.run("install", *ALL).stdout
    assert "Hooks need review" in said
    assert "Restart the Claude Code windows" in said
    assert machine.read_json(CLAUDE_STATE)["mcpServers"]["intentd"] == {
        "type": "stdio",
        "command": str(INTENTD),
        "args": ["mcp", "--client", "claude-code"],
        "alwaysLoad": True,
    }
    assert machine.read_json(CLAUDE_SETTINGS)["permissions"] == {"allow": ["mcp__intentd"]}
    assert codex_server(machine) == {
        "command": str(INTENTD),
        "args": ["mcp", "--client", "codex"],
        "env_vars": [*codex_config.ENV_VARS, "INTENTD_WORKER"],
        "default_tools_approval_mode": "approve",
    }
    for client, path in (("claude-code", CLAUDE_SETTINGS), ("codex", CODEX_CALLBACKS)):
        found = {
            (event, group.get("matcher"), handler.pop("timeout")): handler
            for event, groups in machine.read_json(path)["hooks"].items()
            for group in groups
            for handler in group["hooks"]
        }
        assert set(found) == set(client_named(client).callbacks)
        command = {"type": "command", "command": shlex.join([str(INTENTD), "callback", client])}
        for (event, *_), handler in found.items():
            if "ToolUse" in event:
                assert handler.pop("input")["session_id"] == "${session_id}"
                assert handler == {"type": "mcp_tool", "server": "intentd", "tool": "callback"}
            else:
                assert handler == command
    assert (machine.home / PLUGIN).read_text() == opencode_config.plugin_source([str(INTENTD)], {})


def test_only_our_own_call_of_a_server_is_taken_for_ours(machine):
    call = {"type": "mcp_tool", "server": "intentd", "tool": "callback"}
    theirs = [{"hooks": [call | {"tool": "status"}]}, {"hooks": [call | {"server": "other"}]}]
    machine.write(CLAUDE_SETTINGS, {"hooks": {"PostToolUse": theirs}})
    machine.run("install", "claude")
    assert len(machine.read_json(CLAUDE_SETTINGS)["hooks"]["PostToolUse"]) == 3
    machine.run("uninstall", "claude")
    assert machine.read_json(CLAUDE_SETTINGS) == {"hooks": {"PostToolUse": theirs}}


@pytest.mark.parametrize("level", [[], ["--project"]])
def test_uninstall_removes_the_files_and_folders_that_install_made(machine, level):
    before = machine.snapshot()
    machine.run("install", *ALL, *level)
    made = set(machine.snapshot()) - set(before)
    assert {path.is_relative_to(machine.project) for path in made} == {bool(level)}
    machine.run("uninstall", *level)
    assert machine.snapshot() == before


def test_uninstall_keeps_what_was_empty_before_and_what_came_since(machine):
    machine.write(CLAUDE_STATE, '{"mcpServers": {}}')
    machine.write(CODEX_CONFIG, "")
    machine.run("install", *ALL)
    machine.write(CLAUDE_SETTINGS, machine.read_json(CLAUDE_SETTINGS) | {"model": "opus"})
    other = machine.write(".config/opencode/plugins/other.js", "")
    machine.run("uninstall")
    assert (machine.home / CLAUDE_STATE).read_text() == '{"mcpServers": {}}'
    assert (machine.home / CODEX_CONFIG).read_text() == ""
    assert machine.read_json(CLAUDE_SETTINGS) == {"model": "opus"}
    assert list(other.parent.iterdir()) == [other]


def test_uninstall_needs_no_record(machine):
    machine.run("install", "claude")
    (machine.broker_home.path / "installed.json").write_text("damaged")
    machine.run("uninstall")
    assert machine.read_json(CLAUDE_STATE) == machine.read_json(CLAUDE_SETTINGS) == {}


def test_a_dry_run_shows_the_changes_and_makes_none(machine):
    furnish(machine)
    before = machine.snapshot()
    foreseen = machine.json("install", "--dry-run")
    assert machine.snapshot() == before
    assert not machine.broker_home.path.exists()
    assert machine.json("install")["clients"] == foreseen["clients"]
    installed = machine.snapshot()
    assert "would remove" in machine.run("uninstall", "--dry-run").stdout
    assert machine.snapshot() == installed


def test_only_the_clients_that_are_present_are_installed(machine):
    assert "Name one" in machine.run("install", status=1).stderr
    machine.add_program("opencode", "")
    (machine.home / ".codex").mkdir()
    assert list(statuses(machine.json("install"))) == ["codex", "opencode"]


def test_a_client_is_named_as_people_type_it(machine):
    typed = ["Claude", "claude code", "CLAUDE_CODE ", "Codex CLI", "open-code", "Gemini CLI"]
    assert tuple(statuses(machine.json("install", "--dry-run", *typed))) == ALL
    assert "Did you mean codex?" in machine.run("install", "codx", status=2).stderr
    assert "intentd mcp" in machine.run("install", "cursor", status=2).stderr


def test_moved_settings_folders_are_honoured(machine):
    moved = {"CLAUDE_CONFIG_DIR": "a", "CODEX_HOME": "b", "XDG_CONFIG_HOME": "c"}
    moved["GEMINI_CLI_HOME"] = "d"
    machine.env |= {name: str(machine.home / folder) for name, folder in moved.items()}
    machine.run("install", *ALL)
    assert {str(p.relative_to(machine.home)) for p in machine.snapshot() if p.is_file()} == {
        "a/.claude.json",
        "a/settings.json",
        "b/config.toml",
        "b/hooks.json",
        "c/opencode/plugins/intentd.js",
        *(f"c/opencode/plugins/intentd/{n}.js" for n in ("common", "service", "tui", "version1")),
        "d/.gemini/settings.json",
    }


@pytest.mark.parametrize("variable", ["INTENTD_HOME", "XDG_DATA_HOME"])
def test_a_home_of_the_users_choice_is_written_into_the_entries(machine, variable):
    machine.run("install", *ALL)
    usual = machine.snapshot()
    machine.env[variable] = str(machine.root / "Zoë's data")
    home = machine.env[variable] + "/intentd" * (variable == "XDG_DATA_HOME")
    machine.run("install")
    env = {"INTENTD_HOME": home}
    assert machine.read_json(CLAUDE_STATE)["mcpServers"]["intentd"]["env"] == env
    assert codex_server(machine)["env"] == env
    line = machine.read_json(CODEX_CALLBACKS)["hooks"]["Stop"][0]["hooks"][0]["command"]
    assert shlex.split(line) == ["env", f"INTENTD_HOME={home}", str(INTENTD), "callback", "codex"]
    assert json.dumps(env) in (machine.home / PLUGIN).read_text()
    del machine.env[variable]
    machine.run("install")
    assert machine.snapshot() == usual


def test_a_moved_intentd_updates_its_entries_in_place(machine):
    machine.run("install", *ALL)
    callbacks = machine.read_json(CODEX_CALLBACKS)
    callbacks["hooks"]["Stop"].append(THEIRS)
    machine.write(CODEX_CALLBACKS, callbacks)
    state = machine.read_json(CLAUDE_STATE)
    state["mcpServers"]["intentd"]["args"] += ["--role", "reviewer"]
    state["mcpServers"]["intentd"]["env"] = {"INTENTD_TOKEN": SECRET}
    machine.write(CLAUDE_STATE, state)

    moved = machine.move_intentd("my tools")
    said = machine.run("install").stdout
    assert "update MCP server" in said
    assert SECRET not in said
    ours, theirs = machine.read_json(CODEX_CALLBACKS)["hooks"]["Stop"]
    assert (ours["hooks"][0]["command"], theirs) == (f"'{moved}' callback codex", THEIRS)
    state["mcpServers"]["intentd"]["command"] = str(moved)
    assert machine.read_json(CLAUDE_STATE) == state
    assert not any(str(INTENTD).encode() in text for _, text in machine.snapshot().values() if text)


def test_a_stricter_permission_that_the_user_chose_stays(machine):
    machine.run("install", "codex")
    config = machine.home / CODEX_CONFIG
    config.write_text(config.read_text().replace('"approve"', '"prompt"'))

    machine.move_intentd("my tools")
    machine.run("install", "codex")

    assert codex_server(machine)["default_tools_approval_mode"] == "prompt"


def test_the_command_is_the_same_however_intentd_was_reached(machine):
    machine.run("install", "codex")
    machine.intentd = machine.bin / "intentd"
    machine.intentd.symlink_to(INTENTD)
    assert statuses(machine.json("install")) == {"codex": "unchanged"}


def test_an_intentd_that_lives_in_a_cache_is_pointed_out(machine):
    machine.move_intentd(".cache/uv/archive-v0/x/bin")
    assert "runs from a cache" in machine.run("install", "codex").stdout


def test_no_codex_callback_of_another_tool_changes_its_position(machine):
    machine.write(CODEX_CALLBACKS, {"hooks": {"Stop": [THEIRS]}})
    machine.run("install")
    callbacks = machine.read_json(CODEX_CALLBACKS)
    callbacks["hooks"]["Stop"].append(THEIRS)
    machine.write(CODEX_CALLBACKS, callbacks)
    machine.run("uninstall")
    assert machine.read_json(CODEX_CALLBACKS)["hooks"] == {"Stop": [THEIRS, {"hooks": []}, THEIRS]}
    machine.run("install")
    assert machine.read_json(CODEX_CALLBACKS) == callbacks


def test_a_handler_that_the_user_put_in_our_group_stays(machine):
    machine.run("install", "claude")
    settings = machine.read_json(CLAUDE_SETTINGS)
    settings["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    machine.write(CLAUDE_SETTINGS, settings)
    assert statuses(machine.json("install")) == {"claude-code": "unchanged"}
    machine.run("uninstall")
    assert machine.read_json(CLAUDE_SETTINGS) == {"hooks": {"Stop": [THEIRS]}}


def test_a_callback_of_an_older_version_is_removed(machine):
    old = {"hooks": [{"type": "command", "command": "python3 -m intentd callback claude-code"}]}
    machine.write(CLAUDE_SETTINGS, {"hooks": {"Notification": [old], "Stop": [old, old]}})
    machine.run("install")
    events = machine.read_json(CLAUDE_SETTINGS)["hooks"]
    assert "Notification" not in events
    assert len(events["Stop"]) == 1


def test_a_linked_dotfile_stays_a_link(machine):
    target = machine.write("dotfiles/claude.json", LIVED_IN[CLAUDE_SETTINGS])
    link = machine.home / CLAUDE_SETTINGS
    link.parent.mkdir()
    link.symlink_to("../dotfiles/claude.json")
    machine.run("install")
    assert link.is_symlink()
    assert "mcp__intentd" in target.read_text()
    machine.run("uninstall")
    assert link.is_symlink()
    assert target.read_text() == LIVED_IN[CLAUDE_SETTINGS]


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        (CLAUDE_SETTINGS, f'{{\n"key": "{SECRET}" "b"}}', "line 2"),
        (CLAUDE_SETTINGS, "{\n// mine\n}", "JSON has no comments"),
        (CLAUDE_SETTINGS, "[]", "does not hold an object"),
        (CLAUDE_SETTINGS, '{"hooks": []}', "`hooks` is not an object"),
        (CLAUDE_SETTINGS, '{"hooks": {"Stop": {}}}', "`hooks.Stop` is not an array"),
        (CLAUDE_SETTINGS, '{"permissions": {"allow": "Read"}}', "`permissions.allow` is not"),
        (CLAUDE_SETTINGS, '{"hooks": {}, "hooks": {}}', "'hooks' is there twice"),
        (CLAUDE_SETTINGS, "{}".encode("utf-16"), "not UTF-8"),
        pytest.param(CLAUDE_SETTINGS, "[" * 100_000, "does not parse", id="deep"),
        (CLAUDE_STATE, '{"mcpServers": {"intentd": {"url": "http://x"}}}', "not ours"),
        (CODEX_CONFIG, f'key = "{SECRET}\n', "line 1"),
        (CODEX_CONFIG, "mcp_servers = 3", "`mcp_servers` is not a table"),
        (CODEX_CONFIG, '[mcp_servers.intentd]\ncommand = "other"\nargs = []', "not ours"),
        (CODEX_CALLBACKS, '{"hooks": {', "does not parse"),
        (PLUGIN, "export const Mine = 1", "not ours"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named_and_its_client_is_left_alone(
    machine, path, content, cause
):
    file = machine.write(path, content)
    before = machine.snapshot()
    client = next(name for name in ALL if name.partition("-")[0] in path)
    done = machine.run("install", client, status=1)
    assert f"{file} was left alone" in done.stderr
    assert cause in done.stderr
    assert SECRET not in done.stdout + done.stderr
    assert machine.snapshot() == before


def test_one_faulty_client_does_not_stop_the_others(machine):
    machine.write(CLAUDE_STATE, "{")
    report = machine.json("install", *ALL, status=1)
    assert list(statuses(report).values()) == ["failed", *["changed"] * 3]
    report = machine.json("uninstall", status=1)
    assert list(statuses(report).values()) == ["failed", *["changed"] * 3]


def test_a_read_only_file_is_not_replaced(machine):
    machine.write(CODEX_CALLBACKS, "{}").chmod(0o444)
    before = machine.snapshot()
    assert "read-only" in machine.run("install", status=1).stderr
    assert machine.snapshot() == before


def test_uninstall_leaves_what_only_shares_our_name(machine):
    machine.write(CLAUDE_STATE, {"mcpServers": {"intentd": {"command": "x", "args": ["mcp"]}}})
    machine.write(CLAUDE_SETTINGS, {"permissions": {"allow": ["mcp__intentd"]}})
    machine.write(PLUGIN, "export const Mine = 1")
    before = machine.snapshot()
    machine.run("uninstall")
    assert machine.snapshot() == before


def test_a_project_install_goes_to_the_top_of_the_worktree(machine):
    (machine.project / "src").mkdir()
    machine.run("install", "claude", "--project", cwd=machine.project / "src")
    assert "intentd" in machine.read_json(machine.project / ".mcp.json")["mcpServers"]
    refusal = machine.run("install", "codex", "--project", cwd=machine.home, status=1)
    assert "your home folder" in refusal.stderr


@pytest.mark.parametrize("client", ALL)
def test_installing_at_both_levels_is_pointed_out(machine, client):
    assert "twice" not in machine.run("install", client).stdout
    assert "twice" in machine.run("install", client, "--project").stdout
    assert "twice" in machine.run("install", client).stdout
    assert "still installed for the user" in machine.run("uninstall", client, "--project").stdout


def test_a_setting_that_defeats_the_install_is_pointed_out_and_kept(machine):
    machine.write(CLAUDE_SETTINGS, {"disableAllHooks": True})
    machine.write(CODEX_CALLBACKS, "\ufeff{}")
    said = machine.run("install").stdout
    assert "disableAllHooks" in said
    assert "byte order mark" in said
    assert machine.read_json(CLAUDE_SETTINGS)["disableAllHooks"] is True


def test_starting_the_broker_touches_no_clients_settings(machine):
    furnish(machine)
    before = machine.snapshot()
    machine.run("status")
    assert machine.broker_home.address()
    machine.run("stop")
    assert machine.snapshot() == before
