"""Workers hit limits, and they, their runner and their broker are killed, at random moments.

No edit is lost, no worktree has two processes, `max` is never exceeded, and no process is left.
"""

import random
import time
from collections import Counter
from contextlib import closing

import pytest

from intentd.client import every
from tests.proof import effort
from tests.support.shop import Shop

pytestmark = pytest.mark.programs

MAX, BACKLOG = 2, 3

# The agents keep the books, in files and locks of their own, of which intentd knows nothing.
SCRIPT = f"""
import fcntl, subprocess, uuid

def locked(path):
    file = open(path, "a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return file.close()
    return file

def lines(path):
    return path.read_text().split() if path.exists() else []

def turn(agent):
    task = agent.task_id
    work, confirmed = Path(f"{{task}}.txt"), ROOT / f"{{task}}.confirmed"
    # A daemon shares this lock, so it is free only once the whole earlier tree has gone.
    agent.alone = getattr(agent, "alone", None) or locked(ROOT / f"{{task}}.lock")
    if agent.alone:
        line, held = "sleep 1000 </dev/null >/dev/null 2>&1 &", [agent.alone.fileno()]
        subprocess.run(["sh", "-c", line], start_new_session=True, pass_fds=held)
    else:
        agent.note(f"two processes in the worktree of {{task}}")
    places = (locked(ROOT / f"place-{{number}}") for number in range({MAX}))
    if not (place := next(filter(None, places), None)):
        agent.note("more than `max` at work")
    if not set(lines(confirmed)) <= set(lines(work)):
        agent.note(f"an edit of {{task}} is lost")
    while True:
        edit = uuid.uuid4().hex
        for path in (work, confirmed):
            with path.open("a") as file:
                file.write(edit + "\\n")
        if (ROOT / f"{{task}}.limit").exists():
            (ROOT / f"{{task}}.limit").unlink()
            agent.hit_limit(time.time() + 2)
        if (ROOT / f"{{task}}.finish").exists():
            return agent.task.status == "submitted" or agent.submit()
        time.sleep(0.03)
"""


class Storm:
    def __init__(self, shop, seed):
        self.shop, self.chance = shop, random.Random(seed)
        self.tasks, self.unfinished, self.struck = [], [], Counter()
        shop.set_up(SCRIPT, f"max = {MAX}", config="[limits]\nintents_per_second = 0")
        shop.start_broker()

    def tend(self):
        """What a person does meanwhile: approving results, and reassigning what was given up."""
        assert not self.shop.notes(), self.shop.notes()
        owner = self.shop.owner
        saves = owner.replay(kind="work_saved", order="newest", limit=20).items
        assert not [each.body for each in saves if each.body.get("text")], "a snapshot has failed"
        for approval in owner.approvals(status="pending").items:
            assert approval.subject == "result"
            self.shop.intentd("approve", approval.approval_id)
        for task in map(owner.task, list(self.unfinished)):
            if task.status == "completed":
                self.unfinished.remove(task.task_id)
            elif task.status == "open" and task.worker.state == "ended":
                assert self.struck["worker"] + self.struck["supervisor"], task.worker
                self.shop.intentd("task", "reassign", task.task_id, "--to", "new:any")

    def edits(self, task_id):
        confirmed = self.shop.root / f"{task_id}.confirmed"
        return confirmed.read_text().split() if confirmed.exists() else []

    def await_edit(self):
        """A task on which work goes on."""
        before = {each: len(self.edits(each)) for each in self.unfinished}

        def edited():
            self.tend()
            if not self.unfinished:
                return "none is left"
            return next((e for e in self.unfinished if len(self.edits(e)) > before[e]), None)

        return self.shop.until(edited)

    def refill(self):
        while len(self.unfinished) < BACKLOG:
            self.tasks.append(self.shop.run())
            self.unfinished.append(self.tasks[-1])

    def strike(self, fault):
        shop = self.shop
        self.refill()
        # Some blows fall during the recovery from the last one.
        if fault == "limit" or self.chance.random() < 0.6:
            task_id = self.await_edit()
            if fault == "limit" or self.chance.random() < 0.4:
                (shop.root / f"{task_id}.{'limit' if fault == 'limit' else 'finish'}").touch()
        time.sleep(self.chance.random() ** 2)
        if fault != "limit":
            # The whole backlog may finish meanwhile, and leave nobody to kill.
            victims = shop.until(lambda: self.tend() or self.victims(fault) or self.refill())
            shop.kill(self.chance.choice(victims))
        if fault == "broker":
            shop.start_broker()
        self.struck[fault] += 1

    def victims(self, fault):
        shop = self.shop
        if fault in ("broker", "runner"):
            return shop.runners() if fault == "runner" else [shop.home.address().pid]
        program = {"worker": "scripted_agent.py", "supervisor": "-I"}[fault]
        commands = {pid: shop.command_of(pid) for pid in shop.processes("INTENTD_WORKER")}
        return [pid for pid, words in commands.items() if "".join(words[1:2]).endswith(program)]

    def finish(self):
        shop = self.shop
        for task_id in self.unfinished:
            (shop.root / f"{task_id}.finish").touch()
        shop.until(lambda: self.tend() or not self.unfinished)

        def tidied():
            return {e.task_id: e.body for e in every(shop.owner.replay, kind="worktree_tidied")}

        shop.until(lambda: tidied().keys() == set(self.tasks))
        assert not [each for each in tidied().values() if each.get("kept")]
        assert not shop.processes("INTENTD_WORKER"), "a process is left"
        assert not list(shop.home.worktrees_folder.iterdir())
        for task_id in self.tasks:
            saved = shop.git("show", f"{shop.owner.worker(task_id).snapshot}:{task_id}.txt")
            assert set(self.edits(task_id)) <= set(saved.split()), f"an edit of {task_id} is lost"
        exits = every(shop.owner.replay, kind="worker_exited")
        return Counter(each.body["cause"] for each in exits)


FAULTS = ("limit", "worker", "runner", "broker", "supervisor")


def weather(shop, seed, rounds, faults=FAULTS):
    print("seed", seed)
    storm, waiting = Storm(shop, seed), []
    for _ in range(rounds):
        waiting = waiting or storm.chance.sample(faults, len(faults))
        storm.strike(waiting.pop())
    return storm, storm.finish()


def test_limits_and_kills_lose_no_edit_and_double_no_worker(pytestconfig, record_property):
    seed = pytestconfig.getoption("seed", None) or effort.scaled(1, random.randrange(2**32))
    rounds = effort.scaled(5, 200)
    with closing(Shop()) as shop:
        storm, exits = weather(shop, seed, rounds)
        edits = sum(len(storm.edits(each)) for each in storm.tasks)
        shop.intentd("stop")
        del shop.owner
        shop.until(lambda: not shop.processes())
    record_property(
        f"{rounds} limits and kills of workers, seed {seed}",
        f"{dict(storm.struck)}; {len(storm.tasks)} tasks; {edits} edits; exits {dict(exits)}",
    )


# Bugs that are planted in the runner, by what the proof must then say.
BUGS = {
    "is lost": """
        from intentd.runner.workplace import Workplace
        Workplace.is_ready = False
    """,
    "more than `max`": """
        from intentd.client.runner import RunnerClient
        from msgspec.structs import replace
        check_in = RunnerClient.check_in
        RunnerClient.check_in = lambda me, said, wait: check_in(me, replace(said, places=3), wait)
    """,
    "two processes": """
        from intentd.runner import strays
        strays.end = lambda *_: None
    """,
}


@pytest.mark.parametrize("complaint", effort.scaled(list(BUGS)[1:2], list(BUGS)))
def test_the_proof_finds_a_planted_bug(complaint):
    with closing(Shop()) as shop:
        planted = f"import sys\nif 'runner' in sys.orig_argv:{BUGS[complaint]}"
        (shop.root / "sitecustomize.py").write_text(planted.rstrip(" "))
        shop.env["PYTHONPATH"] = str(shop.root)
        with pytest.raises(AssertionError, match=complaint):
            weather(shop, 1, 20, ("supervisor",))
