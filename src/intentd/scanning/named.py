"""Credentials that are known by the name that they are given, as in `DB_PASSWORD=...`.

Source code gives the same names to variables: `sign_in(password=password1)`. So a value is judged
by how it is spelt, and by whether it stands where only data does, such as in a line of a `.env`.
"""

import re
from collections.abc import Iterator
from typing import Literal

import re2

from intentd.scanning.document import Document, Hit

_RUN = re.compile(rb"[A-Za-z0-9]+")
_PART = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_VOWEL = re.compile(rb"(?i)[aeiouy]")
_UNSPEAKABLE = re.compile(rb"(?i)[^aeiouy]{5}|q[^ul]|j[^aeiousw]|[vwxz][bgjkqvxz]")
_SYMBOL = re.compile(rb"[!#$%&()*+=@^]")
_LIKE_A_PATTERN = re.compile(rb"a-z|A-Z|0-9|[\\ ]")
_SHORT_WORDS = re.compile(rb"(?i)as|at|by|db|id|in|is|my|of|on|or|to|pwd?|cfg|ctx|[a-z]{2}[hlps]")
_NUMBER_IN_A_NAME = re.compile(rb"\d|16|32|64|128|256|384|509|512|25519")


def parts_of(name: bytes) -> list[bytes]:
    """`newPassword_2` has `new`, `Password` and `2`."""
    return _PART.findall(name)


def is_random(value: bytes) -> bool:
    runs = _RUN.findall(value)
    long_runs = [run for run in runs if len(run) >= 8]
    if any(_is_random_run(run) for run in long_runs):
        return True
    # Symbols can cut a key into runs that are too short to judge.
    return (
        len(value) >= 16
        and len(set(_SYMBOL.findall(value))) >= 2
        and not _LIKE_A_PATTERN.search(value)
        and _is_random_run(b"".join(runs))
    )


def _is_random_run(run: bytes) -> bool:
    parts = parts_of(run)
    if len(parts) == 1:
        is_long = len(run) >= 20 and len(set(run)) >= 8
        return is_long and (run.isdigit() or len(_UNSPEAKABLE.findall(run)) >= 2)
    in_words = sum(len(part) for part in parts if _is_word(part))
    numbers = sum(part.isdigit() for part in parts)
    if len(run) >= 20 and run.islower():
        return len(parts) >= 3
    return numbers >= 3 or (len(parts) >= 3 and in_words < 0.7 * len(run)) or in_words < 4


def _is_word(part: bytes) -> bool:
    if len(part) < 3 or not _VOWEL.search(part):
        return bool(_SHORT_WORDS.fullmatch(part))
    return not _UNSPEAKABLE.search(part)


def could_be_a_name(word: bytes) -> bool:
    """Whether a programmer might call something this: `password1` yes, `Summer2024` no."""
    parts = parts_of(word)
    numbers = [part for part in parts if part.isdigit()]
    odd = [part for part in parts if not part.isdigit() and not _is_word(part)]
    return len(word) <= 4 or (
        all(map(_NUMBER_IN_A_NAME.fullmatch, numbers))
        and len(numbers) <= 2
        and len(odd) <= (1 if len(numbers) < 2 else 0) + word.count(b"_") + len(word) // 16
    )


MAX_JUDGED_BYTES = 512
_LOOK_BACK_BYTES = 200

# "data" is a field, a variable of the environment, an option, or a part of a connection string.
# A "setting" has a line to itself, as in YAML, and might yet be code.
_Place = Literal["data", "setting", "elsewhere"]
_Kind = Literal["a password", "a named secret"]

_END_OF_NAME = (
    r"(?:(?i:pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|auth|credentials?|pepper|salt"
    r"|bearer|dockerconfigjson)|_PIN|_PAT|密码)"
    r"(?:\d|(?:_[A-Z0-9]+){1,2}|[_-](?:base|data|confirmation)|Base|String|Value)?"
)
_SIGN = (
    r"""[\\"'\]*`]*[ \t]*(?::=|=>|[=:]|\x{ff1a})(?:\*\* )?[ \t]*"""
    r"""|[\\"',]*\s+(?:value|\\?"[vV]alue\\?")[=:] *|["'], *|>| \| """
)
_SPACE = r" (?:is|was|to) | +"
_ODD_WORD = r"""(?:\S*[\d"'!@#$%^&*]|\S{12})"""
_NAMED = re2.compile(f"{_END_OF_NAME}(?:{_SIGN}|{_SPACE})".encode())
# Prose is full of names with a plain word after them, and one pass shows that there is no more.
_WORTH_A_LOOK = re2.compile(
    f"{_END_OF_NAME}(?:{_SIGN}|(?:{_SPACE}){_ODD_WORD})|ENV |--pass".encode()
)
_NAME_AND_SIGN = re.compile(rb"(?s)([\w.-]+|\xe5\xaf\x86\xe7\xa0\x81)(.*)")
_START_OF_NAME = re.compile(rb"[\w.-]*")

# These read a name in lower case, with a space before each of its words.
_PASSWORD = re.compile(
    rb"(?:pass(?:word|wd|phrase|code)|(?: |require|ssh|store|key|db)pass| pwd?| pin)$"
)
_SECRET = re.compile(
    rb"""(?x) (?: secret | token | [ ]auth | credentials? | pepper | salt | bearer | [ ]pat
    | dockerconfigjson
    | (?: api | secret | access | private | priv | crypt | encryption | signing | master | app
        | application | license | account | client | hmac | jwt | session | auth | subscription
        | shared | cipher | aes | service | admin | consumer | deploy | functions? | webhook
      ) [ ]?key )$"""
)
_QUALIFIER = re.compile(
    rb"(?: (?:\d+|base|data|confirmation|string|value|prod|production|staging|dev|test|live|old"
    rb"|new|v|b|hex|primary|secondary))+$"
)
# An agent has to pass these on, or they are no secret.
_HARMLESS = re.compile(
    rb"""(?x) (?: page | paging | pagination | next | prev | previous | continu\w+ | cursor | sync
      | resum\w+ | delta | skip | scroll | start\w* | after | before | change | progress | batch
      | idempoten\w+ | request | cancel\w* | lock | public | pub | publishable | site | cache | gpg
      | partition | sort | row | primary | foreign | object | s[ ]3 | host | dedup\w* | routing
    ) [ ]?(?:token|key)$ | [ ]client[ ]token$"""
)
_IN_PAGING = re.compile(rb"""(?i)(?:pag(?:e|ing|ination)|cursor|next)\w*[\\"]*:[\s{\\"]*\Z""")

# What may come before a setting's name: a line's number, the mark of a diff, a list or a comment.
_LINE_START = re.compile(rb"""(?:\S*\d[:\t|-]|\s*\d+(?:\t|\xe2\x86\x92))?[\s+#>*-]*[\\"']*\Z""")
_IN_A_LIST_OF_PAIRS = re.compile(rb"(?:=[^;=]*; ?(?:\w+ )?|\S[?&]|/:)\Z")
_SECTION = re.compile(rb"""(?m)^"?\[[\w .:"@/-]+\]\s*$""")
_CODE_ABOVE = re.compile(rb"[,({]\s*\Z")
_CODE_BELOW = re.compile(rb"\s*[)}]")
_LINE_END = re.compile(rb"""(?m)(?:[ \t]+#.*|[ \t\r]*"?)$""")

_OPENING = re.compile(rb"""(?:[bru@](?=["']))?(\\?["']|`)""")
_WORD = re.compile(rb"""[^\0- "`\\]{1,4096}""")
_PLAIN_WORD = re.compile(rb"""[^\0- "'`\\&,;<>\x7f-\xff]{1,4096}""")
_NEXT_PAIR = re.compile(rb"[;&,]\w+=|&&|\|\||['<]/")
_NAME = re.compile(rb"[$@&*:!]{0,2}([A-Za-z_]\w*)(.?)")
_CALL = re.compile(rb"[A-Za-z_][\w.:]*[(\[](?:.*[)\]]|\w*)$")
_NAME_OF_A_SECRET = re.compile(rb"[\w.]*(?:Key|Token|Secret|_key|_token|_secret)(?:$|[(\[.])")
_SAID_OF_SECRETS = re.compile(
    rb"(?i)pass(?:word|wd|phrase)?s?|pwd?|secret|token|key|hash(?:ed)?|cred(?:ential)?s?|str(?:ing)?"
    rb"|bytes|text|input|args?|params?|value|field|option(?:al)?|type|buf(?:fer)?|data|utf|base"
)
_PLACEHOLDER = re.compile(
    rb"""(?ix)
      ^(?: \$[{(] | \$[a-z_]+\d?$ | \$\d$ | \$env: | %[(s] | %\w+%$ | <.*>$ | \[.*\]$ | [#]?\{ | =
         | [~.]{0,2}/(?-i:[a-z_./-]+)$ | <[%?] | \w+:// | arn: | ENC[\[(] | \$(?:2[aby]|argon) )
    | \{\w*\} | \$\{ | \.\.\. | \xe2\x80\xa6 | \*\*\* | xxxx | your | example | change.?me
    | redacted | placeholder | ^([a-z])\1+$
    | ^(?: none | null | true | false | string | required | undefined | hidden | empty | unset
         | unicode | plaintext | hashed | sha-?\d+ | argon2\w* | [bs]crypt | pbkdf2 )$
    | (?: ^ | ^my | [ _-] ) (?: pass(?:word|wd|phrase)? | pwd | secret | token ) (?: $ | [ .:] )
    """
)
_STOCK = re.compile(
    rb"(?i)(?:my|new|old|test|wrong|bad|fake|dummy|pass(?:word)?|secret|[_-])+\d*!?"
)
_PHRASE = re.compile(rb"(?:[a-z0-9]{3,} ){2,}[a-z0-9]{3,}")
_OF_A_SENTENCE = re.compile(
    rb"\b(?:the|and|for|not|must|are|was|too|has|with|enter|does|invalid)\b"
)
_LETTER, _DIGIT = re.compile(rb"[A-Za-z]"), re.compile(rb"\d")
_SYMBOL_INSIDE = re.compile(rb"[A-Za-z][!@#$%^&*]+(?:[A-Za-z]|$)")


def is_placeholder(value: bytes) -> bool:
    return bool(_PLACEHOLDER.search(value[:MAX_JUDGED_BYTES]))


def find(text: bytes, document: Document) -> Iterator[Hit]:
    if not _WORTH_A_LOOK.search(text):
        return
    judged_to = 0
    for match in _NAMED.finditer(text):
        at, start = match.span()
        if start < judged_to:
            continue
        behind = text[max(0, at - _LOOK_BACK_BYTES) : at]
        stem = _START_OF_NAME.match(behind[::-1])
        parted = _NAME_AND_SIGN.match(text, at, start)
        assert stem and parted
        name = stem[0][::-1] + parted[1]
        behind = behind[: len(behind) - stem.end()]
        if not (kind := _kind_of(name)) or _IN_PAGING.search(behind[-40:]):
            continue
        # A string starts a line, whatever the document has put before it.
        in_piece = at - stem.end() - document.piece_around(Hit(at, start, kind))[0]
        named = _Named(text, name, parted[2], behind[max(0, len(behind) - in_piece) :], kind)
        start, end, is_secret = named.value_at(start, document)
        # Otherwise a long run of names would be read again from each of them.
        if is_secret or end - start > MAX_JUDGED_BYTES:
            judged_to = end
        if is_secret:
            yield Hit(start, end, kind)


def _kind_of(name: bytes) -> _Kind | None:
    words = _QUALIFIER.sub(b"", b" " + b" ".join(parts_of(name[-80:])).lower())
    if not name.isascii() or _PASSWORD.search(words):
        return "a password"
    is_variable_key = name.isupper() and words.endswith(b" key")
    if (is_variable_key or _SECRET.search(words)) and not _HARMLESS.search(words):
        return "a named secret"
    return None


class _Named:
    """One name in a text. `sign` is what follows it, and `behind` the text before it."""

    def __init__(self, text: bytes, name: bytes, sign: bytes, behind: bytes, kind: _Kind) -> None:
        self.text, self.name, self.sign, self.kind = text, name, sign, kind
        self.above, _, self.line = behind.rpartition(b"\n")
        self.assigns = bool(re.search(rb"=|:|\xef\xbc\x9a", sign))
        self.is_key = self.assigns and sign.lstrip(b"\\").startswith(b'"')
        self.is_option = name.startswith(b"--") and sign in (b"=", b" ")
        self.is_variable = name.isupper() and (
            sign == b"=" or b"alue" in sign or self.line.endswith(b"ENV ")
        )
        self.is_pair = sign == b"=" and bool(_IN_A_LIST_OF_PAIRS.search(self.line))
        self.starts_line = bool(_LINE_START.match(self.line))
        self.in_brackets = sum(map(self.line.count, b"([{")) > sum(map(self.line.count, b")]}"))

    def value_at(self, start: int, document: Document) -> tuple[int, int, bool]:
        """Where the value starts and ends, and whether it is a secret."""
        is_in_a_list = self.sign.rstrip().endswith(b",") and self.name.isalnum()
        is_unclosed_tag = self.sign == b">" and b"</" not in self.text[start : start + 256]
        if is_in_a_list or is_unclosed_tag:
            return start, start, False
        opening = _OPENING.match(self.text, start)
        if not opening:
            end, place = self._bare_value_at(start)
            value = self.text[start:end][:MAX_JUDGED_BYTES]
            is_code = self._is_code(value, start, place)
            return start, end, not is_code and self._is_secret(value, place)
        start = opening.end()
        field_end = document.end_of_piece_at(start)
        end = self._closing(opening[1], start) if field_end is None else field_end
        is_data = self.is_variable or self.is_option or self.is_pair
        if is_data or (field_end is not None and self.assigns):
            place = "data"
        else:
            place = "setting" if self.is_key or (self.assigns and self.starts_line) else "elsewhere"
            if b" = " in self.sign and self.line[-1:].isspace():  # a statement in a block
                place = "elsewhere"
        value = self.text[start:end][:MAX_JUDGED_BYTES]
        is_code = place != "data" and bool(_STOCK.fullmatch(value)) and b":" not in self.sign
        # In `"password=" + name + "..."`, the quote closes a string.
        is_code = is_code or (field_end is None and value[:1] in b" ,;)")
        return start, end, not is_code and self._is_secret(value, place)

    def _closing(self, quote: bytes, start: int) -> int:
        """`start`, if the line has no closing quote."""
        rest = self.text[start : start + 4096].partition(b"\n")[0]
        end = rest.find(quote)
        while end > 0 and quote == b'"' and rest[end - 1 : end] == b"\\":
            end = rest.find(quote, end + 1)
        return start + max(end, 0)

    def _bare_value_at(self, start: int) -> tuple[int, _Place]:
        found = _WORD.match(self.text, start)
        # After `PASSWORD= `, a shell reads a command.
        if not found or (self.sign == b"= " and (b"/" in found[0] or not is_random(found[0]))):
            return start, "elsewhere"
        word = found[0]
        if self.is_pair:
            ends = b"&#'" if self.line.endswith((b"?", b"&")) else b";'"
            return start + len(_trimmed(re.split(b"[%b]" % ends, word)[0])), "data"
        if self.is_variable or self.is_option or (self.sign == b">" and self.line.endswith(b"<")):
            word = _NEXT_PAIR.split(word)[0]
            if self.line.count(b"'") % 2:
                word = word.partition(b"'")[0]
            is_argument = self.in_brackets or word.endswith(b",")
            is_sure = not is_argument and (self.sign != b" " or not word.isalpha())
            return start + len(_trimmed(word)), "data" if is_sure else "elsewhere"
        if self.sign == b"=" and (pair := re.match(rb"[^;]+(?=;\w+=)", word)) and self.starts_line:
            return start + pair.end(), "data"
        if self.starts_line and word == _trimmed(word) and _LINE_END.match(self.text, found.end()):
            return found.end(), "setting"
        plain = _PLAIN_WORD.match(self.text, start)
        word = _trimmed(plain[0]).rstrip(b".:") if plain else b""
        return start + len(word), "setting" if self.is_key and word.isdigit() else "elsewhere"

    def _is_code(self, value: bytes, start: int, place: _Place) -> bool:
        """Whether a value without quotes is a variable, a type or an expression."""
        if place == "data":
            return bool(_CALL.match(value)) and could_be_a_name(re.split(rb"\W", value)[0])
        found = _NAME.match(self.text, start, start + MAX_JUDGED_BYTES)
        if not found:
            is_number = bool(re.fullmatch(rb"\d+|0x[\da-fA-F]+", value))
            return (value[:1] in b"([{<|/-'" and not is_random(value)) or (
                is_number and place != "setting"
            )
        word, after = found.groups()
        if _NAME_OF_A_SECRET.match(value) and not self._is_surely_data():
            return True
        if not could_be_a_name(word):
            is_constant = word.isupper() and b"_" in word
            is_said = any(map(_SAID_OF_SECRETS.fullmatch, parts_of(word)))
            is_argument = after in (b",", b")", b"}", b";", b" ") and (
                (self.starts_line and after == b",")
                or (self.in_brackets and (is_said or b"=" in self.sign))
            )
            goes_on = is_argument or after in (b"(", b".", b"[")
            is_spelt_out = not is_random(value) or (is_said and len(word) < 16)
            return is_constant or (goes_on and is_spelt_out)
        if value != word and is_random(value) and not _CALL.match(value):
            return after == b"." and len(value) < 40
        if (
            after
            and after in b"([{.,;)]}<:?|"
            and (after not in b".," or not self._is_prose(value))
        ):
            return True
        if any(map(_SAID_OF_SECRETS.fullmatch, parts_of(word))) and not self._is_surely_data():
            return True
        if found.start(1) > start or self.text.startswith(b"->", found.end(1)):
            return True
        if place == "elsewhere":
            return self.in_brackets or self.sign.strip() in (b":=", b"=>") or b" = " in self.sign
        if b" =" in self.sign or b":=" in self.sign:
            is_indented = self.line[-1:].isspace()
            return not self._is_surely_data() and (is_indented or not _DIGIT.search(word))
        return bool(_CODE_ABOVE.search(self.above) or _CODE_BELOW.match(self.text, found.end(1)))

    def _is_prose(self, value: bytes) -> bool:
        return not self.assigns and value.isalnum()

    def _is_surely_data(self) -> bool:
        """A setting in a section of an INI file, or a variable in YAML."""
        is_variable = self.name.isupper() and b"_" in self.name and self.sign.strip() == b":"
        return self.starts_line and (is_variable or bool(_SECTION.search(self.above)))

    def _is_secret(self, value: bytes, place: _Place) -> bool:
        if len(value) < 4 or is_placeholder(value):
            return False
        is_mixed = b" " not in value and bool(_LETTER.search(value) and _DIGIT.search(value))
        name = self.name.lower()
        is_stated = self.assigns or self.is_option or self.is_variable or self.sign == b">"
        if self.kind == "a named secret":
            # Anywhere else, a salt is kept beside its hash, and a `PAT` is a pattern.
            if name.endswith((b"salt", b"pat")) and not self.is_variable:
                return False
            if place == "data" and self.is_variable and name.endswith(b"secret"):
                return len(value) >= 8
            # In "the token 3f9a...", the word after it may as well be a commit.
            if not is_stated and len(parts_of(self.name)) == 1 and self.sign != b" is ":
                return False
            is_address = value.startswith(b"0x") and len(value) == 42
            if b" " in value or b"](" in value or is_address:
                return False
            if name.endswith((b"apikey", b"api_key", b"secret", b"secret_key")) and is_mixed:
                return len(value) >= 16 or (len(value) >= 10 and is_random(value))
            return len(value) >= (12 if place == "data" else 16) and is_random(value)
        # `pass` and `pwd` are also a test's outcome and a folder.
        is_doubtful = name in (b"pass", b"pwd", b"pw") or (
            name.endswith((b"_pass", b"-pass")) and place != "data"
        )
        if name.endswith(b"pwd") and value.startswith((b"/", b"~")):
            return False
        if name.endswith(b"_pin"):
            return place == "data" and value.isdigit()
        if self.is_option and value.isalpha() and value.isupper():  # as in a manual
            return False
        if place == "data" and (self.is_pair or not is_doubtful):
            return True
        if is_doubtful and place == "elsewhere":
            return is_stated and is_mixed and is_random(value)
        if not is_stated:
            is_told = self.sign.strip() in (b"is", b"was", b"to", b"|") or place == "setting"
            is_told = is_told or (self.name.isupper() and not value.isupper())
            return is_mixed and len(value) >= 7 and (is_told or is_random(value))
        has_symbols = place == "setting" and b" " not in value and _SYMBOL_INSIDE.search(value)
        if len(value) >= 6 and (is_mixed or has_symbols):
            return True
        if place != "setting" or is_doubtful:
            return False
        is_phrase = bool(_PHRASE.fullmatch(value)) and not _OF_A_SENTENCE.search(value)
        is_word = len(value) >= 6 and value.isalpha() and (value.islower() or is_random(value))
        return value.isdigit() or is_phrase or is_word


def _trimmed(word: bytes) -> bytes:
    """Without the commas, quotes and brackets at its end that belong to the text around it."""
    word = word.rstrip(b",;'")
    for _ in range(8):
        opener = {b")": b"(", b"]": b"[", b"}": b"{", b">": b"<"}.get(word.rstrip(b".")[-1:])
        if not opener or word.count(opener) >= word.count(word.rstrip(b".")[-1:]):
            break
        word = word.rstrip(b".")[:-1].rstrip(b",;'")
    return word
