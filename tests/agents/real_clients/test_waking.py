"""Work reaches a window that nobody types at."""

from intentd.client import Client
from tests.agents.harness.opencode import OpenCode2
from tests.agents.harness.request import INPUT_TOKENS, OUTPUT_TOKENS
from tests.agents.harness.steps import Shell, WriteFile
from tests.agents.harness.team import NOTICE, doing, tool


def test_an_idle_window_is_woken_and_completes_a_task(team, agent):
    member = team.open(agent, f"{agent.program}-1")
    member.window.type("half a thought")
    member.is_off_screen = isinstance(agent, OpenCode2)  # in a tab of its own, to keep the draft
    last = member.cues.cue(*doing("t-1"))

    team.owner.request_task("Paint the shed", to="role:coder")
    member.finish(last)

    woken, read, *_ = member.requests
    assert NOTICE in woken.user_text
    assert "Paint the shed" not in woken.user_text
    assert "Paint the shed" in read.result
    assert "half a thought" in member.window.screen()
    assert team.owner.inbox(participant=member.name).items == []
    [usage] = team.until(lambda: team.owner.usage(task_id="t-1").items)
    assert usage.participant_id == member.name
    assert (usage.input_tokens, usage.output_tokens) == (4 * INPUT_TOKENS, 4 * OUTPUT_TOKENS)

    last = member.cues.cue(tool("inbox"))
    team.run("--as", "owner", "approve", team.pending_approval().approval_id)
    member.finish(last)

    assert team.owner.task("t-1").status == "completed"
    assert len(member.requests) == 6
    assert list(team.agents()) == [member.name]


def test_a_busy_window_hears_at_a_tool_result_or_turn_end_and_is_warned_before_an_edit(team, agent):
    member = team.open(agent, f"{agent.program}-1", **agent.without_prompts)
    project = team.workspace.project
    with Client.join("ann", project="project", home=team.home.path, start_broker=False) as ann:
        ann.reserve_paths(["docs/**"])
    edit = WriteFile(project / "docs" / "plan.md", "A plan\n")
    hold = Shell("touch started; until [ -e go ]; do sleep 0.05; done")

    last = member.begin(hold, tool("inbox"), edit, Shell("ls docs/plan.md || echo not-yet"), edit)
    team.until((project / "started").exists)
    team.owner.send_message("The build is red", to=member.name)
    (project / "go").touch()
    member.finish(last)

    _, after_shell, read, warned, looked, _ = member.requests
    assert NOTICE in after_shell.new_text
    assert "The build is red" in read.result
    assert "held this edit back" in warned.new_text
    assert "ann" in warned.new_text
    assert "not-yet" in looked.result
    assert edit.path.read_text() == "A plan\n"

    member.cues.cue(lambda: team.owner.send_message("One more thing", to=member.name))
    _, extended, read = member.turn(tool("inbox"))
    assert NOTICE in extended.new_text
    assert "One more thing" in read.result


def test_a_task_goes_from_claude_code_to_codex_to_opencode_with_no_keystroke(
    team, claude, codex, opencode
):
    members = [team.open(each, f"{each.program}-1") for each in (claude, codex, opencode)]
    first, second, third = members

    def hand_on(task_id, to):
        accept = tool("update_task", task_id=task_id, action="accept")
        return tool("inbox"), accept, tool("request_task", title=f"Part of {task_id}", to=[to])

    def review_and_submit(approval_id, task_id):
        approve = tool("approval", action="respond", approval_id=approval_id, decision="approved")
        return tool("inbox"), approve, tool("update_task", task_id=task_id, action="submit")

    first.cues.cue(*hand_on("t-1", second.name))
    second.cues.cue(*hand_on("t-2", third.name))
    third.cues.cue(*doing("t-3"))
    second.cues.cue(*review_and_submit("a-1", "t-2"))
    last = first.cues.cue(*review_and_submit("a-2", "t-1"))

    team.owner.request_task("The whole job", to=first.name)
    first.finish(last)

    tasks = [team.owner.task(f"t-{number}") for number in (1, 2, 3)]
    assert [task.status for task in tasks] == ["submitted", "completed", "completed"]
    assert [task.submissions[0].sender for task in tasks] == [each.name for each in members]
    assert team.owner.replay(kind="chain_broken").items == []


def test_a_window_is_woken_after_the_user_interrupts_its_turn(team, client):
    member = team.open(client, f"{client.program}-1", **client.without_prompts)
    member.begin(Shell("touch started; sleep 600"))
    team.until((team.workspace.project / "started").exists)
    member.cues.clear()

    member.window.interrupt()
    team.await_presence(member.name, "idle")
    last = member.cues.cue(tool("inbox"))
    team.owner.send_message("Still there?", to=member.name)
    member.finish(last)

    assert "Still there?" in member.requests[-1].result


def test_an_open_window_leaves_a_stopped_broker_alone_and_finds_the_next(team, claude):
    member = team.open(claude, "claude-1", **claude.without_prompts)
    team.run("stop")

    member.window.wait_for_text(member.begin(Shell("true")).text)
    member.window.wait_until_idle()
    assert team.home.address() is None

    last = member.cues.cue(tool("inbox"))
    team.run("send", "@claude-1", "Back again")
    member.finish(last)
    assert "Back again" in member.requests[-1].result


def test_an_idle_window_is_woken_by_the_follow_up_that_it_scheduled(team, claude):
    member = team.open(claude, "claude-1")
    prompt = {"prompt": "See whether the paint is dry"}
    member.begin(tool("hook", kind="follow_up", params=prompt, schedule={"after_seconds": 2}))
    last = member.cues.cue(tool("inbox"))

    member.finish(last)

    *_, woken, read = member.requests
    assert NOTICE in woken.new_text
    assert prompt["prompt"] not in woken.new_text
    assert prompt["prompt"] in read.result
    assert team.owner.inbox(participant=member.name).items == []
