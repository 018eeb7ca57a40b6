"""The question dialogs of Claude Code and Codex are answered from the queue, or in the window."""

import pytest

from tests.agents.harness.steps import Say, Shell, Tool
from tests.agents.harness.team import NOTICE, tool

OPTIONS = [
    {"label": "Ochre", "description": "Like the barn"},
    {"label": "Teal", "description": "Like the door"},
]
# Only the dialog shows this.
DIALOG = "Like the barn"


@pytest.fixture(params=["claude", "codex"])
def client(request):
    return request.getfixturevalue(request.param)


def asking(client, *texts):
    questions = [{"question": text, "header": "Paint", "options": OPTIONS} for text in texts]
    if client.program == "claude":
        listed = [each | {"multiSelect": bool(n)} for n, each in enumerate(questions)]
        return Tool("AskUserQuestion", {"questions": listed})
    listed = [each | {"id": f"q{n}"} for n, each in enumerate(questions)]
    return Tool("request_user_input", {"questions": listed})


def test_the_first_answer_wins_and_the_other_side_is_retired(team, client):
    member = team.open(client, f"{client.program}-1", **client.without_prompts)
    window, project = member.window, team.workspace.project
    if client.program == "codex":  # by default it asks only while it plans
        window.press("BTab")
        window.wait_for_text("Plan mode")

    def asked(*steps):
        last = member.begin(*steps)
        window.wait_for_text(DIALOG)
        approval = team.pending_approval()
        assert (approval.subject, approval.requester) == ("question", member.name)
        return last, approval

    last, approval = asked(asking(client, "Which for the walls?", "Which for the roof?"))
    walls, roof = approval.questions
    assert walls.text == "Which for the walls?\nOchre: Like the barn\nTeal: Like the door"
    assert (walls.choices, walls.multiple) == (("Ochre", "Teal"), False)
    assert roof.multiple == (client.program == "claude")
    team.owner.answer_question(approval.approval_id, "2", "Slate, I think")
    member.finish(last)
    told = member.requests[-1].result
    assert ("Teal" in told, "Slate, I think" in told, "Ochre" in told) == (True, True, False)

    # It is retired while the turn still runs, so not merely by its end.
    hold = Shell("until [ -e go ]; do sleep 0.05; done")
    last, approval = asked(asking(client, "Which for the gate?"), hold)
    window.answer(DIALOG, "Enter")
    assert team.owner.approval(approval.approval_id, wait=30).status == "cancelled"
    (project / "go").touch()
    member.finish(last)
    assert "Ochre" in member.requests[-2].result

    _, approval = asked(asking(client, "Which for the fence?"))
    member.cues.clear()
    window.answer(DIALOG, "Escape")
    assert team.owner.approval(approval.approval_id, wait=30).status == "cancelled"
    team.await_presence(member.name, "idle")

    _, approval = asked(asking(client, "Which for the floor?"))
    team.run("--as", "owner", "reject", approval.approval_id, "Leave it bare")
    window.conversation.wait_for_request("Leave it bare")
    assert not any(NOTICE in request.new_text for request in member.requests)


@pytest.mark.timeout(600)
def test_a_workers_question_waits_in_the_queue(crew, client):
    def script(_):
        assert "Teal" in (yield asking(client, "Which for the walls?")).result
        assert "Teal" not in (yield asking(client, "Which for the roof?")).result
        assert "Leave it bare" in (yield tool("inbox")).result
        yield tool("update_task", task_id="t-1", action="submit", text="It is painted.")
        yield Say("Done.")

    conversation = client.script_workers(script)
    crew.set_up()
    crew.install(client)
    crew.start("Paint the shed", client.name)

    approval = crew.pending_approval()
    assert (approval.subject, approval.questions[0].choices) == ("question", ("Ochre", "Teal"))
    crew.await_worker(waits_for="prompt")
    crew.as_owner("answer", approval.approval_id, "teal")
    crew.as_owner("reject", crew.pending_approval().approval_id, "Leave it bare")

    conversation.wait_for_reply(Say("Done."), crew.patience_seconds)
    crew.await_worker(waits_for="review")


IN_PASSING = Tool(
    "request_user_input_async",
    {"questions": [{"title": "Which paint?", "options": ["Ochre", "Teal"]}, {"title": "When?"}]},
)


def pending(team, count):
    def look():
        found = team.owner.approvals(status="pending").items
        return len(found) == count and sorted(found, key=lambda each: each.event_id)

    return team.until(look)


def test_what_codex_asks_in_passing_outlives_its_turn(team, codex_in_code_mode):
    member, project = team.open(codex_in_code_mode, "codex-1"), team.workspace.project

    last = member.begin(IN_PASSING, Shell("until [ -e go ]; do sleep 0.05; done"))
    paint, when = pending(team, 2)
    assert (paint.title, paint.questions[0].choices) == ("Which paint?", ("Ochre", "Teal"))
    member.window.wait_for_text("to answer")
    member.window.press("S-Left")
    member.window.wait_for_text("1 of 2")
    member.window.answer("1 of 2", "Enter")
    (project / "go").touch()
    assert team.owner.approval(paint.approval_id, wait=30).status == "cancelled"
    member.finish(last)

    last = member.cues.cue(tool("inbox"))
    team.run("--as", "owner", "answer", when.approval_id, "After the rain")
    member.finish(last)
    assert "After the rain" in member.requests[-1].result

    member.turn(IN_PASSING)
    pending(team, 2)
    member.turn()
    assert team.owner.approvals(status="pending").items == []


@pytest.mark.timeout(600)
def test_a_codex_worker_that_asks_in_passing_is_resumed_with_the_answers(crew, codex_in_code_mode):
    def script(_):
        yield IN_PASSING
        yield Say("I have asked.")
        assert "Teal" in (yield tool("inbox")).result
        yield tool("update_task", task_id="t-1", action="submit", text="It is painted.")
        yield Say("Done.")

    conversation = codex_in_code_mode.script_workers(script)
    crew.set_up()
    crew.install(codex_in_code_mode)
    crew.start("Paint the shed", "codex")

    crew.await_worker(waits_for="answer")
    paint, _ = pending(crew, 2)
    crew.as_owner("answer", paint.approval_id, "2")

    conversation.wait_for_reply(Say("Done."), crew.patience_seconds)
    crew.await_worker(waits_for="review")
