"""Telling one installation of intentd from another, and from what it was when a broker started."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import intentd
from intentd.home import Home, write_private

PACKAGE = str(Path(__file__).parent)

_MOST_BUILDS_KEPT = 100


class Build(NamedTuple):
    """The package's folder, the Python that runs it, and two marks of the folder's state.

    `installed` changes with each install, and `stamp` with any file.
    """

    package: str
    python: str
    installed: str
    stamp: str

    @property
    def is_gone(self) -> bool:
        return not (Path(self.package, "__init__.py").exists() and Path(self.python).exists())

    def has_changed(self, *, closely: bool) -> bool:
        if _installed(self.package) != self.installed:
            return True
        return closely and _stamp_of(self.package) != self.stamp


def this_build() -> Build:
    return Build(PACKAGE, sys.executable, _installed(PACKAGE), _stamp_of(PACKAGE))


def release(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]


def _files(folder: str) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name[0] == "." or entry.name == "__pycache__":
                continue
            if entry.is_dir():
                yield from _files(entry.path)
            else:
                yield entry


def _installed(package: str) -> str:
    try:
        found = Path(package, "__init__.py").stat()
    except FileNotFoundError:
        return "gone"
    return f"{found.st_ino}-{found.st_mtime_ns}"


def _stamp_of(package: str) -> str:
    size = changed = 0
    try:
        for entry in _files(package):
            found = entry.stat()
            size, changed = size + found.st_size, changed + found.st_mtime_ns
    except FileNotFoundError:
        return "gone"
    return f"{size}-{changed}"


def _digest_of(package: str) -> str:
    from hashlib import sha256

    digest = sha256()
    for path in sorted(entry.path for entry in _files(package)):
        digest.update(os.fsencode(path.removeprefix(package)) + Path(path).read_bytes())
    return digest.hexdigest()


def rank_in(home: Home, build: Build) -> int:
    """Builds of one version rank in the order in which the home met them, and copies rank alike.

    The later one's broker stays, so two installations never take turns.
    """
    path = home.path / "builds.json"
    try:
        digests: dict[str, str] = dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        digests = {}
    key = f"{build.package} {build.stamp}"
    if key not in digests:
        digests[key] = _digest_of(build.package)
        write_private(path, json.dumps(dict(list(digests.items())[-_MOST_BUILDS_KEPT:])))
    return list(digests.values()).index(digests[key])


def broker_build(home: Home) -> Build | None:
    """What the home's broker said that it runs from. Version 0.1.0 does not say."""
    try:
        return Build(*json.loads(home.server_file.read_bytes())["build"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def why_outdated(home: Home, running_version: str, *, closely: bool = True) -> str | None:
    """Why this installation should take the place of the home's broker, if it should.

    Looking `closely` takes a few milliseconds, and also finds a source file that was edited.
    """
    own_version = intentd.__version__
    if release(running_version) > release(own_version):
        return None
    if running_version != own_version:
        return f"version {running_version} is running, and this is {own_version}"
    if (running := broker_build(home)) is None:
        return f"another build of version {running_version} is running"
    if running.is_gone:
        return f"the files that it runs from, in {running.package}, are gone"
    if running.has_changed(closely=closely):
        return f"the files that it runs from, in {running.package}, have changed"
    if running.package != PACKAGE and rank_in(home, running) < rank_in(home, this_build()):
        return f"another build of version {running_version} is running, from {running.package}"
    return None
