"""Which clients this machine can start."""

import shutil
from pathlib import Path

from intentd.agents.driving.acp import AcpDriver
from intentd.agents.driving.driver import Driver, Halt, driver_named
from intentd.protocol.names import WORKER_CLIENTS, nearest
from intentd.settings import WorkerSettings


def _driver(settings: WorkerSettings, client: str) -> type[Driver] | None:
    if declared := settings.clients.get(client):
        about = {"title": client, "program": declared.acp[0], "options": declared.acp[1:]}
        return type("DeclaredDriver", (AcpDriver,), about)
    return driver_named(client) if client in WORKER_CLIENTS else None


def _program(driver: type[Driver], search_path: str) -> str | None:
    """A relative path is none, since it would be looked for in the worktree."""
    found = shutil.which(Path(driver.program).expanduser(), path=search_path)
    return str(found) if found and Path(found).is_absolute() else None


def installed(settings: WorkerSettings, search_path: str) -> list[str]:
    drivers = {client: _driver(settings, client) for client in settings.known}
    return [name for name, driver in drivers.items() if driver and _program(driver, search_path)]


def find(settings: WorkerSettings, client: str, search_path: str) -> tuple[type[Driver], str]:
    """The client's driver, and its program."""
    if (driver := _driver(settings, client)) is None:
        near = nearest(client, settings.known)
        raise Halt(
            "cannot_start",
            f"there is no client `{client}`. "
            + f"Did you mean `{near}`? " * bool(near)
            + f"Use {', '.join(settings.known)}, or declare it under [workers.clients] in "
            "config.toml",
        )
    if (program := _program(driver, search_path)) is None:
        raise Halt(
            "cannot_start",
            f"{driver.title} is not installed: `{driver.program[:200]}` is not on your PATH. "
            "Install it, and reassign the task from your own shell",
        )
    return driver, program
