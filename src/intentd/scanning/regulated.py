"""Card, account and identity numbers: found by their shape, confirmed by their check digits."""

import re
from collections.abc import Iterator

import re2
from stdnum import iban, luhn
from stdnum.cn import ric
from stdnum.us import ssn

from intentd.protocol import masks
from intentd.scanning.document import Hit

MARKER = masks.REGULATED

_CARD = re2.compile(rb"\b(?:[2-6]\d{14,18}|[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{5})\b")
_ISSUED = re.compile(rb"(?:4\d|5[1-5]|2[2-7]|35|6[025])\d{14}|3[47]\d{13}|62\d{17}")
_IBAN = re2.compile(rb"\b[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3})?)\b")
_US_ID = re2.compile(rb"\b\d{3}-\d\d-\d{4}\b")
_CHINESE_ID = re2.compile(rb"\b[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]\b")
# Nearly all text is clean, and one pass shows it.
_ANY = re2.compile(b"|".join(each.pattern for each in (_CARD, _IBAN, _US_ID, _CHINESE_ID)))
# Such digits are part of a fraction, a UUID, a path, or a longer row of groups.
_JOINED_BEFORE = re.compile(rb"(?:\d\.|\w[-/+]|\b\d{4} )\Z")
_JOINED_AFTER = re.compile(rb"\.\d|[-/+]\w| \d{4} \d{4}\b")


def find(text: bytes) -> Iterator[Hit]:
    if not _ANY.search(text):
        return
    for pattern, confirmed, what in (
        (_CHINESE_ID, ric.is_valid, "a Chinese identity number"),
        (_CARD, _is_card, "a card number"),
        (_US_ID, ssn.is_valid, "a US social security number"),
    ):
        for match in pattern.finditer(text):
            start, end = match.span()
            if _stands_alone(text, start, end) and confirmed(match[0].decode()):
                yield Hit(start, end, what)
    for match in _IBAN.finditer(text):
        # A word in capitals may follow, such as a currency, and look like one more group.
        for number in (match[0], match[0].rpartition(b" ")[0]):
            if iban.is_valid(number.decode(), check_country=False):
                yield Hit(match.start(), match.start() + len(number), "an IBAN")
                break


def _is_card(number: str) -> bool:
    digits = number.replace(" ", "").replace("-", "")
    return bool(_ISSUED.fullmatch(digits.encode()) and luhn.is_valid(digits))


def _stands_alone(text: bytes, start: int, end: int) -> bool:
    before = _JOINED_BEFORE.search(text, max(0, start - 5), start)
    return not before and not _JOINED_AFTER.match(text, end)
