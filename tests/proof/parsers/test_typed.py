"""Globs, audiences and search queries. The tests of reservations have what a glob means."""

import re

from hypothesis import given
from hypothesis import strategies as st

from intentd.protocol.intents import Audience
from intentd.store import search_terms
from intentd.subjects.reservations import globs
from tests.proof import effort
from tests.proof.parsers.mangling import soup

fuzz = effort.examples(60, 5000)

typed_globs = soup(
    "a", "b", ".py", "/", "/", "\\", "*", "**", "?", "{", "}", ",", "{a,b}", ".", ".."
)


def plain_globs(typed):
    try:
        return globs.normalise(typed)
    except ValueError as error:
        assert re.search("not relative|is blank|stands for more", str(error))
        return []


@fuzz
@given(typed_globs, typed_globs)
def test_globs_stay_in_the_project_and_the_quick_no_is_never_wrong(typed, other_typed):
    for one in plain_globs(typed):
        assert not {"", ".", ".."} & set(one.split("/"))
        assert globs.overlap(one, one)
        for other in plain_globs(other_typed):
            assert globs.overlap(one, other) == globs.overlap(other, one)
            assert not (globs.part_ways(one, other) and globs.overlap(one, other))


names = st.lists(st.from_regex(r"[b-z][a-z0-9-]{0,5}", fullmatch=True), max_size=3, unique=True)


@fuzz
@given(names, names, names, st.sampled_from([",", " , ", ",,"]), st.sampled_from([str, str.upper]))
def test_an_audience_is_read_as_it_was_typed(people, roles, capabilities, comma, case):
    targets = ["all", *(f"@{name}" for name in people), *(f"role:{name}" for name in roles)]
    targets += [f"cap: {name}" for name in capabilities]
    assert Audience.parse(case(comma.join(targets))) == Audience(
        participants=people, roles=roles, capabilities=capabilities, broadcast=True
    )


@fuzz
@given(soup("@", "bob", "role", "cap", "provider", ":", ",", " ", "all", "*", most=6))
def test_any_other_audience_names_someone_or_is_refused(typed):
    try:
        audience = Audience.parse(typed)
    except ValueError as error:
        assert re.search("is not a name|blank|Give `participants`", str(error))
    else:
        assert audience.participants or audience.selects
        assert all((*audience.participants, *audience.roles, *audience.capabilities))


queries = soup(
    "fix", "Café", "ß", "İ", "数据库", "ภาษา", '"', "“", " ", " ", "/", "_", "*", "x" * 50, "NEAR("
)


@fuzz
@given(queries | st.text())
def test_a_text_is_found_by_a_query_that_repeats_it(text):
    wanted, stored = search_terms.Wanted(text), search_terms.text_of({"text": text})
    assert {term.text for term in wanted.terms} <= search_terms.indexed(stored)
    assert wanted.is_in(stored)
