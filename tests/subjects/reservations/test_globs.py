"""Globs against every path over a small alphabet."""

from fnmatch import fnmatchcase
from functools import cache
from itertools import product

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from intentd.subjects.reservations import globs

SEEDED = settings(max_examples=300, database=None, deadline=None)


def sequences(items, longest):
    return [each for size in range(1, longest + 1) for each in product(items, repeat=size)]


# Long enough to hold a witness for any two of the globs drawn below.
NAMES = ["".join(each) for each in sequences("ab", 8)]
PATHS = sequences(("a", "b", "ab"), 6)

NAME_GLOB = st.text("ab*?", min_size=1, max_size=4).filter(lambda glob: glob != "**")
PART = st.sampled_from(["a", "b", "ab", "?", "*", "a*", "*b", "**"])
PATH_GLOB = st.lists(PART, min_size=1, max_size=3).map(tuple)


def matches(glob, path):
    if not glob:
        return not path
    if glob[0] == "**":
        return any(matches(glob[1:], path[skip:]) for skip in range(len(path) + 1))
    return bool(path) and fnmatchcase(path[0], glob[0]) and matches(glob[1:], path[1:])


@cache
def named_by(glob):
    return {path for path in PATHS if matches(glob, path)}


@cache
def covered_by(glob):
    if set(glob[-1]) & set("*?"):
        return named_by(glob)
    return {p for p in PATHS if any(p[:end] in named_by(glob) for end in range(1, len(p) + 1))}


@seed(2027)
@SEEDED
@given(NAME_GLOB, NAME_GLOB)
def test_two_names_overlap_exactly_when_some_name_fits_both(one, other):
    shared = any(fnmatchcase(name, one) and fnmatchcase(name, other) for name in NAMES)
    assert globs.overlap(one, other) == shared
    assert not (shared and globs.part_ways(one, other))


@seed(2027)
@SEEDED
@given(PATH_GLOB, PATH_GLOB)
def test_two_globs_overlap_when_they_share_a_path(one, other):
    pair = "/".join(one), "/".join(other)
    assert not (globs.part_ways(*pair) and globs.overlap(*pair))
    found, shared = (
        globs.overlap("/".join(one), "/".join(other)),
        covered_by(one) & covered_by(other),
    )
    if "**" in one + other:
        # `README` could be a folder, but must not stand in the way of `**/*.py`.
        assert bool(named_by(one) & named_by(other)) <= found <= bool(shared)
    else:
        assert found == bool(shared)


@seed(2027)
@settings(SEEDED, max_examples=100)
@given(PATH_GLOB)
def test_a_glob_covers_what_it_names_and_what_is_under_a_plain_name(glob):
    short = {path for path in PATHS if len(path) <= 4}
    found = {path for path in short if globs.covers("/".join(glob), "/".join(path))}
    assert found == covered_by(glob) & short


@pytest.mark.parametrize(
    ("glob", "path", "covered"),
    [
        ("app/[id].tsx", "app/[id].tsx", True),
        ("app/[id].tsx", "app/i.tsx", False),
        ("src/a.py", "src/*.py", False),
        ("src/*.py", "src/*.py", True),
    ],
)
def test_brackets_and_the_stars_of_a_files_own_name_are_plain(glob, path, covered):
    assert globs.covers(glob, path) == covered
