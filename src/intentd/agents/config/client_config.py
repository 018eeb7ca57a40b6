"""What `install` and `doctor` need from a client's config, for the user or for one project."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from msgspec import Struct

from intentd import checkouts
from intentd.agents.config import entries
from intentd.agents.config.document import Document, InstallRecord
from intentd.agents.config.files import Change
from intentd.agents.config.launcher import Launcher
from intentd.client.project import worktree_of


class Finding(Struct):
    """A `note` is worth knowing, and fails nothing."""

    status: Literal["ok", "note", "fail"]
    check: str
    detail: str
    fix: str | None = None
    client: str | None = None


class Obstacle(NamedTuple):
    """Something in a client's own settings that would keep our entries from working."""

    cause: str
    fix: str


class Registered(NamedTuple):
    """Each intentd command that a config's entries start, and the options given to the bridge."""

    commands: list[tuple[str, ...]]
    bridge_options: list[str]


class ClientConfig(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    program: ClassVar[str]
    tested_version: ClassVar[str]

    def __init__(self, project: Path | None = None) -> None:
        self.project = project

    @property
    @abstractmethod
    def user_folder(self) -> Path: ...

    @property
    def key(self) -> str:
        """What the record of installs calls it."""
        return f"{self.name} in {self.project or self.user_folder}"

    def is_present(self) -> bool:
        """An editor's extension has the folder, though no program on the PATH."""
        return bool(shutil.which(self.program)) or self.user_folder.is_dir()

    def command_line(self, verb: str) -> str:
        return f"`intentd {verb} {self.name}{' --project' * bool(self.project)}`"

    @abstractmethod
    def additions(self, launcher: Launcher, record: InstallRecord) -> list[Change | None]: ...

    @abstractmethod
    def removals(self, record: InstallRecord) -> list[Change | None]: ...

    @abstractmethod
    def registered(self) -> Registered | None:
        """None when nothing of ours is there."""

    @abstractmethod
    def obstacles(self, folder: Path) -> Iterator[Obstacle]:
        """For a window that is opened in the project `folder`."""

    def excluding_client(self) -> AbstractContextManager[None]:
        """Keep the client from writing its files meanwhile, if it has a way to be told."""
        return nullcontext()

    def confirmations(self) -> list[str]:
        """What is left to the user after a change."""
        return [self.restart_advice()]

    def restart_advice(self) -> str:
        return f"Restart the {self.title} windows that are open."


def registered_in(servers: Document, table: str, callbacks: Document) -> Registered | None:
    command, options = entries.bridge_in(entries.find_server(servers, table)) or (None, [])
    commands = [command, *map(entries.command_of, entries.find_callbacks(callbacks))]
    found = [each for each in dict.fromkeys(commands) if each]
    return Registered(found, options) if found else None


def folder_from(variable: str) -> Path | None:
    value = os.environ.get(variable, "").strip()
    return Path(value).expanduser().absolute() if value else None


def main_checkout(project: Path) -> Path:
    """Clients keep their choices for all the worktrees of a repository under this folder."""
    shared = Path(checkouts.repository(str(project)))
    return shared.parent if shared.name == ".git" else project


def project_folder() -> Path | None:
    """None in the user's home, where a project's files would be the user's own."""
    home, top = Path.home().resolve(), worktree_of(Path.cwd())
    folder = top if top and top != home else Path.cwd()
    return None if folder == home else folder
