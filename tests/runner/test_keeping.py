"""A worktree goes only when all that matters in it is saved."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.programs

SCRIPT = """
import subprocess

def turn(agent):
    kind = agent.task.title
    agent.write(f"{kind}.txt", "saved")
    agent.write("build/report.html", "ignored")
    if kind == "nested":
        subprocess.run(["git", "init", "--quiet", "inner"], check=True)
        agent.write("inner/work.txt", "only here")
    if kind == "submodule":
        update = "git -c protocol.file.allow=always submodule --quiet update --init"
        subprocess.run(update.split(), check=True)
        agent.write("library/work.txt", "only here")
    if kind == "huge":
        with open("huge.bin", "wb") as file:
            file.truncate(51 << 20)
    agent.submit(artifacts=["build/report.html"] if kind == "artifact" else [])
"""
ONLY_THERE = {
    "nested": "inner/work.txt",
    "submodule": "library/work.txt",
    "huge": "huge.bin",
    "artifact": "build/report.html",
}


def test_a_worktree_stays_if_something_cannot_be_saved_and_the_person_is_told(shop):
    shop.set_up(SCRIPT, "max = 5")
    shop.git("clone", "--quiet", shop.project, shop.root / "library")
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", shop.root / "library")
    shop.commit({".gitignore": "build/\n"})
    tasks = {kind: shop.run(kind) for kind in (*ONLY_THERE, "plain")}
    folders = {}
    for kind, task_id in tasks.items():
        folders[kind] = Path(shop.await_worker(task_id, waits_for="review").folder)
        shop.complete(task_id)
    shop.until(lambda: len(shop.events("worktree_tidied")) == len(tasks))

    told = shop.intentd("inbox")
    assert not folders["plain"].exists()
    for kind, path in ONLY_THERE.items():
        assert (folders[kind] / path).exists()
        assert str(folders[kind]) in told
        assert shop.git("show", f"{shop.owner.worker(tasks[kind]).snapshot}:{kind}.txt") == "saved"
    for reason in ("a repository of its own", "a submodule", "over 50 MB", "git ignores it"):
        assert reason in told
