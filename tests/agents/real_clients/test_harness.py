"""The harness drives each real client. If these fail, suspect it or a new pin, not intentd."""

import re
import sys
from pathlib import Path

import pytest

from tests.agents.harness.claude_code import ClaudeCode
from tests.agents.harness.client import Client, editing_json
from tests.agents.harness.codex import Codex
from tests.agents.harness.conversation import SIDE_REPLY, Steps
from tests.agents.harness.request import OUTPUT_TOKENS, Request
from tests.agents.harness.steps import Mcp, Say, Shell, WriteFile


def add_shouter(agent: Client) -> None:
    agent.workspace.env["SHOUT_ENDING"] = "!"
    server = Path(__file__).with_name("shouting_server.py")
    agent.add_mcp_server("shouter", [sys.executable, server])


def test_a_headless_run_uses_tools_and_is_resumed(agent: Client) -> None:
    add_shouter(agent)
    note = agent.workspace.project / "note.txt"

    def script(request: Request) -> Steps:
        assert "first prompt" in request.user_text
        request = yield Mcp("shouter", "shout", {"text": "quiet"})
        assert "QUIET!" in request.result
        yield WriteFile(note, "on paper\n")
        request = yield Shell("cat note.txt")
        assert "on paper" in request.result
        yield Say("all done")

    may_edit = ["--allowedTools", "Write"] if isinstance(agent, ClaudeCode) else []
    first = agent.run("first prompt", script, arguments=may_edit)
    assert "all done" in first.output

    second = agent.run("second prompt", [Say("back again")], resume=first.session_id)
    (request,) = second.conversation.requests
    assert "second prompt" in request.user_text
    assert "QUIET!" in request.text
    assert "QUIET!" not in request.new_text


def test_a_window_plays_one_script_across_turns(agent: Client) -> None:
    add_shouter(agent)

    def script(request: Request) -> Steps:
        assert "first prompt" in request.user_text
        request = yield Mcp("shouter", "shout", {"text": "quiet"})
        assert "QUIET!" in request.result
        request = yield Say("first answer")
        assert "second prompt" in request.user_text
        yield Say("second answer")

    window = agent.open(script)
    window.submit("first prompt")
    window.wait_for_text("first answer")
    window.submit("second prompt")
    window.wait_for_text("second answer")
    window.close()
    assert len(window.conversation.requests) == 3


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"], indirect=True)
def test_two_windows_of_one_home_play_their_own_scripts(agent: Client) -> None:
    left = agent.open([Say("left answer")])
    right = agent.open([Say("right answer")])
    left.submit("left prompt")
    right.submit("right prompt")
    left.wait_for_text("left answer")
    right.wait_for_text("right answer")
    assert "right prompt" not in left.conversation.wait_for_request("left prompt").text
    assert "left prompt" not in right.conversation.wait_for_request("right prompt").text


def test_a_new_codex_thread_stays_with_the_script_of_its_window(codex: Codex) -> None:
    left = codex.open([Say("old answer"), Say("new answer")])
    right = codex.open([])
    left.submit("old prompt")
    left.wait_for_text("old answer")
    left.wait_until_idle()
    left.submit("/clear")
    left.wait_until(lambda screen: "old answer" not in screen, "an empty thread")
    left.submit("new prompt")
    left.wait_for_text("new answer")
    assert "old prompt" not in left.conversation.requests[-1].text
    assert right.conversation.requests == []


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"], indirect=True)
def test_compaction_takes_no_step_of_the_script(agent: Client) -> None:
    window = agent.open([Say("first answer"), Say("second answer")])
    window.submit("first prompt")
    window.wait_for_text("first answer")
    window.wait_until_idle()
    window.submit("/compact")
    window.wait_until(lambda screen: re.search("[Cc]ompact(ed|ion)", screen), "compaction")
    window.wait_until_idle()
    window.submit("second prompt")
    window.wait_for_text("second answer")
    assert SIDE_REPLY.text in window.conversation.wait_for_request("second prompt").text


def test_codex_runs_hooks_once_they_are_trusted(codex: Codex) -> None:
    with editing_json(codex.codex_home / "hooks.json") as settings:
        hook = {"type": "command", "command": "echo from the hook"}
        settings["hooks"] = {"SessionStart": [{"hooks": [hook]}]}
    window = codex.open_and_trust_hooks([Say("answer")])
    window.submit("first prompt")
    assert "from the hook" in window.conversation.wait_for_request("first prompt").text


def test_a_failed_assertion_in_a_script_fails_the_test(claude: ClaudeCode) -> None:
    def script(request: Request) -> Steps:
        assert "goodbye" in request.user_text, "no farewell"
        yield Say("unreachable")

    with pytest.raises(AssertionError, match="no farewell"):
        claude.run("hello", script)


def test_a_request_after_the_end_of_a_script_fails_the_test(claude: ClaudeCode) -> None:
    with pytest.raises(AssertionError, match="the script had ended"):
        claude.run("hello", [Shell("true")])


def test_the_client_counts_the_tokens_of_every_reply(claude: ClaudeCode) -> None:
    (result,) = claude.run("hello", [Shell("true"), Say("done")]).events
    assert result["usage"]["output_tokens"] == 2 * OUTPUT_TOKENS
