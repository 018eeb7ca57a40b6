"""What a provider offers now, beside what was pinned; and the pins that its form asks for."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

from intentd.console.visit import Visit
from intentd.protocol import gateway_views as views
from intentd.protocol.decoding import validate
from intentd.protocol.gateway import PIN_NAMES, Pinning, ToolLabel
from intentd.protocol.problems import Refusal, invalid
from intentd.subjects.gateway import descriptors, provider_reading, providers
from intentd.subjects.gateway.descriptors import WHOLE, Catalog

# These are judged like results, and reach nothing.
_HARMLESS_FEATURES = ("logging", "elicitation")


class Offer(NamedTuple):
    """`effect` is the one that the form starts with, or None for "not allowed"."""

    name: str
    sort: Literal["tool", "feature", "kind"]
    descriptor: dict[str, Any]
    warnings: list[str]
    news: str | None
    effect: str | None
    sensitivity: str | None
    labels: tuple[str, ...]


class Review(NamedTuple):
    provider: views.Provider
    offers: list[Offer]
    diff: str = ""
    instructions: str | None = None
    warnings: list[str] = []  # noqa: RUF012


async def review(visit: Visit) -> Review:
    gateway, name = visit.gateway, visit.fields["provider_id"]
    record = await providers.named(gateway, visit.reader, name)
    shown = await provider_reading.get(gateway, visit.reader, name)
    found, pinned = await gateway.catalog(record.found), await gateway.catalog(record.catalog)
    if shown.found_hash != record.found_hash:  # it was read again between the two looks
        return await review(visit)
    if found is None:
        return Review(shown, [])
    names = list(record.pins)
    return Review(
        shown,
        list(_offers(shown, found, pinned)),
        descriptors.diff(pinned.only(names), found.only(names)) if pinned else "",
        found.instructions,
        found.warnings.get(WHOLE, []),
    )


def _offers(provider: views.Provider, found: Catalog, pinned: Catalog | None) -> Iterator[Offer]:
    """A first pin starts from the proposals. A later one starts from the last, and adds nothing."""
    is_first = provider.descriptor_hash is None
    for is_tool, listed in ((True, provider.tools), (False, provider.features)):
        offered = found.tools if is_tool else found.features
        before = (pinned.tools if is_tool else pinned.features) if pinned else {}
        sort: Literal["tool", "feature", "kind"] = "tool" if is_tool else "feature"
        sort = "kind" if provider.kind == "host" else sort
        for each in sorted((it for it in listed if it.name in offered), key=lambda it: it.name):
            descriptor = offered[each.name]
            warnings = found.warnings.get(each.name if is_tool else PIN_NAMES[each.name], [])
            is_proposed = is_first and not warnings and (is_tool or each.name in _HARMLESS_FEATURES)
            effect = (each.effect or each.proposed_effect) if sort == "tool" else "allowed"
            news = None if is_first or before.get(each.name) == descriptor else "changed"
            yield Offer(
                each.name,
                sort,
                descriptor,
                warnings,
                news if each.pinned or is_first else "not pinned",
                effect if each.pinned or is_proposed else None,
                each.sensitivity,
                each.labels if each.pinned else each.proposed_labels,
            )


async def wanted(visit: Visit) -> Pinning:
    """The form names each offer by its place, which `found_hash` fixes."""
    found, fields = await review(visit), visit.fields
    if fields.get("found_hash") != found.provider.found_hash:
        detail = (
            f"The descriptors of {found.provider.provider_id} have changed since you read them."
        )
        raise Refusal("descriptor_changed", detail, "Read them again, then pin.")
    chosen: dict[str, dict[str, Any]] = {"tool": {}, "feature": {}, "kind": {}}
    for place, offer in enumerate(found.offers):
        if effect := fields.get(f"allow.{place}"):
            labels = [each for each in get_args(ToolLabel) if f"{each}.{place}" in fields]
            pin = {"sensitivity": fields.get(f"class.{place}"), "labels": labels}
            chosen[offer.sort][offer.name] = pin | (
                {"effect": effect} if offer.sort == "tool" else {}
            )
    if not any(chosen.values()):
        raise invalid("Nothing is allowed.", "Allow at least one, or remove the provider.")
    pinning = {
        "tools": chosen["tool"],
        "features": chosen["feature"],
        "kinds": list(chosen["kind"]) or None,
        "found_hash": fields.get("found_hash"),
        "accept_warnings": "accept_warnings" in fields,
    }
    return validate(pinning, Pinning)
