"""Styling participants' Markdown without taking a character out of it.

A Markdown parser drops what it takes for markup, and `2*60*5`, `__init__.py`, a diff's `-` and a
shell's backticks are not markup. So this works as a highlighter does: the marks stay on the page.
Only a well-formed table gives up anything, and that is its frame.
"""

import re
from collections.abc import Iterator

from markupsafe import Markup, escape

from intentd.console.text import prose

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
