"""Installing at one site and uninstalling from it: wholly, or not at all."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import filelock
from msgspec import Struct

from intentd.client import ClientError
from intentd.home import Home
from intentd.install import files, record, sites
from intentd.install.files import Change, ChangedMeanwhile, LeftAlone
from intentd.install.launcher import this_launcher
from intentd.install.provider_import.dialects import dialect_of
from intentd.install.record import Record
from intentd.install.site import Obstacle, Site

_ATTEMPTS = 5
_LOCK_SECONDS = 30

Plan = Callable[[Record], list[Change | None]]


class ChangedFile(Struct):
    path: str
    action: Literal["create", "edit", "delete"]
    changes: list[str]


class Outcome(Struct):
    client: str
    status: Literal["changed", "unchanged", "failed"]
    files: list[ChangedFile] = []
    to_do: list[str] = []
    warnings: list[str] = []
    error: str | None = None


def install(site: Site, home: Home, *, dry_run: bool = False) -> Outcome:
    launcher = this_launcher(home)
    outcome = _carry_out(site, lambda found: site.additions(launcher, found), home, dry_run)
    if outcome.status == "failed":
        return outcome
    if outcome.status == "changed":
        outcome.to_do = site.confirmations()
    obstacles = [doubled(site, other)] if (other := _other_level(site)) else []
    if launcher.is_in_a_cache():
        cause = "This intentd runs from a cache, and the entries break when that is emptied"
        obstacles.append(Obstacle(cause, "Install it for good (`uv tool` or `pipx`), and repeat."))
    with suppress(LeftAlone):  # a file that we had no need to touch: `doctor` names it
        obstacles += site.obstacles(sites.project_folder() or Path.cwd())
    outcome.warnings = [f"{each.cause}. {each.fix}" for each in obstacles]
    if site.project and outcome.files:
        outcome.to_do.append("These files name paths on this machine: do not commit them.")
    return outcome


def uninstall(site: Site, home: Home, *, dry_run: bool = False) -> Outcome:
    outcome = _carry_out(site, site.removals, home, dry_run)
    if outcome.status == "changed":
        outcome.to_do.append(site.restart_advice())
    if gated := _gated(site):
        outcome.warnings.append(
            f"These servers stay behind the gate, and need intentd to work: {', '.join(gated)}. "
            f"{site.command_line('provider import --undo')} puts them back."
        )
    if other := _other_level(site):
        outcome.warnings.append(
            f"It is still installed for {other.project or 'the user'}; "
            f"{other.command_line('uninstall')} removes that."
        )
    return outcome


def _gated(site: Site) -> list[str]:
    dialect = dialect_of(site)
    try:
        return [each.name for each in dialect.servers() if dialect.gate_in(each.entry)]
    except LeftAlone:
        return []


def doubled(one: Site, other: Site) -> Obstacle:
    inner = one if one.project else other
    return Obstacle(
        f"intentd is installed both for the user and for {inner.project}, "
        "so callbacks can fire twice there",
        f"Keep one: {inner.command_line('uninstall')}.",
    )


def _other_level(site: Site) -> Site | None:
    other = type(site)(None if site.project else sites.project_folder())
    with suppress(LeftAlone):
        if other.project != site.project and other.registered():
            return other
    return None


def _carry_out(site: Site, plan: Plan, home: Home, dry_run: bool) -> Outcome:
    try:
        changes = _checked(plan, record.load(home))
        if changes and not dry_run:
            home.create()
            ours = filelock.FileLock(home.path / "install.lock", timeout=_LOCK_SECONDS)
            with ours, site.excluding_client():
                changes = _apply(plan, home)
    except LeftAlone as error:
        return Outcome(site.name, "failed", error=str(error))
    except filelock.Timeout:
        raise ClientError("Another `intentd install` is still running.") from None
    return Outcome(site.name, "changed" if changes else "unchanged", [*map(_described, changes)])


def _checked(plan: Plan, found: Record) -> list[Change]:
    changes = [change for change in plan(found) if change]
    for change in changes:
        files.require_writable(change)
    return changes


def _apply(plan: Plan, home: Home, attempts: int = _ATTEMPTS) -> list[Change]:
    found = record.load(home)
    changes = _checked(plan, found)
    found.created |= {str(part) for each in changes for part in files.missing_parts(each.path)}
    try:
        files.apply(changes)
    except ChangedMeanwhile:
        if attempts == 1:
            raise
        return _apply(plan, home, attempts - 1)
    for change in changes:
        if change.after is None:
            for folder in files.real(change.path).parents:
                if str(folder) in found.created:
                    files.remove_if_empty(folder)
    found.created = {path for path in found.created if Path(path).exists()}
    record.save(home, found)
    return changes


def _described(change: Change) -> ChangedFile:
    if change.before is None:
        return ChangedFile(str(change.path), "create", list(change.notes))
    gone = change.after is None
    return ChangedFile(str(change.path), "delete" if gone else "edit", list(change.notes))
