"""A backlog lands through false claims, conflicts, clashing pairs, a busy user and kills.

Every commit that intentd puts on the target passes the check, each task lands exactly once, and no
edit of a worker or of the user is lost.
"""

import json
import random
import subprocess
import time
from collections import Counter
from contextlib import closing

import pytest

from intentd.client import every
from tests.isolation import require_program
from tests.proof import effort
from tests.support.shop import Shop

pytestmark = pytest.mark.programs

# No file says "broken", and no two tasks have taken the same number.
CHECK = '! grep -rq broken work && test -z "$(cat work/*.number | sort | uniq -d)"'
PLOTS = ("honest", "false_claim", "conflict", "clash")

SCRIPT = """
def turn(agent):
    task, name = agent.task, agent.task_id
    if task.status == "submitted":
        return
    plot, group = task.title.split()
    was_returned = any(each.status == "rejected" for each in task.submissions)
    claim = "broken" if plot == "false_claim" and not was_returned else "sound"
    agent.write(f"work/{name}.txt", claim)
    if plot == "clash":
        agent.write(f"work/{name}.number", f"{name if was_returned else group}\\n")
    if plot == "conflict":
        shared = Path(f"work/{group}.list")
        lines = shared.read_text().splitlines() if shared.exists() else []
        kept = {each for each in lines if each[0] not in "<=>|"} | {name}
        agent.write(shared, "".join(f"{each}\\n" for each in sorted(kept)))
    agent.submit("All tests pass.")
"""


class Backlog:
    """The pairs that conflict or clash are approved only once both have passed by themselves."""

    def __init__(self, shop, seed, workers):
        self.shop, self.chance, self.titles = shop, random.Random(seed), {}
        self.done, self.seen, self.mine = set(), Counter(), []
        config = "[limits]\nintents_per_second = 0"
        shop.set_up(SCRIPT, f"max = {workers}", config=config)
        shop.commit({"work/first.number": "0\n", "draft.txt": ""})
        shop.start_broker()
        shop.intentd("project", "set", "--check", CHECK)
        shop.owner.folder = shop.project

    def add(self, plot, group):
        for _ in range(2 if plot in ("conflict", "clash") else 1):
            title = f"{plot} {group}"
            self.titles[self.shop.owner.request_task(title, to="new:any").task_id] = title

    def tend(self):
        owner, has_approved = self.shop.owner, False
        assert not self.shop.notes(), self.shop.notes()
        tasks = [owner.task(each) for each in self.titles.keys() - self.done]
        self.done |= {each.task_id for each in tasks if each.status == "completed"}
        for task in tasks:
            if task.status == "open" and task.worker.state == "ended":
                owner.reassign_task(task.task_id, to="new:any")
            partners = [each for each in tasks if each.title == task.title]
            if task.change and task.change.approval_id and all(map(has_passed, partners)):
                owner.respond_approval(task.change.approval_id, "approved")
                has_approved = True
        return has_approved

    def meddle(self):
        """The user commits, and always has an edit that is not committed."""
        shop, name = self.shop, f"mine-{len(self.mine)}.txt"
        (shop.project / name).write_text(name)
        (shop.project / "draft.txt").write_text(name)
        # Like any user's, this git may meet the lock of ours, and is then run again.
        line = f"git add {name} && git commit --quiet --message Mine -- {name}"
        shop.until(
            lambda: not subprocess.run(line, shell=True, cwd=shop.project, env=shop.env).returncode
        )
        self.mine.append(name)

    def kill(self, victim):
        """Some blows come the moment that a runner has leave to land."""
        shop, owner = self.shop, self.shop.owner
        newest = owner.replay(order="newest", limit=1).items[0].event_id
        victims = shop.runners() if victim == "runner" else [shop.home.address().pid]
        if self.chance.random() < 0.7:
            owner.replay(after=newest, kind="landing_began", wait=3)
        time.sleep(self.chance.random() * 0.03)
        for pid in victims:
            shop.kill(pid)
            self.seen[f"kills of the {victim}"] += 1
        if victim == "broker":
            shop.start_broker()

    def work_off(self, size, kills):
        plots, blows, idle_since = [], ["runner", "broker"] * (kills // 2), time.monotonic()
        while len(self.titles) < size:
            plots = plots or self.chance.sample(PLOTS, len(PLOTS))
            self.add(plots.pop(), f"g{len(self.titles)}")
        while len(self.done) < len(self.titles):
            assert time.monotonic() - idle_since < 600, "nothing moves"
            if self.tend():
                idle_since = time.monotonic()
                if not self.mine or self.chance.random() < 0.5:
                    self.meddle()
                if blows and self.chance.random() < 2 * len(blows) / (
                    len(self.titles) - len(self.done)
                ):
                    self.kill(blows.pop())
            time.sleep(0.2)

    def judge(self):
        shop, landings = self.shop, {}
        form = "--format=%H %(trailers:key=Intentd-Task,valueonly,separator=%x20)"
        clone = shop.root / "clone"
        shop.git("clone", "--quiet", shop.project, clone)
        for commit, *tasks in map(str.split, shop.git("log", form, "main").splitlines()):
            for task_id in tasks:
                assert task_id not in landings, f"{task_id} has landed twice"
                landings[task_id] = commit
                shop.git("checkout", "--quiet", commit, folder=clone)
                assert not subprocess.run(CHECK, shell=True, cwd=clone).returncode, (
                    f"{commit} is red"
                )
        logged = {
            each.task_id: each.body["commit"]
            for each in every(shop.owner.replay, kind="change_landed")
        }
        assert logged == landings, "the log and the repository disagree"
        files = shop.git("ls-tree", "-r", "--name-only", "main").split()
        for task_id, title in self.titles.items():
            file = f"work/{task_id}.txt"
            assert file in files and shop.on_main(file) == "sound", f"the edit of {task_id} is lost"
            if title.startswith("conflict"):
                pair = sorted(each for each in self.titles if self.titles[each] == title)
                assert shop.on_main(f"work/{title.split()[1]}.list").split() == pair, (
                    "an edit is lost"
                )
        assert [shop.on_main(each) for each in self.mine] == self.mine, "a user's commit is lost"
        assert shop.git("status", "--porcelain") == "M draft.txt", "the user's checkout is spoilt"
        assert (shop.project / "draft.txt").read_text() == self.mine[-1], "the user's edit is lost"
        returns = every(shop.owner.replay, kind="change_returned")
        return self.seen + Counter(f"returns for a {each.body['fault']}" for each in returns)


def has_passed(task):
    return task.change and (task.change.round > 1 or task.change.stage != "checking")


def test_a_backlog_lands_green_once_and_whole(pytestconfig, record_property):
    require_program("bwrap")
    seed = pytestconfig.getoption("seed", None) or effort.scaled(1, random.randrange(2**32))
    print("seed", seed)
    with closing(Shop()) as shop:
        backlog = Backlog(shop, seed, effort.scaled(3, 8))
        backlog.work_off(effort.scaled(6, 100), effort.scaled(2, 24))
        seen = backlog.judge()
    assert seen["returns for a check"] >= 2 and seen["returns for a conflict"]
    about = f"{len(backlog.titles)} landings, seed {seed}"
    record_property(about, f"{len(backlog.mine)} commits of the user; {json.dumps(seen)}")


# Bugs that are planted in the runner, by what the proof must then say.
BUGS = {
    "is red": """
        from intentd.runner import checking
        real, seen = checking.Checker.check, set()
        def check_only_once(self, commit, networked):
            if self._folder in seen:
                return [checking.CheckResult(command=self._settings.checks[0], exit_code=0)]
            seen.add(self._folder)
            return real(self, commit, networked)
        checking.Checker.check = check_only_once
    """,
    "is lost": """
        from intentd.repositories import merging
        merging.base_of = lambda repository, commit, onto, started_from: onto
    """,
}


@pytest.mark.parametrize("complaint", effort.scaled(list(BUGS)[:1], list(BUGS)))
def test_the_proof_finds_a_planted_bug(complaint):
    require_program("bwrap")
    with closing(Shop()) as shop:
        planted = f"import sys\nif 'runner' in sys.orig_argv:{BUGS[complaint]}"
        (shop.root / "sitecustomize.py").write_text(planted.rstrip(" "))
        shop.env["PYTHONPATH"] = str(shop.root)
        backlog = Backlog(shop, 1, 2)
        backlog.add("clash", "g")
        backlog.work_off(0, 0)
        with pytest.raises(AssertionError, match=complaint):
            backlog.judge()
