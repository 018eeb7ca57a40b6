"""Where a tool call runs: in the checkout of whoever made it."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from intentd import checkouts
from intentd.kernel.records import Participant
from intentd.kernel.world import State
from intentd.mcp_wire.client import UpstreamError
from intentd.protocol.gateway import folder_path, folder_text
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.launches import Saved
from intentd.subjects.gateway.records import Delegation, Provider
from intentd.subjects.gateway.rules.firewall import Ruling, ruling

_FIX_ITS_FOLDER = "the owner can give the provider one folder for all callers, with `--cwd`"


class Place(NamedTuple):
    """The first three are the facts of `DelegationRequested`.

    `start_in` is None where every caller's server starts alike. `fault` says why it cannot run.
    """

    checkout: str | None = None
    folder: str | None = None
    repository: str | None = None
    start_in: Path | None = None
    fault: Ruling | None = None


NOWHERE = Place()


def of_new_call(
    gateway: Gateway, state: State, name: str, callee: Provider, named: str | None
) -> Place:
    """`named` is the folder that came with the call."""
    caller, saved = state.roster()[name], _launch(gateway, callee)
    if caller.person:
        return _for_another_machine(saved, named)
    checkout = folder_path(named) if named else _last_known(gateway, state, caller)
    repository = _other_repository(gateway, caller, checkout) if checkout else None
    return _place(saved, checkout)._replace(repository=repository)


def of_waiting_call(gateway: Gateway, state: State, asked: Delegation, callee: Provider) -> Place:
    """It runs where its approval said, wherever its caller has gone since."""
    if asked.folder is None:
        return of_new_call(gateway, state, asked.caller, callee, asked.checkout)
    checkout = folder_path(asked.checkout) if asked.checkout else None
    place = _place(_launch(gateway, callee), checkout)
    if place.folder in (None, asked.folder):
        return place
    reason = f"it was to run in {asked.folder}, and the provider's folder has changed since"
    return place._replace(fault=ruling("REJECTED", "folder_changed", reason))


def _launch(gateway: Gateway, provider: Provider) -> Saved | None:
    """None if another broker runs it. Connecting reports a file that cannot be read."""
    try:
        return gateway.launches.find(provider)
    except UpstreamError:
        return None


def _follows_its_caller(saved: Saved) -> bool:
    return bool(saved.launch.command) and not (saved.launch.folder or "").startswith("/")


def _place(saved: Saved | None, checkout: Path | None) -> Place:
    shown = folder_text(checkout) if checkout else None
    if saved is None or not saved.launch.command:
        return Place(shown)
    base = checkout or Path(saved.folder)
    folder = folder_text(base / (saved.launch.folder or ""))
    if not (checkout and _follows_its_caller(saved)):
        return Place(shown, folder)
    if os.path.isdir(checkout):  # noqa: PTH112 (never raises)
        return Place(shown, folder, start_in=checkout)
    # The caller's folder is at fault, so this must not count against the provider's health.
    reason = f"the caller's folder {shown} is gone, or is not on the broker's machine"
    return Place(shown, folder, fault=ruling("REJECTED", "folder_missing", reason))


def _for_another_machine(saved: Saved | None, named: str | None) -> Place:
    """An invited person's path means nothing here, and must not open the owner's folders.

    The provider runs in its own folder, unless that is a checkout that could be taken for hers.
    """
    if saved is None or not saved.launch.command:
        return Place(named)
    place = _place(saved, None)
    if not (named and _follows_its_caller(saved) and checkouts.worktree(saved.folder)):
        return place
    reason = (
        f"the caller's folder {named} is on another machine, and the provider would work on the "
        f"checkout {place.folder} in its place; {_FIX_ITS_FOLDER}"
    )
    return Place(named, fault=ruling("REJECTED", "folder_missing", reason))


def _last_known(gateway: Gateway, state: State, caller: Participant) -> Path | None:
    """Its own folder, its project's main checkout, or the folder of another in its project."""
    home = gateway.home
    if (own := home.folder_of(caller.name)) or not caller.project:
        return own
    repository = _repository_of_project(gateway, caller.project)
    if repository and repository.name == ".git" and repository.is_dir():
        return repository.parent
    newest_first = reversed(list(state.roster().values()))
    mates = (each.name for each in newest_first if each.project == caller.project)
    return next(filter(None, map(home.folder_of, mates)), None)


def _repository_of_project(gateway: Gateway, project: str) -> Path | None:
    try:
        return (gateway.home.path / "projects" / project).readlink()
    except OSError:
        return None


def _other_repository(gateway: Gateway, caller: Participant, checkout: Path) -> str | None:
    """The repository that `checkout` is in, unless that is the one of the caller's project."""
    try:
        repository = _repository_around(checkout, checkout.stat().st_ctime_ns)
    except OSError:
        repository = checkout
    if caller.project and repository == _repository_of_project(gateway, caller.project):
        return None
    return folder_text(repository.parent if repository.name == ".git" else repository)


@lru_cache(maxsize=256)
def _repository_around(folder: Path, _changed_at: int) -> Path:
    """A folder outside git stands for itself."""
    real = folder.resolve()
    root = checkouts.worktree(str(real))
    return Path(checkouts.repository(root)) if root else real
