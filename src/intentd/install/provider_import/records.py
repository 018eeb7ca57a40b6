"""The home's files about imported servers. They hold credentials, so they are private.

`imported.json` lists each move with its original entry. `providers/NAME.json` is the broker's.
"""

from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

import msgspec

from intentd.agents.config import files
from intentd.agents.config.client_config import ClientConfig
from intentd.agents.config.dialect import Dialect, Server
from intentd.agents.config.document import Splice
from intentd.agents.config.files import LeftAlone
from intentd.agents.config.launch import LIMITS, Launch
from intentd.home import Home, write_private
from intentd.settings import GatewaySettings, SettingsError, load_settings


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

    def is_at(self, config: ClientConfig) -> bool:
        return (self.client, self.project) == (
            config.client.name,
            config.project and str(config.project),
        )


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


class Saved(msgspec.Struct):
    registered: int
    launch: Launch


def _saved_bytes(home: Home, provider: str) -> bytes:
    return (files.read(home.launch_file(provider)) or b"").removeprefix(BOM_UTF8)


def read_saved(home: Home, provider: str) -> Saved | None:
    """The provider's saved launch, or None if the provider was added on another machine."""
    try:
        return (
            msgspec.json.decode(data, type=Saved)
            if (data := _saved_bytes(home, provider))
            else None
        )
    except (ValueError, msgspec.DecodeError) as error:
        cause = f"it is damaged ({error})"
        raise LeftAlone(home.launch_file(provider), cause, "Correct it, and try again.") from None


def gateway_settings(home: Home) -> GatewaySettings:
    try:
        return load_settings(home.config).gateway
    except SettingsError as error:
        raise LeftAlone(home.config, str(error).rstrip("."), "Correct it, and try again.") from None


def limits_to_raise(home: Home, saved: Saved, dialect: Dialect, server: Server) -> dict[str, float]:
    """Where the broker would give up before the client does."""
    wanted, usual = Launch(), gateway_settings(home)
    dialect.set_limits(wanted, server.entry, dialect.variables(is_strict=False))
    return {
        name: seconds
        for name in LIMITS
        if (seconds := getattr(wanted, name))
        and seconds > (getattr(saved.launch, name) or getattr(usual, name))
    }


def raise_limits(home: Home, provider: str, limits: dict[str, float]) -> None:
    """The broker reads the file for each call."""
    content = msgspec.json.decode(_saved_bytes(home, provider))
    content["launch"] |= limits
    text = msgspec.json.format(msgspec.json.encode(content)).decode()
    write_private(home.launch_file(provider), text + "\n")
