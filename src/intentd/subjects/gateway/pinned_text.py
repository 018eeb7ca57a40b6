"""What a gate serves to a model in place of the provider's own list."""

from intentd.kernel.state import StoredState
from intentd.protocol import gateway_views as views
from intentd.protocol.gateway import PinWait
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.rules import provider_table

# The topic of the commits that can change what a provider has pinned.
PINS = "pins"


async def get(gateway: Gateway, provider_id: str, query: PinWait) -> views.Pinned:
    def look(state: StoredState) -> views.Pinned:
        provider = provider_table.named(state, provider_id)
        if provider.kind != "mcp":
            raise provider_table.unknown(provider_id, [])
        is_gone = provider.state == "REMOVED"
        catalog = None if is_gone else gateway.catalogs.of(state, provider.catalog)
        offered = catalog.tools if catalog else {}
        unserved = provider.reason if provider.unserved_tool else None
        return views.Pinned(
            provider_id=provider_id,
            state=provider.state,
            descriptor_hash=provider.descriptor_hash if catalog else None,
            instructions=catalog.instructions if catalog else None,
            tools=[descriptor for name, descriptor in offered.items() if name in provider.pins],
            unserved="its tier is BLOCKED" if provider.tier == "BLOCKED" else unserved,
            borrowed_variables=gateway.launches.borrowed(provider),
            quiet_seconds=gateway.launches.quiet_seconds(provider),
        )

    return await gateway.broker.waiters.until(
        PINS,
        query.wait,
        lambda: gateway.broker.readers.lookup(look),
        lambda pinned: pinned.descriptor_hash != query.unless_hash,
    )
