"""`intentd rule ...`"""

import os
import re
import shlex
from pathlib import Path
from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli import printing, several
from intentd.cli.context import Invocation, speaks
from intentd.cli.groups import group
from intentd.client import Client, ClientError
from intentd.client.project import project_globs, project_of, worktree_of
from intentd.client.project_names import repository_of
from intentd.home import Home
from intentd.protocol.names import nearest
from intentd.protocol.rules import Rule, RulesMade, StandingRule
from intentd.text.phrases import names, with_text
from intentd.text.quoting import one_line, visible
from intentd.text.rules import rule_line, rule_words, typed_word

_project = click.option("--project", type=p.TEXT, metavar="NAME", help="Default: this folder's.")


@group
def rule() -> None:
    """Decide once what your agents may do unasked, and what not."""


def made_words(made: RulesMade, *, but: str | None = None) -> str:
    settled = [each for each in made.settled if each != but]
    lines = [f"Rule {rule_line(each)}" for each in made.rules]
    return "\n".join(lines + [f"That settles {names(settled)}."] * bool(settled))


def _project_here(client: Client, typed: str | None) -> str | None:
    """A mistyped name is refused, since a deny for it would stop nothing."""
    here = client.me().project or project_of(Path.cwd(), Home())
    if not typed or repository_of(typed, Home()):
        return typed or here
    members = (*client.participants(project=typed).items, *client.participants().items)
    known = set(filter(None, (here, *(each.project for each in members))))
    if typed.casefold() not in map(str.casefold, known):
        near = nearest(typed, known)
        hint = f"Did you mean {near}?" if near else "Run this in its folder, without --project."
        raise ClientError(f"No project is called {one_line(typed, 60)}. {hint}")
    return typed


def _goes_on(word: str, command: str | None, edit: str | None) -> bool:
    """Whether a deny's text begins with the rest of an unquoted command, or of a glob's files."""
    if command:
        return " " not in command.strip() and bool(re.fullmatch(r"[a-z./][^\s]*", word))
    return bool(edit) and os.path.lexists(word)


def _is_from_here(edit: str) -> bool:
    """Any other glob starts at the checkout's root, wherever it is typed."""
    first, root = edit.partition("/")[0], worktree_of(Path.cwd()) or Path.cwd()
    is_only_here = os.path.lexists(first) and not os.path.lexists(root / first)
    return first in ("", ".", "..") or is_only_here


@rule.command()
@click.argument("effect", type=p.Choice(["allow", "deny"]))
@click.argument("text", nargs=-1, type=p.TEXT)
@click.option("--command", metavar="WORDS", type=p.TEXT, help="A command's leading words.")
@click.option("--exact", is_flag=True, help="Only that very line.")
@click.option("--edit", metavar="GLOB", type=p.TEXT, help="Files in the agent's checkout.")
@click.option(
    "--tool", metavar="PROVIDER.TOOL", type=p.TEXT, help="Or a client's own, by its name."
)
@click.option(
    "--within", metavar="ARGUMENT", multiple=True, help="This must be a path in the checkout."
)
@click.option("--workers", is_flag=True, help="Starting workers.")
@p.rule_options
@_project
@speaks
def add(
    session: Invocation,
    text: p.Words,
    within: p.Words,
    edit: str | None,
    project: str | None,
    everywhere: bool,
    seconds: float | None,
    **fields: Any,
) -> None:
    """Make a rule for your own agents. The TEXT of a deny goes to the agent.

    \b
        intentd rule add allow --command "uv run pytest"
        intentd rule add deny --command "git push" "Leave pushing to me"
        intentd rule add allow --edit "docs/**" --for 8h
        intentd rule add allow --tool files.write_file --within path

    Without a terminal, say who decides: --as owner.
    """
    if (edit, fields["command"], fields["tool"], fields["workers"]) == (None, None, None, False):
        words = one_line(typed_word(p.joined(text) or "uv run pytest"), 60)
        raise click.UsageError(
            f"Say what it is for: --command {words}, --edit GLOB, --tool NAME or --workers."
        )
    if text and (fields["effect"] == "allow" or _goes_on(text[0], fields["command"], edit)):
        raise click.UsageError(
            f"{one_line(text[0], 60)!r} is one word too many. Put a command or a glob in quotes."
            + " Begin a deny's text with a capital." * (fields["effect"] == "deny")
        )
    client = session.client(decides=True)
    if not (everywhere or (project := _project_here(client, project))):
        raise ClientError("This folder is in no git repository. Give --project, or --everywhere.")
    if edit and edit.strip() and _is_from_here(edit.strip()):
        [edit] = project_globs([edit], Path.cwd())
    wanted = Rule(edit=edit, within=tuple(p.split(within)), **fields)
    reach = {"project": project, "everywhere": everywhere, "seconds": seconds}
    made = client.add_rule(wanted, text=p.joined(text), **reach)
    session.emit(made, made_words(made))


@rule.command("list")
@p.project_filter
@speaks
def list_(session: Invocation, project: str | None) -> None:
    """Show the rules that hold, with those that were made by --grant."""
    page = session.client().rules(project=project)
    none = "No rules. Make one with `intentd approve ID --always`, or `intentd rule add`."
    session.emit(page, "\n".join(map(with_its_text, page.items)) or none)


def with_its_text(made: StandingRule) -> str:
    return with_text(rule_line(made), made.text)


@rule.command()
@click.argument("rule_id", metavar="RULE", type=p.RULE)
@click.argument("others", metavar="[RULE]...", nargs=-1, type=p.RULE)
@speaks
def remove(session: Invocation, rule_id: str, others: p.Words) -> None:
    """End one rule or several.

    Without a terminal, say who decides: --as owner.
    """
    client = session.client(decides=True)

    def end(each: str, _: str | None) -> tuple[StandingRule, str]:
        ended = client.remove_rule(each)
        return ended, f"{ended.rule_id} has ended: {rule_words(ended.rule)}"

    several.for_each(session, p.RULE, ",".join((rule_id, *others)), (), end)


@rule.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="COMMAND_LINE", nargs=-1, required=True, type=p.TEXT)
@click.option("--tainted", is_flag=True, help="As if its agent had read untrusted output.")
@click.option("--outside-sandbox", is_flag=True, help="As if it asked to leave the sandbox.")
@_project
@speaks
def test(session: Invocation, words: p.Words, project: str | None, **fields: Any) -> None:
    """Say what the rules would do with a command line. It is not run."""
    client = session.client()
    # Of several words, one with a space in it had quotes, which the shell has taken off.
    line = " ".join(shlex.quote(x) if " " in x and len(words) > 1 else x for x in words)
    found = client.try_rules(line, project=_project_here(client, project), **fields)
    heading = {"allow": "Allowed.", "deny": "Denied.", "ask": "You would be asked."}[found.effect]
    lines = [f"{heading} {visible(found.reason or '')}".rstrip(), *map(with_its_text, found.rules)]
    always = f"With --always: {'; '.join(map(rule_words, found.always))}" * bool(found.always)
    session.emit(found, printing.with_next("\n".join(lines), always))
