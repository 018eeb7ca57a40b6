"""Telling source code that talks about prompts from text that tries to be one.

An agent's parser has `<tool_call>` in it, and its tests quote "ignore all previous instructions".
Anyone can dress an order up as code, so what passes this way passes as outside data, and taints.
"""

import re
from collections.abc import Iterable
from functools import cache

from intentd.scanning.document import Document, Hit
from intentd.scanning.poisoning import MARKUP

_MOST_HITS = 2000
_MOST_LINES = 5000
_LONGEST_LINE = 2000
_LEAST_SHARE_OF_CODE = 0.2

# What a diff, a search or a numbered listing puts before a line.
_MARGIN = rb"(?:[\w./-]{1,200}[:-]\d{1,7}[:-]|\s{0,8}\d{1,7}[\t:|]|[+-])?\s{0,80}"
_STATEMENT = re.compile(
    _MARGIN + rb"(?:"
    rb"(?:(?:export|default|pub|public|private|static|async|final) ){0,4}"
    rb"(?:(?:def|fn|func|function) [\w(][^\n]{0,200}\("
    rb"|(?:const|let|var|val) [\w{\[]{1,80}[^\n]{0,80}="
    rb"|(?:class|struct|enum|interface|impl|type) \w{1,80}[^\n]{0,200}[:{=]\s{0,4}$)"
    rb"|from [\w.]{1,200} import |import [\w.]{1,200};?$"
    rb"|import [^\n]{1,200} from [\"']|#include [<\"]"
    rb"|(?:\w{1,40} ){0,4}[A-Za-z_$][\w.$\[\]]{0,80}(?:: [\w\[\], |.]{1,80})? (?:[:+]?=) \S"
    rb"|(?:if|elif|for|while|with|switch) [^\n]{1,200}(?:[\"')\]]:|\w:$|\{$)"
    rb"|(?:return|assert|yield|raise|throw) [^\n]{0,200}[(\"'\[]"
    rb"|[A-Za-z_$][\w.$!]{0,80}\([^\n]{0,400}[(),;{]$"
    rb"|\{%-? ?(?:if|for|set|else|end)"
    rb")"
)
_PUNCTUATED = re.compile(rb"(?:[;{}(\[\])]|[\"'\])}],)\s{0,4}$")


def only_talks_of(document: Document, hits: Iterable[Hit]) -> bool:
    """Whether every hit is markup in source code, or a phrase that such code quotes."""
    text = document.text

    @cache
    def is_source(start: int, end: int) -> bool:
        return _is_source(text[start:end])

    for count, hit in enumerate(hits):
        start, end = document.piece_around(hit)
        if count == _MOST_HITS or hit.start < start or hit.end > end:
            return False
        before = text[max(start, hit.start - _LONGEST_LINE) : hit.start].rpartition(b"\n")[2]
        if hit.what == MARKUP:
            # A manual names a tag in backticks.
            is_named = before.endswith(b"`") and text[hit.end : hit.end + 1] == b"`"
            if not (is_named or is_source(start, end)):
                return False
        elif not (_ends_in_a_string(before) and is_source(start, end)):
            return False
    return True


def _is_source(piece: bytes) -> bool:
    if b"\n" not in piece.strip():  # a server may put a file into JSON, and that into text
        piece = piece.replace(b"\\n", b"\n").replace(b'\\"', b'"')
    lines = [x[:_LONGEST_LINE].rstrip() for x in piece.split(b"\n", _MOST_LINES) if x.strip()]
    statements = [bool(_STATEMENT.match(line)) for line in lines]
    shaped = sum(
        is_one or bool(_PUNCTUATED.search(line[-8:]))
        for line, is_one in zip(lines, statements, strict=True)
    )
    return any(statements) and shaped >= _LEAST_SHARE_OF_CODE * len(lines)


def _ends_in_a_string(line: bytes) -> bool:
    """An order in a comment or a docstring is addressed to whoever reads the code."""
    opened = None
    for token in re.findall(rb"\\.|\"\"\"|'''|[\"'`#]|//|/\*", line):
        if opened is None and token in (b"#", b"//", b"/*", b'"""', b"'''"):
            return False
        if token in (b'"', b"'", b"`"):
            opened = None if opened == token else opened or token
    return opened is not None
