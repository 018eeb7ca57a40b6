"""A client's own permission prompt is answered from the one queue, or in its window."""

from tests.agents.harness.client import editing_json
from tests.agents.harness.steps import Shell, WriteFile
from tests.agents.harness.team import NOTICE, tool

DIALOGS = {"claude": "Do you want", "codex": "Would you like to", "opencode": "Permission required"}


def open_asking(team, client, **options):
    if client.program == "opencode":
        with editing_json(client.config_file) as config:
            config["permission"] = {"bash": "ask"}
    return team.open(client, f"{client.program}-1", **options)


def prompted(member, client, command):
    """Returns the turn's last words and the approval, once the dialog shows too."""
    last = member.begin(Shell(command, escalate=True))
    member.window.wait_for_text(DIALOGS[client.program])
    approval = member.team.pending_approval()
    assert (approval.subject, approval.requester) == ("permission", member.name)
    assert command in approval.shown["input"]["command"]
    return last, approval.approval_id


def test_the_first_answer_wins_and_the_other_side_is_retired(team, agent):
    member, project = open_asking(team, agent), team.workspace.project

    last, approval_id = prompted(member, agent, "touch from-the-queue")
    assert not (project / "from-the-queue").exists()
    team.run("--as", "owner", "approve", approval_id)
    member.finish(last)
    assert (project / "from-the-queue").exists()

    # It is retired while the command still runs, so not merely by the end of the turn.
    (project / "hold.sh").write_text("until [ -e go ]; do sleep 0.05; done\n")
    last, approval_id = prompted(member, agent, "sh hold.sh")
    member.window.answer(DIALOGS[agent.program], "Enter")
    assert team.owner.approval(approval_id, wait=30).status == "cancelled"
    (project / "go").touch()
    member.finish(last)

    _, approval_id = prompted(member, agent, "touch refused-in-the-window")
    member.cues.clear()
    member.window.answer(DIALOGS[agent.program], "Escape")
    assert team.owner.approval(approval_id, wait=30).status == "cancelled"
    team.await_presence(member.name, "idle")

    _, approval_id = prompted(member, agent, "touch refused-in-the-queue")
    team.run("--as", "owner", "reject", approval_id, "Not today")
    member.window.wait_until(lambda screen: DIALOGS[agent.program] not in screen, "no dialog")
    team.await_presence(member.name, "idle")
    member.window.conversation.wait_for_request("Not today")
    assert not list(project.glob("refused-*"))
    assert not any(NOTICE in request.new_text for request in member.requests)


def test_with_the_broker_down_the_dialog_decides(team, client):
    member = open_asking(team, client)
    team.run("stop")

    last = member.begin(Shell("touch allowed", escalate=True))
    member.window.wait_for_text(DIALOGS[client.program])
    assert not (team.workspace.project / "allowed").exists()
    member.window.answer(DIALOGS[client.program], "Enter")
    member.window.wait_for_text(last.text)

    assert (team.workspace.project / "allowed").exists()
    assert team.home.address() is None


def test_a_codex_edit_is_shown_with_its_content_and_closing_retires_a_prompt(team, codex):
    codex.config_file.write_text('sandbox_mode = "read-only"\n' + codex.config_file.read_text())
    member, path = team.open(codex, "codex-1"), team.workspace.project / "new.txt"

    last = member.begin(WriteFile(path, "Fresh words\n"))
    approval = team.pending_approval()
    [change] = approval.shown["input"]["changes"]
    assert (change["path"], change["diff"]) == (str(path), "Fresh words\n")
    team.run("--as", "owner", "approve", approval.approval_id)
    member.finish(last)

    assert path.read_text() == "Fresh words\n"

    # The daemon outlives the window, so its prompt must not stay in the queue.
    member.begin(Shell("touch unanswered", escalate=True))
    approval = team.pending_approval()
    member.window.close()
    assert team.owner.approval(approval.approval_id, wait=30).status == "cancelled"
    team.await_presence(member.name, "offline")


def test_a_codex_mcp_call_is_relayed(team, codex):
    team.install(codex)
    codex.config_file.write_text(codex.config_file.read_text().replace('"approve"', '"prompt"'))
    member = team.open(codex, "codex-1")

    last = member.begin(tool("send_message", to=["owner"], text="May I speak?"))
    approval = team.pending_approval()
    assert approval.shown["tool"] == "mcp__intentd__send_message"
    assert approval.shown["input"] == {"to": ["owner"], "text": "May I speak?"}
    team.run("--as", "owner", "approve", approval.approval_id)
    member.finish(last)

    assert team.owner.replay(kind="send_message").items[0].sender == member.name
