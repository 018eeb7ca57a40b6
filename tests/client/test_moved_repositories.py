"""A repository stays its project wherever it goes. A clone or a copy is another."""

import shutil
import subprocess

import pytest

from intentd.client import Audience
from intentd.client.project import project_globs, project_of
from intentd.home import Home
from tests.cli.conftest import intentd  # noqa: F401


def git(*arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *who, *map(str, arguments)], check=True, capture_output=True)


def project(folder):
    return project_of(folder, Home())


@pytest.fixture
def pay(tmp_path):
    git("init", tmp_path / "pay")
    git("-C", tmp_path / "pay", "commit", "--allow-empty", "-m", "First")
    (tmp_path / "elsewhere").mkdir()
    return tmp_path / "pay"


def recorded_by_place_alone(name, repository):
    """As version 0.1.0 records it."""
    (Home().path / "projects").mkdir(parents=True, exist_ok=True)
    (Home().path / "projects" / name).symlink_to(repository.resolve() / ".git")


@pytest.mark.parametrize("place", ["elsewhere/pay", "payments"])
def test_a_moved_or_renamed_repository_keeps_its_name(pay, tmp_path, place):
    assert project(pay) == "pay"
    moved = pay.rename(tmp_path / place)
    git("-C", moved, "worktree", "add", tmp_path / "feature")
    assert [project(tmp_path / "feature"), project(moved)] == ["pay", "pay"]
    assert project(moved.rename(pay)) == "pay"


def test_so_does_one_that_is_moved_to_another_disk(pay, tmp_path):
    project(pay)
    moved = shutil.copytree(pay, tmp_path / "elsewhere/pay")
    shutil.rmtree(pay)
    assert project(moved) == "pay"
    assert project(shutil.copytree(moved, tmp_path / "third/pay")) == "pay-2"
    assert project(moved.rename(tmp_path / "renamed")) == "pay"


def test_a_clone_and_a_copy_are_other_projects_and_stay_so(pay, tmp_path):
    project(pay)
    git("clone", pay, clone := tmp_path / "elsewhere/pay")
    copy = shutil.copytree(pay, tmp_path / "copy/pay")
    assert [project(each) for each in (clone, copy, pay)] == ["pay-2", "pay-3", "pay"]
    shutil.rmtree(pay)
    moved = [copy.rename(tmp_path / "a"), clone.rename(tmp_path / "b")]
    assert [project(each) for each in moved] == ["pay-3", "pay-2"]


def test_a_clone_of_a_repository_that_has_moved_does_not_get_its_name(pay, tmp_path):
    project(pay)
    moved = pay.rename(tmp_path / "payments")
    git("clone", moved, tmp_path / "elsewhere/pay")
    assert [project(tmp_path / "elsewhere/pay"), project(moved)] == ["pay-2", "pay"]


def test_a_clone_in_its_place_has_the_name_until_the_repository_itself_shows_up(pay, tmp_path):
    project(pay)
    moved = pay.rename(tmp_path / "payments")
    git("clone", moved, pay)
    assert project(pay) == "pay"
    assert [project(each) for each in (moved, pay, moved, pay)] == ["pay", "pay-2"] * 2


def test_names_that_were_recorded_by_place_alone_hold_and_then_follow(pay, tmp_path):
    git("init", other := tmp_path / "elsewhere/pay")
    recorded_by_place_alone("pay", other)
    recorded_by_place_alone("pay-2", pay)
    assert project(pay) == "pay-2"
    assert project(other.rename(tmp_path / "renamed")) == "pay"


def test_even_if_it_moved_before_it_could_be_marked(pay, tmp_path):
    recorded_by_place_alone("pay", pay)
    assert project(pay.rename(tmp_path / "elsewhere/pay")) == "pay"


def test_its_queue_and_its_review_policy_go_with_it(start_broker, intentd, pay, tmp_path):  # noqa: F811
    broker = start_broker('[policy.human_review]\nprojects = ["pay"]')
    ann = broker.join("ann", project=project(pay))
    task_id = ann.request_task("Refund", to=Audience(roles=("coder",), queue=True)).task_id
    bob = broker.join("bob", "coder", project=project(pay.rename(tmp_path / "elsewhere/pay")))
    bob.accept_task(task_id)
    review = bob.submit_result(task_id, "Done").approval_id
    assert "ann" not in broker.owner.approval(review).approvers


def test_a_path_in_another_worktree_is_the_same_path_of_the_project(pay):
    git("-C", pay, "worktree", "add", pay / "trees/feature")
    assert project_globs([str(pay / "trees/feature/src/a.py"), "b.py"], pay) == ["src/a.py", "b.py"]


def test_a_backup_keeps_the_names(broker, intentd, pay, tmp_path):  # noqa: F811
    git("init", other := tmp_path / "elsewhere/pay")
    assert [project(other), project(pay)] == ["pay", "pay-2"]
    intentd("backup", str(tmp_path / "backup"))
    intentd("import", str(tmp_path / "backup"), env={"INTENTD_HOME": str(tmp_path / "new")})
    assert project_of(pay, Home(tmp_path / "new")) == "pay-2"
