"""Finding out whether a server would behave the same behind the gateway. It needs no broker.

No tool is called, so a need that arises only in a call is found later, by `drift.after_call`.
"""

import asyncio
from pathlib import Path
from typing import Any, NamedTuple

from intentd.gateway import descriptors
from intentd.gateway.catalogs import survey
from intentd.gateway.drift import sentence
from intentd.gateway.inspection import Inspector
from intentd.gateway.launches import Saved
from intentd.gateway.upstream import Launch, Upstream, UpstreamError
from intentd.settings import GatewaySettings

Json = dict[str, Any]

# Some servers ask for roots a moment after they have begun to answer.
_LISTEN_SECONDS = 0.5


class Trial(NamedTuple):
    """`loss` is what the server would lose. `failure` is why it could not be tried."""

    loss: str | None = None
    failure: str | None = None
    catalog: Json | None = None


async def run(launch: Launch, folder: Path, capabilities: Json, settings: GatewaySettings) -> Trial:
    """Meet the server as a client with `capabilities`, and then as the gateway, which has none."""
    try:
        with_client, loss = await _meet(launch, folder, capabilities, settings)
        if loss:
            return Trial(loss)
        with_gateway, loss = await _meet(launch, folder, {}, settings)
    except UpstreamError as error:
        if error.need:
            return Trial(_asks_for(error.need))
        return Trial(failure=await _with_its_words(error, Saved(0, launch, str(folder)), settings))
    if not loss and with_client["tools"].keys() != with_gateway["tools"].keys():
        wanted = " or ".join(capabilities)
        return Trial(f"it offers other tools to a client with {wanted}, which the gateway lacks")
    return Trial(loss, catalog=with_gateway)


def suspected(catalog: Json) -> list[str]:
    """The tools whose descriptors have warnings, and "" if the instructions have any."""
    return list(survey(catalog).warnings)


async def _with_its_words(error: UpstreamError, saved: Saved, settings: GatewaySettings) -> str:
    inspector, words = Inspector(settings.check_seconds), saved.without_credentials(error.said)
    try:
        said = await inspector.without_secrets(words) if words else None
    finally:
        inspector.close()
    return sentence(error) + (f". It said: {said}" if said else "")


async def _meet(
    launch: Launch, folder: Path, capabilities: Json, settings: GatewaySettings
) -> tuple[Json, str | None]:
    """Its catalog, and what it would lose."""
    upstream = await Upstream.open(
        launch,
        folder,
        max_bytes=settings.max_bytes,
        answer_seconds=launch.start_seconds or settings.start_seconds,
        on_list_changed=lambda: None,
        capabilities=capabilities,
    )
    try:
        if extras := await upstream.extras():
            return {}, f"it serves {' and '.join(extras)}, and the gate passes on only tools"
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
        return {}, _asks_for(upstream.need)
    found = descriptors.catalog_of("", tools, instructions)
    return found, None if tools else "it has no tools, and the gate passes on nothing else"


def _asks_for(need: str) -> str:
    return f"it asks for {need}, which the gateway cannot give"
