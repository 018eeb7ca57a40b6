"""A real client hits its usage limit, as a worker or in a window."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.agents.harness.steps import Limit, Say, Shell, WriteFile
from tests.agents.harness.team import tool

pytestmark = pytest.mark.timeout(600)


def moment(limit):
    return pytest.approx(datetime.fromtimestamp(limit.resets_at, UTC), abs=timedelta(seconds=30))


def test_codex_finishes_the_edit_in_which_claude_code_hit_its_limit(crew, claude, codex):
    def first_half(_):
        yield tool("show", id="t-1")
        yield WriteFile(crew.folder() / "poem.txt", "Roses are red\n")
        yield Limit()

    def second_half(first):
        assert "take over" in first.user_text
        shown = yield tool("show", id="t-1")
        assert "poem.txt" in shown.result
        yield Shell("grep Roses poem.txt && echo Violets are blue >> poem.txt")
        yield tool("update_task", task_id="t-1", action="submit", text="It rhymes.")
        yield Say("Done.")

    claude.script_workers(first_half)
    conversation = codex.script_workers(second_half)
    crew.set_up()
    crew.start("Write a poem", "claude-code,codex")
    conversation.wait_for_reply(Say("Done."), crew.patience_seconds)

    worker = crew.await_worker(client="codex", waits_for="review")
    assert crew.git("show", f"{worker.snapshot}:poem.txt") == "Roses are red\nViolets are blue"
    assert crew.owner.worker("claude-w1").outcome == "limited"
    assert crew.pending_approval().subject == "result"
    assert len(crew.owner.approvals().items) == 1


@pytest.mark.parametrize("name", ["claude", "codex", "opencode", "opencode2", "gemini"])
def test_a_worker_with_no_successor_waits_for_the_reset(request, crew, name):
    client, limit = request.getfixturevalue(name), Limit()
    if name == "claude":
        client.use_subscription()
    client.script_workers(lambda _: limit)
    crew.set_up()
    crew.start("Write a poem", client.name)

    worker = crew.await_worker(waits_for="limit")
    crew.until(lambda: not crew.worker_processes())
    if name != "gemini":  # which does not say when, so its worker tries again after a while
        assert worker.until == moment(limit)


def test_a_windows_limit_shows_in_status_and_it_is_left_alone_until_the_reset(team, client):
    if client.program == "claude":
        client.use_subscription()
    member, limit = team.open(client, f"{client.program}-1"), Limit()
    member.begin(tool("inbox"), limit)

    def stopped():
        [agent] = team.owner.participants(kind="agent").items
        return agent.stopped and agent

    agent = team.until(stopped)
    assert (agent.stopped, agent.resets_at) == ("limited", moment(limit))
    reset = agent.resets_at.strftime("%H:%M")
    status = team.run("--as", "owner", "status")
    assert re.search(f"{member.name} is limited until .*{reset}", status)

    team.owner.request_task("Paint the shed", to=member.name)
    assert "has hit a usage limit" in team.run("--as", "owner", "why", "t-1")
    [window] = team.owner.status().windows
    assert (window.unread, window.held_by) == (1, "limited")
    assert "window_nudged" not in [each.kind for each in team.owner.replay().items]
