"""What a server offers and is offered besides tools, and whether a request for it is sound."""

from collections.abc import Collection, Iterable
from typing import Any

import msgspec

from intentd.mcp_wire.client import Upstream, UpstreamError
from intentd.mcp_wire.messages import STATELESS
from intentd.subjects.gateway import descriptors
from intentd.subjects.gateway.descriptors import Catalog

Json = dict[str, Any]

# Some servers list a tool only to a client that has these. Sampling is never offered unasked.
OFFERED_AT_FIRST = ("roots", "elicitation")
_MOST_RESOURCES_KEPT = 200

_CAPABILITIES: Json = {
    "roots": {"listChanged": True},
    "elicitation": {"form": {}, "url": {}},
    "sampling": {},
}


def capabilities(features: Iterable[str]) -> Json:
    """What the broker tells a server that it may ask."""
    return {feature: _CAPABILITIES[feature] for feature in features if feature in _CAPABILITIES}


async def listed(upstream: Upstream, features: Collection[str]) -> Json:
    """The parts of a catalog that these features pin."""
    parts: Json = {}
    if "prompts" in features:
        parts["prompts"] = descriptors.keyed(await upstream.listed("prompts"), "name")
    if "resources" in features:
        templates = await upstream.listed("resourceTemplates")
        parts["templates"] = descriptors.keyed(templates, "uriTemplate")
    return {name: part for name, part in parts.items() if part}


async def everything(upstream: Upstream) -> Json:
    """All of a catalog but its tools and instructions. A list that fails costs only its feature."""
    declared = upstream.serves
    parts: Json = {}
    kinds = ("resources", "prompts", "logging", "completions")
    serves: Json = {kind: {} for kind in kinds if kind in declared}
    for feature in descriptors.PARTS.keys() & serves.keys():
        try:
            parts |= await listed(upstream, [feature])
            if feature == "resources" and (some := await upstream.listed(feature, most_pages=1)):
                parts[feature] = descriptors.keyed(some[:_MOST_RESOURCES_KEPT], "uri")
        except UpstreamError:
            del serves[feature]
    match declared:
        case {"resources": {"subscribe": True}} if "resources" in serves:
            serves["resources"] = {"subscribe": True}
    if upstream.has_asked_for_roots:
        serves["asks_for_roots"] = {}
    if upstream.revision == STATELESS:
        serves["stateless"] = {}
    return parts | ({"serves": serves} if serves else {})


def declared_by_gate(catalog: Catalog, features: Collection[str]) -> Json:
    serves = catalog.serves
    declared = {each: serves[each] for each in features if each in serves}
    for each in descriptors.PARTS.keys() & declared.keys():
        declared[each] = declared[each] | {"listChanged": True}
        declared |= {"completions": {}} if "completions" in serves else {}
    return declared


def has_only_pinned(catalog: Catalog, result: Json) -> bool:
    """Whether a list of resources says nothing that the owner was not shown at the pin."""
    known, found = catalog.part("resources"), result.get("resources")
    if not (result.keys() == {"resources"} and isinstance(found, list)):
        return False
    return all(isinstance(each, dict) and known.get(str(each.get("uri"))) == each for each in found)


class _List(msgspec.Struct, forbid_unknown_fields=True):
    cursor: str | None = None


class _Resource(msgspec.Struct, forbid_unknown_fields=True):
    uri: str


class _Prompt(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, str] | None = None


class _Completion(msgspec.Struct, forbid_unknown_fields=True):
    ref: dict[str, str]
    argument: dict[str, str]
    context: dict[str, dict[str, str]] | None = None


_PARAMS = {"resources/list": _List, "prompts/get": _Prompt, "completion/complete": _Completion}


def fault(method: str, params: Json, catalog: Catalog) -> str | None:
    """Why the request cannot be sent. It quotes nothing, since reasons are never erased."""
    shape = _PARAMS.get(method, _Resource)
    try:
        msgspec.convert(params, shape)
    except msgspec.ValidationError:
        return f"the params of {method} are {' and '.join(shape.__struct_fields__)}, in MCP's form"
    named = params.get("ref", params)
    is_of_a_prompt = method == "prompts/get" or named.get("type") == "ref/prompt"
    if is_of_a_prompt and named.get("name") not in catalog.part("prompts"):
        return "there is no such pinned prompt"
    return None
