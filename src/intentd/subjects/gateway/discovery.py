"""Finding out all that a provider offers: from an MCP server, or from a host's declaration."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from intentd.kernel.transaction import Transaction
from intentd.mcp_wire.client import UpstreamError
from intentd.protocol.decoding import validate
from intentd.protocol.gateway import HostDescriptor
from intentd.protocol.gateway_facts import ProviderDiscovered
from intentd.protocol.problems import Refusal, invalid
from intentd.scanning.schemas import Schema
from intentd.store import log
from intentd.store.log import Origin
from intentd.subjects.gateway import descriptors
from intentd.subjects.gateway.catalogs import Catalog, survey
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import Provider
from intentd.subjects.gateway.rules import provider_table

T = TypeVar("T")
Json = dict[str, Any]


class Found(NamedTuple):
    """`raw` is what is hashed, and `catalog` what is kept of it."""

    raw: Json
    hash: str
    catalog: Catalog


def _surveyed(raw: Json) -> Found:
    return Found(raw, descriptors.descriptor_hash(raw), survey(raw))


async def ask_server(gateway: Gateway, provider: Provider) -> Found:
    saved = gateway.launches.require(provider)
    upstream = await gateway.connections.open(saved, Path(saved.folder))
    try:
        tools, instructions = await upstream.describe()
    finally:
        await upstream.close()
    try:
        return await gateway.inspector.run(
            lambda: _surveyed(descriptors.catalog_of(saved.logged_endpoint, tools, instructions))
        )
    except UpstreamError:
        raise
    except Exception:
        detail = "The provider's descriptors could not be checked."
        raise UpstreamError("discovery_failed", detail, False) from None


async def read_declaration(gateway: Gateway, descriptor: Json) -> Found:
    declared = validate(descriptor, HostDescriptor, at=".descriptor")

    def check() -> Found:
        for kind, schema in declared.kinds.items():
            try:
                Schema(schema)
            except ValueError as error:
                raise invalid(f"In the descriptor of {kind}, {error}.") from None
        return _surveyed(descriptor)

    return await checked(gateway, check)


async def checked(gateway: Gateway, check: Callable[[], T]) -> T:
    """A check on descriptors that raises or runs out of time is a refusal."""
    try:
        return await gateway.inspector.run(check)
    except Refusal:
        raise
    except Exception:
        raise invalid("The descriptor could not be checked.", "Make it simpler.") from None


def record(transaction: Transaction, provider_id: str, found: Found) -> Provider:
    """The same descriptors are kept once."""
    state = transaction.state
    provider = state.require(Provider, provider_id)
    transaction.flush()
    is_known = provider.found_hash == found.hash and provider.state != "DISCOVERING"
    if not (is_known and provider.found and log.require(state.db, provider.found).content):
        facts = ProviderDiscovered(provider_id=provider_id, found_hash=found.hash)
        content = found.catalog.to_content(tools=len(found.catalog.tools))
        transaction.append([provider_table.about(provider, facts)], Origin(content=content))
    return state.require(Provider, provider_id)
