r"""A schema's patterns are JavaScript's. This spells one for the engine that checks it.

Servers write them as JavaScript reads them without the `u` flag, where `[\w-.]` is a class of
three, `{` may be a plain character, and any character may be escaped. `\p{…}` and `\u{…}` are
taken as they are meant under that flag.
"""

import re

_SPACES = (0x20, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF)
_SETS = {
    "d": [(0x30, 0x39)],
    "w": [(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)],
    "s": sorted([(9, 13), (0x2000, 0x200A), (0x2028, 0x2029), *((x, x) for x in _SPACES)]),
}
_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_ANY = r"\x{0}-\x{10ffff}"

_ESCAPE = (
    r"\\(?:[pP]\{[\w=]+\}|u\{[0-9a-fA-F]{1,6}\}|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    r"|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|0[0-7]{0,2}|.)"
)
_IN_CLASS = re.compile(rf"{_ESCAPE}|.", re.DOTALL)
_TOKEN = re.compile(
    rf"\[(?:\\.|[^\]\\])*\]|\{{\d+(?:,\d*)?\}}|\(\?<[A-Za-z_]\w*>|\\k<\w+>|\\[1-9]\d*|{_ESCAPE}|.",
    re.DOTALL,
)


def translated(pattern: str) -> str:
    """A pattern that JavaScript would refuse is left for the engine to refuse."""
    return "".join(map(_outside, _TOKEN.findall(pattern)))


def _outside(token: str) -> str:
    if token == ".":
        return r"[^\n\r\x{2028}\x{2029}]"
    if token in ("{", "}", "]"):
        return "\\" + token
    if token[0] == "[" and len(token) > 1:
        return _class(token[1:-1])
    if token in (r"\b", r"\B"):
        return f"(?-u:{token})"
    if token[0] != "\\" or len(token) == 1 or token[1] in "123456789" or token[:3] == r"\k<":
        return token
    meant = _member(token)
    return _character(meant) if isinstance(meant, int) else f"[{meant}]"


def _class(body: str) -> str:
    is_negated = body.startswith("^")
    tokens = _IN_CLASS.findall(body.removeprefix("^"))
    members, parts, at = [_member(token) for token in tokens], [], 0
    while at < len(tokens):
        first, last = members[at], members[min(at + 2, len(tokens) - 1)]
        is_dashed = at + 2 < len(tokens) and tokens[at + 1] == "-"
        if is_dashed and isinstance(first, int) and isinstance(last, int):
            parts.append(_range(first, last))
        else:
            # Beside a set such as `\w`, a dash is only a dash.
            for each in members[at : at + (3 if is_dashed else 1)]:
                parts.append(_range(each, each) if isinstance(each, int) else each)
        at += 3 if is_dashed else 1
    if not parts:
        return f"[{'' if is_negated else '^'}{_ANY}]"
    return f"[{'^' * is_negated}{''.join(parts)}]"


def _member(token: str) -> int | str:
    """A code point, or a set as it is written inside a class."""
    if len(token) == 1:
        return ord(token)
    kind, rest = token[1], token[2:]
    if kind.lower() in _SETS:
        spans = _SETS[kind] if kind.islower() else _others(_SETS[kind.lower()])
        return "".join(f"{_character(first)}-{_character(last)}" for first, last in spans)
    if kind in "pP" and rest:
        return token
    if kind == "u" and "\\u" in rest:
        return ord(bytes.fromhex(rest.replace("\\u", "")).decode("utf-16-be"))
    if kind in "ux" and rest:
        return int(rest.strip("{}"), 16)
    if kind == "c" and rest:
        return ord(rest) % 32
    if kind == "0":
        return int(token[1:], 8)
    return 8 if kind == "b" else _CONTROLS.get(kind, ord(kind))


def _others(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Spelt out, since the engine misreads a negated class within a class."""
    firsts = [0, *(last + 1 for _, last in spans)]
    return list(zip(firsts, [*(first - 1 for first, _ in spans), 0x10FFFF], strict=True))


def _range(first: int, last: int) -> str:
    """JavaScript sees a character past U+FFFF as two halves, so a range of halves covers those."""
    if first > last or last < 0xD800 or first > 0xDFFF:
        return f"{_character(first)}-{_character(last)}"
    below = _range(first, 0xD7FF) if first < 0xD800 else ""
    above = _range(0xE000, last) if last > 0xDFFF else ""
    return below + above + r"\x{10000}-\x{10ffff}"


def _character(code: int) -> str:
    return rf"\x{{{code:x}}}"
