"""Which repository has which project's name, however it is moved or renamed.

A link in the home's `projects/` says where each name's repository is. A mark in the repository's
git folder moves with it, and leads back to the name. A clone has no mark. A copy has, and is told
from the original by the folder's inode, which the mark holds.
"""

import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from intentd.home import Home, write_private

_MARK_FILE = "intentd-project"


def name_of(repository: Path, stem: str, home: Home) -> str:
    """Two repositories called `app` become `app` and `app-2`."""
    names = _Names(home.path / "projects")
    name = names.marked(_mark_in(repository))
    if name and names.place_of(name) == repository:
        return name
    import filelock  # slow to import, and most repositories are where they were

    home.create()
    names.folder.mkdir(exist_ok=True)
    with filelock.FileLock(home.path / "projects.lock"):
        names.mark_all()
        return names.moved_to(repository) or names.claim(repository, stem)


def repository_of(project: str, home: Home) -> Path | None:
    """The git folder of this machine's clone of a project, if it has one."""
    folder = home.path / "projects"
    places = _Names(folder).places() if folder.is_dir() else {}
    found = (place for name, place in places.items() if name.casefold() == project.casefold())
    return next((place for place in found if (place / "HEAD").is_file()), None)


def mark_known(home: Home) -> None:
    """Mark the repositories that are known only by their place, before any of them moves."""
    with suppress(OSError):
        _Names(home.path / "projects").mark_all()


def _mark_in(repository: Path) -> str | None:
    try:
        mark = (repository / _MARK_FILE).read_text().strip()
    except (OSError, ValueError):
        return None
    return mark if re.fullmatch(r"[0-9a-f]{32}-\d+", mark) else None


def _is_original(repository: Path, mark: str) -> bool:
    return mark.endswith(f"-{repository.stat().st_ino}")


class _Names:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._marks = folder.with_name("project-marks")

    def place_of(self, name: str) -> Path | None:
        link = self.folder / name
        return link.readlink() if link.is_symlink() else None

    def places(self) -> dict[str, Path]:
        links = sorted(each for each in self.folder.iterdir() if each.is_symlink())
        return {link.name: link.readlink() for link in links}

    def marked(self, mark: str | None) -> str | None:
        try:
            return (self._marks / mark).read_text(encoding="utf-8") if mark else None
        except FileNotFoundError:
            return None

    def _marks_of(self, name: str) -> list[Path]:
        return [each for each in self._marks.glob("[!.]*") if self.marked(each.name) == name]

    def mark_all(self) -> None:
        marked = {self.marked(each.name) for each in self._marks.glob("[!.]*")}
        for name, place in self.places().items():
            if name not in marked and os.access(place, os.W_OK):
                self._mark(place, name)

    def _mark(self, repository: Path, name: str) -> None:
        """A repository that cannot be written to is known by its place alone."""
        mark = _mark_in(repository)
        with suppress(OSError):
            if not mark or self.marked(mark) or not _is_original(repository, mark):
                mark = f"{os.urandom(16).hex()}-{repository.stat().st_ino}"
                (repository / _MARK_FILE).write_text(mark + "\n")
            write_private(self._marks / mark, name)

    def _point(self, name: str, repository: Path) -> None:
        draft = self.folder / f".{name}.draft"
        draft.unlink(missing_ok=True)
        draft.symlink_to(repository)
        draft.replace(self.folder / name)

    def moved_to(self, repository: Path) -> str | None:
        """The name that its mark leads to, unless it is a copy of one that is still there."""
        mark = _mark_in(repository)
        if not mark or not (name := self.marked(mark)):
            return None
        place = self.place_of(name)
        if place == repository:
            return name
        # A move to another disk changes the inode, but leaves nothing of the kind behind.
        has_left = place is None or self.marked(_mark_in(place)) != name
        if not (has_left or _is_original(repository, mark)):
            return None
        for other in self._marks_of(name):
            if other.name != mark:  # a clone that stood in for it is another project after all
                other.unlink()
        self._point(name, repository)
        return name

    def claim(self, repository: Path, stem: str) -> str:
        places = self.places()
        for name, place in places.items():
            # A fresh clone in the place of a repository takes over from it.
            if place == repository:
                self._mark(repository, name)
                return name
        for number in count(1):
            name = stem if number == 1 else f"{stem}-{number}"
            if name not in places or self._was_moved_unmarked(name, repository):
                break
        self._point(name, repository)
        self._mark(repository, name)
        return name

    def _was_moved_unmarked(self, name: str, repository: Path) -> bool:
        """An unmarked repository has moved if the name's place is gone, and it is the older."""
        link = self.folder / name
        if link.exists() or self._marks_of(name):
            return False
        made_at = min(each.lstat().st_mtime for each in repository.iterdir())
        return made_at <= link.lstat().st_mtime
