"""Warning of an edit to a path that another has reserved."""

import pytest

from intentd.agents.window.checkout import branch_of, project_paths
from intentd.protocol.prompts import patched_paths


@pytest.fixture
def reserved(broker):
    broker.join("ann", project="shed").reserve_paths(["src/**"])


def test_an_edit_is_held_back_once_and_the_holder_is_named(window, project, reserved):
    assert "ann" in window.edit(project / "src" / "roof.py")
    assert window.edit(project / "src" / "roof.py") is None
    assert window.edit(project / "README.md") is None


def test_a_merge_into_a_reserved_path_is_not_flagged(window, project, reserved):
    merge = {"command": "git merge upstream -- src/roof.py", "file_path": "src/roof.py"}

    assert window.event("PreToolUse", tool_name="Bash", tool_input=merge) is None
    assert window.event("PostToolUse", tool_name="Bash", tool_input=merge) is None
    assert window.edit("src/roof.py") is not None


def test_paths_are_taken_from_the_root_of_their_own_worktree(project, git, tmp_path):
    git(project, "commit", "--allow-empty", "--message", "First")
    git(project, "worktree", "add", "-b", "side", project / "trees" / "side")
    git(tmp_path, "init", "other")
    (tmp_path / "link").symlink_to(project)
    edited = ["../a.py", "../trees/side/b.py", f"{tmp_path}/link/c.py", f"{tmp_path}/other/d.py"]

    assert project_paths(edited, f"{project}/src", str(project)) == ["a.py", "b.py", "c.py"]
    assert branch_of(f"{project}/trees/side/deep") == "side"

    git(project, "checkout", "--detach")
    assert branch_of(str(project)) == "detached HEAD"


def test_outside_git_paths_are_taken_from_the_windows_folder(tmp_path):
    assert project_paths(["a/b.py", "../c.py"], str(tmp_path), str(tmp_path)) == ["a/b.py"]


def test_a_patch_names_every_file_it_touches_and_none_that_it_only_mentions():
    patch = (
        "*** Begin Patch\r\n*** Update File: a.py\r\n*** Move to: b c.py\n"
        "+*** Add File: quoted.py\n*** Delete File: d.py\n*** End Patch"
    )

    assert patched_paths(patch) == ["a.py", "b c.py", "d.py"]
