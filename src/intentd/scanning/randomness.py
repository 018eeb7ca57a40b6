"""Telling what was drawn at random from what a person wrote, such as a name in a program."""

import re

_RUN = re.compile(rb"[A-Za-z0-9]+")
_PART = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_VOWEL = re.compile(rb"(?i)[aeiouy]")
_UNSPEAKABLE = re.compile(rb"(?i)[^aeiouy]{5}|q[^ul]|j[^aeiousw]|[vwxz][bgjkqvxz]")
_SYMBOL = re.compile(rb"[!#$%&()*+=@^]")
_LIKE_A_PATTERN = re.compile(rb"a-z|A-Z|0-9|[\\ ]")
_SHORT_WORDS = re.compile(rb"(?i)as|at|by|db|id|in|is|my|of|on|or|to|pwd?|cfg|ctx|[a-z]{2}[hlps]")
_NUMBER_IN_A_NAME = re.compile(rb"\d|16|32|64|128|256|384|509|512|25519")


def parts_of(name: bytes) -> list[bytes]:
    """`newPassword_2` has `new`, `Password` and `2`."""
    return _PART.findall(name)


def is_random(value: bytes) -> bool:
    runs = _RUN.findall(value)
    long_runs = [run for run in runs if len(run) >= 8]
    if any(_is_random_run(run) for run in long_runs):
        return True
    # Symbols can cut a key into runs that are too short to judge.
    return (
        len(value) >= 16
        and len(set(_SYMBOL.findall(value))) >= 2
        and not _LIKE_A_PATTERN.search(value)
        and _is_random_run(b"".join(runs))
    )


def _is_random_run(run: bytes) -> bool:
    parts = parts_of(run)
    if len(parts) == 1:
        is_long = len(run) >= 20 and len(set(run)) >= 8
        return is_long and (run.isdigit() or len(_UNSPEAKABLE.findall(run)) >= 2)
    in_words = sum(len(part) for part in parts if _is_word(part))
    numbers = sum(part.isdigit() for part in parts)
    if len(run) >= 20 and run.islower():
        return len(parts) >= 3
    return numbers >= 3 or (len(parts) >= 3 and in_words < 0.7 * len(run)) or in_words < 4


def _is_word(part: bytes) -> bool:
    if len(part) < 3 or not _VOWEL.search(part):
        return bool(_SHORT_WORDS.fullmatch(part))
    return not _UNSPEAKABLE.search(part)


def could_be_a_name(word: bytes) -> bool:
    """Whether a programmer might call something this: `password1` yes, `Summer2024` no."""
    parts = parts_of(word)
    numbers = [part for part in parts if part.isdigit()]
    odd = [part for part in parts if not part.isdigit() and not _is_word(part)]
    return len(word) <= 4 or (
        all(map(_NUMBER_IN_A_NAME.fullmatch, numbers))
        and len(numbers) <= 2
        and len(odd) <= (1 if len(numbers) < 2 else 0) + word.count(b"_") + len(word) // 16
    )
