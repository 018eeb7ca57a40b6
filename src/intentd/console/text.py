"""The templates' filters: participants' text, shown so that it hides nothing; times; amounts.

A Markdown parser drops what it takes for markup, and `2*60*5`, `__init__.py`, a diff's `-` and a
shell's backticks are not markup. So `markdown` works as a highlighter does: the marks stay on the
page. Only a well-formed table loses anything, and that is its frame.
"""

import re
import string
import unicodedata
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from markupsafe import Markup, escape

from intentd.protocol.hooks import HOOK_KINDS
from intentd.protocol.masks import REDACTED
from intentd.protocol.views import Event
from intentd.text.events import facts_of

_PLAIN = frozenset(string.ascii_letters + string.digits + string.punctuation + " \t\n")
# Letters, marks and symbols by their category, which are drawn as nothing all the same.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# Emoji and many scripts need these. In a command they have no business.
_PLAIN_IN_PROSE = _PLAIN | frozenset("\u00a0\u200c\u200d\u202f\u3000\ufe0e\ufe0f")


def _spelt_out(text: str, spared: frozenset[str], frame: str = "{}") -> str:
    hidden = {
        ord(each): frame.format(f"\u27e8U+{ord(each):04X}\u27e9")
        for each in set(text) - spared
        if unicodedata.category(each)[0] in "CZ" or _BLANK.match(each)
    }
    return text.translate(hidden) if hidden else text


def prose(text: str) -> str:
    """Spell out controls and direction overrides. The result still needs HTML escaping."""
    return _spelt_out(text.replace("\r\n", "\n"), _PLAIN_IN_PROSE)


def exact(value: Any) -> Markup:
    """For what is to be approved: every character that cannot be seen is marked."""
    if not (isinstance(value, str) and value.strip()):
        value = msgspec.json.format(msgspec.json.encode(value)).decode()
    return verbatim(value)


def verbatim(text: str) -> Markup:
    return Markup(_spelt_out(str(escape(text)), _PLAIN, '<mark class="unseen">{}</mark>'))


def excerpt(text: Any, most_characters: int = 160) -> str:
    line = " ".join(str(text)[: 4 * most_characters].strip().replace("\n\n", " · ").split())
    return line if len(line) <= most_characters else f"{line[: most_characters - 1]}…"


# Searching for marks is slow beside the rest of a page, so longer text gets no styles.
_LONGEST_STYLED = 8000

_BLOCK = re.compile(
    r"^(?P<code>[ ]*(?P<fence>`{3,}(?=[^`\n]*$)|~{3,}).*(?:\n.*)*?(?:\n[ ]*(?P=fence)+[ ]*$|\Z))\n?"
    r"|^(?P<table>\|.*\|[ ]*\n\|(?:[ ]*:?-+:?[ ]*\|)+[ ]*(?:\n\|.*)*$)\n?",
    re.MULTILINE,
)
_SPAN = re.compile(
    r"(?<!`)(?P<ticks>`+)(?P<code>[^`\n]+)(?P=ticks)(?!`)"
    r"|(?<![\w*])\*\*(?P<strong>[^\s*](?:[^*\n]*[^\s*])?)\*\*(?![\w*])"
    r"|(?P<url>\bhttps?://[!#-&(-;=?-_a-z|~]*[A-Za-z0-9/=#_-])"
)
_HEADING = re.compile(r"#{1,6} ")


def markdown(written: str) -> Markup:
    text = prose(written)
    if len(text) > _LONGEST_STYLED:
        return Markup('<p class="as-written">{}</p>').format(text)
    return Markup().join(_blocks(text))


def _blocks(text: str) -> Iterator[Markup]:
    end = 0
    for block in _BLOCK.finditer(text):
        yield _lines(text[end : block.start()])
        yield _table(block["table"]) if block["table"] else _code(block["code"])
        end = block.end()
    yield _lines(text[end:])


def _code(text: str) -> Markup:
    return Markup("<pre><code>{}</code></pre>").format(text)


def _lines(text: str) -> Markup:
    if not text.strip():
        return Markup()
    lines = (
        Markup("<strong>{}</strong>").format(_spans(line)) if _HEADING.match(line) else _spans(line)
        for line in text.strip("\n").split("\n")
    )
    return Markup('<p class="as-written">{}</p>').format(Markup("\n").join(lines))


def _table(text: str) -> Markup:
    """If a row has more or fewer cells than the others, some bar may be part of a cell."""
    rows = [line.rstrip().split("|") for line in text.split("\n")]
    is_in_doubt = any(cell.endswith("\\") or cell.count("`") % 2 for row in rows for cell in row)
    if is_in_doubt or any(len(row) != len(rows[0]) or row[-1] for row in rows):
        return _code(text)

    def cells(tag: str, row: list[str]) -> Markup:
        cell = Markup('<{0} class="as-written">{1}</{0}>')
        return Markup().join(cell.format(tag, _spans(each.strip())) for each in row[1:-1])

    body = Markup().join(Markup("<tr>{}</tr>").format(cells("td", row)) for row in rows[2:])
    table = Markup("<table><thead><tr>{}</tr></thead><tbody>{}</tbody></table>")
    return table.format(cells("th", rows[0]), body)


def _spans(line: str) -> Markup:
    parts: list[Markup] = []
    end = 0
    for span in _SPAN.finditer(line):
        parts += (escape(line[end : span.start()]), _styled(span))
        end = span.end()
    return Markup().join([*parts, escape(line[end:])])


def _styled(span: re.Match[str]) -> Markup:
    if span["url"]:
        return Markup('<a href="{0}" rel="noopener noreferrer">{0}</a>').format(span["url"])
    mark = Markup('<span class="soft">{}</span>').format(span["ticks"] or "**")
    if span["code"]:
        return Markup("{0}<code>{1}</code>{0}").format(mark, span["code"])
    return Markup("{0}<strong>{1}</strong>{0}").format(mark, _spans(span["strong"]))


_MINUTE, _HOUR, _DAY = 60, 3600, 86400


def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    if seconds < _MINUTE:
        return "under 1 min"
    if seconds < 2 * _HOUR:
        return f"{seconds // _MINUTE:.0f} min"
    return f"{seconds // _HOUR:.0f} h" if seconds < 2 * _DAY else f"{seconds // _DAY:.0f} days"


def relative(moment: datetime, now: datetime) -> str:
    if moment > now:
        return f"in {span(moment - now)}"
    return "just now" if (now - moment).total_seconds() < _MINUTE else f"{span(now - moment)} ago"


def local(moment: datetime, now: datetime, zone: ZoneInfo) -> str:
    there, today = moment.astimezone(zone), now.astimezone(zone).date()
    near = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((there.date() - today).days)
    year = "" if there.year == today.year else f" {there.year}"
    return f"{near or f'{there:%a} {there.day} {there:%b}{year}'} {there:%H:%M}"


def amount(number: int) -> str:
    for size, suffix in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:.1f}".removesuffix(".0") + suffix
    return str(number)


def money(usd: float | None) -> str:
    if usd is None:
        return "not reported"
    return f"${usd:,.{4 if 0 < usd < 0.01 else 2}f}"


_SAID = ("title", "subject", "text", "message", "prompt", "name", "tool", "reason")


def said(event: Event) -> str:
    """Facts are left to the headline. An offer repeats its request, so its title is enough."""
    if event.redacted:
        return REDACTED
    facts = declared.__struct_fields__ if (declared := facts_of(event)) else ()
    body = {name: value for name, value in event.body.items() if name not in facts}
    names: tuple[str, ...] = ("title",) if event.kind == "task_offered" else _SAID
    if isinstance(params := body.get("params"), dict):
        body |= params
        if shape := HOOK_KINDS.get(event.body.get("kind", "")):
            names = (*names, shape.MAIN_PARAM)
    parts = map(body.get, dict.fromkeys(names))
    return "\n\n".join(dict.fromkeys(each for each in parts if each and isinstance(each, str)))
