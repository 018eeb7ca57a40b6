"""A git repository, with all of its worktrees, is one project."""

import subprocess

import pytest

from tests.isolation import require_program


@pytest.fixture
def git(intentd):
    def git(*arguments):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = [require_program("git"), *author, *arguments]
        subprocess.run(command, cwd=intentd.folder, env=intentd.env, check=True)

    return git


def test_worktrees_are_one_project_and_a_namesake_is_another(intentd, broker, git):
    git("init", "-q", "app")
    git("-C", "app", "commit", "-q", "--allow-empty", "-m", "Start")
    git("-C", "app", "worktree", "add", "-q", "../app-fix")
    git("init", "-q", "other/app")
    (intentd.folder / "app-fix/src").mkdir()
    for name, folder in (("ann", "app"), ("bob", "app-fix/src"), ("cy", "other/app")):
        intentd("join", name, "--role", "coder", cwd=intentd.folder / folder)
    projects = [each.project for each in broker.owner.participants(kind="agent").items]
    assert projects == ["app", "app", "app-2"]

    def reached(*options, folder="."):
        reply = intentd.json("send", "role:coder", "hi", *options, cwd=intentd.folder / folder)
        return reply["recipients"]

    assert reached("--as", "ann") == ["bob"]
    assert reached(folder="app-fix") == ["ann", "bob"]
    assert reached("--project", "any", folder="app") == ["ann", "bob", "cy"]
    assert reached() == ["ann", "bob", "cy"]


def test_an_agent_of_one_project_is_told_that_it_cannot_select_from_all(intentd, broker):
    for name, project in (("ann", "app"), ("bob", "app"), ("cy", "site")):
        intentd("join", name, "--project", project)
    send = ("--as", "ann", "send", "all", "hi", "--project")
    assert "belongs to app" in intentd.fails(*send, "any")
    assert intentd.json(*send, "site")["recipients"] == ["cy", "owner"]
