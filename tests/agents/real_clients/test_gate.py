"""Real clients, after `intentd provider import`."""

import os
import re

import pytest

from tests.agents.harness.steps import Mcp, Say
from tests.agents.real_clients.test_identity import CLEAR
from tests.support.tool_server import ToolServer


@pytest.fixture
def tools(team, client):
    """`echo` gives untrusted output."""
    team.workspace.env["KF_RULE_CACHE_DIR"] = os.environ["KF_RULE_CACHE_DIR"]
    server = ToolServer(team.workspace.root / "server")
    client.add_mcp_server("tools", server.command)
    team.run("--as", "owner", "provider", "import", "--as-proposed")
    echo = {"effect": "READ_ONLY", "labels": ["untrusted"]}
    team.owner.pin_provider("tools", {"echo": echo, "send": "EXTERNAL_SIDE_EFFECT"})
    return server


def test_a_window_calls_as_its_agent_and_waits_for_an_approval(team, client, tools):
    member = team.open(client, f"{client.program}-1")

    *_, answered = member.turn(Mcp("tools", "echo", {"do": {"report": True}}))
    assert str(team.workspace.project) in answered.result

    tools.behave("send", text="It was sent.")
    last = member.begin(Mcp("tools", "send"))
    approval = team.pending_approval()
    assert len(tools.calls()) == 1
    team.run("--as", "owner", "approve", approval.approval_id)
    member.window.conversation.wait_for_reply(last)

    assert any("It was sent." in each.result for each in member.requests)
    assert [each.caller for each in team.owner.requests().items] == [member.name] * 2
    assert list(team.agents()) == [member.name]


def test_taint_outlasts_compaction_and_resuming_and_ends_with_a_clear(team, client, tools):
    def is_tainted():
        return team.owner.participant(member.name).taint is not None

    member = team.open(client, f"{client.program}-1")
    member.turn(Mcp("tools", "echo"))
    assert is_tainted()

    member.window.submit("/compact")
    member.window.wait_until(lambda screen: re.search("[Cc]ompact(ed|ion)", screen), "compaction")
    member.window.wait_until_idle()
    member.turn()
    assert is_tainted()

    session = team.session_of(member.name)
    member.close()
    member = team.open(client, member.name, resume=session)
    member.finish(last := member.begin())
    assert is_tainted()

    member.window.submit(CLEAR[client.program])
    member.window.wait_until(lambda screen: last.text not in screen, "an empty screen")
    member.window.wait_for_text(client.ready_text)
    member.turn()
    assert not is_tainted()

    member.turn(Mcp("tools", "echo"))
    member.turn()
    assert is_tainted()


def test_a_headless_run_needs_no_bridge(team, client, tools):
    awaits = ["--config", "mcp_servers.tools.required=true"] * (client.program == "codex")
    tools.behave("echo", text="Through the gate.")

    run = client.run("Go", [Mcp("tools", "echo"), Say("Done")], arguments=awaits)

    assert "Through the gate." in run.conversation.requests[-1].result
    assert [each.caller for each in team.owner.requests().items] == [f"{client.program}-1"]
