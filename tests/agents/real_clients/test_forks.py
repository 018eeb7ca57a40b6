"""A fork of a tainted conversation is tainted, and what it copied is not counted again."""

from tests.agents.harness.opencode import OpenCode2
from tests.agents.harness.request import INPUT_TOKENS
from tests.agents.harness.steps import Mcp, Say
from tests.agents.harness.team import CODEX_AWAITS_BRIDGE, tool
from tests.agents.real_clients.test_gate import tools  # noqa: F401
from tests.agents.real_clients.test_identity import CLEAR

FORKING = {
    "claude": ["--continue", "--fork-session"],
    "opencode": ["--continue", "--fork"],
}
CODEX = [
    *CODEX_AWAITS_BRIDGE,
    *("--config", "mcp_servers.tools.required=true", "--dangerously-bypass-hook-trust"),
]


def test_a_fork_into_a_new_run(team, client, tools, monkeypatch):  # noqa: F811
    team.install(client)
    is_codex = client.program == "codex"
    client.run("Go", [Mcp("tools", "echo"), Say("Done")], arguments=CODEX * is_codex)
    options = {"arguments": FORKING.get(client.program, CODEX)}
    if is_codex:
        [record] = (team.home.path / "windows" / "sessions").glob("*.json")
        options["resume"] = record.stem.removeprefix("codex-")
        monkeypatch.setattr(client, "resuming", "fork")

    run = client.run("Go on", [tool("status"), Say("Done")], **options)

    status = run.conversation.requests[-1].result
    assert f"You are {client.program}-2" in status
    assert "You read untrusted output" in status
    assert team.tokens_of(f"{client.program}-2") == 2 * INPUT_TOKENS


def test_a_fork_into_a_new_window_after_a_clear(team, client, tools):  # noqa: F811
    first = team.open(client, f"{client.program}-1")
    first.finish(last := first.begin(Mcp("tools", "echo")))
    session = team.session_of(first.name)
    first.window.submit(CLEAR[client.program])
    first.window.wait_until(lambda screen: last.text not in screen, "an empty screen")
    first.window.wait_for_text(client.ready_text)
    first.turn()
    forking = {
        "claude": ["--resume", session, "--fork-session"],
        "codex": ["fork", session],
        "opencode": ["--session", session, "--fork"],
    }
    if isinstance(client, OpenCode2):
        forking["opencode"] = ["--session", client.fork(session)]

    second = team.open(client, f"{client.program}-2", arguments=forking[client.program])
    second.window.wait_for_text(last.text)
    second.turn()

    assert team.owner.participant(first.name).taint is None
    assert team.owner.participant(second.name).taint.via == (first.name, second.name)
