"""The record of what was moved behind the gate. It holds credentials, so it is private."""

from pathlib import Path
from typing import Any

import msgspec

from intentd.home import Home, write_private
from intentd.install.files import LeftAlone
from intentd.install.provider_import.server_file import Splice
from intentd.install.site import Site


class Move(msgspec.Struct, kw_only=True):
    client: str
    project: str | None
    path: str
    keys: tuple[str, ...]
    original: dict[str, Any]
    # None until the file has been changed.
    splice: Splice | None = None
    provider: str
    # The event that added the provider, since its name can be used again.
    registered: int
    launch_digest: str
    # False for an import by 0.1.0, whose provider has only the variables that the entry names.
    keeps_environment: bool = False

    @property
    def server(self) -> str:
        return self.keys[-1]

    def is_of(self, path: Path, keys: tuple[str, ...]) -> bool:
        return (self.path, self.keys) == (str(path), keys)

    def is_at(self, site: Site) -> bool:
        return (self.client, self.project) == (site.name, site.project and str(site.project))


def _path(home: Home) -> Path:
    return home.path / "imported.json"


def load(home: Home) -> list[Move]:
    try:
        return msgspec.json.decode(_path(home).read_bytes(), type=list[Move])
    except (FileNotFoundError, NotADirectoryError):
        return []
    except msgspec.DecodeError as error:
        cause = f"it is damaged ({error}), and may hold the only copy of your original entries"
        raise LeftAlone(_path(home), cause, "Correct it or move it away, and try again.") from None


def find(home: Home, path: Path, keys: tuple[str, ...]) -> Move | None:
    return next((each for each in load(home) if each.is_of(path, keys)), None)


def is_in_use(home: Home, move: Move) -> bool:
    """Whether any recorded entry leads to its provider."""
    return any(each.registered == move.registered for each in load(home))


def put(home: Home, move: Move) -> None:
    _save(home, [*_others(home, move), move])


def drop(home: Home, move: Move) -> None:
    _save(home, _others(home, move))


def _others(home: Home, move: Move) -> list[Move]:
    return [each for each in load(home) if not each.is_of(Path(move.path), move.keys)]


def _save(home: Home, moves: list[Move]) -> None:
    if moves:
        write_private(_path(home), msgspec.json.format(msgspec.json.encode(moves)).decode() + "\n")
    else:
        _path(home).unlink(missing_ok=True)
