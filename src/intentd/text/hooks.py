"""Hooks, schedules and budgets in words."""

from datetime import UTC, datetime

from intentd.protocol import masks, views
from intentd.protocol.hooks import hook_summary
from intentd.protocol.intents import Reply
from intentd.text.phrases import Body, with_text, written
from intentd.text.quoting import one_line, quoted

_SIGNAL_RUNS: dict[int | None, str] = {None: ", each time", 1: ", once"}


def both_ways(moment: datetime | str, zone: str | None) -> str:
    """In the schedule's zone and in UTC, so that a wrong zone shows at once."""
    from intentd.zones import zone_named  # most commands print no schedule

    exact = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    local, utc = exact.astimezone(zone_named(zone or "UTC")), exact.astimezone(UTC)
    clock = "%H:%M:%S" if local.second else "%H:%M"
    said = f"{local:%a %Y-%m-%d {clock}} {zone or 'UTC'}"
    if not local.utcoffset():
        return said
    return f"{said} ({utc:{'' if utc.date() == local.date() else '%Y-%m-%d '}{clock}}Z)"


def _condition(when: Body) -> str:
    if "task_id" in when:
        return f"when {when['task_id']} is {when['status']}"
    if "approval_id" in when:
        return f"when {when['approval_id']} is {when.get('status', 'decided')}"
    if "signal" in when:
        project = f" in {one_line(when['project'])}" if "project" in when else ""
        return f"on the signal {when['signal']}{project}"
    if "idle" in when:
        return f"when {when['idle']} has been idle for {when['seconds']:g} s"
    return f"when {when['thread_ended']} ends" if "thread_ended" in when else "on a condition"


def timing(schedule: Body, next_run_at: datetime | str | None) -> str:
    zone = schedule.get("timezone")
    end = both_ways(schedule["until"], zone) if "until" in schedule else None
    if "when" in schedule and next_run_at is None:
        runs = _SIGNAL_RUNS.get(schedule.get("max_runs"), ", up to {max_runs} times")
        often = runs.format_map(schedule) if "signal" in schedule["when"] else ""
        return f"{_condition(schedule['when'])}{often}" + f", until {end}" * bool(end)
    moment = next_run_at or schedule.get("at")
    if "cron" not in schedule:
        return both_ways(moment, zone) if moment else ""
    upcoming = f", next {both_ways(moment, zone)}" if moment else ""
    return f"cron {quoted(schedule['cron'])}{upcoming}, {f'last {end}' if end else 'with no end'}"


def gist(hook: views.Hook, width: int) -> str:
    target = hook.params.get("target")
    whom = f" {one_line(str(target), 40)}" if target else ""
    text = hook_summary(hook.kind, hook.params)
    return f"{one_line(hook.kind)}{whom}" + (f" {quoted(text, width)}" if text else "")


def state_of(hook: views.Hook) -> str:
    if hook.status not in ("pending", "running"):
        return hook.status + (f" ({one_line(hook.reason, 300)})" if hook.reason else "")
    gate = f" approval {hook.approval_id}" if hook.awaits_approval else ""
    if hook.status == "running" and hook.next_run_at is None:
        return "running, until its wake is acked"
    return f"{hook.status}{gate}: {timing(hook.schedule, hook.next_run_at)}"


def masked(reply: Reply) -> str:
    return f"\n{masks.notice(reply.masked)}" if reply.masked else ""


def hook_line(hook: views.Hook, width: int = 40) -> str:
    return f"{hook.hook_id} {gist(hook, width)} {state_of(hook)}"


def history(hook: views.Hook) -> list[str]:
    lines = []
    for step in hook.history:
        due = ""
        if step.next_run_at and step.status != "running":
            preposition = "from" if step.status == "rescheduled" else "for"
            due = f" {preposition} {both_ways(step.next_run_at, hook.timezone)}"
        reason = f": {quoted(step.reason, 300)}" if step.reason else ""
        lines.append(f"#{step.event_id} {step.at:%Y-%m-%d %H:%M:%SZ} {step.status}{due}{reason}")
    return lines


def clock_and_budget(budgets: views.Budgets, run_at: datetime | None = None) -> str:
    """Each reply of the hook tool ends with this, since a model knows neither of them."""
    from intentd.zones import zone_named

    words = f"It is now {both_ways(budgets.now.replace(microsecond=0), budgets.timezone)}."
    run_day = run_at.astimezone(zone_named(budgets.timezone)).date() if run_at else None
    for budget in budgets.items[:1]:
        today, *later = budget.days
        left = [f"{today.left} of {budget.daily_tokens} today"]
        left += (f"{each.left} on {each.day}" for each in later if each.day == run_day)
        words += f" Hook tokens left: {', '.join(left)}."
    return words


def hook_card(hook: views.Hook) -> str:
    scope = f" in {hook.task_id or hook.thread_id}" if hook.thread_id else ""
    cost = f", {hook.tokens_per_run} tokens a run" if hook.tokens_per_run else ""
    heading = f"{hook.hook_id} {one_line(hook.kind)} by {hook.author}{scope}{cost}"
    card = with_text(f"{heading}; {state_of(hook)}", written(hook.params, hook.params))
    hint = [f"Hint: {one_line(hook.hint)}"] if hook.hint else []
    return "\n".join([card, *history(hook), *hint])
