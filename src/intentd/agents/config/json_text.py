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
    """New members go last, laid out like their neighbours. Comments between members stay."""
    plain = without_comments(text)
    layout = _layout_of(plain)
    if not plain.strip():
        before = text.rstrip() + layout.newline if text.strip() else ""
        return before + layout.render(value, layout.newline) + layout.newline
    start, end = len(plain) - len(plain.lstrip()), len(plain.rstrip())
    body = layout.rewrite(text[start:end], parse(plain), value, layout.newline)
    return text[:start] + body + text[end:]


def without_comments(text: str) -> str:
    """Comments and trailing commas become spaces, so that every position stays as it is."""
    return _blanked(_LAST_COMMA, _blanked(_COMMENT, text))


def has_trailing_comma(text: str) -> bool:
    return without_comments(text) != _blanked(_COMMENT, text)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)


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


def _members(text: str) -> Iterator[_Member]:
    container = without_comments(text)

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
        lead, label = text[after_comma:start], text[start:value_start]
        yield _Member(lead, label, text[value_start:end], text[end:comma], key, value)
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
        line_start = _margin(margin, self.newline)
        return json.dumps(value, ensure_ascii=False, indent=self.step).replace("\n", line_start)

    def rewrite(self, text: str, old: Any, new: Any, margin: str) -> str:
        if old == new:
            return text
        if not (type(old) is type(new) and isinstance(old, dict | list)):
            return self.render(new, margin)
        if not old:
            comments, rendered = text[1:-1].rstrip(), self.render(new, margin)
            gap = self.newline if comments and "\n" not in rendered else ""
            return rendered[0] + comments + gap + rendered[1:]
        members = list(_members(text))
        first, last = members[0], members[-1]
        members[-1] = last._replace(trail="")
        if (comma := _blanked(_COMMENT, last.trail).find(",")) >= 0:  # it would end up doubled
            last = last._replace(trail=last.trail[:comma] + last.trail[comma + 1 :])
        values = {id(member): value for member, value in _survivors(members, new)}
        kept: list[_Member] = []
        comments = ""  # of the members that have gone
        for member in members:
            if id(member) not in values:
                comments += member.lead.rstrip() + member.trail.rstrip()
                continue
            lead = self._joined(comments, member.lead)
            lead = lead if kept or lead.strip() else first.lead
            rewritten = self.rewrite(member.text, member.value, values[id(member)], member.lead)
            kept.append(member._replace(lead=lead, text=rewritten))
            comments = ""
        closing = self._joined(comments, last.trail)
        if isinstance(new, dict):
            added = [(f"{json.dumps(key)}: ", new[key]) for key in new if key not in old]
        else:
            added = [("", value) for value in new[len(kept) :]]
        lead = _margin(last.lead, self.newline) or " "
        for label, value in added:
            own = lead if kept or first.lead.strip() else first.lead
            # A comment at the end is about what stood before it, so it stays ahead of the new.
            if "\n" in own and (comments := closing.rstrip()) and "\n" in closing:
                own, closing = comments + own, closing[len(comments) :]
            kept.append(_Member(own, label, self.render(value, lead), ""))
        inside = ",".join("".join(member[:4]) for member in kept)
        return text[0] + inside + (closing if kept or closing.strip() else "") + text[-1]

    def _joined(self, comments: str, space: str) -> str:
        """A line comment must not swallow what follows it."""
        needs_break = "//" in comments and not space.lstrip(" \t").startswith(("\r", "\n"))
        return comments + self.newline * needs_break + space


def _margin(lead: str, newline: str) -> str:
    """The line break and indent with which a member's lead ends, if it has a line break."""
    line = lead.rpartition("\n")[2]
    return newline + line[: len(line) - len(line.lstrip())] if "\n" in lead else ""
