"""What `install` and `doctor` need from a client's config, for the user or for one project."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from intentd import checkouts
from intentd.agent_shell import CLIENT_NAMES, AgentClient, all_clients
from intentd.agents.config import entries
from intentd.agents.config.document import Document, InstallRecord
from intentd.agents.config.files import Change
from intentd.agents.config.launcher import Launcher
from intentd.agents.config.programs import Program
from intentd.client import ClientError
from intentd.client.project import worktree_of
from intentd.protocol.names import fold, nearest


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


class Inquiry(NamedTuple):
    """How to ask a client's own program whether it loads intentd."""

    arguments: list[str]
    is_yes: Callable[[Program], bool]
    variables: Mapping[str, str] = {}


def prints(pattern: str) -> Callable[[Program], bool]:
    """Gemini CLI prints its list as errors, so those count too."""
    return lambda client: bool(re.search(pattern.encode(), client.output() + client.errors()))


class Registered(NamedTuple):
    """Each intentd command that a config's entries start, and the options given to the bridge."""

    commands: list[tuple[str, ...]]
    bridge_options: list[str]


class ClientConfig(ABC):
    """One client's config files: those of `project`, or the user's if there is none."""

    def __init__(self, client: AgentClient, project: Path | None = None) -> None:
        self.client, self.project = client, project

    @property
    @abstractmethod
    def user_folder(self) -> Path: ...

    @property
    def key(self) -> str:
        """What the record of installs calls it."""
        return f"{self.client.name} in {self.project or self.user_folder}"

    def is_present(self) -> bool:
        """An editor's extension has the folder, though no program on the PATH."""
        return bool(shutil.which(self.client.program)) or self.user_folder.is_dir()

    def command_line(self, verb: str) -> str:
        return f"`intentd {verb} {self.client.name}{' --project' * bool(self.project)}`"

    @abstractmethod
    def additions(self, launcher: Launcher, record: InstallRecord) -> list[Change | None]: ...

    @abstractmethod
    def removals(self, record: InstallRecord) -> list[Change | None]: ...

    @abstractmethod
    def registered(self) -> Registered | None:
        """What our entries start, or None if we have none in these files."""

    @abstractmethod
    def obstacles(self, folder: Path) -> Iterator[Obstacle]:
        """The settings that would keep intentd from working in a window opened in `folder`."""

    @abstractmethod
    def trial_callback(self) -> tuple[dict[str, Any], dict[str, str]]:
        """An event and its variables, which `doctor` sends as if its process were the client."""

    def inquiry(self) -> Inquiry | None:
        """None for a client that cannot be asked. Only `doctor` asks."""
        return None

    def reported_findings(self, folder: Path) -> Iterator[Finding]:
        """What the client's own program says of our entries. Only `doctor` asks."""
        yield from ()

    def reported_obstacles(self, folder: Path) -> Iterator[Obstacle]:
        """The obstacles that only the client's own program can name. Only `doctor` asks."""
        yield from ()

    def excluding_client(self) -> AbstractContextManager[None]:
        """Keep the client from writing its files meanwhile, if it has a way to be told."""
        return nullcontext()

    def confirmations(self) -> list[str]:
        """What is left to the user after a change."""
        return [self.restart_advice()]

    def restart_advice(self) -> str:
        return f"Restart the {self.client.title} windows that are open."


def config_of(client: AgentClient, project: Path | None = None) -> ClientConfig:
    config: ClientConfig = client.part("config").CONFIG(client, project)
    return config


def configs_of(named: Sequence[AgentClient], *, project: bool) -> list[ClientConfig]:
    """Those of the `named` clients, or of all, for the user or for the current project."""
    folder = project_folder() if project else None
    if project and folder is None:
        raise ClientError("This is your home folder. Go to a project, or leave out --project.")
    return [config_of(client, folder) for client in named or all_clients()]


def client_meant(typed: str) -> AgentClient:
    """A name as people type it: in any case, with any separators, or as the program's name."""
    letters = re.sub(r"[\W_]", "", fold(typed)).removesuffix("cli")
    for client in all_clients():
        if letters in (client.program, client.name.replace("-", "")):
            return client
    near = nearest(letters, CLIENT_NAMES)
    raise ValueError(
        f"{typed!r} is not one of {', '.join(CLIENT_NAMES)}. "
        + (f"Did you mean {near}?" if near else "Give any other MCP client `intentd mcp`.")
    )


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


def other_checkouts(project: Path) -> list[Path]:
    """The repository's main checkout and linked worktrees, apart from `project`."""
    links = Path(checkouts.repository(str(project))).glob("worktrees/*/gitdir")
    linked = ((link.parent / checkouts.first_line(str(link))).resolve().parent for link in links)
    return [each for each in (main_checkout(project), *linked) if each != project.resolve()]


def project_folder() -> Path | None:
    """The current project. None in the user's home, whose config files are the user's own."""
    home, top = Path.home().resolve(), worktree_of(Path.cwd())
    folder = top if top and top != home else Path.cwd()
    return None if folder == home else folder
