"""Credentials: those known by their shape or their surroundings, by a vendor, or by a name.

People approve the commands that they see, so a mask must not hide anything that a shell would act
on. In `PASSWORD=abc;reboot`, only `abc` is masked. Quotes alone prove nothing, because `ssh` and
`eval` read them a second time. So a mask ends at the first such character, unless the command is
known.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import re2

from intentd.protocol import masks
from intentd.scanning import named
from intentd.scanning.document import Document, Hit
from intentd.scanning.named import MAX_JUDGED_BYTES, could_be_a_name, is_random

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


MARKER = masks.CREDENTIAL


class _Rule(NamedTuple):
    """The secret is the last group of `pattern` that matched, if `holds` says so of it."""

    what: str
    pattern: Any
    holds: Callable[[bytes], bool]


def _is_given(value: bytes) -> bool:
    return not named.is_placeholder(value)


def _is_drawn(value: bytes) -> bool:
    return is_random(value) and _is_given(value)


def _rule(what: str, pattern: bytes, holds: Callable[[bytes], bool] = _is_given) -> _Rule:
    return _Rule(what, re2.compile(pattern), holds)


def _is_no_example(value: bytes) -> bool:
    return not value.endswith(b"EXAMPLE")


_ARGUMENT = (
    rb"""(?:'([^'\n]{4,})'|\\?"([^"\n\\]{4,})\\?"|([^\s"'`\\;|&()<>-][^\s"'`\\;|&()<>]{3,}))"""
)
_SAME_COMMAND = rb"(?:[^\n;|&]|\\\n){0,400}?"

# One pattern for each: joined, a long near miss of one would be read again for each hit of another.
_RULES = (
    _rule("an intentd token", rb"(itd_[\w-]{43,})", _is_no_example),
    _rule("a JWT", rb"(eyJ[\w-]{10,}\.ey[\w-]{8,}\.[\w-]{16,})", _is_no_example),
    _rule("an AWS key id", rb"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b", _is_no_example),
    # No end line is needed, since output is often cut short.
    _rule(
        PRIVATE_KEY,
        rb"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
        rb"""(?:[\s"',\\]+(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.()-]*)*"""
        rb"""(?:[\s"',\\]+[A-Za-z0-9+/=]{40,})+"""
        rb"""(?:(?:[\s"',\\]+[A-Za-z0-9+/=]+){0,2}[\s"',\\]*-----END [A-Z0-9 ]*-----)?)""",
        _is_no_example,
    ),
    # The keys that are met most, for an intent, which cannot wait for the vendors' rules to load.
    _rule("a GitHub token", rb"\b(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,})", _is_drawn),
    _rule(
        "a service's key",
        rb"\b((?:sk-(?:ant|proj|svcacct|admin|or)-|gl(?:pat|rt|dt)-|xox[abeprs]-|xapp-|pypi-Ag|AIza"
        rb"|GOCSPX-|tskey-|hvs\.|ya29\.|SG\.[\w-]{22}\.|AGE-SECRET-KEY-)[\w-]{20,}"
        rb"|(?:sk-|xai-|[sr]k_(?:live|test)_|whsec_|npm_|hf_|gsk_|r8_|do[opr]_v1_|shp(?:at|ss)_"
        rb"|lin_api_|ntn_|sbp_|dapi|pplx-)[A-Za-z0-9]{24,}|dckr_pat_[\w-]{24,})",
        _is_drawn,
    ),
    _rule(
        "a webhook's secret",
        rb"(?:hooks\.slack\.com/services/\w+/\w+|discord\.com/api/webhooks/\d+)/([\w-]{20,})",
        _is_drawn,
    ),
    _rule(URL_PASSWORD, rb"""://[^\s:/?#"'<>\[\]]*:([^\s/?#"<>]{4,})@[\w\[/$]"""),
    # People leave these characters unescaped in a database's URL, and many drivers take them so.
    _rule(
        URL_PASSWORD,
        rb"(?:postgres|mysql|maria|mongo|redis|amqp|mssql|sqlserver)[\w+]*://[\w.%-]*:"
        rb"""((?:/|\d*[^\s\d/?"<>@])[^\s"<>@]{3,})@[\w\[]""",
    ),
    _rule("a token in a URL", rb"https?://([\w-]{20,})(?::|:x-oauth-basic)?@\w", _is_drawn),
    _rule(
        "a password in a connection string",
        rb"""\w:([^\s:"'`/]{4,})@(?:tcp|unix)\(|jdbc:oracle:\w+:\w+/([^\s"'@]{4,})@""",
    ),
    _rule(
        "an AWS secret key",
        rb"(?s)\b(?:AKIA|ASIA)[A-Z0-9]{16}.{0,60}?[^\w/+]([A-Za-z0-9/+]{40})[^\w/+]",
    ),
    _rule(
        "an authorization header",
        rb"""(?i)authorization[\\"'\]]* ?(?:[:=,]|=>)[ \\"'\[]*"""
        rb"(?:bearer|basic|token|bot|api-?key|key|ssws|negotiate|ntlm) ([\w.~+/=|:-]{11,}[\w=])",
        lambda value: _is_given(value) and not re.fullmatch(rb"[A-Za-z][a-z_.-]+|[A-Z_]+", value),
    ),
    _rule(
        "an authorization header",
        rb"""(?:(?i:authorization)[\\"']*[:=][ \\"']*|Bearer )([\w~+/=-][\w.~+/=-]{18,}[\w=])""",
        _is_drawn,
    ),
    _rule(
        "a password in a .netrc",
        rb"\b(?:(?:machine\s+\S+|default)\s+login\s+\S+(?:\s+account\s+\S+)?|machine\s+\S+\.\S+)"
        rb"""\s+password[ \t]+(?:"([^"\n]{4,})"|([^\s"]{4,}))""",
    ),
    _rule(
        "a password in a .pgpass",
        rb"""(?m)(?:^|[\s"'+]|\x{2192})(?:[\w.-]+:(?:5\d{3}|6[45]\d\d|[12]\d{4}|\*)|\*:(?:\d+|\*))"""
        rb""":(?:\*|[A-Za-z_][\w-]*):(?:\*|[A-Za-z_][\w.@-]*):((?:[^\s"':\\]|\\.){4,})"""
        rb"""(?:[ \r]*$|["'])""",
    ),
    _rule(
        "a password in a command",
        rb"\bcurl\b%b\s(?:-[A-Za-z]*[uU] ?|--(?:proxy-)?user[ =])" % _SAME_COMMAND
        + rb"""(?:'[^\s:']*:([^'\n]{4,})'|\\?"[^\s:"]*:([^"\n\\]{4,})\\?"|"""
        + rb"""[^\s:"']*:%b|["']?([\w-]{20,}):["'\s])""" % _ARGUMENT,
    ),
    _rule(
        "a password in a command",
        rb"\b(?:(?:mysql|mariadb)\w*\b%b -p|sshpass -p ?|redis-cli\b%b -a " % ((_SAME_COMMAND,) * 2)
        + rb"|(?:(?:docker|podman|az|registry|oc) login|mongo(?:sh|dump|restore))\b%b -p )%b"
        % (_SAME_COMMAND, _ARGUMENT),
    ),
    _rule(
        "a password in a command",
        rb"(?:sqlcmd\b%b -P |\bhttps? -a [^\s:]+:)%b" % (_SAME_COMMAND, _ARGUMENT)
        + rb"|echo (?:-n )?%b \| %b--(?:password-stdin|with-token)" % (_ARGUMENT, _SAME_COMMAND),
    ),
    # YAML can put a value after a tag, or on the next line.
    _rule(
        "a named secret",
        rb"(?m)(?:^|[\s\"]|access_|refresh_|auth_|api_|client_|encryption_)"
        rb"(?:token|password|secret|api_?key):(?: !!\w+ | *(?:[>|][+-]?)?\s*\n +)"
        rb"""([\w+/=-]{16,})(?:[ \r]*$|")""",
        _is_drawn,
    ),
    _rule(
        "a password",
        rb"""(?i)password (?:for|of) (?:[\w.@-]+ ){0,2}[\w.@-]+(?::| is) [`"']?([\w!@#%*+-]{8,})""",
        lambda value: bool(re.search(rb"\d", value)) and not could_be_a_name(value),
    ),
    _rule(
        "a password for Bundler",
        rb"""BUNDLE_[A-Z0-9_]+__[A-Z]+(?:: |=)["']?(?:[\w.-]+:)?([\w-]{12,})""",
        _is_drawn,
    ),
    _rule(
        "a password in SQL",
        rb"(?i)(?:user|role|to|exists) \S+ (?:identified (?:with \w+ )?by|[a-z ]{0,40}password)"
        rb" '([^'\n]{4,})'",
    ),
)
# A header, or a line of the file that curl and browsers keep.
_COOKIES = re2.compile(
    rb"""(?:(?i:cookie)[\\"']*:[ \\"'\[]*|(?:--cookie| -b) \\?["']?)([\w.-]+=[^\n"']+)"""
    rb"|\t(?:TRUE|FALSE)\t\d+\t([^\t\n]+\t[^\s\"]+)"
)
_COOKIE = re.compile(rb"(?:^|; ?)([\w.-]+)[=\t]([^\s;,\\`)\]]{12,})")
_AROUND_A_SECRET = re.compile(rb"""[\s:=;"']""")
_PUNCTUATION = b" \n\"'`,;()[]{}<>"
# Nearly all text is clean, and one pass shows it.
_ANY = re2.Set.SearchSet()
for _pattern in (*(rule.pattern for rule in _RULES), _COOKIES):
    _ANY.Add(_pattern.pattern)
_ANY.Compile()


def find(document: Document, *, of_vendors: bool = True, is_request: bool = False) -> list[Hit]:
    """In a request, which someone may approve or run, no hit covers what a shell would act on."""
    # Next to a key such as `password`, our own marker would look like one more credential.
    text = document.plain.replace(MARKER.encode(), b"*" * len(MARKER))
    hits = [*_by_rule(text), *named.find(text, document)]
    if of_vendors:
        hits = [*_of_vendors(text, hits), *hits]
    hits = [hit for hit in hits if text[hit.start : hit.end].strip(b"*")]
    return harmless_parts(hits, document) if is_request and hits else hits


def _of_vendors(text: bytes, ours: list[Hit]) -> Iterator[Hit]:
    """Some of their rules take in the text around a secret, which ours then place better."""
    from intentd.scanning.vendors import find  # this compiles their rules

    spans = sorted(ours)
    for start, end, what in find(text):
        found = text[start:end]
        inside = spans[bisect_left(spans, (start,)) : bisect_left(spans, (end,))]
        if inside and _AROUND_A_SECRET.search(found.rstrip(b"=")):
            continue
        start += len(found) - len(found.lstrip(_PUNCTUATION))
        yield Hit(start, start + len(found.strip(_PUNCTUATION)), what)


def _by_rule(text: bytes) -> Iterator[Hit]:
    for number in sorted(_ANY.Match(text) or ()):
        if number == len(_RULES):
            yield from _in_cookies(text)
            continue
        rule = _RULES[number]
        for match in rule.pattern.finditer(text):
            start, end = match.span(match.lastindex)
            secret = text[start : min(end, start + MAX_JUDGED_BYTES)]
            # In `postgres:postgres@`, a mask would hide nothing.
            if rule.holds(secret) and not text.endswith(b"//%b:" % secret, 0, start):
                yield Hit(start, end, rule.what)


def _in_cookies(text: bytes) -> Iterator[Hit]:
    for header in _COOKIES.finditer(text):
        start = header.start(header.lastindex)
        for cookie in _COOKIE.finditer(header[header.lastindex]):
            is_attribute = cookie[1].lower() in (b"path", b"domain")
            if not is_attribute and _is_drawn(cookie[2][:MAX_JUDGED_BYTES]):
                yield Hit(start + cookie.start(2), start + cookie.end(2), "a cookie")
