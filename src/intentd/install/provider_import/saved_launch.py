"""A provider's launch as the broker has saved it, in `providers/NAME.json`."""

from codecs import BOM_UTF8

import msgspec

from intentd.home import Home, write_private
from intentd.install import files
from intentd.install.files import LeftAlone
from intentd.install.provider_import.dialects import Dialect, Server
from intentd.install.provider_import.launch import LIMITS, Launch
from intentd.settings import GatewaySettings, SettingsError, load_settings


class Saved(msgspec.Struct):
    registered: int
    launch: Launch


def _bytes(home: Home, provider: str) -> bytes:
    return (files.read(home.launch_file(provider)) or b"").removeprefix(BOM_UTF8)


def read(home: Home, provider: str) -> Saved | None:
    """None if the provider was added on another machine."""
    try:
        return msgspec.json.decode(data, type=Saved) if (data := _bytes(home, provider)) else None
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
    content = msgspec.json.decode(_bytes(home, provider))
    content["launch"] |= limits
    text = msgspec.json.format(msgspec.json.encode(content)).decode()
    write_private(home.launch_file(provider), text + "\n")
