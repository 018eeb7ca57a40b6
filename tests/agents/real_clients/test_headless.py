"""Runs without a window: the user's own, and the ones that resume a closed window."""

from tests.agents.harness.request import INPUT_TOKENS
from tests.agents.harness.steps import Say, Shell
from tests.agents.harness.team import CODEX_AWAITS_BRIDGE, NOTICE, doing, tool

CODEX_OPTIONS = ["--dangerously-bypass-hook-trust", *CODEX_AWAITS_BRIDGE]


def test_a_headless_run_joins_only_if_it_uses_a_tool(team, client):
    team.install(client)
    trust = CODEX_OPTIONS if client.program == "codex" else []

    client.run("Hello", [Say("Hello")], arguments=trust)
    assert team.home.address() is None

    run = client.run("Who are you?", [tool("status"), Say("Done")], arguments=trust)

    name = f"{client.program}-1"
    assert f"You are {name}" in run.conversation.requests[-1].result
    team.await_presence(name, "offline")
    [usage] = team.until(lambda: team.owner.usage().items)
    assert (usage.participant_id, usage.input_tokens) == (name, 2 * INPUT_TOKENS)


def test_a_headless_run_does_not_wait_for_an_approver(team, claude):
    team.install(claude)

    claude.run("Go", [tool("status"), Shell("touch unasked"), Say("Done")])

    assert team.owner.approvals().items == []
    assert not (team.workspace.project / "unasked").exists()


def test_a_closed_window_with_work_is_resumed(team, client):
    team.configure("[wake]\nresume_closed = true\n")
    if client.program == "codex":
        quick = "thread_unload_delay_secs = 1\n"
        client.config_file.write_text(quick + client.config_file.read_text())
        team.run("status")  # a broker that Codex starts would lack the model's key
    member = team.open(client, f"{client.program}-1")
    remembered = member.begin()
    member.finish(remembered)
    member.close()

    last = member.cues.cue(*doing("t-1"))
    team.owner.request_task("Paint the shed", to=member.name)
    member.window.conversation.wait_for_reply(last)
    team.await_presence(member.name, "offline")

    resumed = member.requests[1]
    assert NOTICE in resumed.user_text
    assert remembered.text in resumed.text
    assert team.owner.task("t-1").submissions[0].sender == member.name
    team.until(lambda: not team.owner.inbox(participant=member.name).items)
    assert list(team.agents()) == [member.name]
