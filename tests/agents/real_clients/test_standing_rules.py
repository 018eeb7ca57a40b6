"""One decision on one client's prompt settles the same command in the others."""

import pytest

from tests.agents.harness.client import editing_json
from tests.agents.harness.steps import Shell, WriteFile
from tests.agents.real_clients.test_permissions import open_asking, prompted

# Without a sandbox, Codex asks only about what its own rules name.
ASK_ABOUT_TOUCH = 'prefix_rule(pattern=["touch"], decision="prompt")\n'


def ruled(team):
    return [
        (each.requester, each.status, each.rules)
        for each in team.owner.approvals(subject="permission").items
    ]


@pytest.mark.parametrize("version", ["opencode", "opencode2"])
def test_one_always_in_claude_code_settles_the_command_in_codex_and_opencode(
    request, team, claude, codex, version
):
    opencode = request.getfixturevalue(version)
    codex.config_file.write_text(
        'sandbox_mode = "danger-full-access"\n' + codex.config_file.read_text()
    )
    (codex.codex_home / "rules").mkdir()
    (codex.codex_home / "rules/default.rules").write_text(ASK_ABOUT_TOUCH)
    first, project = open_asking(team, claude), team.workspace.project

    last, approval_id = prompted(first, claude, "touch by-claude")
    assert "allow --command touch" in team.run("--as", "owner", "approve", approval_id, "--always")
    first.finish(last)
    first.turn(Shell("touch by-claude-again"))
    for client in (codex, opencode):
        open_asking(team, client).turn(Shell(f"touch by-{client.program}"))

    assert len(list(project.glob("by-*"))) == 4
    assert ruled(team) == [
        ("claude-1", "approved", ()),
        *((f"{name}-1", "approved", ("r-1",)) for name in ("claude", "codex", "opencode")),
    ]


def test_codex_leaves_its_sandbox_only_by_a_rule_that_says_so(team, codex):
    member, outside = open_asking(team, codex), team.workspace.home / "outside"
    team.run("--as", "owner", "rule", "add", "allow", "--command", "touch")
    last, approval_id = prompted(member, codex, f"touch {outside}")
    assert "--outside-sandbox" in team.run("--as", "owner", "approve", approval_id, "--always")
    member.finish(last)
    member.turn(Shell(f"touch {outside}-again", escalate=True))
    assert outside.with_name("outside-again").exists()


def test_an_edit_is_allowed_and_a_denys_text_reaches_the_model(team, client):
    if client.program == "codex":
        client.config_file.write_text(
            'sandbox_mode = "read-only"\n' + client.config_file.read_text()
        )
    elif client.program == "opencode":
        with editing_json(client.config_file) as config:
            config["permission"] = {"bash": "ask", "edit": "ask"}
    member, project = team.open(client, f"{client.program}-1"), team.workspace.project
    (project / "docs").mkdir()  # a read-only Codex makes no folder, even for an approved edit
    add = ("--as", "owner", "rule", "add")
    team.run(*add, "allow", "--edit", "docs/**")
    team.run(*add, "deny", "--command", "touch", "Leave touching to me")

    member.begin(WriteFile(project / "docs/a.md", "Words\n"), Shell("touch no", escalate=True))
    member.window.conversation.wait_for_request("Leave touching to me")

    assert (project / "docs/a.md").read_text() == "Words\n"
    assert not (project / "no").exists()
    assert [each[1:] for each in ruled(team)] == [("approved", ("r-1",)), ("rejected", ("r-2",))]
