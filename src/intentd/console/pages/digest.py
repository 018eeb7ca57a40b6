"""The digest. An open page says in `kept` where it began, so that no update empties it."""

from datetime import datetime, time, timedelta
from functools import partial
from typing import Any

from intentd.console.visit import Page, Visit
from intentd.kernel.state import StoredState
from intentd.protocol.decoding import validate
from intentd.protocol.problems import invalid
from intentd.protocol.requests import Moment, Paging
from intentd.subjects.digest import reads
from intentd.zones import moment_of

_LAST_LOOK = "last look"
_PERIODS = (_LAST_LOOK, "today", "24 hours", "week")


async def show(visit: Visit) -> Page:
    return Page("digest", await visit.broker.readers.scan(partial(_read, visit)))


def _read(visit: Visit, state: StoredState) -> dict[str, Any]:
    period = visit.fields.get("period", _LAST_LOOK)
    if period == _LAST_LOOK and "kept" in visit.fields:
        event_id, _, since = visit.fields["kept"].partition(" ")
        start = reads.Start(
            visit.query(Paging, after=event_id).after, validate(since, Moment, at=".kept")
        )
    else:
        start = reads.start_of(state, visit.reader.name, _since(visit, period), visit.now)
    return {
        "digest": reads.read_from(visit.broker, visit.reader, start, state),
        "start": start,
        "periods": _PERIODS,
        "period": period,
        "is_a_look": period == _LAST_LOOK,
    }


def _since(visit: Visit, period: str) -> datetime | None:
    if period not in _PERIODS:
        raise invalid(f"The period is {period[:40]!r}.", f"Choose from: {', '.join(_PERIODS)}.")
    midnight = datetime.combine(visit.now.astimezone(visit.zone).date(), time())
    return {
        "today": moment_of(midnight, visit.zone),
        "24 hours": visit.now - timedelta(days=1),
        "week": visit.now - timedelta(days=7),
    }.get(period)
