"""How to reach a provider."""

import msgspec

from intentd.protocol.intents import Seconds


class Launch(msgspec.Struct, frozen=True):
    """A `command` with its `env` and perhaps a fixed `folder`, or a `url` with its `headers`.

    Each time limit replaces the `gateway` setting of the same name. `borrowed` names variables
    whose values are not stored, and come from whoever calls.
    """

    command: list[str] | None = None
    url: str | None = None
    env: dict[str, str] = {}
    borrowed: list[str] = []
    headers: dict[str, str] = {}
    folder: str | None = None
    start_seconds: Seconds | None = None
    quiet_seconds: Seconds | None = None
    call_seconds: Seconds | None = None
