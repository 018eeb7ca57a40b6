"""Keeping a mask off whatever a shell would act on, since people approve what they see.

In `PASSWORD=abc;reboot`, only `abc` is masked. Quotes alone prove nothing, because `ssh` and `eval`
read them a second time. So a mask ends at the first such character, unless the command is known.
"""

import re
from collections.abc import Iterator

from intentd.scanning.document import Document
from intentd.scanning.hits import Hit
from intentd.scanning.randomness import is_random

PRIVATE_KEY = "a private key"
URL_PASSWORD = "a password in a URL"

# For a longer text before a credential, no effort is made to show that its quotes hold.
_LONGEST_COMMAND_BYTES = 2000

_EXPANDS = rb"""`|\$[({\['"]|\$[A-Z_]{3,}(?![A-Za-z0-9])"""
_ACTS = re.compile(rb"""[\0- \x7f;&|<>()'"\\]|\{(?=[^{}]*,)|\xc2\x85|\xe2\x80|%b""" % _EXPANDS)
_ACTS_IN_A_FIELD = re.compile(rb"[\0-\x1f\x7f;&|<>]|%b" % _EXPANDS)
_ACTS_IN_QUOTES = re.compile(rb"""[\0-\x1f\x7f'"\\]|%b""" % _EXPANDS)
_VARIABLE = re.compile(rb"\$\{?([A-Za-z_]\w*)")
_ASSIGNED = re.compile(rb"""(\w+)=["']?\Z""")
_VARIABLE_THAT_RUNS = re.compile(
    rb"""(?m)(?:^|[;&|(`{]|\b(?:sudo|exec|env|xargs|then|do|time|nohup) | -c )[ "']*\$\{?(\w+)"""
)
_READS_AGAIN = re.compile(rb"\b(?:eval|ssh|source|(?:ba|z|da)?sh)\b(?<!\.sh)")
_RUNS_ITS_ARGUMENT = re.compile(
    rb"\b(?:sudo|doas|su|env|exec|eval|xargs|nohup|nice|time(?:out)?|watch|flock|ssh"
    rb"|(?:ba|z|da)?sh)\s"
)
_LIKE_A_PROGRAM = re.compile(rb"[a-z][a-z0-9_.-]*(?:$|\s)")

_PART = rb"""(?:[\w./:=@%+,~-]|'[^'\n]*'|"[^"`\\$\n]*")"""
_ASSIGNMENT = rb"(?:\w+=%b*+ ++)" % _PART
_CLIENT = rb"(?:psql|pg_dump|pg_restore|mysql|mysqldump|mongosh|redis-cli|curl)"
# Plain commands, and then an open quote in an assignment or in the argument of a known client.
_OPENS_A_QUOTE = re.compile(
    rb"(?:(?:%b| )*+(?:&&|[;\n]))*+ *+(?:export ++)?%b*" % (_PART, _ASSIGNMENT)
    + rb"""(?:\w+=|%b(?: ++%b++)* ++[\w=:-]*)["'][\w./:=@%%+;?&-]*""" % (_CLIENT, _PART)
)
# A word that runs on into `@host` names no program. One that is spelt like a program stays anyway.
_REST_OF_A_URL = re.compile(rb"[;&|]+(?![a-z]+\d{0,2}$)([\w!#%*+=@^~-]+)")
_LINE_OF_A_KEY = re.compile(rb"(?<![\w+/\\-])[A-Za-z0-9+/]{8,}=*|(?<=\\n)[A-Za-z0-9+/]{8,}=*")
_PATH = re.compile(rb"///|/(?:s?bin|usr|tmp|home|Users|opt|etc|var)/")


def harmless_parts(hits: list[Hit], document: Document) -> list[Hit]:
    text = document.text
    reads_again = bool(_READS_AGAIN.search(text))
    used = set(_VARIABLE.findall(text))
    run = used if reads_again else set(_VARIABLE_THAT_RUNS.findall(text))
    assigned = set(re.findall(rb"\b(\w++)=", text))

    def parts(hit: Hit) -> Iterator[Hit]:
        secret = text[hit.start : hit.end]
        if hit.what == PRIVATE_KEY:
            for line in _LINE_OF_A_KEY.finditer(text, hit.start, hit.end):
                if is_random(line[0]) and not _PATH.search(line[0]):
                    yield Hit(*line.span(), hit.what)
            return
        piece_start, piece_end = document.piece_around(hit)
        holder = _ASSIGNED.search(text[max(piece_start, hit.start - 80) : hit.start])
        name = holder[1] if holder else None
        # As in `PASSWORD=reboot; $PASSWORD`.
        if name in run and (not is_random(secret) or _PATH.search(secret)):
            return
        if _may_be_a_program(secret, text[max(piece_start, hit.start - 200) : hit.start]):
            return
        acts = _ACTS
        if (hit.start, hit.end) == (piece_start, piece_end):
            acts = _ACTS_IN_A_FIELD
        elif not reads_again and name not in run and _is_quoted(text, piece_start, hit.start):
            acts = _ACTS_IN_QUOTES
        stops = [found.start() for found in [acts.search(secret)] if found]
        stops += [each.start() for each in _VARIABLE.finditer(secret) if each[1] in assigned]
        if not stops:
            yield hit
            return
        in_part = f"part of {hit.what}"
        if stop := min(stops):
            yield Hit(hit.start, hit.start + stop, in_part)
        if hit.what == URL_PASSWORD and (rest := _REST_OF_A_URL.fullmatch(secret, stop)):
            yield Hit(hit.start + rest.start(1), hit.end, in_part)

    return [part for hit in hits for part in parts(hit)]


def _may_be_a_program(secret: bytes, before: bytes) -> bool:
    """As the last word of `sudo -p password: python3` is."""
    line = before.rpartition(b"\n")[2].rstrip(b"\"'")
    if not line.strip():
        return b"\n" in before and b"/" in secret
    if not (line[-1:].isspace() and _RUNS_ITS_ARGUMENT.search(line)):
        return False
    return b"/" in secret or (bool(_LIKE_A_PROGRAM.match(secret)) and not is_random(secret))


def _is_quoted(text: bytes, command_start: int, at: int) -> bool:
    is_near = at - command_start <= _LONGEST_COMMAND_BYTES
    return is_near and bool(_OPENS_A_QUOTE.fullmatch(text, command_start, at))
