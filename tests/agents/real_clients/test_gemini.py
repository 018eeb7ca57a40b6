"""Gemini CLI's windows. It starts slowly, so each test takes one window through many steps."""

import json
import os
import threading

import pytest

from intentd.agents.window.turns import CATCH_UP_HEADING
from tests.agents.harness import gemini_content
from tests.agents.harness.client import DUMMY_KEY, editing_json
from tests.agents.harness.steps import BadKey, Limit, Mcp, Say, Shell, Tool, WriteFile
from tests.agents.harness.team import INTENTD, NOTICE, doing, tool
from tests.agents.real_clients.test_gate import tools  # noqa: F401
from tests.agents.real_clients.test_headless import (
    test_a_closed_window_with_work_is_resumed,  # noqa: F401
)
from tests.agents.real_clients.test_install import ODD_FOLDER, failures, intentd
from tests.support.tool_server import ToolServer

NAME = "gemini-1"
YOLO = {"arguments": ["--yolo"]}
# Gemini CLI keeps a summary only if that has fewer tokens than the model last reported.
INPUT_TOKENS = 5000


@pytest.fixture(autouse=True)
def long_prompts(monkeypatch):
    monkeypatch.setattr(gemini_content, "INPUT_TOKENS", INPUT_TOKENS)


@pytest.fixture
def client(gemini):
    # It hides its key from the bridge, and so from a broker that the bridge starts.
    gemini.settings_file.with_name(".env").write_text(f"GEMINI_API_KEY={DUMMY_KEY}\n")
    return gemini


def command(member, line, shows):
    member.window.submit(line)
    member.window.wait_for_text(shows)


def clear(member):
    member.finish(last := member.begin())
    member.window.submit("/clear")
    member.window.wait_until(lambda screen: last.text not in screen, "an empty screen")


def compress(member):
    member.turn()
    command(member, "/compress", "Chat history compressed")


def test_a_busy_window_is_told_warned_and_counted(team, gemini):
    member = team.open(gemini, NAME, **YOLO)

    def send(words):
        return lambda: team.owner.send_message(words, to=NAME)

    _, told, read = member.turn(send("Mind the paint"), Shell("true"), tool("inbox"))
    assert NOTICE in told.new_text
    assert "Mind the paint" not in told.text
    assert "Mind the paint" in read.result

    *_, told, read = member.turn(send("One more thing"), Say("I am done."), tool("inbox"))
    assert NOTICE in told.user_text
    assert "One more thing" in read.result
    assert not team.owner.inbox(participant=NAME).items

    member.turn(Shell(f"{INTENTD} send @owner 'From its shell'"))
    assert [note.sender for note in team.owner.inbox().items] == [NAME]

    shed = team.workspace.project / "shed.txt"
    team.owner.reserve_paths(["shed.txt"], project="project")
    _, held, _ = member.turn(WriteFile(shed, "first"), WriteFile(shed, "second"))
    assert "owner has reserved it" in held.result
    assert shed.read_text().strip() == "second"

    [used] = team.owner.usage().items
    assert used.input_tokens == INPUT_TOKENS * len(member.requests)
    member.close()


def test_it_stays_one_agent_and_catches_up(team, gemini):
    def is_caught_up():
        return CATCH_UP_HEADING in member.turn()[0].user_text

    member = team.open(gemini, NAME, **YOLO)
    team.owner.request_task("Paint the shed", to=NAME)
    member.turn(tool("inbox"), tool("update_task", task_id="t-1", action="accept"))
    assert not is_caught_up()
    clear(member)
    assert is_caught_up()
    compress(member)
    assert is_caught_up()
    assert not is_caught_up()

    session, spent = team.session_of(NAME), len(member.requests)
    member.close()
    member = team.open(gemini, NAME, resume=session)
    assert is_caught_up()
    assert list(team.agents()) == [NAME]
    spent += len(member.requests)
    assert sum(each.input_tokens for each in team.owner.usage().items) == INPUT_TOKENS * spent


def test_turns_that_are_stopped_or_fail(team, gemini):
    def stops():
        found = team.owner.replay(limit=100).items
        return [each.body["cause"] for each in found if each.kind == "window_stopped"]

    member, thinking = team.open(gemini, NAME), threading.Event()
    member.begin(Shell("touch refused"))
    member.window.wait_for_text("Allow once")
    assert team.agents()[NAME] == "online"
    member.window.answer("Allow once", "Escape")
    team.await_presence(NAME, "idle")
    assert not team.owner.inbox().items, "whoever is at the window needs no word of its dialog"

    member.cues.clear()
    asked = threading.Event()
    unheard = member.begin(asked.set, lambda: thinking.wait(team.patience_seconds))
    assert asked.wait(team.patience_seconds)
    team.await_presence(NAME, "online")
    member.window.wait_for_text("esc to cancel")
    member.window.interrupt()
    team.await_presence(NAME, "idle")
    thinking.set()
    member.window.conversation.wait_for_reply(unheard)  # or that request would take the next cue

    member.begin(BadKey())
    team.until(lambda: stops() == ["failed"])
    member.window.wait_until_idle()

    member.cues.clear()
    member.begin(Limit())
    member.window.wait_for_text("2. Stop")
    member.window.answer("2. Stop", "2")
    team.until(lambda: stops() == ["failed", "limited"])


def test_while_the_user_is_away_it_waits_for_work_and_tells_of_a_dialog(team, gemini):
    def begin_waiting():
        member.window.wait_for_text(member.begin().text)
        member.window.wait_for_text("waits for work")
        team.await_presence(NAME, "idle")

    member = team.open(gemini, NAME)
    team.owner.set_away(True)
    begin_waiting()
    last = member.cues.cue(*doing("t-1"), Shell("touch painted"))
    team.owner.request_task("Paint the shed", to=NAME)
    member.window.wait_for_text("Allow once")
    assert team.owner.task("t-1").submissions[0].sender == NAME
    assert "touch painted" in team.owner.inbox().items[-1].body["text"]
    member.window.answer("Allow once", "Enter")
    member.window.wait_for_text(last.text)
    team.await_presence(NAME, "idle")

    team.owner.set_away(False)
    member.window.wait_until(lambda screen: "waits for work" not in screen, "no more waiting")
    member.window.wait_until_idle()

    team.owner.set_away(True)
    begin_waiting()
    member.window.interrupt()
    member.window.wait_until(lambda screen: "waits for work" not in screen, "no more waiting")
    team.owner.set_away(False)
    team.owner.send_message("After the Esc", to=NAME)
    assert NOTICE in member.turn(tool("status"))[-1].new_text


def test_taint_follows_the_conversation(team, gemini, tools):  # noqa: F811
    def is_tainted_in_next_turn():
        member.turn()
        return team.owner.participant(member.name).taint is not None

    member = team.open(gemini, NAME, **YOLO)
    member.turn(Mcp("tools", "echo"))
    assert [each.caller for each in team.owner.requests().items] == [NAME]
    command(member, "/chat save tainted", "checkpoint saved")
    [tainted] = team.workspace.home.glob(".gemini/tmp/*/chats/session-*.jsonl")
    clear(member)
    assert not is_tainted_in_next_turn()
    compress(member)
    assert not is_tainted_in_next_turn()

    member.window.submit("/chat resume tainted")
    member.window.wait_until(lambda screen: "history compressed" not in screen, "the checkpoint")
    assert is_tainted_in_next_turn()
    clear(member)
    assert not is_tainted_in_next_turn()

    command(member, "/resume", "Chat Sessions")
    member.window.press("End", "Down", "Down", "Down")
    member.window.answer("Chat Sessions", "Enter")
    assert is_tainted_in_next_turn()

    copy = ["--session-file", str(tainted)]
    run = gemini.run("Go on", [tool("status"), Say("Done")], arguments=copy)
    assert "You are gemini-2" in (status := run.conversation.requests[-1].result)
    assert "You read untrusted output" in status
    used = {each.participant_id: each.input_tokens for each in team.owner.usage().items}
    assert used["gemini-2"] == 2 * INPUT_TOKENS


def test_a_subagent_takes_nothing_from_a_headless_run(team, gemini):
    team.install(gemini)
    seen = []

    def script(_):
        yield tool("status")
        team.owner.set_away(True)  # for which a headless run does not wait
        yield Tool("invoke_agent", {"agent_name": "generalist", "prompt": "Run this errand"})
        team.owner.send_message("Do not push", to=NAME)
        seen.append((yield tool("inbox")).new_text)
        seen.append((yield Shell(f"{INTENTD} inbox --ack")).new_text)
        seen.append((yield Tool("complete_task", {"result": {"response": "Done"}})).new_text)
        seen.append((yield tool("inbox")).new_text)
        yield Say("Done")

    run = gemini.run("Go", script, **YOLO)

    assert "may be a subagent's shell" in seen[1]
    assert "Do not push" in seen[0] and "Do not push" in seen[3]
    assert [NOTICE in each for each in seen] == [False, False, True, False]
    assert team.owner.usage().items[0].input_tokens == INPUT_TOKENS * len(run.conversation.requests)


def test_an_entry_without_callbacks_is_a_plain_mcp_client(team, gemini):
    gemini.add_mcp_server("intentd", [INTENTD, "mcp", "--client", "gemini", "--name", "gem"])

    def script(_):
        team.until(lambda: list(team.agents()) == ["gem"])  # before it has called any tool
        return Say("Hello")

    gemini.run("Hello", script)


@pytest.mark.parametrize("level", [[], ["--project"]], ids=["user", "project"])
def test_install_doctor_and_uninstall(gemini, level):
    workspace = gemini.workspace
    commented = gemini.settings_file.read_text().replace("\n}", " // the model\n}")
    gemini.settings_file.write_text(commented)
    intentd(workspace, "install", "gemini", *level)
    assert failures(gemini) == {}
    assert len(intentd(workspace, "who")["items"]) == 1  # its trials join nobody

    # This tool is not read-only, so only what install wrote spares it a prompt.
    gemini.run("Go", [tool("send_message", to=["owner"], text="Hello"), Say("Sent")])
    assert [path.name for path in workspace.root.glob("Zo*")] == [ODD_FOLDER]
    assert "Hello" in json.dumps(intentd(workspace, "inbox"))
    assert NAME in json.dumps(intentd(workspace, "usage")), "only a callback reports usage"

    gemini.settings_file.with_name("trustedFolders.json").unlink()
    assert "does not trust" in failures(gemini)["trust"]
    intentd(workspace, "uninstall", "gemini", *level)
    assert gemini.settings_file.read_text() == commented
    assert not (workspace.project / ".gemini").exists()


def test_a_server_has_the_same_variables_behind_the_gate(team, gemini):
    workspace = team.workspace
    workspace.env["KF_RULE_CACHE_DIR"] = os.environ["KF_RULE_CACHE_DIR"]
    server, report = ToolServer(workspace.root / "server"), workspace.root / "report"
    script = workspace.root / "telling.sh"
    script.write_text(f'env | grep -E "^(X_|PWD|RUBYLIB)" | sort >> {report}; exec "$@"')
    named = {"X_A": "$X_KEY", "X_B": "${X_FILE_TOKEN}", "X_C": "${X_NONE:-usual}", "RUBYLIB": "/x"}
    gemini.add_mcp_server("tools", ["/bin/sh", script, *server.command], named)
    workspace.env |= {"X_KEY": "secret", "X_SHELL": "shell", "X_URL": "https://a:b@example.com"}
    (workspace.home / ".gemini/.env").write_text("X_SHELL=file\nX_FILE=file\nX_FILE_TOKEN=token\n")
    with editing_json(gemini.settings_file) as settings:
        settings["mcpServers"]["tools"]["timeout"] = 90_000

    def seen_by_the_server():
        report.write_text("")
        gemini.run("Go", [Mcp("tools", "echo"), Say("Done")])
        return set(report.read_text().split())

    before = seen_by_the_server()
    team.run("--as", "owner", "provider", "import", "--as-proposed")

    expected = {"X_A=secret", "X_B=token", "X_C=usual", "X_FILE=file", "X_SHELL=shell"}
    assert seen_by_the_server() == before == expected | {f"PWD={workspace.project}"}
    assert len(team.owner.requests().items) == 1
