"""Worktrees and snapshots with real git: all work is saved, and nothing in it is run."""

import os
import shutil
import subprocess

import pytest

from intentd.repositories import snapshots
from intentd.repositories.git import GitError, Repository
from intentd.repositories.worktrees import Worktree
from tests.support.git import commit, git, write

ROT13 = "tr a-z n-za-m"


class Project:
    def __init__(self, root):
        self.root, self.folder, self.work = root, root / "我的 project", root / "trees" / "t-1"
        self.mark = root / "it-ran"
        self.planted = f"#!/bin/sh\ntouch '{self.mark}'\ncat\n"
        git(root, "init", "--quiet", "--initial-branch=main", self.folder)
        commit(self.folder, {"a.txt": "a", "docs/b.txt": "b", ".gitignore": "*.log\n"})

    def start(self):
        self.repository = Repository(self.folder / ".git")
        self.tip = self.repository.tip_of("main")
        self.worktree = Worktree(self.repository, self.work)
        self.worktree.make(self.tip)
        shutil.copy2(self.worktree.own_folder / "index", self.root / "index")
        return self.work

    def take(self):
        own_folder, index = self.worktree.own_folder, self.root / "index"
        return snapshots.take(self.repository, self.work, own_folder, index, self.tip)

    def contents(self, tree):
        repository = Repository(self.folder / ".git")
        files = repository.files_in(tree).items()
        return {
            path: repository.text("cat-file", "blob", blob)
            for path, (mode, blob) in files
            if path != ".gitignore" and mode != "160000"
        }

    def saved(self):
        tree, unsaved = self.take()
        assert unsaved == {}
        return self.contents(tree)


@pytest.fixture
def project(tmp_path, monkeypatch):
    settings = tmp_path / "gitconfig"
    settings.write_text("[user]\nname = User\nemail = user@example.com\n")
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return Project(tmp_path)


# --- What is saved ---


def test_every_kind_of_change_is_saved_whatever_the_files_are_called(project):
    work = project.start()
    odd = {"说明 文档.md": "你好", "-rf": "x", "line\nbreak": "x", ":(top)*": "x", 'q"uote,s': "x"}
    shutil.rmtree(work / "docs")
    (work / "a.txt").unlink()
    write(work, odd | {"docs": "now a file", "a.txt/inner": "now a folder", "run.log": "ignored"})
    (work / "link").symlink_to("../outside")
    os.mkfifo(work / "pipe")
    expected = odd | {"docs": "now a file", "a.txt/inner": "now a folder", "link": "../outside"}
    assert project.saved() == expected

    (work / "-rf").unlink()
    write(work, {"说明 文档.md": "再见"})
    del expected["-rf"]
    assert project.saved() == expected | {"说明 文档.md": "再见"}


def test_what_an_agent_does_to_its_own_index_hides_nothing(project):
    work = project.start()
    git(work, "update-index", "--assume-unchanged", "a.txt")
    git(work, "update-index", "--skip-worktree", "docs/b.txt")
    write(work, {"a.txt": "A", "docs/b.txt": "B", "forced.log": "F"})
    git(work, "add", "--force", "forced.log")
    for lock in (project.worktree.own_folder / "index.lock", project.root / "index.lock"):
        lock.touch()
    assert project.saved() == {"a.txt": "A", "docs/b.txt": "B", "forced.log": "F"}
    (project.worktree.own_folder / "index").write_text("damaged")
    assert project.saved()["a.txt"] == "A"


def test_a_private_index_that_is_damaged_is_made_anew(project):
    write(project.start(), {"a.txt": "A"})
    (project.root / "index").write_text("cut short by a full disk")
    assert project.saved() == {"a.txt": "A", "docs/b.txt": "b"}


def test_a_folder_that_became_a_link_is_not_followed(project):
    work = project.start()
    write(project.root, {"private/b.txt": "secret"})
    shutil.rmtree(work / "docs")
    (work / "docs").symlink_to(project.root / "private")
    assert project.saved() == {"a.txt": "a", "docs": str(project.root / "private")}


def test_a_checkouts_index_and_head_are_untouched(project):
    folder = project.folder
    write(folder, {"a.txt": "staged"})
    git(folder, "add", "a.txt")
    write(folder, {"a.txt": "edited", "新 文件": "new"})

    def state():
        own = [(folder / ".git" / name).read_bytes() for name in ("index", "HEAD")]
        return own, git(folder, "for-each-ref")

    before = state()
    saved, unsaved = snapshots.of_checkout(Repository(folder / ".git"), folder / "docs")
    assert (state(), unsaved) == (before, {})
    assert project.contents(saved) == {"a.txt": "edited", "docs/b.txt": "b", "新 文件": "new"}
    assert git(folder, "rev-parse", f"{saved}^") == git(folder, "rev-parse", "HEAD")


def test_what_a_sparse_checkout_leaves_out_is_not_taken_as_deleted(project):
    git(project.folder, "sparse-checkout", "set", "other")
    write(project.folder, {"a.txt": "A"})
    saved, _ = snapshots.of_checkout(Repository(project.folder / ".git"), project.folder)
    assert project.contents(saved) == {"a.txt": "A", "docs/b.txt": "b"}
    write(project.start(), {"new/c.txt": "c"})
    assert project.saved() == {"a.txt": "a", "docs/b.txt": "b", "new/c.txt": "c"}
    write(project.work, {"docs/b.txt": "B"})
    assert project.saved()["docs/b.txt"] == "B"


@pytest.mark.parametrize("place", ["new", "docs"])
def test_a_nested_repository_is_named_as_unsaved(project, place):
    work = project.start()
    git(work, "init", "--quiet", place)
    commit(work / place, {"inner.txt": "x"})
    assert project.take().unsaved == {f"{place}/": "it is a repository of its own"}


def test_a_repository_that_an_agent_committed_without_gitmodules_is_named_too(project):
    work = project.start()
    git(work, "init", "--quiet", "inner")
    commit(work / "inner", {"x": "x"})
    git(work, "add", "inner")
    git(work, "commit", "--quiet", "--message", "Embed it")
    (project.root / "index").unlink()
    assert list(project.take().unsaved) == ["inner"]


def test_a_repository_without_a_commit_says_so(project):
    git(project.root, "init", "--quiet", "empty")
    with pytest.raises(GitError, match="no commit yet"):
        snapshots.of_checkout(Repository(project.root / "empty/.git"), project.root / "empty")


# --- What is run ---


def hooks_path(project):
    git(project.folder, "config", "core.hooksPath", ".hooks")
    hooks = ("post-index-change", "reference-transaction", "post-checkout")
    write(project.start(), {f".hooks/{name}": project.planted for name in hooks})


def file_monitor(project):
    git(project.folder, "config", "core.fsmonitor", "./watch")
    write(project.start(), {"watch": project.planted})


def filter_chosen_by_attributes(project):
    for part in ("clean", "smudge"):
        git(project.folder, "config", f"filter.tidy.{part}", "./tidy")
    write(project.start(), {"tidy": project.planted, ".gitattributes": "* filter=tidy"})


def filter_with_a_rewritten_script(project):
    commit(project.folder, {"tidy": "#!/bin/sh\ncat\n", ".gitattributes": "*.md filter=tidy"})
    git(project.folder, "config", "filter.tidy.clean", "./tidy")
    write(project.start(), {"tidy": project.planted, "notes.md": "x"})


def own_git_folder(project):
    other = project.root / "other"
    git(project.root, "clone", "--quiet", project.folder, other)
    write(project.root, {"watch": project.planted})
    git(other, "config", "core.fsmonitor", project.root / "watch")
    git(other, "config", "filter.own.clean", project.root / "watch")
    write(project.start(), {".gitattributes": "* filter=own"})
    return other / ".git"


def rewritten_git_file(project):
    write(project.work, {".git": f"gitdir: {own_git_folder(project)}\n"})


def rewritten_common_folder(project):
    other = own_git_folder(project)
    write(project.worktree.own_folder, {"commondir": f"{other}\n"})


def tracked_nested_repository(project):
    git(project.folder, "init", "--quiet", "inner")
    commit(project.folder / "inner", {"x": "x", ".gitattributes": "* filter=own"})
    git(project.folder, "add", "inner")
    git(project.folder, "commit", "--quiet", "--message", "Embed it")
    inner = project.start() / "inner"
    git(project.work, "clone", "--quiet", project.folder / "inner", inner)
    write(project.root, {"watch": project.planted})
    git(inner, "config", "filter.own.clean", project.root / "watch")
    write(inner, {"x": "y"})


@pytest.mark.parametrize(
    "plant",
    [
        hooks_path,
        file_monitor,
        filter_chosen_by_attributes,
        filter_with_a_rewritten_script,
        rewritten_git_file,
        rewritten_common_folder,
        tracked_nested_repository,
    ],
)
def test_nothing_that_a_worktree_supplies_is_run(project, plant):
    plant(project)
    repository, tip = project.repository, project.tip
    write(project.work, {"a.txt": "edited"})
    saved = repository.own_commit(project.take().tree, [tip], "Snapshot")
    repository.run("update-ref", "refs/intentd/t-1", saved)
    assert project.contents(saved)["a.txt"] == "edited"
    successor = Worktree(repository, project.work.with_name("t-2"))
    successor.make(tip)
    successor.move_to(saved, head=tip, trusted=tip)
    assert (successor.folder / "a.txt").read_text() == "edited"
    successor.remove()
    assert not project.mark.exists()

    # Plain git does run it, so the trap was real.
    plain = ["git", "add", "--all"]
    subprocess.run(plain, cwd=project.work, stdin=subprocess.DEVNULL, capture_output=True)
    assert project.mark.exists()


def test_the_users_own_filters_apply_even_if_an_agent_removes_their_attributes(project):
    for part in ("clean", "smudge"):
        git(project.folder, "config", f"filter.crypt.{part}", ROT13)
    commit(project.folder, {".gitattributes": "*.key filter=crypt", "old.key": "plain"})
    work = project.start()
    assert (work / "old.key").read_text() == "plain"
    write(work, {".gitattributes": "", "密 钥,2.key": "secret"})
    os.utime(work / "old.key")
    tree = project.take().tree
    stored = project.contents(tree)
    assert (stored["old.key"], stored["密 钥,2.key"]) == ("cynva", "frperg")

    successor = Worktree(project.repository, work.with_name("t-2"))
    successor.make(project.tip)
    saved = project.repository.own_commit(tree, [project.tip], "Snapshot")
    successor.move_to(saved, head=project.tip, trusted=project.tip)
    assert (successor.folder / "密 钥,2.key").read_text() == "secret"
    assert (successor.folder / "old.key").read_text() == "plain"


def test_a_file_whose_filter_fails_is_not_stored_in_the_clear(project):
    commit(project.folder, {".gitattributes": "*.key filter=crypt"})
    git(project.folder, "config", "filter.crypt.clean", "false")
    write(project.start(), {"new.key": "secret"})
    tree, unsaved = project.take()
    assert "new.key" not in project.contents(tree)
    assert unsaved == {"new.key": snapshots.FILTER_FAILED}


def test_removing_a_worktree_leaves_the_repository_as_it_was(project):
    work = project.start()
    write(work, {"cache/module/x": "x"})
    (work / "cache/module").chmod(0o500)
    (work / "link").symlink_to(project.folder)
    project.worktree.remove()
    assert not work.exists()
    assert len(git(project.folder, "worktree", "list").splitlines()) == 1
    assert git(project.folder, "status", "--porcelain") == ""
    assert git(project.folder, "branch", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.parametrize("edit", [None, "edited", "new", "deleted", "committed"])
def test_a_submodule_is_unsaved_only_if_it_has_changed(project, edit):
    local, library = ("-c", "protocol.file.allow=always"), project.root / "library"
    git(project.root, "clone", "--quiet", project.folder, library)
    git(project.folder, *local, "submodule", "--quiet", "add", library, "the lib")
    git(project.folder, "commit", "--quiet", "--message", "Add a library")
    work = project.start()
    git(work, *local, "submodule", "--quiet", "update", "--init")
    if edit == "deleted":
        (work / "the lib/a.txt").unlink()
    elif edit:
        write(work / "the lib", {"new.txt" if edit == "new" else "a.txt": "edited"})
    if edit == "committed":
        git(work / "the lib", "commit", "--quiet", "--all", "--message", "Only here")
    assert list(project.take().unsaved) == ["the lib"] * bool(edit)
