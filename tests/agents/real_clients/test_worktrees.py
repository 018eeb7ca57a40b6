"""Claude Code's own tools for worktrees."""

from tests.agents.harness.steps import Say, Tool
from tests.agents.harness.team import tool


def test_the_folder_and_the_branch_follow(team, claude):
    project, places = team.workspace.project, []
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    team.workspace.run("git", *who, "commit", "--allow-empty", "-m", "Begin")
    team.install(claude)

    def script(_):
        yield tool("status")
        for step in (
            Tool("EnterWorktree", {"name": "roof"}),
            Tool("ExitWorktree", {"action": "keep"}),
        ):
            yield step
            places.append(
                (team.owner.participant("claude-1").branch, team.home.folder_of("claude-1"))
            )
        yield Say("Done")

    claude.run("Go", script, arguments=["--allowedTools", "EnterWorktree,ExitWorktree"])

    assert places == [("worktree-roof", project / ".claude/worktrees/roof"), ("main", project)]
