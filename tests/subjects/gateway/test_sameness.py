import pytest

from intentd.subjects.gateway.sameness import is_same

A, B = {"type": "string"}, {"type": "null"}


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ({"required": ["a", "b"]}, {"required": ["b", "a"]}, True),
        ({"required": []}, {}, True),
        ({"items": {"enum": [1, "a"]}}, {"items": {"enum": ["a", 1]}}, True),
        ({"$defs": {"x": {"anyOf": [A, B]}}}, {"$defs": {"x": {"anyOf": [B, A]}}}, True),
        ({"required": ["a", "b"]}, {"required": ["a"]}, False),
        ({"prefixItems": [A, B]}, {"prefixItems": [B, A]}, False),
        ({"default": {"enum": [1, 2]}}, {"default": {"enum": [2, 1]}}, False),
        ({"enum": [1, 2], "enumNames": "ab"}, {"enum": [2, 1], "enumNames": "ab"}, False),
        ({"const": 1}, {"const": True}, False),
        ({"description": "a"}, {"description": "b"}, False),
    ],
)
def test_two_schemas_are_the_same_only_if_they_mean_the_same(one, other, expected):
    assert is_same({"inputSchema": one}, {"inputSchema": other}) is expected
