"""Filling a home with a long history, through the broker's write path but without HTTP."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from intentd.kernel import submit
from intentd.kernel.broker import running
from intentd.kernel.clock import WallClock
from intentd.protocol.decoding import to_intent, validate
from intentd.protocol.intents import Envelope
from intentd.protocol.requests import Registration, SearchQuery
from intentd.server.daemon import new_broker
from intentd.settings import Limits, Settings
from intentd.subjects.history import search
from intentd.subjects.participants.routes import register

EVENTS_A_CYCLE = 10
CYCLES_A_BATCH = 100


class History(NamedTuple):
    cycles: int
    worker_token: str


def rare_word(cycle: int) -> str:
    return f"ticket{cycle}x"


def _cycles(numbers: range) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Each is a task taken to its end, one left open, two notes and a reminder."""
    to = {"participants": ["worker"]}
    task = {"title": "Fix the flaky reconnect test", "text": "It fails one run in ten."}
    yield "owner", [{"kind": "request_task", "to": to, "body": task}] * 2 * len(numbers)
    for kind in ("accept_task", "report_progress", "submit_result"):
        body = {"text": "The socket was closed twice."}
        yield "worker", [{"kind": kind, "task_id": f"t-{2 * n}", "body": body} for n in numbers]
    yes = {"decision": "approved"}
    yield (
        "owner",
        [{"kind": "respond_approval", "approval_id": f"a-{n}", "body": yes} for n in numbers],
    )
    notes = [text for n in numbers for text in (f"See {rare_word(n)}.", "请看一下")]
    yield "owner", [{"kind": "send_message", "to": to, "body": {"text": text}} for text in notes]
    params = {"target": "owner", "subject": "Renew the certificate"}
    hook = {"kind": "remind", "params": params, "schedule": {"after_seconds": 30 * 86400}}
    yield "owner", [{"kind": "schedule_hook", "body": hook}] * len(numbers)


async def _fill(home: Path, cycles: int) -> str:
    settings = Settings(limits=Limits(intents_per_second=0))
    async with running(new_broker(home / "intentd.db", settings, WallClock())) as broker:
        joined = await register(
            broker, None, Registration(participant_id="worker", roles=("coder",))
        )
        roster = await broker.readers.lookup(lambda state: state.roster())
        for first in range(1, cycles + 1, CYCLES_A_BATCH):
            for name, envelopes in _cycles(range(first, first + CYCLES_A_BATCH)):
                proposed = [to_intent(validate(each, Envelope)) for each in envelopes]
                await submit.send_together(broker, roster[name], proposed)
        await search.find(broker, roster["owner"], SearchQuery(q=rare_word(1)))
    return joined.token


def fill(home: Path, events: int) -> History:
    home.mkdir(mode=0o700)
    cycles = events // EVENTS_A_CYCLE
    return History(cycles, asyncio.run(_fill(home, cycles)))
