"""`intentd prune` with real workers and git: only work that the target has goes unnamed."""

import json
import sys

import pytest

from intentd.client import Client

NOW = ("--before", "0s")

SCRIPT = """
def turn(agent):
    if agent.task.title != "Only look":
        agent.write(f"{agent.task_id}.txt", "done\\n")
    agent.submit()
"""


@pytest.fixture
def shop(shop):
    shop.set_up(SCRIPT)
    shop.intentd("project", "set", "--check", "echo the output of a check", "--no-sandbox")
    return shop


def snapshots(shop):
    refs = shop.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/intentd/t-*").split()
    return sorted({each[:3] for each in refs})


def logs(shop):
    return sorted({each.name[:3] for each in shop.home.workers_folder.glob("t-*")})


def await_rest(shop, task_id):
    keys = [each.name for each in shop.home.workers_folder.glob(f"{task_id}-*")]
    shop.until(lambda: all(shop.owner.work(key).ended_at for key in keys))
    return task_id


def land(shop, *arguments):
    task_id = shop.run(*arguments)
    shop.approve_change(task_id)
    shop.await_change(task_id, stage="landed")
    return await_rest(shop, task_id)


def kept(shop):
    report = json.loads(shop.intentd("prune", *NOW, "--json"))
    return {each["name"]: each["reason"] for each in report["kept"]}


def test_landed_work_goes_and_other_work_stays_until_it_is_named(shop):
    land(shop, "Land")
    shop.complete(shop.run("Only look"))
    await_rest(shop, "t-2")
    shop.await_change(shop.run("Give up"), stage="deciding")
    shop.intentd("task", "cancel", "t-3")
    await_rest(shop, "t-3")
    shop.await_change(shop.run("Undecided"), stage="deciding")
    shop.commit({"t-1.txt": "rewritten since\n"})
    everything = ["t-1", "t-2", "t-3", "t-4"]
    doctor = json.loads(shop.program(sys.executable, "-m", "intentd", "doctor", "--json"))
    assert {"store", "workers", "worktrees"} <= {each["check"] for each in doctor["checks"]}

    assert shop.intentd("prune", "--before", "90d") == "Nothing is old enough to go."
    would = shop.intentd("prune", *NOW, "--dry-run")
    assert "Would remove the snapshots and logs of t-1, t-2." in would
    assert snapshots(shop) == logs(shop) == everything
    assert "+done" in shop.intentd("diff", "t-1")

    said = shop.intentd("prune", *NOW)

    assert said == would.replace("Would remove", "Removed").replace("Would erase", "Erased")
    assert "t-3  its worktree is still there" in said and "t-4" not in said
    assert snapshots(shop) == logs(shop) == ["t-3", "t-4"]
    assert "+done" not in shop.intentd("diff", "t-1") and "+done" in shop.intentd("diff", "t-4")
    shown = shop.intentd("show", "t-1") + shop.intentd("show", "a-1")
    assert shown.count("Its checks passed.") == 2 and "Not checked" not in shown
    assert "pruned" in shop.intentd("worker", "log", "t-1", code=1)
    assert shop.owner.task("t-4").change.checks[0].output.strip() == "the output of a check"

    assert "t-4 is still under way" in shop.intentd("prune", "t-3", "t-4", code=1)
    assert "no worktree, snapshot or log of t-1" in shop.intentd("prune", "t-1", code=1)
    assert "Would remove what t-3 left" in shop.intentd("prune", "t-3", "--dry-run")
    assert logs(shop) == ["t-3", "t-4"]
    shop.intentd("prune", "3")
    assert snapshots(shop) == logs(shop) == ["t-4"]
    assert len(shop.git("worktree", "list").splitlines()) == 2
    shop.approve_change("t-4")
    shop.await_change("t-4", stage="landed")


def test_work_that_was_reset_away_is_kept(shop):
    land(shop, "Land")
    shop.git("reset", "--hard", "HEAD^")
    assert kept(shop) == {"t-1": "main does not have its work"}
    assert snapshots(shop) == ["t-1"]


def test_edits_after_the_last_submission_are_kept(shop):
    land(shop, "Land")
    [key] = (each.name for each in shop.home.workers_folder.glob("t-1-*"))
    shop.git("switch", "--detach", f"refs/intentd/{key}")
    shop.git("update-ref", f"refs/intentd/{key}", shop.commit({"late.txt": "late\n"}))
    shop.git("branch", "intentd/t-1-rest")
    shop.git("switch", "main")

    assert kept(shop) == {"t-1": "main lacks what its worker edited after the last submission"}
    assert "the branch intentd/t-1-rest" in shop.intentd("prune", "t-1")
    assert shop.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_branch_stays_and_its_snapshot_goes_once_it_is_merged_in_any_way(shop):
    shop.intentd("project", "set", "--land", "branch")
    for _ in range(4):
        land(shop, "Leave on a branch")
    shop.git("merge", "--no-edit", "intentd/t-1")
    shop.git("merge", "--squash", "intentd/t-2")
    shop.commit({"t-2.txt": "done\n"})
    shop.commit({"t-2.txt": "rewritten since\n"})

    assert kept(shop) == dict.fromkeys(["t-3", "t-4"], "main does not have its work")
    assert len(shop.git("branch", "--list", "intentd/*").split()) == 4

    shop.git("switch", "intentd/t-3")
    assert "t-3 could not be removed" in shop.intentd("prune", "t-3", code=1)
    assert logs(shop) == snapshots(shop) == ["t-3", "t-4"]
    shop.commit({"mine.txt": "the user's own\n"})
    shop.git("switch", "main")
    said = shop.intentd("prune", "t-3", "t-4")
    assert "the branch intentd/t-4" in said and "intentd/t-3" not in said
    assert shop.git("branch", "--list", "intentd/t-[34]") == "intentd/t-3"


def test_a_windows_commit_is_let_go_only_if_it_has_landed(shop):
    window = Client.join(
        "window", project=shop.owner.project("project").project, home=shop.home.path
    )
    window.folder = shop.project
    for number in (1, 2):
        task_id = json.loads(shop.intentd("task", "new", "Work", "--to", "window", "--json"))[
            "task_id"
        ]
        shop.git("switch", "--detach", "main")
        commit = shop.commit({f"{number}.txt": "mine\n"})
        shop.git("switch", "main")
        window.accept_task(task_id)
        window.submit_result(task_id, commit=commit)
        shop.await_change(task_id, stage="deciding")
    window.close()
    shop.approve_change("t-1")
    shop.await_change("t-1", stage="landed")
    shop.intentd("task", "cancel", "t-2")

    assert kept(shop) == {"t-2": "main does not have its work"}
    assert snapshots(shop) == ["t-2"]


def test_what_the_log_does_not_know_goes_only_by_its_whole_name(shop):
    land(shop, "Land")
    (shop.home.workers_folder / "t-1-zzzzzz").mkdir()
    assert kept(shop) == {"t-1-zzzzzz": "the log does not know it"}
    shop.intentd("prune", "t-1", code=1)
    shop.intentd("prune", "t-1-zzzzzz")
    assert logs(shop) == []


def test_an_age_that_could_be_a_slip_is_refused(shop):
    for typed, cause in [("90", "could mean"), ("3m", "could mean"), ("2999-01-01", "future")]:
        assert cause in shop.intentd("prune", "--before", typed, code=2)
    assert "Say what is to go" in shop.intentd("prune", code=2)
    for typed in ("3 months", "1y", "90 days ago", "2020-01-01"):
        assert shop.intentd("prune", "--before", typed) == "Nothing is old enough to go."
