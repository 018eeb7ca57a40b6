"""What is particular to OpenCode, in both versions."""

import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from intentd.client import Client
from tests.agents.harness.client import editing_json
from tests.agents.harness.opencode import OpenCode2
from tests.agents.harness.steps import Say, Shell, Tool, WriteFile
from tests.agents.harness.team import INTENTD, NOTICE, tool
from tests.agents.real_clients.test_identity import who_it_is
from tests.agents.real_clients.test_workers import decide
from tests.server.test_upgrades import CHECKOUT, FIRST_RELEASE
from tests.support.tool_server import ToolServer

pytestmark = pytest.mark.timeout(300)

FIRST_PLUGIN = "src/intentd/adapters/opencode/plugin.js"

COLOURS = [{"label": "Red", "description": "Like a barn"}, {"label": "Blue", "description": ""}]
COLOUR = {"question": "Which colour?", "header": "Colour", "options": COLOURS}
WALLS = [{"label": each, "description": ""} for each in ("North", "South")]
WHICH_WALLS = {"question": "Which walls?", "header": "Walls", "options": WALLS, "multiple": True}


def wait_for_go(name):
    return Shell(f"touch {name}; until [ -e go-{name} ]; do sleep 0.05; done")


def test_a_question_is_answered_from_either_side(team, either):
    member = team.open(either, "opencode-1")

    def asked(*questions):
        last = member.begin(Tool("question", {"questions": questions}))
        member.window.wait_for_text("Like a barn")
        return last, team.pending_approval()

    last, approval = asked(COLOUR, WHICH_WALLS)
    assert (approval.subject, approval.requester) == ("question", member.name)
    assert [(each.text, each.choices, each.multiple) for each in approval.questions] == [
        ("Which colour?\nRed: Like a barn", ("Red", "Blue"), False),
        ("Which walls?", ("North", "South"), True),
    ]
    answers = [["Ochre, really"], ["North", "South"]]
    team.owner.answer_question(approval.approval_id, *answers)
    member.finish(last)
    assert '"Ochre, really"' in member.requests[-1].result
    assert '"North, South"' in member.requests[-1].result

    # It is withdrawn while the turn goes on, so not merely by the turn's end.
    last = member.begin(Tool("question", {"questions": [COLOUR]}), wait_for_go("held"))
    approval = team.pending_approval()
    member.window.wait_for_text("Like a barn")
    member.window.answer("Like a barn", "Enter")
    assert team.owner.approval(approval.approval_id, wait=30).status == "cancelled"
    (team.workspace.project / "go-held").touch()
    member.finish(last)
    assert '"Red"' in member.requests[-2].result

    last, approval = asked(COLOUR)
    team.run("--as", "owner", "reject", approval.approval_id, "Leave it bare")
    member.finish(last)
    assert "Leave it bare" in member.requests[-1].result

    _, approval = asked(COLOUR)
    member.cues.clear()
    team.run("--as", "owner", "reject", approval.approval_id)
    member.window.wait_until(lambda screen: "Like a barn" not in screen, "no dialog")
    team.await_presence(member.name, "idle")


def test_a_rule_is_matched_against_what_will_really_run(team, either):
    with editing_json(either.config_file) as config:
        config["permission"] = {"bash": "ask", "edit": "ask", "external_directory": "allow"}
    member, project = team.open(either, "opencode-1"), team.workspace.project
    team.run("--as", "owner", "rule", "add", "allow", "--command", "touch")
    team.run("--as", "owner", "rule", "add", "allow", "--edit", "docs/**")
    shell, path, decoy = ("bash", "filePath", "path")
    if isinstance(either, OpenCode2):
        shell, path, decoy = ("shell", "path", "filePath")
    (project / "docs").mkdir()
    line = 'X=1; touch "$(date)" > made.txt && true | cat'
    elsewhere = {"description": "Touch", "workdir": str(team.workspace.home)}
    asked_about = [
        (Shell(line), "command", line),
        (Tool(shell, {"command": "touch far", **elsewhere}), "command", "touch far"),
        (
            Tool("write", {path: "new.txt", decoy: "docs/b.md", "content": ""}),
            "filePath",
            "new.txt",
        ),
    ]

    last = member.begin(
        Tool(shell, {"command": "touch near", "description": "Touch", "workdir": "docs"}),
        WriteFile(Path("docs/a.md"), "New\n"),
        *(step for step, _, _ in asked_about),
    )
    for _, name, whole in asked_about:
        approval = team.pending_approval()
        assert approval.shown["input"][name] == whole
        team.run("--as", "owner", "approve", approval.approval_id)
    member.finish(last)

    assert sorted(each.name for each in (project / "docs").iterdir()) == ["a.md", "near"]
    assert [each.rules for each in team.owner.approvals().items] == [("r-1",), ("r-2",), (), (), ()]


def test_a_patch_is_held_back_at_a_reserved_path_and_needs_a_rule_for_each_file(team, either):
    with editing_json(either.config_file) as config:  # only OpenAI's models get the patch tool
        config["provider"]["scripted"]["models"] = {"gpt-5-model": {}}
        config["model"], config["permission"] = "scripted/gpt-5-model", {"edit": "ask"}
    member, project = team.open(either, "opencode-1"), team.workspace.project
    team.run("--as", "owner", "rule", "add", "allow", "--edit", "docs/**")
    with Client.join("ann", project="project", home=team.home.path, start_broker=False) as ann:
        ann.reserve_paths(["docs/plan.md"])

    def patch(*lines):
        text = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
        return Tool(
            "patch" if isinstance(either, OpenCode2) else "apply_patch", {"patchText": text}
        )

    plan = patch("*** Add File: docs/a.md", "+A", "*** Add File: docs/plan.md", "+A plan")
    _, warned, _ = member.turn(plan, plan)
    assert "held this edit back" in warned.result
    assert (project / "docs/plan.md").read_text() == "A plan\n"

    last = member.begin(patch("*** Update File: docs/a.md", "*** Move to: b.md", "@@", "-A", "+B"))
    team.run("--as", "owner", "approve", team.pending_approval().approval_id)
    member.finish(last)
    assert (project / "b.md").read_text() == "B\n"
    assert [each.rules for each in team.owner.approvals().items] == [("r-1",), ()]


def test_a_tool_call_starts_no_process_and_goes_on_without_the_bridge(team, either):
    project, started = team.workspace.project, team.workspace.root / "started"
    logging = team.workspace.root / "logging" / "intentd"
    logging.parent.mkdir()
    first, rest = Path(INTENTD).read_text().split("\n", 1)
    logging.write_text(f"{first}\nimport sys; print(sys.argv, file=open('{started}', 'a'))\n{rest}")
    logging.chmod(0o755)
    team.install(either, logging)
    member = team.open(either, "opencode-1")
    who_it_is(member)
    before = started.read_text()
    assert "'callback'" in before

    def message():
        team.owner.send_message("The build is red", to=member.name)

    edit = WriteFile(project / "a.txt", "A\n")
    requests = member.turn(Shell("true"), edit, message, Shell("true"), tool("inbox"))
    assert [NOTICE in each.new_text for each in requests] == [False, False, False, True, False]
    assert started.read_text() == before

    home = f"{team.workspace.home}"
    bridges = [
        each
        for each in psutil.process_iter(["cmdline", "environ"])
        if (each.info["environ"] or {}).get("HOME") == home and "mcp" in each.info["cmdline"]
    ]
    assert bridges

    def hang():
        for each in bridges:
            each.suspend()

    last = member.begin(hang, Shell("true"), WriteFile(project / "b.txt", "B\n"))
    member.window.wait_for_text(last.text)
    assert (project / "b.txt").exists()


def test_two_windows_of_one_service_are_two_agents_and_a_closed_one_spends_nothing(team, opencode2):
    with editing_json(opencode2.config_file) as config:
        config["permission"] = {"bash": {"touch asked": "ask"}}
    first, second = team.open(opencode2, "opencode-1"), team.open(opencode2, "opencode-2")
    project = team.workspace.project
    for member in (second, first):
        who_it_is(member)
        member.turn(Shell(f"{INTENTD} send @owner {member.name}"))
    sent = [(each.sender, each.body["text"]) for each in team.owner.inbox().items]
    assert sent == [(each.name, each.name) for each in (second, first)]
    unmarked = f'env -i HOME="$HOME" {INTENTD} --as owner who'
    assert "not_permitted" in second.turn(Shell(unmarked))[-1].result

    # The first window started the service. It closes in the middle of a turn.
    first.begin(Shell("touch asked"))
    approval, spent = team.pending_approval(), len(first.requests)
    first.close()
    assert team.owner.approval(approval.approval_id, wait=30).status == "cancelled"
    team.owner.send_message("Nobody is there", to=first.name)
    team.until(lambda: not opencode2.running_sessions())

    opencode2.play(second.window.conversation)
    before, last = len(second.requests), second.cues.cue(tool("inbox"))
    team.owner.send_message("Still there?", to=second.name)
    second.finish(last)
    assert "Still there?" in second.requests[-1].result
    assert (len(first.requests), len(second.requests)) == (spent, before + 2)
    assert team.agents() == {"opencode-1": "offline", "opencode-2": "idle"}
    assert len(team.owner.inbox(participant=first.name).items) == 1

    # A command in the background would start a turn when it ends.
    later = wait_for_go("later").command + "; touch ended"
    second.turn(Tool("shell", {"command": later, "background": True}))
    session, spent = team.session_of(second.name), len(second.requests)
    os.kill(second.window.pid, signal.SIGKILL)
    team.await_presence(second.name, "offline")
    (project / "go-later").touch()
    team.until(lambda: opencode2.api(f"/api/session/{session}").get("outcome") == "interrupted")
    assert len(second.requests) == spent
    assert not (project / "asked").exists()


def test_version_2_takes_a_name_from_the_users_entry_and_outlasts_its_service(team, opencode2):
    entry = {"type": "local", "command": [INTENTD, "mcp", "--client", "opencode", "--name", "ann"]}
    with editing_json(opencode2.config_file) as config:
        config["mcp"] = {"servers": {"intentd": entry}}
    member = team.open(opencode2, "ann")
    member.begin(wait_for_go("held"))
    team.until((team.workspace.project / "held").exists)
    member.cues.clear()

    [host] = (team.home.path / "windows" / "hosts").glob("*.json")
    os.kill(json.loads(host.read_text())["pid"], signal.SIGKILL)
    team.await_presence("ann", "idle")
    last = member.cues.cue(tool("inbox"))
    team.owner.send_message("Still there?", to="ann")
    member.finish(last)

    assert "Still there?" in member.requests[-1].result
    assert list(team.agents()) == ["ann"]


def test_a_worker_asks_although_the_users_settings_allow_everything(crew, either):
    kept, outside = crew.workspace.home / "kept", crew.workspace.home / "outside"
    kept.write_text("Kept\n")
    server = ToolServer(crew.workspace.root / "server")
    either.add_mcp_server("tools", server.command)
    with editing_json(either.config_file) as config:
        config["permission"] = {"*": "allow"}
        config["agent"] = {"build": {"permission": {"*": "allow"}}}
    script = [
        Shell("mkdir by-rule"),
        Shell("touch inside"),
        Shell(f"> {kept}"),
        WriteFile(outside, "No\n"),
        Tool("tools_echo", {"command": "make test"}),
        tool("update_task", task_id="t-1", action="submit", text="Done."),
        Say("Done."),
    ]
    conversation = either.script_workers(script)
    crew.set_up()
    crew.as_owner("rule", "add", "allow", "--command", "mkdir")
    crew.start("Paint the shed", either.name)

    # Version 1 has no prompt for a line with no program in it, so our plugin refuses that.
    lines = ["touch inside", *[f"> {kept}"] * isinstance(either, OpenCode2)]
    for shows in (*lines, str(outside), "make test"):
        named = crew.pending_approval().shown["tool"]
        assert (named == "shell", named == "tools_echo") == (shows in lines, shows == "make test")
        decide(crew, "reject", shows)
    conversation.wait_for_reply(Say("Done."), crew.patience_seconds)

    assert crew.await_worker(waits_for="review").files == ()
    assert (crew.folder() / "by-rule").is_dir()
    assert (kept.read_text(), outside.exists(), server.calls()) == ("Kept\n", False, [])


def test_a_worker_of_version_2_is_refused_without_our_plugin(crew, opencode2):
    program = crew.workspace.root / "bin/opencode"
    deaf = f'#!/bin/sh\nunset OPENCODE_CONFIG_CONTENT\nexec {program.resolve()} "$@"\n'
    program.unlink()
    program.write_text(deaf)
    program.chmod(0o755)
    conversation = opencode2.script_workers([Say("Done.")])
    crew.set_up()
    crew.start("Paint the shed", opencode2.name)

    assert "did not load intentd's plugin" in crew.await_worker(state="ended").reason
    assert conversation.requests == []


def test_the_first_releases_plugin_works_until_install_replaces_it(team, opencode):
    command = ["git", "-C", CHECKOUT, "show", f"{FIRST_RELEASE}:{FIRST_PLUGIN}"]
    source = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    settings = json.dumps({"command": [str(INTENTD)], "env": {}})
    source = source.replace('{ command: ["intentd"], env: {} }', settings, 1)
    (plugins := opencode.config_file.with_name("plugins")).mkdir()
    (plugins / "intentd.js").write_text(source)
    with editing_json(opencode.config_file) as config:
        config["permission"] = {"bash": "ask"}

    window = opencode.open([tool("inbox"), Shell("touch painted"), Say("All done")])
    team.await_presence("opencode-1", "idle")
    team.owner.send_message("Paint the shed", to="opencode-1")
    team.run("--as", "owner", "approve", team.pending_approval().approval_id)
    window.wait_for_text("All done")
    assert "Paint the shed" in window.conversation.requests[1].result
    assert (team.workspace.project / "painted").exists()
    window.close()

    assert "update the plugin" in team.run("install", "opencode")
    assert "OpenCode loads intentd" in team.run("doctor", "opencode")
    team.run("uninstall", "opencode")
    assert list(plugins.iterdir()) == []
    (plugins / "intentd.js").write_text(source)
    team.run("uninstall", "opencode")
    assert list(plugins.iterdir()) == []
