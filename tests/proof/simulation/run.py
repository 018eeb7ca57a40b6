"""One run: random moves from a seed, with the invariants checked after each."""

import logging
from contextlib import contextmanager
from datetime import UTC, datetime
from logging.handlers import BufferingHandler
from math import inf
from random import Random

from intentd.client import every
from tests.proof.simulation import (  # noqa: F401
    change_moves,
    gateway_moves,
    hook_moves,
    phone_moves,
    rule_moves,
    task_moves,
    upsets,
    worker_moves,
)
from tests.proof.simulation.ledger import FINAL, NO_BUG, TASK_ENDS, VIEWS, require
from tests.proof.simulation.moves import WEIGHTS
from tests.proof.simulation.stage import DAILY_TOKENS, WORKERS_DAILY_TOKENS, Stage
from tests.support.clock import ManualClock
from tests.support.hosted import HostedBroker

STEPS = 500
POLICIES = (
    "",
    "[policy]\nlease_seconds = 900",
    "[policy.human_review]\nalways = true",
    "[policy]\napprove_roles = ['lead']",
)
# The night before New York's clocks go forward.
START = datetime(2027, 3, 13, 20, tzinfo=UTC)


def simulate(folder, seed, steps=STEPS, moves=tuple(WEIGHTS)):
    """Counts of what happened. Raises `Broken`, with the seed and the last moves."""
    random = Random(seed)
    config = f"{random.choice(POLICIES)}\n[hooks]\ndaily_tokens = {DAILY_TOKENS}\n"
    config += "timezone = 'Asia/Shanghai'\n[limits]\nintents_per_second = 0\n"
    config += "[wake]\nmax_per_hour = 2\n"
    config += "[workers]\ntask_tokens = 1000\ntask_seconds = 150\n"
    config += f"daily_tokens = {WORKERS_DAILY_TOKENS}\n"
    broker = HostedBroker(folder / "home", config, ManualClock(START))
    # Each run leans its own way, which reaches states that an even mix would not.
    weights = [WEIGHTS[each] * random.choice([0.5, 1, 2]) for each in moves]
    stage = None
    try:
        with logged_errors() as errors:
            stage = Stage(broker.start(), folder, random)
            stage.ledger.changes.needs_human = "human_review" in config
            stage.settle()
            for play in [*random.choices(moves, weights, k=steps), change_moves.finish_changes]:
                play(stage)
                stage.settle()
                stage.ledger.actions.check_calls(stage.calls_received())
                require(not errors, NO_BUG, [logging.Formatter().format(each) for each in errors])
        compare_views(broker.client(broker.owner.token), stage.ledger)
        audit = broker.verify()
        require(audit.ok, VIEWS, audit)
    except Exception as error:
        error.add_note("\n".join(stage.trail[-15:] if stage else ()))
        error.add_note(f"Replay it: pytest tests/proof/test_simulation.py -k no_run --seed {seed}")
        raise
    finally:
        for server in stage.servers.values() if stage else ():
            server.release()
        broker.stop()
    return stage.ledger.tally()


@contextmanager
def logged_errors():
    """A timer or an action that hits a bug has no client to give a 500 to."""
    handler = BufferingHandler(capacity=10**6)
    handler.setLevel(logging.ERROR)
    logging.getLogger().addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger().removeHandler(handler)


def compare_views(owner, ledger):
    """A rebuild uses the product's own fold. The ledger is a second opinion."""
    pending = list(every(owner.approvals, status="pending"))
    require([each.approval_id for each in pending] == ledger.approvals.pending(), VIEWS, pending)
    end_of = {each.task_id: each.event_id for each in ledger.events if each.kind in TASK_ENDS}
    for task in every(owner.tasks):
        # A request or a question may name a task that has ended, and then waits by itself.
        end = end_of.get(task.task_id, inf)
        waiting = {
            each.subject
            for each in pending
            if each.task_id == task.task_id
            and not (each.event_id > end and each.subject in ("request", "question"))
        }
        if ended := ledger.tasks.ends.get(task.task_id):
            require(task.status == ended, FINAL, task)
            require(not (waiting - {"hook"} or task.questions or task.waiting_on), FINAL, task)
        else:
            require(
                sorted(task.assignees) == sorted(ledger.tasks.holders[task.task_id]), VIEWS, task
            )
            require((task.status == "open") == (not task.assignees), VIEWS, task)
            is_submitted = "result" in waiting or task.task_id in ledger.changes.on_way
            require((task.status == "submitted") == is_submitted, VIEWS, task)
            require(not (task.assignees and "claim" in waiting), VIEWS, task)
    for worker in every(owner.workers):
        require(worker.outcome == ledger.workers.ends.get(worker.worker_id), VIEWS, worker)
        require(worker.outcome or worker.task_id not in ledger.tasks.ends, FINAL, worker)
    live = {hook.hook_id for hook in every(owner.hooks, status="active")}
    require(live == set(ledger.hooks.first) - ledger.hooks.ended, VIEWS, live)
