"""Short ways to schedule a hook, let its time come, and read what became of it."""

import json
from contextlib import contextmanager
from datetime import datetime

import pytest

from intentd.client import Refusal
from intentd.client.reading import every
from tests.support.refusals import OWNERS_COMMAND

MINUTE, HOUR, DAY = 60, 3600, 86400
IN_AN_HOUR = {"after_seconds": HOUR}


def config(**hooks):
    settings = {"timezone": "UTC"} | hooks
    return "[hooks]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items())


def utc(text):
    return datetime.fromisoformat(text + "Z")


def hourly(runs, **more):
    return {"cron": "0 * * * *", "max_runs": runs, **more}


def when(**condition):
    return {"when": condition, "for_seconds": DAY}


def remind(author, schedule=IN_AN_HOUR, target="owner", **options):
    params = {"target": target, "subject": "Interview", "message": "Good luck"}
    return author.schedule_hook("remind", params, schedule, **options).hook_id


def follow_up(author, schedule=IN_AN_HOUR, **options):
    params = {"prompt": "check the build"}
    return author.schedule_hook("follow_up", params, schedule, **options).hook_id


def advance_to(broker, moment):
    broker.advance((moment - broker.clock.now()).total_seconds())


def runs(broker, hook):
    return [e for e in every(broker.owner.replay, kind="hook_fired") if e.hook_id == hook]


def steps(broker, hook):
    return [step.status for step in broker.owner.hook(hook).history]


def used(agent):
    """Tokens reserved and spent, by "MM-DD"."""
    [budget] = agent.budgets().items
    return {f"{d.day:%m-%d}": (d.reserved, d.spent) for d in budget.days if d.reserved or d.spent}


@contextmanager
def rejected(code):
    with pytest.raises(Refusal) as caught:
        yield caught
    refusal = caught.value
    assert (refusal.status, refusal.code) == (422, code), refusal
    assert refusal.extra["hook_id"]
    assert 0 < len(refusal.detail) < 600
    assert 0 < len(refusal.hint) < 600
    assert not OWNERS_COMMAND.search(refusal.hint)
