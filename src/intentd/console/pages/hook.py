"""One hook: what it has done, and moving it, with a preview before anything changes."""

from datetime import datetime
from typing import Any, NamedTuple

from intentd.console import moving
from intentd.console.visit import Page, Visit
from intentd.protocol.hook_facts import Timing
from intentd.protocol.hooks import hook_summary
from intentd.protocol.masks import REDACTED
from intentd.protocol.problems import Refusal
from intentd.subjects.hooks import reads as hook_reads
from intentd.subjects.hooks.records import Hook
from intentd.subjects.hooks.rules import schedules

_RUNS_PREVIEWED = 5


class Preview(NamedTuple):
    timing: Timing
    runs: list[datetime]


async def show(visit: Visit) -> Page:
    shown = await hook_reads.get(visit.broker, visit.reader, visit.fields["hook_id"])
    hook = await visit.broker.readers.lookup(lambda state: state.require(Hook, shown.hook_id))
    values: dict[str, Any] = {
        "hook": hook,
        "shown": shown,
        "summary": hook_summary(hook.kind, shown.params) if shown.params else REDACTED,
        "runs_left": schedules.runs_left(hook),
        "days": moving.DAYS,
        "preview": None,
        "refusal": None,
    }
    if "preview" in visit.fields and hook.live:
        author = await visit.broker.readers.lookup(lambda state: state.roster()[hook.author])
        try:
            values["preview"] = _preview(visit, hook, is_a_humans=author.kind == "human")
        except Refusal as refusal:
            values["refusal"] = refusal
    return Page("hook", values)


def _preview(visit: Visit, hook: Hook, *, is_a_humans: bool) -> Preview | None:
    if not (changes := moving.changes(visit)):
        return None
    assert hook.timing
    settings, whole = visit.broker.settings.hooks, schedules.amended(hook, changes)
    timing, _ = schedules.resolve(
        whole, visit.now, settings, hook.timing.missed, may_be_endless=is_a_humans
    )
    return Preview(timing, schedules.preview(whole, visit.now, _RUNS_PREVIEWED, settings)[0])
