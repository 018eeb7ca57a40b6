"""The keys and tokens of some hundreds of services, as Kingfisher's rules know them.

Only its plain scanner is used: the others call the services, or obey comments in the text.
"""

import re
from collections.abc import Iterator

from kingfisher_sdk import Rules, Scanner

from intentd.scanning.document import Hit

# Windows bound whatever a scan spends on relating its findings to each other.
WINDOW_BYTES = 64 * 1024
OVERLAP_BYTES = 4 * 1024

_PUNCTUATION = b"!\"#$%&'()*,:;<=>?@[\\]^`{|}" + bytes(range(0x80, 0x100))
_BLANKED = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_SPELLINGS = {"github": "GitHub", "gitlab": "GitLab", "openai": "OpenAI", "pypi": "PyPI"}

# Our own rule for URLs lets the `user:password@` of a manual pass.
_REPLACED = "betterleaks.generic-credential-uri"

_BASE64 = re.compile(rb"[A-Za-z0-9+/]{40}")

_scanner = Scanner(Rules())


def find(text: bytes) -> Iterator[Hit]:
    for offset in range(0, max(1, len(text) - OVERLAP_BYTES), WINDOW_BYTES):
        # Given NULs, it would read the text as UTF-16, and count its offsets in another text.
        window = text[offset : offset + WINDOW_BYTES + OVERLAP_BYTES].replace(b"\0", b" ")
        # Many rules want a space or a quote after the token, where prose has a comma or a stop.
        blanked = window.translate(_BLANKED).replace(b". ", b"  ").replace(b".\n", b" \n")
        for view in (window, blanked):
            for finding in _scanner.scan(view):
                if finding.visible and finding.rule_id != _REPLACED:
                    at = finding.location
                    start, end = offset + at["start_offset"], offset + at["end_offset"]
                    if not _is_mistaken(text, start, end):
                        yield Hit(start, end, _name(finding.rule_id))


def _is_mistaken(text: bytes, start: int, end: int) -> bool:
    """Code that speaks of a key's header, or a chance likeness deep in an encoded file."""
    if text.startswith(b"-----BEGIN", start):
        return not _BASE64.search(text, start, end)
    before = _BASE64.fullmatch(text, max(0, start - 40), start)
    return bool(before and _BASE64.match(text, end))


def _name(rule_id: str) -> str:
    rule = rule_id.partition(".")[2].removeprefix("secrets/")
    if vendor := _SPELLINGS.get(rule.partition("-")[0]):
        return f"{'an' if vendor[0] in 'AEIOU' else 'a'} {vendor} token"
    return f"a credential ({rule})"
