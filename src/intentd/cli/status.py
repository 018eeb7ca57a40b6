"""`intentd status`"""

from typing import NamedTuple

import click
import msgspec

from intentd.cli import printing
from intentd.cli.context import Invocation, speaks
from intentd.cli.participants import place, presence
from intentd.protocol import views
from intentd.protocol.gateway_views import Evidence, Provider
from intentd.protocol.names import APPROVER, OWNER
from intentd.text import hooks
from intentd.text.approvals import approval_heading
from intentd.text.quoting import one_line, quoted
from intentd.text.tasks import state_of, waits_on

Row = tuple[str, ...]

_ROWS_PER_SECTION = 10
_TITLE_WIDTH = 40
# An approval of any other subject is to be read in full first.
_CLEAR_BY_TITLE = ("request", "claim", "result", "hook", "permission")
_FAILING = ("QUARANTINED", "DEGRADED")


class _Outside(NamedTuple):
    failing: list[Provider]
    unpinned: list[Provider]
    held: views.Page[Evidence]


@click.command()
@speaks
def status(session: Invocation) -> None:
    """Who is here, what each holds, and what waits for you."""
    client = session.client()
    now = client.status()
    outside = _Outside([], [], views.Page([], more=False))
    if now.me.kind == "human" and APPROVER in now.me.roles:
        failing = [each for state in _FAILING for each in client.providers(state=state).items]
        unpinned = client.providers(state="REGISTERED").items
        outside = _Outside(failing, unpinned, client.list_evidence(status="held", order="newest"))
    gateway = {
        "failing_providers": outside.failing,
        "unpinned_providers": outside.unpinned,
        "held_evidence": outside.held.items,
    }
    session.emit(msgspec.to_builtins(now) | gateway, lambda: _screen(now, outside))


def _screen(now: views.Status, outside: _Outside) -> str:
    unheld = [each for each in now.requested if not each.assignees]
    sections = [
        _section("Waiting for you", _for_me(now), "approvals", now, ("approvals", "questions"))
        or "Nothing waits for you.",
        _section(
            "Needs a look",
            [*_troubles(now), *_failed_runs(now)],
            "status --json",
            now,
            ("failed_runs",),
        ),
        _section("At the gateway", _gateway(now, outside), "status --json", now, ()),
        _section("Here", _people(now), "who", now, ("participants", "held")),
        _section("Your open requests", [_task(each) for each in unheld], "task list", now, ()),
        _section("Coming up", _hooks(now), "hook list", now, ("hooks",)),
    ]
    if len(now.participants) == 1:
        sections.append(
            printing.dim("Nobody else has joined. `intentd install` connects your agents.")
        )
    return "\n\n".join(filter(None, sections))


def _section(
    title: str, rows: list[Row], command: str, now: views.Status, lists: tuple[str, ...]
) -> str:
    if not rows:
        return ""
    text = f"{printing.bold(title)}\n{printing.table(rows[:_ROWS_PER_SECTION], '  ')}"
    if len(rows) > _ROWS_PER_SECTION or set(lists) & set(now.truncated):
        text += printing.dim(f"\n  … and more: intentd {command}")
    return text


def _next(command: str) -> str:
    return printing.dim(f"intentd {command}")


def _is_clear_by_title(approval: views.Approval) -> bool:
    """A title does not hold a call's arguments or a change's diff, and a long one is cut."""
    is_cut = approval.subject == "permission" and len(approval.title) > _TITLE_WIDTH
    return approval.subject in _CLEAR_BY_TITLE and not (is_cut or "diff" in approval.shown)


def _for_me(now: views.Status) -> list[Row]:
    me = now.me.participant_id
    rows: list[Row] = []
    if now.unread:
        rows.append((f"{now.unread} unread", "", _next("inbox")))
    rows += (
        (
            approval_heading(each),
            quoted(each.title, _TITLE_WIDTH),
            _next(f"{'approve' if _is_clear_by_title(each) else 'show'} {each.approval_id}"),
        )
        for each in now.approvals
        if me in each.approvers
    )
    rows += (
        (
            f"question from {each.sender} on {each.task_id}",
            quoted(each.text or "", 40),
            _next(f"task answer {each.task_id} TEXT"),
        )
        for each in now.questions
    )
    rows += (
        (
            f"{each.task_id} offered by {each.requester}",
            quoted(each.title, 40),
            _next(f"task accept {each.task_id}"),
        )
        for each in now.offers
    )
    return rows


def _troubles(now: views.Status) -> list[Row]:
    """Only the owner can act on these, and an agent must not be sent to the owner's commands."""
    if now.me.participant_id != OWNER:
        return []
    rows: list[Row] = []
    if now.all_paused:
        rows.append(("All wakes are paused", _next("resume")))
    if now.away:
        rows.append(("You are marked as away", _next("away --off")))
    limited = {each.participant_id: each for each in now.participants if each.stopped == "limited"}
    for window in now.windows:
        name = window.participant_id
        if name in limited:
            held = [task.task_id for task in now.held if name in task.assignees]
            step = _next(f"task reassign {' '.join(held[:5])} --to new:any") if held else ""
            rows.append((f"{name} is {presence(limited[name])}", step))
        elif window.left_work:
            rows.append(
                (
                    f"{name} has closed with work left",
                    _next(f"adopt {name} --into {_heir(now, window)}"),
                )
            )
        elif window.held_by and not (window.held_by == "paused" and now.all_paused):
            why = (
                "is paused"
                if window.held_by == "paused"
                else f"is held by the {window.held_by} brake"
            )
            rows.append((f"{name} {why}, with {window.unread} unread", _next(f"resume {name}")))
        elif window.overdue:
            rows.append(
                (
                    f"{name} was nudged, but {window.unread} unread are overdue",
                    _next(f"inbox --of {name}"),
                )
            )
    return rows


def _failed_runs(now: views.Status) -> list[Row]:
    return [
        (
            f"{'A run of ' * bool(run.next_run_at)}{run.hook_id} failed: "
            + one_line(run.reason, 70),
            _next(f"hook show {run.hook_id}"),
        )
        for run in now.failed_runs
    ]


def _gateway(now: views.Status, outside: _Outside) -> list[Row]:
    rows: list[Row] = [
        (
            f"{each.provider_id} is {printing.coloured(each.state)}: "
            + one_line(each.reason or "", 60),
            _next(f"provider show {each.provider_id}"),
        )
        for each in outside.failing
    ]
    if now.me.participant_id == OWNER:
        rows += (
            (
                f"{each.provider_id} is not pinned, so it takes no calls",
                _next(f"provider {'pin' if each.found_hash else 'show'} {each.provider_id}"),
            )
            for each in outside.unpinned
        )
    if held := outside.held.items:
        count = f"{len(held)}{'+' * outside.held.more}"
        rows.append(
            (f"{count} held as evidence, last {held[0].evidence_id}", _next("evidence list"))
        )
    rows += (
        (
            f"{each.participant_id} is tainted by {one_line(str(each.taint), 60)}",
            _next("taint list"),
        )
        for each in now.participants
        if each.taint
    )
    return rows


def _heir(now: views.Status, leaver: views.Window) -> str:
    """The newest open window of the same project, which is most likely its successor."""
    there = (
        each for each in reversed(now.participants) if each.client and each.presence != "offline"
    )
    return next((each.participant_id for each in there if each.project == leaver.project), "NAME")


def _hooks(now: views.Status) -> list[Row]:
    soonest = sorted(now.hooks, key=lambda each: (each.next_run_at is None, each.next_run_at or 0))
    return [(f"{h.hook_id} {hooks.gist(h, 30)}", hooks.state_of(h)) for h in soonest]


def _task(task: views.Task) -> Row:
    why = waits_on(task)
    return (
        f"{task.task_id} {quoted(task.title, 40)}",
        printing.coloured(state_of(task)) + (f", {why}" if why else ""),
    )


def _people(now: views.Status) -> list[Row]:
    holdings = {
        each.participant_id: [task for task in now.held if each.participant_id in task.assignees]
        for each in now.participants
    }
    rows: list[Row] = []
    # Those with work come first, then those who are there, so that a long list keeps them.
    for each in sorted(
        now.participants, key=lambda p: (not holdings[p.participant_id], p.presence == "offline")
    ):
        you = " (you)" if each.participant_id == now.me.participant_id else ""
        who: Row = (each.participant_id + you, presence(each), place(each))
        for held in [_task(task) for task in holdings[each.participant_id]] or [("", "")]:
            rows.append((*who, *held))
            who = ("", "", "")
    return rows
