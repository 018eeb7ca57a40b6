"""The forms about providers, and what the firewall holds."""

from intentd.console.visit import Done, Visit
from intentd.protocol.gateway import ProviderChange
from intentd.subjects.gateway import evidence, providers


async def switch_provider(visit: Visit) -> Done:
    name, enabled = visit.fields["provider_id"], "enable" in visit.fields
    await providers.change(visit.gateway, visit.reader, name, ProviderChange(enabled=enabled))
    return Done(f"{name} is {'enabled' if enabled else 'disabled'}.")


async def revoke_grants(visit: Visit) -> Done:
    name = visit.fields["provider_id"]
    await providers.revoke_grants(visit.gateway, visit.reader, name, None)
    return Done(f"The grants for {name} are revoked.")


async def release_evidence(visit: Visit) -> Done:
    released = await evidence.release(visit.broker, visit.reader, visit.fields["evidence_id"])
    return Done(f"{released.evidence_id} is released.")


async def purge_evidence(visit: Visit) -> Done:
    purged = await evidence.purge(visit.broker, visit.reader, visit.fields["evidence_id"])
    return Done(f"{purged.evidence_id} is erased.")
