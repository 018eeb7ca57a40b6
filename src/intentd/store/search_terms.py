"""Cutting text into the terms that are indexed, alike for every engine and for queries."""

import re
from typing import Any, NamedTuple

from intentd.text.matching import folded, strings_in

MOST_CHARACTERS_INDEXED = 256 * 1024
_LONGEST_TERM = 40
_SHORTEST_PREFIX = 3

# Scripts that are written without spaces: Thai, Lao, kana, Chinese characters; and Hangul.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
_RUNS = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
_QUERY_PIECES = re.compile('["\u201c\u201d]([^"\u201c\u201d]+)["\u201c\u201d]|(\\S+)')


class Term(NamedTuple):
    text: str
    is_prefix: bool = False


def text_of(body: Any) -> str:
    return folded("\n".join(strings_in(body))[:MOST_CHARACTERS_INDEXED])


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def indexed(text: str) -> set[str]:
    """Words; and where there are no spaces, each character and each pair."""
    terms: set[str] = set()
    for unspaced, word in _RUNS.findall(text):
        terms.update((word[:_LONGEST_TERM],) if word else (*unspaced, *_pairs(unspaced)))
    return terms


def _spelt_out(text: str) -> str:
    """Only what terms are made of, with a space wherever one may begin."""
    return " " + " ".join(word or " ".join(unspaced) for unspaced, word in _RUNS.findall(text))


class Wanted:
    """Every word, or the start of one; a "quoted phrase" or a/joined-one must be in that order."""

    def __init__(self, query: str) -> None:
        pieces = [phrase or word for phrase, word in _QUERY_PIECES.findall(folded(query))]
        self._phrases = [_spelt_out(piece) for piece in pieces]
        self.terms: set[Term] = set()
        for unspaced, word in _RUNS.findall(" ".join(pieces)):
            if word:
                self.terms.add(Term(word[:_LONGEST_TERM], len(word) >= _SHORTEST_PREFIX))
            else:
                self.terms.update(map(Term, _pairs(unspaced) or [unspaced]))

    def is_in(self, text: str) -> bool:
        """The index knows which terms an event has, but not their order."""
        spelt = _spelt_out(text)
        return all(phrase in spelt for phrase in self._phrases)
