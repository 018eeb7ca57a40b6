"""Landing with real git: nothing of the user's is lost or rewritten, and nothing planted runs."""

import os

import pytest

from intentd.repositories import diffs, landing, merging
from intentd.repositories.git import Repository
from intentd.repositories.landing import InTheWay
from tests.support.git import commit, git, write


class Project:
    def __init__(self, root):
        self.root, self.folder, self.theirs = root, root / "我的 project", root / "ours" / "t-1"
        git(root, "init", "--quiet", "--initial-branch=main", self.folder)
        self.git("config", "user.name", "User")
        self.git("config", "user.email", "user@example.com")
        commit(self.folder, {"a.txt": "a\n", "b.txt": "b\n", ".gitignore": "*.log\nbuild\n"})
        self.base = commit(self.folder, {"文档/read me.txt": "one\ntwo\nthree\nfour\n"})
        self.git("worktree", "add", "--quiet", "--detach", self.theirs)
        self.repository = Repository(self.folder / ".git")

    def git(self, *arguments, **options):
        return git(self.folder, *arguments, **options)

    def change(self, files):
        self.commit = commit(self.theirs, files)

    def prepare(self):
        repository, tip = self.repository, self.repository.tip_of("main")
        base = merging.base_of(repository, self.commit, tip, self.base)
        tree, conflicts = merging.merge(repository, base, tip, self.commit)
        assert not conflicts
        checkout = landing.clear_way(repository, "main", tip, tree, self.root / "ours")
        return tip, landing.user_commit(repository, tree, tip, "The change"), checkout

    def land(self):
        assert landing.move(self.repository, "main", *self.prepare())

    def state(self):
        """Every byte of the user's, the index and the refs included."""
        files = (each for each in self.folder.rglob("*") if each.is_file())
        return {each: each.read_bytes() for each in files if "objects" not in each.parts}

    def must_wait(self, words):
        before = self.state()
        with pytest.raises(InTheWay, match=words):
            self.land()
        assert self.state() == before


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Project(tmp_path)


def test_edits_and_staging_elsewhere_stay_as_they_are(project):
    git(project.theirs, "mv", "文档/read me.txt", "文档/新 名字.txt")
    project.change({"a.txt": "new\n"})
    write(project.folder, {"b.txt": "staged\n", "new.txt": "untracked", "x.log": "ignored"})
    project.git("add", "b.txt")
    write(project.folder, {"b.txt": "and edited\n"})
    project.git("config", "merge.autoStash", "true")
    project.git("config", "branch.main.mergeOptions", "--no-ff")
    project.land()
    assert project.git("status", "--porcelain", "--ignored").split("\n") == [
        "MM b.txt",
        "?? new.txt",
        "!! x.log",
    ]
    assert (project.git("show", ":b.txt"), project.git("stash", "list")) == ("staged", "")
    assert (project.folder / "文档/新 名字.txt").exists()
    assert project.git("log", "-1", "--format=%an %P") == f"User {project.base}"


@pytest.mark.parametrize(
    ("theirs", "mine", "staged"),
    [
        ("a.txt", "a.txt", False),
        ("a.txt", "a.txt", True),
        ("文档/read me.txt", "文档/read me.txt", False),
        ("new.txt", "new.txt", False),
        ("new.txt", "new.txt", True),
        ("debug.log", "debug.log", False),
        ("build", "build/deep/kept.o", False),
        ("build/made.txt", "build", False),
    ],
)
def test_it_waits_for_a_file_that_is_in_the_way_and_names_it(project, theirs, mine, staged):
    project.change({theirs: "theirs\n"})
    write(project.folder, {mine: "mine\n"})
    if staged:
        project.git("add", mine)
    project.must_wait(f"move them: {mine}$")
    project.git("stash", "--all", "--quiet")
    project.land()
    assert (project.folder / theirs).read_text() == "theirs\n"


@pytest.mark.parametrize("hiding", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_not_overwritten(project, hiding):
    project.change({"a.txt": "theirs\n"})
    project.git("update-index", hiding, "a.txt")
    write(project.folder, {"a.txt": "my own edit\n"})
    with pytest.raises(InTheWay, match=r"a\.txt"):
        project.land()
    assert (project.folder / "a.txt").read_text() == "my own edit\n"


def test_a_file_that_appears_at_the_last_moment_is_not_overwritten(project):
    project.change({"debug.log": "theirs"})
    prepared = project.prepare()
    write(project.folder, {"debug.log": "mine"})
    with pytest.raises(InTheWay, match=r"debug\.log"):
        landing.move(project.repository, "main", *prepared)
    assert (project.folder / "debug.log").read_text() == "mine"


def test_a_file_can_become_a_folder_and_a_folder_a_file(project):
    git(project.theirs, "rm", "-rq", "a.txt", "文档")
    project.change({"a.txt/inner": "x", "文档": "y"})
    project.land()
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        (("rebase", "--exec", "false", "HEAD~"), 1, "a rebase of main is under way"),
        (("merge", "--no-commit", "--no-ff", "side"), 0, "a merge is under way"),
        (("revert", "--no-commit", "HEAD"), 0, "a revert is under way"),
        (("bisect", "start", "HEAD", "HEAD~"), 0, "a bisection of main is under way"),
    ],
)
def test_it_waits_for_an_operation_that_is_under_way(project, command, code, words):
    project.git("branch", "side", commit(project.theirs, {"side.txt": ""}))
    project.change({"new.txt": "new"})
    project.git(*command, code=code)
    project.must_wait(words)
    project.git(command[0], "reset" if command[0] == "bisect" else "--abort")
    project.land()


def test_it_waits_for_a_rebase_in_another_worktree_and_for_a_lock(project):
    project.change({"new.txt": "new"})
    (project.folder / ".git/index.lock").touch()
    project.must_wait("index.lock")
    (project.folder / ".git/index.lock").unlink()
    project.git("switch", "--quiet", "--create", "side")
    project.git("worktree", "add", "--quiet", project.root / "other", "main")
    git(project.root / "other", "rebase", "--exec", "false", "HEAD~", code=1)
    project.must_wait("other, a rebase of main")
    git(project.root / "other", "rebase", "--abort")
    project.land()
    assert (project.root / "other/new.txt").exists() and not (project.folder / "new.txt").exists()


@pytest.mark.parametrize("is_checked_out", [True, False])
@pytest.mark.parametrize(
    "move", [("commit", "--allow-empty", "-qm", "Mine"), ("reset", "-q", "--hard", "HEAD~")]
)
def test_a_target_that_moves_at_the_last_moment_stays_where_the_user_put_it(
    project, move, is_checked_out
):
    project.change({"new.txt": "new"})
    if not is_checked_out:
        project.git("switch", "--quiet", "--detach")
    prepared = project.prepare()
    project.git(*move)
    project.git("update-ref", "refs/heads/main", mine := project.git("rev-parse", "HEAD"))
    assert not landing.move(project.repository, "main", *prepared)
    assert project.git("rev-parse", "main") == mine


def test_a_branch_that_the_user_switches_to_at_the_last_moment_is_left_alone(project):
    project.change({"new.txt": "new"})
    prepared = project.prepare()
    project.git("switch", "--quiet", "--create", "side")
    assert not landing.move(project.repository, "main", *prepared)
    project.land()
    assert project.git("rev-parse", "side", "main~").split() == [project.base] * 2
    assert project.git("status", "--porcelain") == ""


def test_what_the_user_has_dropped_from_the_target_does_not_come_back(project):
    project.change({"new.txt": "new"})
    project.git("reset", "--quiet", "--hard", "HEAD~")
    project.land()
    assert project.git("ls-files").split() == [".gitignore", "a.txt", "b.txt", "new.txt"]


def test_no_hook_monitor_or_driver_runs_and_no_attribute_hides_a_line(project):
    planted = f"#!/bin/sh\ntouch '{project.root}/ran'\n"
    hooks = ("post-merge", "reference-transaction", "post-index-change", "post-checkout", "tool")
    attributes = "* -diff merge=planted\n*.md diff=planted\n"
    files = {f"hooks/{name}": planted for name in hooks} | {".gitattributes": attributes}
    project.change(files | {"文档/read me.txt": "ONE\ntwo\nthree\nfour\n", "x.md": "seen\n"})
    commit(project.folder, {"文档/read me.txt": "one\ntwo\nthree\nFOUR\n"})
    project.git("config", "core.hooksPath", "hooks")
    for key in ("core.fsmonitor", "merge.planted.driver", "diff.planted.textconv", "diff.external"):
        project.git("config", key, str(project.theirs / "hooks/tool"))
    found = diffs.differences(project.repository, project.base, project.commit)
    patches = "".join(each.patch for each in found)
    assert "\n+ONE\n" in patches and "\n+seen\n" in patches
    project.land()
    assert (project.folder / "文档/read me.txt").read_text() == "ONE\ntwo\nthree\nFOUR\n"
    assert not (project.root / "ran").exists()


def test_a_workers_worktree_that_has_taken_the_branch_only_loses_it(project):
    project.change({"new.txt": "new"})
    project.git("switch", "--quiet", "--detach")
    git(project.theirs, "switch", "--quiet", "main")
    project.land()
    assert git(project.theirs, "rev-parse", "HEAD") == project.base
    assert project.git("show", "main:new.txt") == "new"


def test_the_users_filter_applies_and_a_blob_that_went_around_it_is_known(project):
    for direction, program in (("clean", "base64"), ("smudge", "base64 -d")):
        project.git("config", f"filter.code.{direction}", program)
    project.base = commit(project.folder, {".gitattributes": "*.secret filter=code\n"})
    git(project.theirs, "switch", "--quiet", "--detach", "main")
    project.change({"a.secret": "plain\n"})
    around = project.repository.text("hash-object", "-w", "--stdin", stdin=b"plain text!\n")
    with project.repository.attributes_of(project.base) as attributes:
        assert attributes.filters_of(["a.secret", "a.txt"]) == {"a.secret": "code"}
        assert attributes.made(
            "a.secret", "code", project.git("rev-parse", f"{project.commit}:a.secret")
        )
        assert not attributes.made("a.secret", "code", around)
    project.land()
    assert (project.folder / "a.secret").read_text() == "plain\n"
    assert project.git("show", "main:a.secret") == "cGxhaW4K"


def test_a_commit_that_must_be_signed_and_cannot_be_waits(project):
    project.change({"new.txt": "new"})
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", "false")
    project.must_wait("sign it without a terminal")


def test_only_conflict_markers_that_are_new_count(project):
    marked = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"
    before = commit(project.theirs, {"example.md": marked})
    git(project.theirs, "mv", "example.md", "moved.md")
    files = {"冲 突.txt": marked, "half.txt": ">>>>>>>\r\n", "title.rst": "Heading\n=======\n"}
    project.change(files | {"large.txt": "x\n" * 600_000 + marked, "link": ""})
    found = diffs.differences(project.repository, before, project.commit)
    marked_files = diffs.with_new_markers(project.repository, before, project.commit, found)
    assert marked_files == ["half.txt", "large.txt", "冲 突.txt"]
    assert [each.path for each in found if each.patch is None] == ["large.txt"]
