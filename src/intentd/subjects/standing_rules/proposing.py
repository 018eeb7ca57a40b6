"""The rules that `--always` makes of a deed."""

import posixpath
import shlex
from datetime import datetime

from msgspec.structs import replace

from intentd.checkout_paths import is_ordinary
from intentd.kernel.world import State
from intentd.protocol.rules import Rule
from intentd.subjects.reservations import globs
from intentd.subjects.standing_rules.matching import Search
from intentd.subjects.standing_rules.programs import useful_prefix
from intentd.subjects.standing_rules.records import Deed
from intentd.subjects.standing_rules.shell_lines import plain_commands, spelled

LONGEST_RULE = 1000
_MOST_RULES = 8

_ALLOW = Rule(effect="allow")


def proposed_for(state: State, now: datetime, deed: Deed) -> tuple[Rule, ...]:
    """The narrowest rules that are useful, and that together allow it. There may be none."""
    search = Search(state, now, deed)
    rules = tuple(dict.fromkeys(() if deed.needs_a_person else _proposed(deed, search)))
    is_local = all(each.edit or (each.within and deed.is_local) for each in rules)
    if len(rules) > _MOST_RULES or (deed.tainted and not is_local):
        return ()
    if deed.outside_sandbox and deed.line is None:
        return ()
    return tuple(
        replace(each, even_if_tainted=deed.tainted, outside_sandbox=deed.outside_sandbox)
        for each in rules
    )


def _proposed(deed: Deed, search: Search) -> list[Rule]:
    if deed.line is not None:
        return _for_line(deed.line, search)
    if deed.edits:
        found = [_glob_for(path) for path in deed.edits]
        return [replace(_ALLOW, edit=each) for each in found] if all(found) else []
    if deed.workers:
        return [replace(_ALLOW, workers=True)]
    if deed.provider_id:
        within = deed.paths if set(deed.paths) <= set(deed.within) else ()
        return [replace(_ALLOW, tool=deed.tool, within=within)]
    # A client's other tools, such as those that read any file or fetch any page, are too wide.
    return [replace(_ALLOW, tool=deed.tool)] * (deed.tool or "").startswith("mcp__")


def _for_line(line: str, search: Search) -> list[Rule]:
    commands = plain_commands(line) or []
    prefixes = [useful_prefix(each.words) for each in commands]
    if all(prefixes) and not any(search.may_be_denied(each.words) for each in commands):
        rules = [replace(_ALLOW, command=shlex.join(each or ())) for each in prefixes]
    else:
        rules = [replace(_ALLOW, command=spelled(commands), exact=True)]
    return rules if all(len(each.command or "") <= LONGEST_RULE for each in rules) else []


def _glob_for(path: str) -> str | None:
    """Its folder; or the file alone, if that folder is the whole checkout."""
    named = posixpath.dirname(path) or path
    is_literal = set(named).isdisjoint("*?{}\\") and named == named.strip().lstrip("~")
    if not (is_ordinary(path) and is_literal and 0 < len(named) < LONGEST_RULE and named != "."):
        return None
    glob = named if named == path else f"{named}/**"
    try:
        return glob if globs.normalise(glob) == [glob] else None
    except ValueError:
        return None
