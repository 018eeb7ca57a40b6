"""Filling in templates, and serving the static files that they name."""

import json
from contextvars import ContextVar
from datetime import datetime
from hashlib import sha256
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

from intentd.console import held, moving, text
from intentd.console.drawings.diffs import by_file
from intentd.console.text import markdown
from intentd.console.visit import Visit
from intentd.protocol import views
from intentd.protocol.changes import FLAG_WORDS
from intentd.protocol.intents import new_intent_id
from intentd.protocol.problems import not_found
from intentd.protocol.workers import WAIT_WORDS
from intentd.text import alike, changes, digest, phrases
from intentd.text.events import headline, is_bookkeeping
from intentd.text.workers import spending
from intentd.zones import zone_named

_PACKAGE = "intentd.console"
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_STATIC = {each.name: each.read_bytes() for each in (files(_PACKAGE) / "static").iterdir()}
_VERSION = sha256(repr(sorted(_STATIC.items())).encode()).hexdigest()[:10]
# The sign-in's own path. Imported macros make links too, and see none of a page's values.
_home: ContextVar[str] = ContextVar("home")


def static_file(name: str) -> Response:
    """A file's address holds a hash of all static files, so a browser may cache it for good."""
    if name not in _STATIC:
        raise not_found("file", name[:80])
    headers = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(_STATIC[name], 200, headers, _MEDIA_TYPES[name.rpartition(".")[2]])


def _link(*segments: object, **query: object) -> str:
    path = "/".join([_home.get(), *(quote(str(each), safe="") for each in segments)])
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def _here(visit: Visit, **changes: object) -> str:
    """This page's address, with these changes to its query."""
    return _link(*visit.path.split("/")[1:], **{**visit.asked, "kept": None, **changes})


def _time(context: Context, moment: datetime, words: str) -> Markup:
    in_full = f"{moment.astimezone(context['visit'].zone):%Y-%m-%d %H:%M:%S %Z}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        moment.isoformat(timespec="seconds"), in_full, words
    )


@pass_context
def _local(context: Context, moment: datetime | str) -> Markup:
    """An event's body has its moments as text."""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return _time(context, moment, text.local(moment, context["visit"].now, context["visit"].zone))


@pass_context
def _relative(context: Context, moment: datetime) -> Markup:
    return _time(context, moment, text.relative(moment, context["visit"].now))


def _finalize(value: Any) -> Any:
    """No template can forget to spell out a direction override."""
    return text.prose(value) if type(value) is str else value


_templates = Environment(
    loader=PackageLoader(_PACKAGE),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalize,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "link": _link,
    "static": f"/console/static/{_VERSION}",
    "new_intent_id": new_intent_id,
}
_templates.filters |= {
    "amount": text.amount,
    "as_checks": lambda found: msgspec.convert(found, list[views.Check], from_attributes=True),
    "as_json": lambda value: json.dumps(msgspec.to_builtins(value)),
    "as_reviews": lambda found: msgspec.convert(found, list[views.Review], from_attributes=True),
    "by_file": by_file,
    "by_place": alike.by_place,
    "cost": phrases.cost,
    "change_fate": changes.fate,
    "change_place": changes.place_of,
    "check_outcome": changes.check_outcome,
    "flag_words": FLAG_WORDS.__getitem__,
    "review_heading": changes.review_heading,
    "counted": digest.counted,
    "left_out": digest.left_out,
    "exact": text.exact,
    "excerpt": text.excerpt,
    "headline": headline,
    "held_parts": held.parts,
    "here": _here,
    "is_short": held.is_short,
    "real_input": alike.real_input,
    "descriptions": alike.descriptions_of,
    "verbatim": text.verbatim,
    "in_zone": lambda moment, zone, form: moment.astimezone(zone_named(zone)).strftime(form),
    "local": _local,
    "markdown": markdown,
    "money": text.money,
    "relative": _relative,
    "said": text.said,
    "shared_title": alike.shared_title,
    "span": text.span,
    "spending": spending,
    "weekly": moving.weekly,
    "wait_words": WAIT_WORDS.__getitem__,
}
_templates.tests["bookkeeping"] = is_bookkeeping


def render(template: str, values: dict[str, Any], home: str, status: int = 200) -> Response:
    _home.set(home)
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)
