"""The forms about providers, and what the firewall holds."""

from intentd.console import pinning
from intentd.console.forms.sending import required
from intentd.console.sign_in import ROOT
from intentd.console.visit import Done, Visit
from intentd.protocol.gateway import NewLogin, ProviderChange
from intentd.subjects.gateway import evidence, logins, providers


async def switch_provider(visit: Visit) -> Done:
    name, enabled = visit.fields["provider_id"], "enable" in visit.fields
    await providers.change(visit.gateway, visit.reader, name, ProviderChange(enabled=enabled))
    return Done(f"{name} is {'enabled' if enabled else 'disabled'}.")


async def revoke_grants(visit: Visit) -> Done:
    name = visit.fields["provider_id"]
    await providers.revoke_grants(visit.gateway, visit.reader, name, None)
    return Done(f"The grants for {name} are revoked.")


async def discover(visit: Visit) -> Done:
    name = visit.fields["provider_id"]
    await providers.discover(visit.gateway, visit.reader, name)
    return Done(f"This is what {name} offers now.", f"/providers/{name}/pin")


async def pin(visit: Visit) -> Done:
    name = visit.fields["provider_id"]
    await providers.pin(visit.gateway, visit.reader, name, await pinning.wanted(visit))
    return Done(f"{name} is pinned, and takes calls.", f"/providers/{name}")


async def remove(visit: Visit) -> Done:
    removed = await providers.remove(visit.gateway, visit.reader, visit.fields["provider_id"])
    return Done(f"{removed.provider_id} is removed.", "/providers")


def _way_back(visit: Visit) -> str:
    """Without the sign-in's secret path, which is not for the other site to know."""
    return f"{visit.origin}{ROOT}/providers/{visit.fields['provider_id']}/signed-in"


async def begin_sign_in(visit: Visit) -> Done:
    name, wanted = visit.fields["provider_id"], NewLogin(redirect_uri=_way_back(visit))
    login = await logins.begin(visit.gateway, visit.reader, name, wanted)
    return Done("", elsewhere=login.address)


async def finish_sign_in(visit: Visit) -> Done:
    name, query = visit.fields["provider_id"], required(visit, "query", "The server's answer")
    await logins.finish(visit.gateway, visit.reader, name, f"{_way_back(visit)}?{query}")
    return Done(f"You are signed in to {name}.", f"/providers/{name}")


async def release_evidence(visit: Visit) -> Done:
    released = await evidence.release(visit.broker, visit.reader, visit.fields["evidence_id"])
    return Done(f"{released.evidence_id} is released.")


async def purge_evidence(visit: Visit) -> Done:
    purged = await evidence.purge(visit.broker, visit.reader, visit.fields["evidence_id"])
    return Done(f"{purged.evidence_id} is erased.")
