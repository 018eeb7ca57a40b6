"""A place where intentd can be registered: one client, for the user or for one project."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import ClassVar, NamedTuple

from intentd.install import callback_entries, server_entry
from intentd.install.document import Document
from intentd.install.files import Change
from intentd.install.launcher import Launcher
from intentd.install.record import Record


class Obstacle(NamedTuple):
    """Something in a client's own settings that would keep our entries from working."""

    cause: str
    fix: str


class Registered(NamedTuple):
    """Each intentd command that a site's entries start, and the options given to the bridge."""

    commands: list[tuple[str, ...]]
    bridge_options: list[str]


class Site(ABC):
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
    def additions(self, launcher: Launcher, record: Record) -> list[Change | None]: ...

    @abstractmethod
    def removals(self, record: Record) -> list[Change | None]: ...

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
    command, options = server_entry.ours(server_entry.find(servers, table)) or (None, [])
    commands = [command, *map(callback_entries.command_of, callback_entries.find(callbacks))]
    found = [each for each in dict.fromkeys(commands) if each]
    return Registered(found, options) if found else None


def folder_from(variable: str) -> Path | None:
    value = os.environ.get(variable, "").strip()
    return Path(value).expanduser().absolute() if value else None
