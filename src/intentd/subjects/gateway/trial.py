"""Finding out whether a server would behave the same behind the gateway. It needs no broker.

No tool is called, so a need that arises only in a call is found later, by `drift.after_call`.
"""

import asyncio
import time
from pathlib import Path
from typing import Any, NamedTuple

from intentd.mcp_wire.client import Launch, Upstream, UpstreamError
from intentd.settings import GatewaySettings
from intentd.subjects.gateway import descriptors
from intentd.subjects.gateway.connections import SavedLaunch
from intentd.subjects.gateway.descriptors import survey
from intentd.subjects.gateway.drift import sentence
from intentd.subjects.gateway.inspection import Inspector

Json = dict[str, Any]

# Some servers ask for roots a moment after they have begun to answer.
_LISTEN_SECONDS = 0.5


class Trial(NamedTuple):
    """`loss` is what the server would lose, and `failure` why its tools could not be read."""

    loss: str | None = None
    failure: str | None = None
    catalog: Json | None = None


class _Loss(Exception):
    pass


async def run(launch: Launch, folder: Path, capabilities: Json, settings: GatewaySettings) -> Trial:
    """Meet the server as a client with `capabilities`, and then as the gateway, which has none."""
    try:
        with_client, _ = await _meet(launch, folder, capabilities, settings)
        with_gateway, seconds = await _meet(launch, folder, {}, settings)
    except _Loss as loss:
        return Trial(str(loss))
    except UpstreamError as error:
        failure = await _with_its_words(error, SavedLaunch(0, launch, str(folder)), settings)
        return Trial(error.need and _asks_for(error.need), failure)
    if with_client["tools"].keys() != with_gateway["tools"].keys():
        wanted = " or ".join(capabilities)
        return Trial(f"it offers other tools to a client with {wanted}, which the gateway lacks")
    if not with_gateway["tools"]:
        return Trial("it has no tools, and the gate passes on nothing else")
    if launch.quiet_seconds and seconds > launch.quiet_seconds:
        return Trial(
            "it takes longer to start than its timeout for a call, "
            "and behind the gate it starts during the first call"
        )
    return Trial(catalog=with_gateway)


def suspected(catalog: Json) -> list[str]:
    """The tools whose descriptors have warnings, and "" if the instructions have any."""
    return list(survey(catalog).warnings)


async def _with_its_words(
    error: UpstreamError, saved: SavedLaunch, settings: GatewaySettings
) -> str:
    inspector, words = Inspector(settings.check_seconds), saved.without_credentials(error.said)
    try:
        said = await inspector.without_secrets(words) if words else None
    finally:
        inspector.close()
    return sentence(error) + (f". It said: {said}" if said else "")


async def _meet(
    launch: Launch, folder: Path, capabilities: Json, settings: GatewaySettings
) -> tuple[Json, float]:
    """Its catalog, and the seconds that it took to start."""
    began_at = time.monotonic()
    upstream = await Upstream.open(
        launch,
        folder,
        max_bytes=settings.max_bytes,
        answer_seconds=launch.start_seconds or settings.start_seconds,
        on_list_changed=lambda: None,
        capabilities=capabilities,
    )
    seconds = time.monotonic() - began_at
    try:
        if extras := await upstream.extras():
            raise _Loss(f"it serves {' and '.join(extras)}, and the gate passes on only tools")
        if "roots" in capabilities:
            await asyncio.sleep(_LISTEN_SECONDS)
        tools, instructions = await upstream.describe()
    except UpstreamError:
        # A server that was refused its roots may well exit.
        if not upstream.need:
            raise
    finally:
        await upstream.close()
    if upstream.need:
        raise _Loss(_asks_for(upstream.need))
    return descriptors.catalog_of("", tools, instructions), seconds


def _asks_for(need: str) -> str:
    return f"it asks for {need}, which the gateway cannot give"
