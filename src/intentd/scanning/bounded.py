"""A JSON Schema validator whose work is bounded, whatever the schema.

The library holds the interpreter's lock while it runs, and cannot be interrupted. References can
multiply its work without end, and so can a pattern that looks around. Both are made to pass
through Python, where other threads get their turn and an allowance is kept.
"""

import math
import re
import time
from contextvars import ContextVar
from typing import Any

from jsonschema_rs import FancyRegexOptions, RegexOptions, Validator, validator_for

from intentd.scanning.patterns import translated

MAX_SECONDS = 2.0
MAX_BACKTRACKS = 10_000
MAX_BACKTRACKED_CHARACTERS = 4096

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_TOLL = "x-intentd-toll"


class TooCostly(Exception):
    """The message says why, and holds nothing from the value."""


class Allowance:
    """Goes around each use of a validator. If it runs out, the validator's answer is void."""

    def __init__(self, references: float = math.inf) -> None:
        self.references = references
        self.refusal: str | None = None
        self._deadline: float | None = None  # most schemas never ask for it

    def __enter__(self) -> None:
        self._token = _allowance.set(self)

    def __exit__(self, *_: object) -> None:
        _allowance.reset(self._token)
        if self.refusal:
            raise TooCostly(self.refusal) from None

    def insist(self) -> None:
        now = time.thread_time()
        self._deadline = self._deadline or now + MAX_SECONDS
        if self.references < 0 or now > self._deadline:
            self.refusal = "the schema takes too long to check"
        if self.refusal:
            raise ValueError(self.refusal)


_allowance = ContextVar[Allowance]("allowance")


def validator(schema: Any) -> Validator:
    draft = str(schema.get("$schema")) if isinstance(schema, dict) else ""
    return validator_for(
        _with_tolls(schema, has_if="draft-04" not in draft and "draft-06" not in draft),
        offline=True,
        validate_formats=False,
        mask="the value",
        pattern_options=RegexOptions(),
        keywords={_TOLL: _Toll, "pattern": _Pattern},
    )


def _with_tolls(node: Any, has_if: bool) -> Any:
    """Each reference is followed only while the allowance lasts."""
    if isinstance(node, list):
        return [_with_tolls(item, has_if) for item in node]
    if not isinstance(node, dict):
        return node
    copy = {key: _with_tolls(item, has_if) for key, item in node.items()}
    if isinstance(by_pattern := copy.get("patternProperties"), dict) and all(
        isinstance(each, dict | bool) for each in by_pattern.values()
    ):
        copy["patternProperties"] = {translated(key): each for key, each in by_pattern.items()}
    for keyword in _REFERENCES:
        if isinstance(copy.get(keyword), str):
            paid, reference = {_TOLL: True}, {keyword: copy.pop(keyword)}
            # Of the two, only `if` keeps the place of a fault behind the reference.
            gate: dict[str, Any] = {"if": paid, "then": reference}
            if not has_if:
                gate = {"anyOf": [{"not": paid}, reference]}
            others = copy.get("allOf", [])
            copy["allOf"] = [*others, gate] if isinstance(others, list) else others
    return copy


class _Toll:
    def __init__(self, parent_schema: Any, value: Any, schema_path: Any) -> None:
        pass

    def validate(self, instance: Any) -> None:
        current = _allowance.get()
        current.references -= 1
        current.insist()


class _Pattern:
    def __init__(self, parent_schema: Any, value: Any, schema_path: Any) -> None:
        self._pattern = value
        self._max_characters = math.inf
        value = translated(value) if isinstance(value, str) else value
        try:
            self._inner = validator_for({"pattern": value}, pattern_options=RegexOptions())
        except ValueError:
            # Look-around needs backtracking, and real schemas use it, as for e-mail addresses.
            options = FancyRegexOptions(backtrack_limit=MAX_BACKTRACKS)
            value = re.sub(r"\(\?-u:(\\[bB])\)", r"\1", value) if isinstance(value, str) else value
            self._inner = validator_for({"pattern": value}, pattern_options=options)
            self._max_characters = MAX_BACKTRACKED_CHARACTERS

    def validate(self, instance: Any) -> None:
        if not isinstance(instance, str):
            return
        current = _allowance.get()
        if len(instance) > self._max_characters:
            current.refusal = (
                f"a pattern with look-around checks at most {self._max_characters} characters"
            )
        current.insist()
        if not self._inner.is_valid(instance):
            raise ValueError(f'the value does not match "{self._pattern}"')
