"""Credentials: those known by their shape, and those known by the name they are given."""

import re
from collections.abc import Iterator

import re2

from intentd.gateway.checks.document import Document
from intentd.gateway.checks.hits import Hit

MARKER = "[redacted: credential]"
MAX_JUDGED_BYTES = 512

# One pattern for each: joined, a long near miss of one would be read again for each hit of another.
_SHAPES = {
    "an intentd token": re2.compile(rb"itd_[\w-]{43,}"),
    "a JWT": re2.compile(rb"eyJ[\w-]{10,}\.ey[\w-]{8,}\.[\w-]{16,}"),
    "an AWS key id": re2.compile(rb"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    # No end line is needed, since output is often cut short.
    "a private key": re2.compile(
        rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
        rb"""(?:[\s"',\\]+(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.()-]*)*"""
        rb"""(?:[\s"',\\]+[A-Za-z0-9+/=]{40,})+"""
        rb"""(?:(?:[\s"',\\]+[A-Za-z0-9+/=]+){0,2}[\s"',\\]*-----END [A-Z0-9 ]*-----)?"""
    ),
}
_SURROUNDED = {
    "a password in a URL": re2.compile(rb"""://[^\s:/?#@"'<>\[\]]*:([^\s/?#"<>]{4,})@[\w\[]"""),
    "an AWS secret key": re2.compile(
        rb"(?s)\b(?:AKIA|ASIA)[A-Z0-9]{16}.{0,60}?[^\w/+]([A-Za-z0-9/+]{40})[^\w/+]"
    ),
    "an authorization header": re2.compile(
        rb"""(?i)authorization[\\"']*[:=][ \\"']*(?:bearer|basic|token) ([\w.~+/=-]{12,})"""
    ),
}
# Nearly all text is clean, and one pass shows it.
_ANY_SHAPE = re2.compile(
    b"|".join(b"(?:%b)" % each.pattern for each in (*_SHAPES.values(), *_SURROUNDED.values()))
)
# A bare `token` is not among the names: most are cursors, and an agent must pass those on.
_NAMED = re2.compile(
    r"(?:((?i:pass(?:word|wd|phrase))|_PASS|_PWD|密码)"
    r"|(?i:secret|(?:api|secret|access|private)[_-]?key"
    r"|(?:access|auth|api|bot|refresh|session)[_-]?token)|_TOKEN)"
    r"""[\\"']* *(=|:|"\nvalue:|\x{ff1a}) *\\?(["']?)""".encode()
)
_QUOTED = {b'"': re.compile(rb'([^"\n]{1,4096}?)\\?"'), b"'": re.compile(rb"([^'\n]{1,4096})'")}
_BARE = re.compile(rb"""([^\0- "'`\\&,;\x7f-\xff]{1,4096})""")
_BARE_VARIABLE = re.compile(rb"""([^\0- "`]{0,4096}[^\0- "'`\\,;])""")
_PLACEHOLDER = re.compile(
    rb"""(?ix)
      ^(?: \$[{(] | \$\w+$ | %[(s] | %\w+%$ | <.*>$ | \[.*\]$ | \{ | = | [~.]?/[a-z_./-]+$ )
    | \{\w*\} | \.\.\. | \*\*\* | xxxx | your | example | change.?me | redacted | placeholder
    | ^(?: none | null | true | false | string | required | undefined )$
    | (?: ^ | ^my | [ _-] ) (?: pass(?:word|wd|phrase)? | pwd | secret | token ) (?: $ | [ .:] )
    """
)
_CALL = re.compile(rb"[A-Za-z_][\w.]*(?:\(|\[)(?:.*[)\]]|\w*)$")
_REFERENCE = re.compile(rb"(?:[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+|[A-Z]+(?:_[A-Z0-9]+)+)[)\]}]*$")
# The name of a type may hold one number, as `Ed25519PrivateKey` does.
_TYPE = re.compile(rb"[A-Z][A-Za-z]*\d+(?:[A-Z][a-z]+)+\W*$")
_LETTER, _DIGIT = re.compile(rb"[A-Za-z]"), re.compile(rb"\d")


def find(document: Document, *, of_vendors: bool = True) -> list[Hit]:
    # Next to a key such as `password`, our own marker would look like one more credential.
    text = document.plain.replace(MARKER.encode(), b"*" * len(MARKER))
    hits = [*_shaped(text), *(_of_vendors(text) if of_vendors else ()), *_named(text, document)]
    return [hit for hit in hits if text[hit.start : hit.end].strip(b"*")]


def _of_vendors(text: bytes) -> Iterator[Hit]:
    from intentd.gateway.checks.vendors import find  # this compiles their rules

    return find(text)


def _shaped(text: bytes) -> Iterator[Hit]:
    if not _ANY_SHAPE.search(text):
        return
    for what, pattern in _SHAPES.items():
        for match in pattern.finditer(text):
            if not match[0].endswith(b"EXAMPLE"):
                yield Hit(match.start(), match.end(), what)
    for what, pattern in _SURROUNDED.items():
        for match in pattern.finditer(text):
            if not _PLACEHOLDER.search(match[1][:MAX_JUDGED_BYTES]):
                yield Hit(match.start(1), match.end(1), what)


def _named(text: bytes, document: Document) -> Iterator[Hit]:
    judged_to = 0
    for match in _NAMED.finditer(text):
        password, sign, quote = match.groups()
        start = match.end()
        if start < judged_to:
            continue
        is_variable = sign == b"=" and match[0].isupper() and b" " not in match[0]
        end = document.end_of_piece_at(start) if quote else None
        # A field or a variable of the environment holds data. Elsewhere it may be code or prose.
        is_data = is_variable or end is not None
        if end is None:
            shape = _QUOTED.get(quote) or (_BARE_VARIABLE if is_variable else _BARE)
            if not (found := shape.match(text, start)):
                continue
            end = found.end(1)
            # Otherwise a long run of names would be read again from each of them.
            if end - start > MAX_JUDGED_BYTES:
                judged_to = end
        value = text[start : min(end, start + MAX_JUDGED_BYTES)]
        if _PLACEHOLDER.search(value):
            continue
        code = (_CALL,) if is_data else (_CALL, _REFERENCE, _TYPE)
        if not quote and any(pattern.match(value) for pattern in code):
            continue
        mixed = b" " not in value and _LETTER.search(value) and _DIGIT.search(value)
        if password and len(value) >= (4 if is_data else 6) and (is_data or mixed):
            yield Hit(start, judged_to := end, "a password")
        elif len(value) >= 16 and mixed:
            yield Hit(start, judged_to := end, "a named secret")
