"""The OpenAPI document, made from the routes and the wire types."""

import inspect
import re
from collections.abc import Sequence
from types import UnionType
from typing import Any, get_args

import msgspec
from starlette.responses import Response

import intentd
from intentd.protocol.gateway import HostDescriptor, HostRequest, NewProvider, NewSession
from intentd.protocol.hooks import HOOK_KINDS, PreviewRequest, Schedule
from intentd.protocol.intents import BODIES, Envelope, RescheduleHook, ScheduleHook
from intentd.protocol.payloads import PAYLOADS
from intentd.protocol.problems import CODES
from intentd.web.routes import Route

Schema = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_PROBLEM = {
    "type": "object",
    "description": "An RFC 9457 problem. `hint` says what to do next.",
    "required": ["type", "title", "status", "code", "detail", "hint"],
    "properties": {
        "type": {"type": "string"},
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "code": {"type": "string", "examples": list(CODES)},
        "detail": {"type": "string"},
        "hint": {"type": "string"},
    },
}


def document(routes: Sequence[Route]) -> Schema:
    shapes: list[Any] = [
        *BODIES.values(),
        Schedule,
        *HOOK_KINDS.values(),
        *PAYLOADS.values(),
        HostDescriptor,
    ]
    for route in routes:
        shapes += [*_replies(route), *_inputs(route).values()]
    references, components = msgspec.json.schema_components(
        shapes, ref_template=_SCHEMAS + "{name}"
    )
    schema_of = dict(zip(shapes, references, strict=True))
    components["Problem"] = _PROBLEM
    _describe_hooks(components, schema_of)
    components[HostRequest.__name__]["properties"] |= {
        "kind": {"enum": list(PAYLOADS)},
        "payload": {"anyOf": [schema_of[payload] for payload in PAYLOADS.values()]},
    }
    for shape in (NewProvider, NewSession):
        components[shape.__name__]["properties"]["descriptor"] = schema_of[HostDescriptor]
    components["Envelope"] = _intent_union(components, schema_of)
    paths: dict[str, Schema] = {}
    for route in routes:
        operation = _operation(route, schema_of, components)
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    paths["/ws"] = {"get": _NOTICES}
    return {
        "openapi": "3.1.0",
        "info": {"title": "intentd", "version": intentd.__version__, "summary": intentd.__doc__},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _replies(route: Route) -> tuple[Any, ...]:
    if isinstance(route.reply, UnionType):
        return get_args(route.reply)
    return () if route.reply is Response else (route.reply,)


def _inputs(route: Route) -> dict[str, Any]:
    named = ("query", "body", *re.findall(r"{(\w+)}", route.path))
    return {name: shape for name, shape in route.parameters.items() if name in named}


def _describe_hooks(components: Schema, schema_of: dict[Any, Schema]) -> None:
    """These fields pass validation loose, for admission to check."""
    for shape in (ScheduleHook, RescheduleHook, PreviewRequest):
        components[shape.__name__]["properties"]["schedule"] = schema_of[Schedule]
    components[ScheduleHook.__name__]["properties"] |= {
        "kind": {"enum": list(HOOK_KINDS)},
        "params": {"anyOf": [schema_of[params] for params in HOOK_KINDS.values()]},
    }


def _intent_union(components: Schema, schema_of: dict[Any, Schema]) -> Schema:
    """One variant of the envelope for each kind, with that kind's body."""
    envelope, mapping = components[Envelope.__name__], {}
    for kind, body in BODIES.items():
        name = f"{body.__name__}Intent"
        needs_body = bool(components[body.__name__].get("required"))
        components[name] = envelope | {
            "title": kind,
            "description": inspect.getdoc(body),
            "required": ["kind", "body"] if needs_body else ["kind"],
            "properties": envelope["properties"]
            | {"kind": {"const": kind}, "body": schema_of[body]},
        }
        mapping[kind] = _SCHEMAS + name
    return {
        "description": envelope["description"],
        "oneOf": [{"$ref": reference} for reference in mapping.values()],
        "discriminator": {"propertyName": "kind", "mapping": mapping},
    }


def _content(schema: Schema, media_type: str = "application/json") -> Schema:
    return {"content": {media_type: {"schema": schema}}}


_SEEN_HASH: Schema = {
    "name": "Intentd-Seen-Hash",
    "in": "header",
    "description": "The `hash` with which you read the event that `after` or `event_id` names. "
    "If a restore has given that id to another event, nothing new is skipped or acked.",
    "schema": {"type": "string", "pattern": "^[0-9a-f]{64}$"},
}
_REFUSAL = {
    "description": "A refusal.",
    **_content({"$ref": _SCHEMAS + "Problem"}, "application/problem+json"),
}
_NOTICES = {
    "operationId": "open_notices",
    "summary": "A WebSocket of notices that your inbox has news.",
    "responses": {"101": {"description": "Switching protocols."}, "default": _REFUSAL},
}


def _operation(route: Route, schema_of: dict[Any, Schema], components: Schema) -> Schema:
    summary, _, details = route.description.partition("\n\n")
    if route.path == "/metrics":
        content = _content({"type": "string"}, "text/plain")
    elif route.reply is Response:
        content = _content({"type": "string", "format": "binary"}, "application/octet-stream")
    else:
        first, *others = (schema_of[each] for each in _replies(route))
        content = _content({"anyOf": [first, *others]} if others else first)
    done = {"description": "Done.", **content}
    operation: Schema = {
        "operationId": route.handler.__name__,
        "summary": summary,
        "parameters": [],
        "responses": {str(route.status): done, "default": _REFUSAL},
    }
    if route.status != 200 and any(hasattr(each, "duplicate") for each in _replies(route)):
        operation["responses"]["200"] = done | {"description": "A repeat."}
    if details:
        operation["description"] = details
    if route.access == "public":
        operation["security"] = []
    for name, shape in _inputs(route).items():
        if name == "body":
            operation["requestBody"] = {"required": route.needs_body, **_content(schema_of[shape])}
        elif name == "query":
            operation["parameters"] += (
                {"name": field, "in": "query", "schema": _never_null(schema)}
                | ({"required": True} if field in components[shape.__name__]["required"] else {})
                for field, schema in components[shape.__name__]["properties"].items()
            )
        else:
            operation["parameters"].append(
                {"name": name, "in": "path", "required": True, "schema": schema_of[shape]}
            )
    if "seen_hash" in route.parameters:
        operation["parameters"].append(_SEEN_HASH)
    return operation


def _never_null(schema: Schema) -> Schema:
    """A query string has no null: a filter is given or left out."""
    options = [each for each in schema.get("anyOf", [schema]) if each != {"type": "null"}]
    return options[0] if len(options) == 1 else {"anyOf": options}
