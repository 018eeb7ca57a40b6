"""Which repository on this machine a task's work is in."""

from pathlib import Path

from intentd.client.project_names import repository_of
from intentd.home import Home


def note_of(home: Home, key: str) -> Path:
    """A link to the git folder in which the task's worker began."""
    return home.workers_folder / key / "repository"


def clone_of(home: Home, key: str, project: str | None) -> Path | None:
    """The noted git folder if it is still there, or else the project's."""
    if (noted := note_of(home, key)).is_symlink() and noted.exists():
        return noted.readlink()
    return repository_of(project, home) if project else None
