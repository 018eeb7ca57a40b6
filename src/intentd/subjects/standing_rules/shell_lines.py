"""Reading a shell line: exactly, to allow it, and as widely as can be, to deny it."""

import re
import shlex
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Parser

Words = tuple[str, ...]

LONGEST_PLAIN_LINE = 10_000
_MOST_COMMANDS = 100
_MOST_WRAPPERS = 4
_MOST_WORDS_PASSED = 24
_MOST_WORDS_PASSED_AGAIN = 8
_MOST_LETTERS_JOINED = 12

SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
# They run the command that follows their own options.
_WRAPPERS = (
    *("sudo", "doas", "env", "command", "exec", "builtin", "time", "timeout", "nice", "nohup"),
    *("xargs", "setsid", "stdbuf", "flock", "watch", "find", "coproc", "ionice", "caffeinate"),
)
# A command follows these words.
LAUNCHERS = (
    *(("uv", "run"), ("poetry", "run"), ("pipenv", "run"), ("pdm", "run"), ("hatch", "run")),
    *(("bundle", "exec"), ("npm", "exec"), ("pnpm", "exec"), ("pnpm", "dlx"), ("yarn", "dlx")),
    *(("npx",), ("bunx",), ("uvx",)),
)
_OPTION = re.compile(r"-[A-Za-z]|--[A-Za-z].*")
_PYTHON = re.compile(r"python[\d.]*")
# One of their arguments may be a whole line.
_TAKE_A_LINE = (*SHELLS, "su", "watch", "flock")
_KEYWORDS = (
    *("if", "then", "else", "elif", "fi", "case", "esac", "for", "select", "while", "until", "do"),
    *("done", "in", "function", "time", "coproc", "repeat", "foreach", "end", "nocorrect"),
)

# This is all that a plain line may hold, and bash and zsh read it as `shlex` does. `~` and `^` are
# plain only within a word, as in `HEAD~1`; and zsh expands a word that starts with `=`.
_BARE = r"[\w@%+:,./-]|(?<![\s;&|'\"])=|(?<=[^\W_])[~^]"
_QUOTED = r"""'[^']*'|"(?:[^"\\$`]|\\[^"\\$`\n])*+" """.strip()
_WORD = rf"(?:{_BARE}|{_QUOTED})++"
_COMMAND = re.compile(rf"[ \t\n]*+({_WORD}(?:[ \t]++{_WORD})*+)[ \t]*+(&&|\|\||[;|\n]|\Z)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
# How a client wraps a line: the system's own shell, and one word in any of the ways to quote it.
_WRAPPED = re.compile(
    rf"(?:(?:/usr|/usr/local|/opt/homebrew)?/bin/)?(?:{'|'.join(SHELLS)}) +(?:-l?c|-l +-c) +"
    r"""((?:[\w@%+:,./-]|'[^']*'|"(?:[^"\\$`]|\\["\\])*+"|\\')++)"""
)


class Command(NamedTuple):
    words: Words
    then: str  # the operator after it; the last one has none


def unwrapped(line: str) -> str:
    line = line.strip(" \t\n")
    for _ in range(_MOST_WRAPPERS):
        if len(line) <= LONGEST_PLAIN_LINE and (found := _WRAPPED.fullmatch(line)):
            line = shlex.split(found[1])[0].strip(" \t\n")
    return line


def plain_commands(line: str) -> list[Command] | None:
    """None if it has a substitution, a redirection, an assignment, a glob or anything else."""
    line, at, commands = unwrapped(line), 0, []
    if not line or len(line) > LONGEST_PLAIN_LINE or _CONTROL.search(line):
        return None
    while at < len(line):
        if (found := _COMMAND.match(line, at)) is None:
            return None
        words, at = tuple(shlex.split(found[1])), found.end()
        if not re.fullmatch(r"[\w./][^=]*", words[0]) or words[0] in _KEYWORDS:
            return None
        commands.append(Command(words, found[2].replace("\n", ";")))
    if commands[-1].then not in ("", ";") or len(commands) > _MOST_COMMANDS:
        return None
    return [*commands[:-1], Command(commands[-1].words, "")]


def spelled(commands: list[Command]) -> str:
    """One spelling for all the ways to quote and space these commands."""
    return " ".join(f"{shlex.join(each.words)} {each.then}".rstrip() for each in commands)


def possible_commands(line: str, depth: int = 0) -> Iterator[Words]:
    """Each command anywhere in the line: also less its program's folder, less the options before
    its first two subcommands, and from behind wrappers such as `sudo` and `uv run`.
    """
    plain = plain_commands(line)
    for words in [each.words for each in plain] if plain else _parsed(line):
        yield from _behind_wrappers(words, depth)


def _behind_wrappers(words: Words, depth: int) -> Iterator[Words]:
    is_wrapper = words[0].rpartition("/")[2] in _WRAPPERS
    for start in range(min(len(words), _MOST_WORDS_PASSED) if is_wrapper else 1):
        yield from _variants(words[start:], depth)


def _variants(words: Words, depth: int) -> Iterator[Words]:
    program, rest = words[0].rpartition("/")[2], words[1:]
    yield words
    launched = _past_options(rest) if (program,) in LAUNCHERS else []
    for after in _past_options(rest):
        yield (program, *after)
        if after and not is_option(after[0]):
            later = _past_options(after[1:], _MOST_WORDS_PASSED_AGAIN)
            yield from ((program, after[0], *each) for each in later[1:])
            launched += later * ((program, after[0]) in LAUNCHERS)
        elif after[:1] == ("-m",) and _PYTHON.fullmatch(program):
            launched.append(after[1:])
    if depth >= _MOST_WRAPPERS:
        return
    for each in launched:
        yield from _behind_wrappers(each, depth + 1) if each and not is_option(each[0]) else ()
    if program in (*_TAKE_A_LINE, "eval"):
        for inner in [" ".join(rest)] if program == "eval" else rest[:_MOST_WORDS_PASSED]:
            yield from possible_commands(inner, depth + 1)


def is_option(word: str) -> bool:
    return word.startswith(("-", "+"))


def _past_options(words: Words, most: int = _MOST_WORDS_PASSED) -> list[Words]:
    """The words, and what is left of them after each leading option, which may have a value."""
    starts = {0}
    for at, word in enumerate(words[:most]):
        if at in starts and is_option(word):
            starts |= {at + 1, at + 2}
    return [words[at:] for at in sorted(starts)]


def has_each(words: Words, wanted: Words) -> bool:
    """In any order. `-rf` is also found as `-fr` or `-r -f`, and `--to x` as `--to=x`."""
    return _of_a_rule(wanted) <= _parts(words, most_joined=4) | set(words)


def may_have_each(words: Words, wanted: Words) -> bool:
    """As `has_each`, if programs name their options as most do: `-f`, `-F` and `--forc` may all
    be `--force`. So may git's `+main`.
    """
    given = _parts(words, most_joined=_MOST_LETTERS_JOINED) | set(words)
    given |= {"--force" for word in words if word.startswith("+")}
    return all(any(_may_mean(it, each) for it in given) for each in _of_a_rule(wanted))


def _may_mean(given: str, wanted: str) -> bool:
    if not (_OPTION.fullmatch(given) and _OPTION.fullmatch(wanted)):
        return given == wanted
    if given.startswith("--") and wanted.startswith("--"):
        return wanted.startswith(given)
    return given.lstrip("-")[0].lower() == wanted.lstrip("-")[0].lower()


def _of_a_rule(wanted: Words) -> set[str]:
    return _parts(wanted, most_joined=3)


def _parts(words: Words, most_joined: int) -> set[str]:
    """A longer word after one dash is taken for a name, as in `find -delete`."""
    found: set[str] = set()
    for word in words:
        if re.fullmatch(rf"-[A-Za-z]{{1,{most_joined}}}", word):
            found.update(f"-{letter}" for letter in word[1:])
        else:
            found.update(word.split("=", 1) if word.startswith("--") else [word])
    return found


def _parsed(line: str) -> Iterator[Words]:
    pending = [_parser().parse(line.replace("\\\n", "").encode(errors="replace")).root_node]
    while pending:
        node = pending.pop()
        pending += reversed(node.children)
        if node.type == "command" and (name := node.child_by_field_name("name")):
            parts = (name, *node.children_by_field_name("argument"))
            yield tuple(_unquoted((each.text or b"").decode(errors="replace")) for each in parts)


def _unquoted(word: str) -> str:
    try:
        return "".join(shlex.split(word[:LONGEST_PLAIN_LINE]))
    except ValueError:
        return word


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))
