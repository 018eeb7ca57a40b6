"""Which rules decide a deed. The cost does not grow with the number of rules."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import lru_cache, partial
from itertools import islice, takewhile
from posixpath import commonprefix
from typing import NamedTuple

from intentd.checkout_paths import is_ordinary
from intentd.kernel.world import State
from intentd.protocol.intents import Decision
from intentd.protocol.rules import Rule
from intentd.subjects.reservations import globs
from intentd.subjects.standing_rules import programs
from intentd.subjects.standing_rules.records import Deed, StandingRule
from intentd.subjects.standing_rules.shell_lines import (
    Command,
    Words,
    has_each,
    is_option,
    may_have_each,
    plain_commands,
    possible_commands,
    spelled,
)

_MOST_WORDS_FILED = 6
_MOST_COMMANDS_SEARCHED = 2000
_MOST_EDITS = 200


class Ruling(NamedTuple):
    decision: Decision
    rules: tuple[StandingRule, ...]

    @property
    def rule_ids(self) -> tuple[str, ...]:
        return tuple(each.rule_id for each in self.rules)


def file_of(rule: Rule) -> str:
    if rule.command:
        return f"line {rule.command}" if rule.exact else _file_of_words(_leading(rule))
    if rule.edit:
        literal = (takewhile(_is_literal, each.split("/")) for each in globs.normalise(rule.edit))
        return _file_of_folder(commonprefix([list(each) for each in literal]))
    return f"tool {rule.tool}".casefold() if rule.tool else "workers"


def _leading(rule: Rule) -> Words:
    """From a deny's first option on, its words may stand anywhere in the command."""
    words = _words(rule.command or "")
    return words if rule.effect == "allow" else tuple(takewhile(lambda x: not is_option(x), words))


def _file_of_words(words: Words) -> str:
    return "command " + shlex.join(words[:_MOST_WORDS_FILED])


def _file_of_folder(parts: Iterable[str]) -> str:
    return "edit " + "/".join(parts).casefold()


def _is_literal(part: str) -> bool:
    return set(part).isdisjoint("*?")


@lru_cache(maxsize=1024)
def _words(command: str) -> Words:
    return tuple(shlex.split(command))


@lru_cache(maxsize=1024)
def _pattern(edit: str, *, any_case: bool) -> re.Pattern[str]:
    """As for reserved paths, a glob whose last part has no wildcard covers what is under it."""
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    options = (
        re.sub(r"\*\*/?|.", lambda it: meanings.get(it[0]) or re.escape(it[0]), glob)
        + "(?:/.*)?" * _is_literal(glob.rpartition("/")[2])
        for glob in globs.normalise(edit)
    )
    return re.compile("|".join(options), re.DOTALL | (re.IGNORECASE if any_case else 0))


def ruling_on(state: State, now: datetime, deed: Deed) -> Ruling | None:
    """None leaves it to a person."""
    search = Search(state, now, deed)
    if denial := next(search.denials(), None):
        return Ruling("rejected", (denial,))
    allowing = [] if search.was_cut_short else search.allowing()
    return Ruling("approved", tuple(dict.fromkeys(allowing))) if allowing else None


class Search:
    def __init__(self, state: State, now: datetime, deed: Deed) -> None:
        self._state, self._now, self._deed = state, now, deed
        self._found: dict[str, list[StandingRule]] = {}
        self._supposed: list[StandingRule] = []
        self.was_cut_short = False  # so a deny may have been missed

    def denials(self) -> Iterator[StandingRule]:
        """A deny needs only one part of the deed."""
        deed = self._deed
        if deed.line:
            yield from self._of_line(plain_commands(deed.line) or [], "deny")
            possible = list(islice(possible_commands(deed.line), _MOST_COMMANDS_SEARCHED))
            self.was_cut_short = len(possible) == _MOST_COMMANDS_SEARCHED
            for words in dict.fromkeys(possible):
                yield from self._of_line([Command(words, "")], "deny")
                yield from self._of_words(words, "deny")
        for path in deed.edits[:_MOST_EDITS]:
            yield from self._of_path(path, "deny")
        yield from self._of_name("deny")

    def allowing(self) -> list[StandingRule]:
        """A rule for every part of the deed, or none."""
        deed, found = self._deed, list[StandingRule | None]()
        if deed.needs_a_person:
            return []
        if deed.line is not None:
            commands = plain_commands(deed.line) or []
            found = [next(self._of_line(commands, "allow"), None)]
            found = found if all(found) else self.rule_for_each(commands)
        elif deed.edits:
            if len(deed.edits) <= _MOST_EDITS and all(map(is_ordinary, deed.edits)):
                found = [next(self._of_path(path, "allow"), None) for path in deed.edits]
        else:
            found = [next(self._of_name("allow"), None)]
        return list(filter(None, found)) if all(found) else []

    def would_allow(self, rules: Iterable[Rule]) -> bool:
        """Whether it would be allowed if its person made these rules too."""
        person, now = self._deed.person, self._now
        make = partial(StandingRule, rule_id="", event_id=0, made_by="", created_at=now)
        made = (make(rule=x, filed_under=file_of(x), person=person, everywhere=True) for x in rules)
        self._supposed = list(filter(self._applies, made))
        return bool(self.allowing())

    def rule_for_each(self, commands: list[Command]) -> list[StandingRule | None]:
        """What exact words do depends on the folder and on what is piped in, so beside a `cd` or
        after a pipe they need a rule for the whole line.
        """
        moves, found, before = any(each.words[0] == "cd" for each in commands), [], ""
        for words, then in commands:
            rules: list[StandingRule] = []
            if not programs.changes_the_shell(words):
                by_words = list(self._of_words(words, "allow"))
                if by_words and not (programs.is_widened(words) or self.may_be_denied(words)):
                    rules += by_words
                if not moves and before != "|":
                    rules += self._of_line([Command(words, "")], "allow")
            found.append(next(iter(rules), None))
            before = then
        return found

    def may_be_denied(self, words: Words) -> bool:
        """Whether a deny may name this command's options in other words. Only a person can say."""
        if not any("-" in each or "+" in each for each in words):
            return False
        possible = islice(possible_commands(shlex.join(words)), _MOST_COMMANDS_SEARCHED)
        return any(any(self._of_words(each, "deny", may_have_each)) for each in possible)

    def _of_line(self, commands: list[Command], effect: str) -> Iterator[StandingRule]:
        return self._filed(f"line {spelled(commands)}", effect)

    def _of_words(
        self, words: Words, effect: str, has: Callable[[Words, Words], bool] = has_each
    ) -> Iterator[StandingRule]:
        for count in range(1, min(len(words), _MOST_WORDS_FILED) + 1):
            for each in self._filed(_file_of_words(words[:count]), effect):
                leading = _leading(each.rule)
                others = _words(each.rule.command or "")[len(leading) :]
                if words[: len(leading)] == leading and (
                    not others or has(words[len(leading) :], others)
                ):
                    yield each

    def _of_path(self, path: str, effect: str) -> Iterator[StandingRule]:
        parts = path.split("/")
        for count in range(min(len(parts), globs.MAX_DEPTH) + 1 if parts[0] else 0):
            for each in self._filed(_file_of_folder(parts[:count]), effect):
                if _pattern(each.rule.edit, any_case=effect == "deny").fullmatch(path):
                    yield each

    def _of_name(self, effect: str) -> Iterator[StandingRule]:
        deed = self._deed
        if not (deed.tool or deed.workers):
            return
        named = Rule(effect="allow", tool=deed.tool, workers=deed.workers)
        for each in self._filed(file_of(named), effect):
            # A provider may have two tools whose names differ only in case.
            is_same = each.rule.tool == deed.tool or not each.provider_id
            is_same = is_same and each.provider_id == deed.provider_id
            if is_same and set(each.rule.within) <= set(deed.within):
                yield each

    def _filed(self, under: str, effect: str) -> Iterator[StandingRule]:
        if under not in self._found:
            found = self._state.find(StandingRule, live=True, filed_under=under)
            self._found[under] = list(filter(self._applies, found))
        supposed = (each for each in self._supposed if each.filed_under == under)
        return (each for each in (*self._found[under], *supposed) if each.rule.effect == effect)

    def _applies(self, made: StandingRule) -> bool:
        deed, rule = self._deed, made.rule
        if made.expires_at and made.expires_at <= self._now:  # its timer may lag
            return False
        if made.scope:
            is_in_reach = made.scope in deed.scopes and made.repository == deed.repository
        else:
            is_here = (made.project or "").casefold() == (deed.project or "").casefold()
            is_here = is_here and (rule.effect == "deny" or deed.repository is None)
            is_in_reach = made.person == deed.person and (made.everywhere or is_here)
        if rule.effect == "deny":
            return is_in_reach
        outlasts_taint = rule.even_if_tainted and bool(rule.edit or deed.is_local)
        return (
            is_in_reach
            and (outlasts_taint or not deed.tainted)
            and (rule.outside_sandbox or not deed.outside_sandbox)
        )
