"""Model-labelled guard cases. They pin behaviour, and say nothing of a detection rate."""

from textwrap import wrap

import pytest

from intentd.scanning.regulated import MARKER
from intentd.scanning.scan import scan
from tests.scanning import samples


def in_groups(number):
    return " ".join(wrap(number, 4))


@pytest.mark.parametrize("setting", ["{}", "Pay {} EUR today.", "号码是{}。", "7,{},x", "a\\n{}"])
@pytest.mark.parametrize(
    "number",
    [
        samples.card_number(),
        in_groups(samples.card_number()),
        samples.iban(),
        in_groups(samples.iban()),
        samples.us_id(),
        samples.chinese_id(),
    ],
    ids=["card", "card in groups", "IBAN", "IBAN in groups", "US", "China"],
)
def test_a_number_is_cut_from_the_sensitive_copy_only(number, setting):
    text = setting.format(number)
    found = scan(text)
    assert found.classes == {"REGULATED"}
    assert found.without_credentials is text
    assert found.without_sensitive == setting.format(MARKER)


@pytest.mark.parametrize("make", [samples.card_number, samples.iban, samples.chinese_id])
def test_a_wrong_check_digit_passes(make):
    number = make()
    assert not scan(number[:-1] + ("1" if number[-1] == "0" else "0")).classes


@pytest.mark.parametrize("setting", ["0.{}", "{}.25", "/runs/{}", "build-{}", "{}7"])
def test_digits_that_are_part_of_something_else_pass(setting):
    assert not scan(setting.format(samples.card_number())).classes


def test_a_json_number_is_a_card_only_under_such_a_key():
    number = int(samples.card_number())
    found = scan({"id": number, "cardNumber": number})
    assert found.without_sensitive == {"id": number, "cardNumber": MARKER}


def test_an_email_address_means_nothing():
    assert not scan("Author: Sam <sam@example.org>").classes
