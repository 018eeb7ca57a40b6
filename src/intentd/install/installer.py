"""Installing in one client's config and uninstalling from it: wholly, or not at all."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import filelock
import msgspec
from msgspec import Struct

from intentd.agent_shell import INSTALL_RECORD
from intentd.agents.config import client_config, files
from intentd.agents.config.client_config import ClientConfig, Obstacle
from intentd.agents.config.dialect import dialect_of
from intentd.agents.config.document import InstallRecord
from intentd.agents.config.files import Change, ChangedMeanwhile, LeftAlone
from intentd.agents.config.launcher import this_launcher
from intentd.client import ClientError
from intentd.home import Home, write_private

_ATTEMPTS = 5
_LOCK_SECONDS = 30

Plan = Callable[[InstallRecord], list[Change | None]]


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


def install(config: ClientConfig, home: Home, *, dry_run: bool = False) -> Outcome:
    launcher = this_launcher(home)
    outcome = _carry_out(config, lambda found: config.additions(launcher, found), home, dry_run)
    if outcome.status == "failed":
        return outcome
    if outcome.status == "changed":
        outcome.to_do = config.confirmations()
    obstacles = [doubled(config, other)] if (other := _other_level(config)) else []
    if launcher.is_in_a_cache():
        cause = "This intentd runs from a cache, and the entries break when that is emptied"
        obstacles.append(Obstacle(cause, "Install it for good (`uv tool` or `pipx`), and repeat."))
    with suppress(LeftAlone):  # a file that we had no need to touch: `doctor` names it
        obstacles += config.obstacles(client_config.project_folder() or Path.cwd())
    outcome.warnings = [f"{each.cause}. {each.fix}" for each in obstacles]
    if config.project and outcome.files:
        outcome.to_do.append("These files name paths on this machine: do not commit them.")
    return outcome


def uninstall(config: ClientConfig, home: Home, *, dry_run: bool = False) -> Outcome:
    outcome = _carry_out(config, config.removals, home, dry_run)
    if outcome.status == "changed":
        outcome.to_do.append(config.restart_advice())
    if gated := _gated(config):
        outcome.warnings.append(
            f"These servers stay behind the gate, and need intentd to work: {', '.join(gated)}. "
            f"{config.command_line('provider import --undo')} puts them back."
        )
    if other := _other_level(config):
        outcome.warnings.append(
            f"It is still installed for {other.project or 'the user'}; "
            f"{other.command_line('uninstall')} removes that."
        )
    return outcome


def _gated(config: ClientConfig) -> list[str]:
    dialect = dialect_of(config)
    try:
        return [each.name for each in dialect.servers() if dialect.gate_in(each.entry)]
    except LeftAlone:
        return []


def doubled(one: ClientConfig, other: ClientConfig) -> Obstacle:
    inner = one if one.project else other
    return Obstacle(
        f"intentd is installed both for the user and for {inner.project}, "
        "so callbacks can fire twice there",
        f"Keep one: {inner.command_line('uninstall')}.",
    )


def _other_level(config: ClientConfig) -> ClientConfig | None:
    other = client_config.config_of(
        config.client, None if config.project else client_config.project_folder()
    )
    with suppress(LeftAlone):
        if other.project != config.project and other.registered():
            return other
    return None


def _carry_out(config: ClientConfig, plan: Plan, home: Home, dry_run: bool) -> Outcome:
    try:
        changes = _checked(plan, _load_record(home))
        if changes and not dry_run:
            home.create()
            ours = filelock.FileLock(home.path / "install.lock", timeout=_LOCK_SECONDS)
            with ours, config.excluding_client():
                changes = _apply(plan, home)
    except LeftAlone as error:
        return Outcome(config.client.name, "failed", error=str(error))
    except filelock.Timeout:
        raise ClientError("Another `intentd install` is still running.") from None
    return Outcome(
        config.client.name, "changed" if changes else "unchanged", [*map(_described, changes)]
    )


def _checked(plan: Plan, found: InstallRecord) -> list[Change]:
    changes = [change for change in plan(found) if change]
    for change in changes:
        files.require_writable(change)
    return changes


def _apply(plan: Plan, home: Home, attempts: int = _ATTEMPTS) -> list[Change]:
    found = _load_record(home)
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
    _save_record(home, found)
    return changes


def _described(change: Change) -> ChangedFile:
    if change.before is None:
        return ChangedFile(str(change.path), "create", list(change.notes))
    gone = change.after is None
    return ChangedFile(str(change.path), "delete" if gone else "edit", list(change.notes))


def _record_path(home: Home) -> Path:
    return home.path / INSTALL_RECORD


def _load_record(home: Home) -> InstallRecord:
    """Without a record, `uninstall` still removes our entries; it only leaves more empty files."""
    try:
        return msgspec.json.decode(_record_path(home).read_bytes(), type=InstallRecord)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return InstallRecord()


def _save_record(home: Home, record: InstallRecord) -> None:
    record.found_empty = {file: keys for file, keys in record.found_empty.items() if keys}
    if record.sites or record.created or record.found_empty:
        write_private(_record_path(home), msgspec.json.encode(record, order="sorted").decode())
    else:
        _record_path(home).unlink(missing_ok=True)
