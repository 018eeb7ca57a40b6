"""One person's two machines, each with a home, a broker and a clone, on one PostgreSQL."""

from pathlib import Path

import pytest

from tests.support.shop import Shop

pytestmark = pytest.mark.programs

SCRIPT = """
def turn(agent):
    agent.note(agent.task_id)
    while not (ROOT / "go").exists():
        time.sleep(0.05)
    agent.write(f"{agent.task_id}.txt", "done")
    agent.submit()
"""


@pytest.fixture
def shops(postgres):
    url, both = postgres.new_store(), [Shop(), Shop()]
    for each in both:
        each.set_up(SCRIPT, "max = 1").start_broker("--database", url, "--port", "0")
    yield both
    try:
        both[0].close()
    finally:
        both[1].close()
        postgres.drop(url)


def test_two_runners_share_a_backlog_and_a_dependent_follows_its_predecessor(shops):
    laptop, desktop = shops

    def started_on(shop):
        return [task_id for [task_id] in shop.notes()]

    # A request from inside a clone makes that clone known to its home.
    desktop.intentd("task", "new", "For nobody yet", "--to", "role:tester", "--queue")
    backlog = [laptop.run() for _ in range(4)]
    laptop.until(lambda: laptop.notes() and desktop.notes())
    [[here], [there]] = map(started_on, shops)
    # Each is requested on the other machine.
    after_here = desktop.run("Next", "--depends-on", here)
    after_there = laptop.run("Next", "--depends-on", there)
    assert laptop.owner.worker(after_there).waits_for == "dependencies"
    for shop in shops:
        (shop.root / "go").touch()
    laptop.complete(here)
    laptop.complete(there)

    everything = [*backlog, after_here, after_there]
    for task_id in set(everything) - {here, there}:
        worker = laptop.await_worker(task_id, waits_for="review")
        [shop] = (each for each in shops if task_id in started_on(each))
        assert Path(worker.folder).is_relative_to(shop.root)
        assert shop.git("show", f"{worker.snapshot}:{task_id}.txt") == "done"
    assert sorted(started_on(laptop) + started_on(desktop)) == everything
    assert after_here in started_on(laptop)
    assert after_there in started_on(desktop)
