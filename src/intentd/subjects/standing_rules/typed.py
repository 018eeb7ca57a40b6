"""A rule as a person typed it: tidied, or refused with the reason."""

import re
import shlex

from msgspec.structs import replace

from intentd.checkout_paths import is_ordinary
from intentd.protocol.masks import mask_in
from intentd.protocol.problems import Refusal, invalid
from intentd.protocol.prompts import EDIT_TOOLS, SHELL_TOOLS
from intentd.protocol.rules import Rule
from intentd.scanning.scan import mask_credentials
from intentd.subjects.reservations import globs
from intentd.subjects.standing_rules.programs import changes_the_shell
from intentd.subjects.standing_rules.proposing import LONGEST_RULE
from intentd.subjects.standing_rules.shell_lines import plain_commands, spelled

NOT_PLAIN = "a substitution, redirection, assignment, glob or something else that is not plain"

_MOST_WILDCARDS = 4
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u00a0", "''\"\" ")


def tidied(rule: Rule) -> Rule:
    texts = {name: (getattr(rule, name) or "").strip() for name in ("command", "edit", "tool")}
    if sum(map(bool, (*texts.values(), rule.workers))) != 1:
        raise invalid("A rule has exactly one of: a command, an edit, a tool, workers.")
    if max(map(len, (*texts.values(), *rule.within))) > LONGEST_RULE or len(rule.within) > 20:
        raise invalid(f"A rule has at most {LONGEST_RULE:,} characters, and 20 arguments.")
    within = tuple(sorted({each.strip() for each in rule.within}))
    rule = replace(rule, within=within, **{name: text or None for name, text in texts.items()})
    _check_options(rule)
    if rule.command:
        return replace(rule, command=_command(rule))
    if rule.edit:
        return replace(rule, edit=_edit(rule))
    if rule.effect == "allow" and (rule.tool or "").casefold() in (*SHELL_TOOLS, *EDIT_TOOLS):
        raise invalid(
            f"That would allow all that {rule.tool} can do.", "Name a command or an edit."
        )
    return rule


def require_no_credential(*texts: str | None) -> None:
    """A rule's words are facts, which cannot be erased, and its text is shown to agents."""
    if mask_in(texts) or mask_credentials({"rule": list(filter(None, texts))})[1]:
        raise invalid("The rule holds a credential.", "Leave it out: leading words are enough.")


def _check_options(rule: Rule) -> None:
    fits = {
        "exact": bool(rule.command),
        "within": rule.effect == "allow" and "." in (rule.tool or ""),
        "even_if_tainted": rule.effect == "allow" and bool(rule.edit or rule.within),
        "outside_sandbox": rule.effect == "allow" and bool(rule.command),
    }
    goes_with = {
        "exact": "a command",
        "within": "allowing a gated tool, named as PROVIDER.TOOL",
        "even_if_tainted": "allowing an edit, or a tool that is kept `within` the checkout",
        "outside_sandbox": "allowing a command",
    }
    for name, is_fitting in fits.items():
        if getattr(rule, name) and not is_fitting:
            raise invalid(f"`{name}` goes only with {goes_with[name]}.")


def _command(rule: Rule) -> str:
    typed = rule.command or ""
    if not rule.exact:  # clients spell a prefix `Bash(git push:*)` or `git push *`
        typed = re.sub(r"^Bash\((.*)\)$", r"\1", typed)
        if rule.effect == "deny" and re.search(r"[^: ]\*$", typed):
            why = "A rule matches whole words, so that `*` would deny nothing more."
            raise invalid(why, "Leave it out, and add a rule for each word that you mean.")
        typed = re.sub(r"[: ]?\*$", "", typed)
    commands = plain_commands(typed) or plain_commands(typed.translate(_STRAIGHT_QUOTES))
    if commands is None:
        raise invalid(f"The command has {NOT_PLAIN}.", "Give its leading words, such as `git log`.")
    if rule.exact:
        return spelled(commands)
    if len(commands) > 1:
        raise _only_exact("That is several commands.", "Add a rule for each")
    if rule.effect == "allow" and changes_the_shell(commands[0].words):
        raise _only_exact(f"`{commands[0].words[0]}` can change what other words mean.", "Leave it")
    return shlex.join(commands[0].words)


def _only_exact(why: str, other_way: str) -> Refusal:
    return invalid(why, f"{other_way}, or give the whole line with `exact`.")


def _edit(rule: Rule) -> str:
    try:
        listed = globs.normalise(rule.edit or "")
    except ValueError as error:
        raise invalid(f"{error}.", "Give a glob such as docs/**.") from None
    if any(len(re.findall(r"\*+", each)) > _MOST_WILDCARDS for each in listed):
        raise invalid(f"A glob has at most {_MOST_WILDCARDS} wildcards.")
    if rule.effect == "allow" and not any(map(is_ordinary, listed)):
        raise invalid("No rule allows edits to .git or to an agent's config.", "Approve each one.")
    return listed[0] if len(listed) == 1 else (rule.edit or "")
