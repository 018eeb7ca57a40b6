"""Finding out whether a server would behave the same behind the gateway. It needs no broker.

No tool is called, so a need that arises only in a call is found later, by `drift.after_call`.
"""

import asyncio
import time
from pathlib import Path
from typing import Any, NamedTuple

from intentd.mcp_wire.client import Launch, Upstream, UpstreamError
from intentd.scanning.scan import scan
from intentd.settings import GatewaySettings
from intentd.subjects.gateway import descriptors, features, sameness
from intentd.subjects.gateway.connections import SavedLaunch
from intentd.subjects.gateway.descriptors import Catalog, survey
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
    needs_sign_in: bool = False
    asks_for_roots: bool = False


async def run(launch: Launch, folder: Path, capabilities: Json, settings: GatewaySettings) -> Trial:
    """Meet the server as the gateway would, for a client with `capabilities`."""
    try:
        return await _meet(launch, folder, features.capabilities(capabilities), settings)
    except UpstreamError as error:
        has_own_key = any(name.strip().lower() == "authorization" for name in launch.headers)
        if error.need and not has_own_key:
            return Trial(needs_sign_in=True)
        failure = await _with_its_words(error, SavedLaunch(0, launch, str(folder)), settings)
        return Trial(failure=failure)


def served(catalog: Json) -> list[str]:
    """Many servers declare resources and prompts, and have none."""
    return [name for name, part in descriptors.PARTS.items() if catalog.keys() & {name, part}]


def is_same_release(catalog: Json, known: dict[str, Json], instructions: str | None) -> bool:
    """Whether it has only what another entry's server has. It may lack a tool in this folder."""
    kept = Catalog(scan(catalog, poisoning=False).without_credentials, {})
    tools = sameness.without_execution(kept.descriptors, {"tools": known})["tools"]
    return kept.instructions == instructions and all(
        name in known and sameness.is_same(tool, known[name]) for name, tool in tools.items()
    )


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
) -> Trial:
    began_at = time.monotonic()
    upstream = await Upstream.open(
        launch,
        folder,
        max_bytes=settings.max_bytes,
        answer_seconds=launch.start_seconds or settings.start_seconds,
        on_list_changed=lambda: None,
        capabilities=capabilities,
        roots=[{"uri": folder.absolute().as_uri()}],
    )
    seconds = time.monotonic() - began_at
    is_fixed = bool(launch.command) and (launch.folder or "").startswith("/")
    try:
        if "roots" in capabilities:
            await asyncio.sleep(_LISTEN_SECONDS)
        tools, instructions = await upstream.describe()
        catalog = descriptors.catalog_of("", tools, instructions) | await features.everything(
            upstream
        )
    finally:
        await upstream.close()
    match upstream.serves:
        case {"experimental": {"claude/channel": _}}:
            return Trial("it serves channel messages, which the gate does not pass on")
    if is_fixed and upstream.has_asked_for_roots:
        return Trial("it asks for roots, and a provider that has one folder for all is given none")
    if not (tools or served(catalog)):
        return Trial("it has no tools, resources or prompts")
    if launch.quiet_seconds and seconds > launch.quiet_seconds:
        return Trial(
            "it takes longer to start than its timeout for a call, "
            "and behind the gate it starts during the first call"
        )
    return Trial(catalog=catalog, asks_for_roots=upstream.has_asked_for_roots)
