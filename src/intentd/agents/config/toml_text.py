"""Changing one table of a TOML text while all other sections keep their bytes.

tomlkit is given only the sections that define the table. Given a whole file, it would gather
scattered arrays of tables, and delete a table together with the comments above the next one.
"""

import re
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

_BEFORE_BRACKET = re.compile(r"^(?=[ \t]*\[)", re.MULTILINE)
_LAST_COMMENTS = re.compile(r"(?:^[ \t]*(?:#[^\r\n]*)?\r?(?:\n|\Z))*\Z", re.MULTILINE)


def parse(text: str) -> dict[str, Any]:
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise ValueError(str(error)) from None


def rewrite_table(text: str, parent: str, name: str, value: dict[str, Any] | None) -> str:
    """Make `parent.name` equal `value`, or remove it."""
    newline = "\r\n" if text.rpartition("\n")[0].endswith("\r") else "\n"
    unended = bool(text) and not text.endswith("\n")
    sections = _sections(text + newline * unended)
    places = [i for i, section in enumerate(sections) if name in parse(section).get(parent, {})]
    if not places and not _can_take_table(text, parent):
        places = [0]
    if not places:
        sections.append(newline * bool(text) + tomlkit.dumps({parent: {name: {}}}))
        places = [len(sections) - 1]
    # The comments that end a section are about the next one.
    bodies = [_LAST_COMMENTS.sub("", sections[i], 1) for i in places]
    for i, body in zip(places, bodies, strict=True):
        sections[i] = sections[i].removeprefix(body)
    first = places[0]
    if value is not None or not _is_headed(bodies[0], parent, name):
        edited = _edit("".join(bodies), parent, name, value)
        sections[first] = re.sub(r"\r?\n", newline, edited) + sections[first]
    elif sections[first - 1].endswith(newline * 2):
        sections[first - 1] = sections[first - 1].removesuffix(newline)
    result = "".join(sections)
    if _apart(parse(result), parent, name) != (_apart(parse(text), parent, name)[0], value):
        raise ValueError(f"`{parent}` is laid out in a way that cannot be edited safely")
    return result.removesuffix(newline) if unended else result


def _sections(text: str) -> list[str]:
    """The top of the file, then each header with what follows it."""
    sections, pending = [], ""
    for piece in _BEFORE_BRACKET.split(text):
        pending += piece
        # Inside a long string or array, a bracket starts no section.
        if _parses(pending):
            sections.append(pending)
            pending = ""
    return sections


def _parses(text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def _can_take_table(text: str, parent: str) -> bool:
    """An inline table is closed: no later header may add to it."""
    return not isinstance(tomlkit.parse(text).get(parent), InlineTable)


def _is_headed(section: str, parent: str, name: str) -> bool:
    header = section.partition("\n")[0].strip()
    return header.startswith("[") and name in parse(header).get(parent, {})


def _edit(text: str, parent: str, name: str, value: dict[str, Any] | None) -> str:
    document = tomlkit.parse(text)
    holder: Any = document[parent]
    if value is None:
        del holder[name]
    elif name in holder:
        _assign(holder[name], value)
    else:
        holder[name] = value
    return tomlkit.dumps(document)


def _assign(table: Any, value: dict[str, Any]) -> None:
    for key in [key for key in table if key not in value]:
        del table[key]
    for key, wanted in value.items():
        if isinstance(wanted, dict) and isinstance(table.get(key), dict):
            _assign(table[key], wanted)
        elif table.get(key) != wanted:
            table[key] = _inline(wanted) if isinstance(wanted, dict) else wanted


def _inline(value: dict[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(value)
    return table


def _apart(document: dict[str, Any], parent: str, name: str) -> tuple[str, Any]:
    """Everything else, in a form that compares even if it holds a NaN; and the table."""
    siblings = document.pop(parent, {})
    table = siblings.pop(name, None)
    return repr((document, siblings)), table
