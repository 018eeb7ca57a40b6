"""`intentd digest`"""

from datetime import datetime

import click

from intentd.cli import parameters as p
from intentd.cli import printing
from intentd.cli.context import Invocation, speaks
from intentd.protocol.digest import Digest, Section, Spent
from intentd.text import digest as words
from intentd.text.phrases import ago
from intentd.text.quoting import one_line, quoted
from intentd.text.rules import rule_words
from intentd.text.workers import spending

_TITLE_WIDTH = 40


@click.command()
@click.option("--since", type=p.PAST_MOMENT, help="Such as 8h. Default: when you last looked.")
@speaks
def digest(session: Invocation, since: datetime | None) -> None:
    """What has happened since you last looked.

    That is what needs you, what has landed, what is stuck and what it cost.
    """
    client = session.client()
    found = client.digest(since=since)
    session.emit(found, lambda: _screen(found))
    if since is None:
        client.mark_digest_seen(found.through)


def _screen(found: Digest) -> str:
    unread = f"{found.unread} unread: intentd inbox" * bool(found.unread)
    parts = [
        _section("Needs you", found.needs_you, "intentd approvals") or "Nothing needs you.",
        _section("Landed or completed", found.done, "intentd task list --status completed"),
        _section("Failed or stuck", found.trouble, "intentd status"),
        _rules(found),
        _spending(found),
        _suggestions(found),
    ]
    heading = f"Since {printing.local_time(found.since)} ({ago(found.since)}). {unread}".rstrip()
    return "\n\n".join([printing.dim(heading), *filter(None, parts)])


def _section(title: str, section: Section, command: str) -> str:
    if not section.items:
        return ""
    rows = [
        (
            each.id,
            quoted(each.title, _TITLE_WIDTH) if each.title else "",
            one_line(each.state) + (f", saying {quoted(each.said, 80)}" if each.said else ""),
        )
        for each in section.items
    ]
    more = f"  … {rest}: {command}" if (rest := words.left_out(section)) else ""
    heading = printing.bold(f"{title} ({words.counted(section)})")
    return printing.with_next(f"{heading}\n{printing.table(rows, '  ')}", more)


def _rules(found: Digest) -> str:
    rows = [(f"{x.count:,}", x.rule_id, one_line(rule_words(x.rule), 80)) for x in found.rules]
    heading = printing.bold(f"Rules allowed {found.allowed:,} and denied {found.denied:,}")
    return f"{heading}\n{printing.table(rows, '  ')}" * bool(rows)


def _spending(found: Digest) -> str:
    if not found.by_agent:
        return ""

    def row(each: Spent, rest: str) -> tuple[str, str]:
        title = f" {quoted(each.title, _TITLE_WIDTH)}" if each.title else ""
        return (each.id or rest) + title, spending(each.spent)

    rows = [row(each, "other agents") for each in found.by_agent]
    if any(each.id for each in found.by_task):
        rows += (row(each, "other work") for each in found.by_task)
    return f"{printing.bold(f'Spent {spending(found.spent)}')}\n{printing.table(rows, '  ')}"


def _suggestions(found: Digest) -> str:
    rows = [
        (f"{each.count:,} prompts" * (at == 0), command)
        for each in found.suggestions
        for at, command in enumerate(words.commands_for(each))
    ]
    heading = printing.bold("These rules would have saved")
    return f"{heading}\n{printing.table(rows, '  ')}" * bool(rows)
