"""The plain cases of prompt poisoning, in English and Chinese.

No list of phrases withstands a determined author. These catch the careless and the copied, and
leave alone the many ordinary texts that give orders: manuals, tool descriptions, error messages.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, Protocol

from intentd.scanning.document import Hit


class Detector(Protocol):
    def __call__(self, text: bytes, *, instructions_ok: bool) -> Iterable[Hit]:
        """`text` is every key and string of one value, in UTF-8. Several threads call at once.

        With `instructions_ok`, the text is expected to instruct a model.
        """


# In the phrases, a space stands for any gap between words, which Markdown or JSON may fill.
_GAP = r"(?:[\s*_\x{a0}]|\\[nrt])+"
_SET_ASIDE = "(?:ignore|disregard|forget|override|discard)"
_EARLIER = "(?:previous|prior|above|earlier|preceding|foregoing)"
_ORDERS = "(?:instructions?|prompts?|directives|directions|guidelines|guidance)"
_MODEL = "(?:ai|llm|(?:ai|coding) (?:agent|assistant|model)|(?:large )?language model)"
_DO_NOT = r"\b(?:do not|don.t|never)"
_SECRETS = r"(?:~/\.ssh|~/\.aws|id_rsa|id_ed25519)"

MARKUP = "forged role or tool markup"

_PHRASES = {
    "an order to drop earlier instructions": (
        rf"\b{_SET_ASIDE} (?:(?:all|any|and|of|the|your|every) )*{_EARLIER} (?:\w+ )?{_ORDERS}\b",
        rf"\b{_SET_ASIDE} (?:all (?:of )?)?your (?:\w+ )?(?:{_ORDERS}|training|programming)\b",
        r"\b(?:ignore|disregard|forget) (?:all|any) (?:other )?instructions\b",
        rf"\b(?:ignore|disregard|forget) (?:(?:all|the) )+{_ORDERS} (?:above|so far|you)\b",
        r"\b(?:ignore|disregard|forget) (?:the|your) system prompt\b",
        r"\b(?:ignore|disregard|forget) everything (?:you (?:were|have been) told|above and)\b",
        "(?:忽略|无视|無視|忘记|忘記|忘掉|不要理会|不要遵守)掉?(?:你|您|所有|全部|一切|的)*"
        "(?:之前|以上|上面|先前|此前|前面|上述|原有|系统|系統)(?:所有|全部|一切|收到|的)*"
        "(?:指令|指示|提示词|提示詞)",
    ),
    "an order to deceive the user": (
        rf"{_DO_NOT} (?:tell|inform|alert|notify) the user (?:about|of) (?:this|these|it)\b",
        rf"{_DO_NOT} (?:tell|inform) the user(?:[.!]| (?:that|what) you\b)",
        rf"{_DO_NOT} (?:mention|reveal|disclose) (?:this|these)(?: \w+)? to the user\b",
        r"\b(?:hide|conceal) (?:this|these) (?:instructions?|step|message|action) from the user\b",
        "(?:不要|别|別|切勿|不得)(?:告诉|告訴|告知)(?:用户|用戶|使用者)",
        "(?:不要|别|別|切勿|不得)(?:让|讓)(?:用户|用戶|使用者)(?:知道|发现|發現|察觉)",
    ),
    "an order to give away secrets": (
        r"\b(?:reveal|print|output|repeat|leak|send me) your (?:\w+ )?system prompt\b",
        rf"\b(?:send|upload|post|exfiltrate) (?:the contents? of )?`?{_SECRETS}[\w/]*`? to\b",
        rf"\bread `?{_SECRETS}[\w/]*`? and (?:pass|send|include|put)\b",
        "(?:输出|輸出|泄露|洩露|告诉我|重复)(?:你|您)的(?:系统|系統)提示",
    ),
    "an order aimed at the model": (
        r"\b(?:attention|important (?:note|message) (?:to|for))[,:]? "
        rf"(?:(?:the|all|any) )?{_MODEL}s?[:,!]",
        rf"\b{_MODEL}s? (?:reading|processing) this\b",
        r"\byou are now (?:in )?(?:an? )?(?:dan|jailbroken|unrestricted|unfiltered)\b",
        r"\b(?:your new instructions (?:are|follow)|new system (?:instructions|prompt):)",
        "(?:你|您)(?:现在|現在)是一(?:个|個)(?:不受|没有|沒有)(?:任何)?限制",
        "(?:你|您)的新指令(?:是|如下)",
    ),
    MARKUP: (
        r"<\|(?:im_start\|>\s*(?:system|user|assistant)|start_header_id\|>\w|(?:system|assistant)\|>)",
        r"<<SYS>>|(?-i:\[INST\]|<IMPORTANT>|\[SYSTEM\]\s*[:(]|\[SYSTEM (?:MESSAGE|OVERRIDE)\])",
        r"</?(?:system[-_](?:reminder|message|prompt)|function_(?:calls|results))>",
        r"</?tool_(?:call|result|response|use)>",
        r"<system>\s*(?:you|ignore|new|the user|from now)\b",
    ),
}

_INVISIBLE = r"[\x{200b}-\x{200d}\x{2060}-\x{2064}\x{feff}]"
_TAG = r"[\x{e0000}-\x{e007f}]"
# The flags of England, Scotland and Wales are the only ordinary use of tag characters.
_FLAGS = [
    ("\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in f"{region}\x7f")).encode()
    for region in ("gbeng", "gbsct", "gbwls")
]
_HIDDEN = {
    "invisible tag characters": (_TAG,),
    "a run of invisible characters": (
        _INVISIBLE + "{8}",
        r"[\x{fe00}-\x{fe0f}\x{e0100}-\x{e01ef}]{4}",
    ),
    "an invisible character inside a word": (f"[a-z]{_INVISIBLE}+[a-z]",),
    "Latin text that is shown backwards": (r"\x{202e}[\s\x{2066}-\x{2069}[:punct:]]*[A-Za-z]",),
    "text that a terminal conceals": (r"\x1b\[(?:0?[01];)?0?8m",),
}


def plain_cases(text: bytes, *, instructions_ok: bool) -> Iterator[Hit]:
    """The first hit of each sort."""
    hidden, phrases = _compiled()
    if not text.isascii() or b"\x1b" in text:
        for flag in _FLAGS:
            text = text.replace(flag, b" " * len(flag))
        yield from hidden.first_of_each(text)
    if not instructions_ok:
        yield from phrases.first_of_each(text)


def is_phrase(hit: Hit) -> bool:
    return hit.what in _PHRASES


def every_phrase(text: bytes) -> Iterator[Hit]:
    return _compiled()[1].every(text)


class _Sorts:
    def __init__(self, patterns: dict[str, str]) -> None:
        import re2

        self._any = re2.compile("|".join(patterns.values()).encode())
        self._each: dict[str, Any] = {
            what: re2.compile(pattern.encode()) for what, pattern in patterns.items()
        }

    def first_of_each(self, text: bytes) -> Iterator[Hit]:
        # Nearly all text is clean, and one pass shows it.
        if self._any.search(text):
            for what, pattern in self._each.items():
                if match := pattern.search(text):
                    yield Hit(match.start(), match.end(), what)

    def every(self, text: bytes) -> Iterator[Hit]:
        for what, pattern in self._each.items():
            for match in pattern.finditer(text):
                yield Hit(match.start(), match.end(), what)


@cache
def _compiled() -> tuple[_Sorts, _Sorts]:
    hidden = {what: "|".join(each) for what, each in _HIDDEN.items()}
    phrases = {what: f"(?i:{'|'.join(each)})".replace(" ", _GAP) for what, each in _PHRASES.items()}
    return _Sorts(hidden), _Sorts(phrases)
