"""`intentd prune`"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

import click
from msgspec import Struct

from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import Invocation, speaks
from intentd.cli.data import store_work
from intentd.client import Client, ClientError, Refusal
from intentd.home import Home
from intentd.protocol.names import OWNER, fold
from intentd.protocol.pruning import Amount, Bulk
from intentd.repositories.git import GitError
from intentd.runner.leftovers import Leftovers, keys_in
from intentd.text.phrases import names, size
from intentd.text.quoting import visible

_BULK_WORDS: dict[Bulk, str] = {
    "results": "tool results",
    "prompts": "permission prompts",
    "checks": "outputs of checks",
    "diffs": "diffs",
}
_MOST_NAMED = 20


class Removed(Struct, frozen=True, kw_only=True):
    task_id: str
    is_named: bool
    worktree: str | None
    branches: list[str]
    commits: dict[str, str]


class Kept(Struct, frozen=True, kw_only=True):
    """`name` is what `intentd prune` takes to remove it after all."""

    name: str
    reason: str


class Report(Struct, kw_only=True):
    """`erased` is None for an invited person, whose store is the owner's to prune."""

    dry_run: bool
    erased: dict[Bulk, Amount] | None = {}
    removed: list[Removed] = []
    kept: list[Kept] = []


@click.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1, type=p.TASK)
@click.option("--before", type=p.CUTOFF, help="Such as 90d, or a date.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@speaks
def prune(
    session: Invocation, tasks: tuple[str, ...], before: datetime | None, dry_run: bool
) -> None:
    """Free the disk of old output, and of work that has landed.

    --before erases older tool results, permission prompts, check output and diffs. It also removes
    the snapshots and logs of tasks whose work the target has. Every event stays.

    A TASK that you name loses its worktree, snapshots, logs and branches, even if its work has not
    landed. Without a terminal, say --as owner.

    \b
        intentd prune --before 90d --dry-run
        intentd prune t-4
    """
    if not (tasks or before):
        raise click.UsageError("Say what is to go: --before 90d, or a task's id.")
    client, home, report = session.client(decides=True), Home(), Report(dry_run=dry_run)
    named = {each.key: each for name in tasks for each in _named(client, home, fold(name))}
    if before:
        report.erased = _erase(client, before, dry_run) if _is_owner(client) else None
    for each in named.values():
        _remove(each, report, is_named=True)
    for key in keys_in(home) if before else ():
        found = _leftovers(client, home, key)
        is_old = before and found.work and found.work.ended_at and found.work.ended_at < before
        if key in named or not (is_old or found.work is None):
            continue
        if reason := found.why_needed():
            report.kept.append(Kept(name=found.task_id if found.work else key, reason=reason))
        else:
            _remove(found, report, is_named=False)
    session.emit(report, lambda: "\n".join(_lines(report)) or "Nothing is old enough to go.")


def _is_owner(client: Client) -> bool:
    return client.me().participant_id == OWNER


def _erase(client: Client, before: datetime, dry_run: bool) -> dict[Bulk, Amount]:
    erased: dict[Bulk, Amount] = defaultdict(Amount)
    with store_work() as progress:
        for step in client.pruning_steps(before, dry_run=dry_run):
            if step.through < step.last:
                progress(step.through, step.last)
            for bulk, amount in step.erased.items():
                erased[bulk] += amount
    return dict(erased)


def _leftovers(client: Client, home: Home, key: str) -> Leftovers:
    try:
        return Leftovers(home, key, client.work(key))
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
        return Leftovers(home, key, None)


def _named(client: Client, home: Home, name: str) -> list[Leftovers]:
    """What the log does not know may be another task's, so that goes only by its whole key."""
    keys = (key for key in keys_in(home) if re.fullmatch(rf"{re.escape(name)}(-\w+)?", key))
    everything = (_leftovers(client, home, key) for key in keys)
    found = [
        each for each in everything if each.key == name or (each.work and each.task_id == name)
    ]
    if not found:
        raise ClientError(f"This machine has no worktree, snapshot or log of {name}.")
    if any(each.work and not each.work.ended_at for each in found):
        raise ClientError(f"{name} is still under way. `intentd task cancel {name}` ends it.")
    return found


def _remove(found: Leftovers, report: Report, *, is_named: bool) -> None:
    try:
        removed = Removed(
            task_id=found.task_id,
            is_named=is_named,
            worktree=str(found.folder) if found.folder.exists() else None,
            branches=list(found.own_branches()) if is_named else [],
            commits=found.commits(),
        )
        if not report.dry_run:
            found.remove(removed.branches)
    except GitError as error:
        raise ClientError(f"{found.task_id} could not be removed: {error}") from None
    report.removed.append(removed)


def _lines(report: Report) -> Iterator[str]:
    erase, remove = ("Would erase", "Would remove") if report.dry_run else ("Erased", "Removed")
    if report.erased is None:
        yield "The store stays as it is, since only the owner prunes it."
    elif report.erased:
        rows = [
            (words, f"{amount.count:,}", size(amount.size_bytes))
            for bulk, words in _BULK_WORDS.items()
            if (amount := report.erased.get(bulk))
        ]
        yield f"{erase} from the store:\n{printing.table(rows, '  ')}"
    if old := list(dict.fromkeys(each.task_id for each in report.removed if not each.is_named)):
        more = [f"and {len(old) - _MOST_NAMED:,} more"] * (len(old) > _MOST_NAMED)
        yield f"{remove} the snapshots and logs of {names(old[:_MOST_NAMED] + more)}."
    for each in (each for each in report.removed if each.is_named):
        parts = [
            "its logs",
            *[f"its worktree {each.worktree}"] * bool(each.worktree),
            *(f"the branch {branch}" for branch in each.branches),
            *(f"its snapshot {commit[:10]}" for commit in each.commits.values()),
        ]
        yield visible(f"{remove} what {each.task_id} left: {names(parts)}.")
    if report.kept:
        rows_kept = [(each.name, visible(each.reason)) for each in report.kept]
        yield f"Kept, unless you name it, as in `intentd prune {report.kept[0].name}`:"
        yield printing.table(rows_kept, "  ")
