"""`intentd pause`, `resume`, `away`, `paths ...` and `usage`"""

from collections import defaultdict
from datetime import datetime
from pathlib import Path

import click
import msgspec

from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import Invocation, speaks
from intentd.cli.groups import group
from intentd.client.project import project_globs, project_of
from intentd.home import Home
from intentd.protocol.names import fold
from intentd.protocol.views import Spending
from intentd.text import phrases
from intentd.text.phrases import names
from intentd.text.quoting import one_line

_whom = click.argument("name", required=False, type=p.NAME)


def _one_or_all(name: str | None) -> str | None:
    return None if name is None or fold(name) == "all" else fold(name)


@click.command()
@_whom
@speaks
def pause(session: Invocation, name: str | None) -> None:
    """Stop waking one agent, or all. Their items still arrive."""
    whom = _one_or_all(name)
    undo = f"intentd resume {whom}" if whom else "intentd resume"
    client = session.client()
    switches, words = client.pause(whom), f"Wakes for {whom or 'all'} are held until `{undo}`."
    waiting = client.workers(state="waiting").items
    if stopped := [each.worker_id for each in waiting if each.waits_for == "pause"]:
        words += f" These workers are stopped until then, with their work kept: {names(stopped)}."
    session.emit(switches, words)


@click.command()
@_whom
@speaks
def resume(session: Invocation, name: str | None) -> None:
    """Lift a pause, and release what the brakes hold.

    Without a terminal, say --as owner.
    """
    whom = _one_or_all(name)
    switches = session.client(decides=True).resume(whom)
    words = f"Wakes for {whom or 'all'} go on."
    if whom is None and switches.paused:
        words = (
            f"Wakes go on, except for {names(switches.paused)}, which you paused by "
            f"name. `intentd resume {switches.paused[0]}` lifts that."
        )
    session.emit(switches, words)


@click.command()
@click.option("--off", is_flag=True, help="You are back.")
@speaks
def away(session: Invocation, off: bool) -> None:
    """Relay permission prompts even where that hides their dialog.

    Without a terminal, say --as owner.
    """
    back = "Welcome back: windows show their own dialogs again."
    gone = "You are away: all prompts go to `intentd approvals`. End it with `intentd away --off`."
    session.emit(session.client(decides=True).set_away(not off), back if off else gone)


@group
def paths() -> None:
    """Reserve parts of a project, so that others are warned off."""


@paths.command("list")
@speaks
def list_paths(session: Invocation) -> None:
    """List the reservations."""
    page = session.client().reservations()
    rows = [
        (
            each.holder,
            one_line(each.project or ""),
            each.task_id or "",
            f"until {printing.local_time(each.expires_at)}" if each.expires_at else "",
            one_line(" ".join(each.paths)),
        )
        for each in page.items
    ]
    session.emit(page, printing.table(rows) or "No paths are reserved.")


@paths.command()
@click.argument("globs", nargs=-1, required=True)
@click.option("--task", "task_id", type=p.TASK, help="Hold them while you hold TASK.")
@click.option(
    "--for", "--ttl", "seconds", type=p.DURATION, help="Default without --task: the policy's."
)
@speaks
def reserve(
    session: Invocation, globs: tuple[str, ...], task_id: str | None, seconds: float | None
) -> None:
    """Reserve files, folders or quoted globs."""
    wanted = project_globs(globs, Path.cwd())
    client = session.client()
    me = client.me()
    project = project_of(Path.cwd(), Home()) if me.kind == "human" and not me.project else None
    reply = client.reserve_paths(wanted, task_id=task_id, ttl_seconds=seconds, project=project)
    session.emit(reply, f"Reserved {phrases.globs(wanted)}.")


@paths.command()
@click.argument("globs", nargs=-1)
@click.option("--of", "holder", type=p.NAME, help="Release another's. For the owner.")
@speaks
def release(session: Invocation, globs: tuple[str, ...], holder: str | None) -> None:
    """Release these paths, or all of yours."""
    client = session.client(decides=holder is not None)
    session.emit(client.release_paths(project_globs(globs, Path.cwd()), holder=holder), "Released.")


@click.command()
@_whom
@click.option("--task", "task_id", type=p.TASK)
@click.option("--by", type=p.Choice(["agent", "task"]), help="Default: a row for each pair.")
@click.option("--since", type=p.PAST_MOMENT, help="Such as 8h, or 2027-01-05.")
@speaks
def usage(
    session: Invocation,
    name: str | None,
    task_id: str | None,
    by: str | None,
    since: datetime | None,
) -> None:
    """Show the tokens used by each agent and task, and money where the client reports it."""
    page = session.client().usage(participant=name, task_id=task_id, since=since)
    totals: defaultdict[tuple[str, str], Spending] = defaultdict(Spending)
    for each in page.items:
        agent = "" if by == "task" else each.participant_id
        task = "" if by == "agent" else each.task_id or "no task"
        totals[agent, task] += msgspec.convert(each, Spending, from_attributes=True)
    if len(totals) > 1:
        totals[("", "total") if by == "task" else ("total", "")] = sum(totals.values(), Spending())
    rows = [(*key, *_amounts(spent)) for key, spent in totals.items()]
    session.emit(page, printing.table(rows) or "No usage has been reported.")


def _amounts(spent: Spending) -> tuple[str, ...]:
    return (
        f"{spent.input_tokens:,} input",
        f"{spent.output_tokens:,} output",
        f"{spent.cached_tokens:,} cached",
        "" if spent.cost_usd is None else f"${spent.cost_usd:,.2f}",
    )
