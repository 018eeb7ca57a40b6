"""Giving JSON text a new value while every untouched part keeps its bytes."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

_SPACE = re.compile(r"[ \t\r\n]*")
_COLON = re.compile(r"[ \t\r\n]*:[ \t\r\n]*")
_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[]}}])")


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_not_json)


class _Member(NamedTuple):
    """One element of an array or object. Its texts, in order, are all that lies between commas."""

    lead: str
    label: str
    text: str
    trail: str
    key: str | None = None
    value: Any = None


def parse(text: str) -> Any:
    return _DECODER.decode(text) if text.strip() else {}


def rewrite(text: str, value: Any) -> str:
    """New members go last, laid out like their neighbours."""
    layout = _layout_of(text)
    text = text if text.strip() else "{}" + layout.newline
    body = text.strip()
    return text.replace(body, layout.rewrite(body, parse(body), value, layout.newline), 1)


def without_comments(text: str) -> str:
    """Comments and trailing commas become spaces, so that every position stays as it is."""
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)
    return text


def rewrite_at(text: str, keys: Sequence[str], value: Any) -> str:
    """Replace the value at `keys`. The text may have comments; those within that value are lost."""
    plain = without_comments(text)
    start, member = len(plain) - len(plain.lstrip()), _Member("", "", plain.strip(), "")
    for key in keys:
        members = list(_members(member.text))
        places = [place for place, each in enumerate(members) if each.key == key]
        if len(places) > 1:
            raise ValueError(f"the key {key!r} is there twice")
        member = members[places[0]]
        start += 1 + sum(len("".join(each[:4])) + 1 for each in members[: places[0]])
        start += len(member.lead + member.label)
    rewritten = _layout_of(plain).rewrite(member.text, member.value, value, member.lead)
    return text[:start] + rewritten + text[start + len(member.text) :]


def _layout_of(text: str) -> "_Layout":
    indented = re.search(r"\n([ \t]*)\"", text.strip())
    return _Layout("\r\n" if "\r\n" in text else "\n", indented[1] if indented else "  ")


def _members(container: str) -> Iterator[_Member]:
    def past(pattern: re.Pattern[str], position: int) -> int:
        found = pattern.match(container, position)
        assert found, "the text has been parsed"
        return found.end()

    after_comma = 1
    while (start := past(_SPACE, after_comma)) < len(container) - 1:
        key, value_start = None, start
        if container[0] == "{":
            key, key_end = _DECODER.raw_decode(container, start)
            value_start = past(_COLON, key_end)
        value, end = _DECODER.raw_decode(container, value_start)
        comma = past(_SPACE, end)
        lead, label = container[after_comma:start], container[start:value_start]
        yield _Member(lead, label, container[value_start:end], container[end:comma], key, value)
        after_comma = comma + 1


def _survivors(members: list[_Member], new: Any) -> Iterator[tuple[_Member, Any]]:
    """The members that stay, each with its new value."""
    if isinstance(new, dict):
        keys = [member.key for member in members]
        if len(set(keys)) < len(keys):
            raise ValueError(f"the key {max(keys, key=keys.count)!r} is there twice")
        yield from ((member, new[member.key]) for member in members if member.key in new)
        return
    surplus, waiting = len(members) - len(new), new[::-1]
    for member in members:
        if surplus > 0 and waiting[-1:] != [member.value]:
            surplus -= 1
        else:
            yield member, waiting.pop()


class _Layout(NamedTuple):
    newline: str
    step: str

    def render(self, value: Any, margin: str) -> str:
        """`margin` is the space before the member: a line break and its indent, if it has any."""
        if "\n" not in margin:
            return json.dumps(value, ensure_ascii=False)
        line_start = self.newline + margin.rpartition("\n")[2]
        return json.dumps(value, ensure_ascii=False, indent=self.step).replace("\n", line_start)

    def rewrite(self, text: str, old: Any, new: Any, margin: str) -> str:
        if old == new:
            return text
        if not (old and new and type(old) is type(new) and isinstance(old, dict | list)):
            return self.render(new, margin)
        members = list(_members(text))
        last = members[-1]
        closing, members[-1] = last.trail, last._replace(trail="")
        kept = [
            member._replace(text=self.rewrite(member.text, member.value, value, member.lead))
            for member, value in _survivors(members, new)
        ]
        lead = self.newline + last.lead.rpartition("\n")[2] if "\n" in last.lead else " "
        if isinstance(new, dict):
            added = [(f"{json.dumps(key)}: ", new[key]) for key in new if key not in old]
        else:
            added = [("", value) for value in new[len(kept) :]]
        kept += [_Member(lead, label, self.render(value, lead), "") for label, value in added]
        kept[0] = kept[0]._replace(lead=members[0].lead)
        return text[0] + ",".join("".join(member[:4]) for member in kept) + closing + text[-1]
