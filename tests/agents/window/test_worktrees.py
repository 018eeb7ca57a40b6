"""A window's folder and branch follow it into a worktree, and out again."""

import pytest

from intentd.agents.window.records import Agent


@pytest.fixture
def roof(project, git):
    git(project, "commit", "--allow-empty", "-m", "Begin")
    git(project, "worktree", "add", "-b", "fix/roof", ".claude/worktrees/roof")
    return project / ".claude/worktrees/roof"


def go(window, folder, **fields):
    folder.mkdir(exist_ok=True)
    window.event("PostToolUse", tool_name="Bash", cwd=str(folder), **fields)


def place(broker):
    return broker.owner.participant("claude-1").branch, broker.home.folder_of("claude-1")


def test_entering_and_leaving(broker, window, project, roof):
    go(window, roof)
    assert place(broker) == ("fix/roof", roof)
    assert [agent.folder for agent in Agent.every()] == [str(roof)]

    window("paths", action="reserve", paths=[f"{roof}/tiles.py"])
    assert broker.owner.reservations().items[0].paths == ("tiles.py",)
    assert place(broker) == ("fix/roof", roof)

    go(window, project)
    assert place(broker) == ("main", project)


def test_leaving_a_worktree_that_is_then_removed(broker, window, project, roof, git):
    go(window, roof)
    git(project, "worktree", "remove", str(roof))

    go(window, project)

    assert place(broker) == ("main", project)


def test_a_subfolder_another_repository_or_a_subagent_is_no_move(broker, window, roof, git):
    go(window, roof / "src")
    git(roof, "init", "--initial-branch=other", "vendored")

    go(window, roof / "vendored")
    go(window, broker.home.path)
    go(window, window.folder, agent_id="a1")

    assert place(broker) == ("fix/roof", roof)


def test_a_detached_head_does_not_show_as_the_branch_before(broker, window, roof, git):
    git(roof, "checkout", "--detach")

    go(window, roof)

    assert place(broker) == ("detached HEAD", roof)
