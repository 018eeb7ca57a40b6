"""Claude Code and Codex call the bridge around a tool call, and their models cannot."""

import json
import os
import shlex
import signal
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from intentd.agents.wiring import CALLBACK
from tests.agents.harness.client import editing_json
from tests.agents.harness.steps import Say, Shell
from tests.agents.harness.team import INTENTD, NOTICE, Cues, Member, tool
from tests.server.test_upgrades import Installation

QUIET = Shell("true")


def callbacks_file(client):
    return client.settings_file if client.program == "claude" else client.codex_home / "hooks.json"


def bridges(team):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            variables = (process / "environ").read_bytes().split(b"\0")
            is_ours = f"HOME={team.workspace.home}".encode() in variables
            if is_ours and b"intentd\0mcp\0" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


def told_after(member, *, of):
    """What the model reads after each of three calls, if `of` gets a message before the second."""

    def send():
        member.team.owner.send_message("The build is red", to=of.name)
        member.team.owner.health()  # by its reply, the broker has told the bridge too

    return [each.new_text for each in member.turn(QUIET, send, QUIET, QUIET, tool("inbox"))[1:4]]


@pytest.mark.parametrize("kind", ["claude", "codex", "codex_in_code_mode"])
def test_the_bridge_answers_and_the_model_cannot_call_it_and_a_crash_loses_nothing(
    team, kind, request
):
    client = request.getfixturevalue(kind)
    member = team.open(client, f"{client.program}-1", **client.without_prompts)
    [group] = json.loads(callbacks_file(client).read_text())["hooks"]["PostToolUse"]
    assert [each["type"] for each in group["hooks"]] == ["mcp_tool"]
    assert [NOTICE in each for each in told_after(member, of=member)] == [False, True, False]

    event = {"hook_event_name": "PostToolUse", "session_id": team.session_of(member.name)}
    offered, refused = member.turn(tool(CALLBACK, **event))
    assert not any(name.endswith(CALLBACK) for name in offered.tools)
    # These are the clients' own words, so the call never reached the bridge.
    assert any(
        each in refused.result for each in ("No such tool", "unsupported call", "not a function")
    )
    assert "hook failed" not in member.window.screen().lower()

    def crash():
        for pid in bridges(team):
            os.kill(pid, signal.SIGKILL)
        team.await_presence(member.name, "offline")

    member.window.wait_for_text(member.begin(crash, QUIET).text)
    member.window.wait_until_idle()
    if kind == "claude":  # it gives its model the tools back only when the user says so
        member.window.submit("/mcp reconnect intentd")
        member.window.wait_for_text("econnected")
    team.until(lambda: bridges(team))
    team.await_presence(member.name, "idle")
    assert [NOTICE in each for each in told_after(member, of=member)] == [False, True, False]

    before = len(member.requests)
    member.begin(crash, lambda: team.owner.send_message("More", to=member.name), QUIET)
    team.until(lambda: any(NOTICE in each.new_text for each in member.requests[before:]))


def test_two_windows_of_codexs_daemon_each_hear_only_their_own_news(team, codex):
    first, second = (team.open(codex, f"codex-{number}") for number in (1, 2))

    assert [NOTICE in each for each in told_after(second, of=second)] == [False, True, False]

    woken = second.cues.cue(tool("inbox"))
    assert not any(NOTICE in each for each in told_after(first, of=second))
    second.finish(woken)


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_the_entries_of_the_first_release_work_until_install_renews_them(team, kind, request):
    client = request.getfixturevalue(kind)
    team.install(client)
    command = {"type": "command", "command": shlex.join([INTENTD, "callback", client.name])}
    renewed = callbacks_file(client).read_text()
    with editing_json(callbacks_file(client)) as settings:
        for event, (group,) in settings["hooks"].items():
            if "ToolUse" in event:
                group["hooks"] = [command | {"timeout": 15}]
    member = team.open(client, f"{client.program}-1", **client.without_prompts)

    assert [NOTICE in each for each in told_after(member, of=member)] == [False, True, False]

    said = team.run("install", client.name)
    assert json.loads(callbacks_file(client).read_text()) == json.loads(renewed)
    if kind == "codex":
        assert "Hooks need review" in said
        assert "skips 2 of our 7" in team.workspace.run("sh", "-c", f"{INTENTD} doctor codex; :")


def test_after_an_upgrade_codexs_daemon_gives_a_new_window_a_new_bridge(team, codex):
    ours = Installation(SimpleNamespace(root=team.workspace.home), "ours").with_first_release()

    def installed_and_opened(name):
        team.workspace.run(ours.script, "install", "codex")
        cues = Cues()
        member = Member(team, name, codex.open_and_trust_hooks(cues), cues)
        team.await_presence(name, "idle")
        return member

    team.run("status")  # so that the broker is not replaced meanwhile
    installed_and_opened("codex-1").turn(QUIET)
    ours.with_this_code()
    member = installed_and_opened("codex-2")

    assert [NOTICE in each for each in told_after(member, of=member)] == [False, True, False]
    assert "hook failed" not in member.window.screen().lower()


def test_without_the_bridge_a_tool_call_goes_on(team, claude):
    team.install(claude)
    options = ["--strict-mcp-config", "--allowedTools", "Bash"]

    run = claude.run("Go", [Shell("echo went-on"), Say("Done")], arguments=options)

    assert run.conversation.requests[-1].new_text.strip() == "went-on"
