"""Every check on content, run over one JSON value."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from heapq import nsmallest
from typing import Any

from intentd.protocol import masks
from intentd.scanning.document import Document, Hit
from intentd.scanning.poisoning import Detector, every_phrase, is_phrase, plain_cases

MAX_NOTES_OF_A_CLASS = 4
MAX_POISON_REASONS = 8
MAX_REDACTIONS = 4


@dataclass(frozen=True)
class Findings:
    classes: frozenset[str]
    """Of CREDENTIAL_LIKE, REGULATED and UNKNOWN_SENSITIVE."""
    notes: tuple[str, ...]
    """What was found and where. Like `poison`, it quotes nothing, so it may be logged."""
    poison: tuple[str, ...]
    without_credentials: Any = field(repr=False)
    """The value itself if it holds none."""
    without_sensitive: Any = field(repr=False)
    """The value less its credentials, regulated data and unscannable parts. Poison stays."""
    talks_of_prompts: bool = False
    """It is source code, and quotes what would be poison anywhere else."""


def warm_up() -> None:
    """Loads the scanners, which takes seconds until their compiled rules are cached on disk."""
    scan("")


def scan(
    value: Any,
    *,
    binary_ok: bool = False,
    instructions_ok: bool = False,
    poisoning: bool = True,
    of_vendors: bool = True,
    is_request: bool = False,
    source_ok: bool = False,
    detector: Detector | None = None,
) -> Findings:
    """A `detector` adds to the plain cases. Raises ValueError for a value that cannot be judged.

    With `source_ok`, source code that only talks about prompts is told apart from poison.
    """
    # Imported here, so that a broker without providers never pays for the scanners.
    from intentd.scanning import credentials, regulated

    document = Document(value)
    find = partial(credentials.find, of_vendors=of_vendors, is_request=is_request)
    seen = find(document, is_request=False)
    # One that a shell would act on cannot be masked, and is a credential all the same.
    secrets = find(document) if seen and is_request else seen
    numbers = list(regulated.find(document.plain))
    binary = [] if binary_ok else document.unscannable
    detectors: list[Detector] = [plain_cases, detector] if detector else [plain_cases]
    poison = [
        hit
        for detect in (detectors if poisoning and document.text else ())
        for hit in detect(document.text, instructions_ok=instructions_ok)
    ]
    talks = False
    if poison and source_ok and all(map(is_phrase, poison)):
        from intentd.scanning.source import only_talks_of

        talks = only_talks_of(document, every_phrase(document.text))
        poison = [] if talks else poison
    if not (seen or numbers or binary or poison):
        return Findings(frozenset(), (), (), value, value, talks_of_prompts=talks)

    found = {
        "CREDENTIAL_LIKE": _first(document, seen, MAX_NOTES_OF_A_CLASS),
        "REGULATED": _first(document, numbers, MAX_NOTES_OF_A_CLASS),
        "UNKNOWN_SENSITIVE": [
            ("content that cannot be scanned", piece) for piece in binary[:MAX_NOTES_OF_A_CLASS]
        ],
    }
    notes = [note for each in found.values() for note in each]
    reasons = _first(document, poison, MAX_POISON_REASONS)
    places = document.places({piece for _, piece in notes + reasons})

    marked = [(hit, masks.CREDENTIAL) for hit in secrets]
    without_credentials = _settled(document.redacted(marked), find) if secrets else value
    without_sensitive = without_credentials
    if numbers or binary:
        marked += [(hit, regulated.MARKER) for hit in numbers]
        without_sensitive = _settled(document.redacted(marked, set(binary)), find)
    return Findings(
        classes=frozenset(name for name, each in found.items() if each),
        notes=tuple(dict.fromkeys(f"{what} {places[piece]}" for what, piece in notes)),
        poison=tuple(dict.fromkeys(f"{what} {places[piece]}" for what, piece in reasons)),
        without_credentials=without_credentials,
        without_sensitive=without_sensitive,
        talks_of_prompts=talks,
    )


def mask_credentials(value: Any) -> tuple[Any, tuple[str, ...]]:
    """An intent's content less its credentials, and what those were. It needs no warming up."""
    from intentd.scanning import credentials

    document = Document(value)
    find = partial(credentials.find, of_vendors=False, is_request=True)
    if not (hits := find(document)):
        return value, ()
    notes = _first(document, hits, MAX_NOTES_OF_A_CLASS)
    places = document.places({piece for _, piece in notes})
    masked = _settled(document.redacted((hit, masks.CREDENTIAL) for hit in hits), find)
    return masked, tuple(dict.fromkeys(f"{what} {places[piece]}" for what, piece in notes))


def _first(document: Document, hits: Iterable[Hit], limit: int) -> list[tuple[str, int]]:
    """What the first few hits are, and in which piece. Two rules that end alike saw one thing."""
    distinct: dict[int, Hit] = {}
    for hit in hits:
        distinct.setdefault(hit.end, hit)
    return [(hit.what, document.piece_of(hit)) for hit in nsmallest(limit, distinct.values())]


def _settled(value: Any, find: Callable[[Document], list[Hit]]) -> Any:
    """Cutting one thing out can uncover a credential that was glued to it."""
    for _ in range(MAX_REDACTIONS):
        document = Document(value)
        if not (hits := find(document)):
            return value
        value = document.redacted((hit, masks.CREDENTIAL) for hit in hits)
    raise ValueError("the value holds credentials that cannot be cut out")
