"""Real clients with a server that signs in, and with one that has more than tools."""

import os

import pytest

from tests.agents.harness.steps import Mcp, Say
from tests.mcp_wire.test_real_servers import ENV, launch_of
from tests.support.oauth_server import OAuthServer, log_in
from tests.support.spawned import INTENTD
from tests.support.tool_server import ToolServer


@pytest.fixture
def client(claude):
    return claude


def test_a_window_goes_on_across_the_expiry_of_a_token(team, client):
    team.workspace.env["KF_RULE_CACHE_DIR"] = os.environ["KF_RULE_CACHE_DIR"]
    with OAuthServer() as server:
        team.run("--as", "owner", "provider", "list")
        team.owner.add_provider("remote", url=server.url)
        log_in(team.owner, "remote")
        team.owner.pin_provider("remote", {"whoami": "READ_ONLY"})
        client.add_mcp_server("remote", [*INTENTD, "gate", "remote", "--client", "claude-code"])
        member = team.open(client, f"{client.program}-1")

        *_, before = member.turn(Mcp("remote", "whoami"))
        server.expire()
        *_, after = member.turn(Mcp("remote", "whoami"))

    assert "Call 1 came with" in before.result and "Call 2 came with" in after.result
    assert server.grants == ["authorization_code", "refresh_token"]
    assert not any(each in repr(member.requests) for each in server.secrets)


def test_an_imported_filesystem_server_reaches_the_clients_roots(team, client):
    team.workspace.env["KF_RULE_CACHE_DIR"] = os.environ["KF_RULE_CACHE_DIR"]
    (added := team.workspace.root / "added").mkdir()
    (added / "note.txt").write_text("In the added folder")
    client.add_mcp_server("files", launch_of("filesystem").command, ENV)
    notes = ToolServer(team.workspace.root / "notes")  # the client lists these as it starts
    notes.configure(resources={"notes://a": "A note"}, prompts={"review": "Review this"})
    client.add_mcp_server("notes", notes.command)
    team.run("--as", "owner", "provider", "import", "--as-proposed")
    read = Mcp("files", "read_text_file", {"path": str(added / "note.txt")})

    run = client.run("Go", [read, Say("Done")], arguments=["--add-dir", str(added)])

    assert "In the added folder" in run.conversation.requests[-1].result
    assert {each.status for each in team.owner.requests().items} == {"done"}
    assert [team.owner.participant(name).taint for name in team.agents()] == [None]
