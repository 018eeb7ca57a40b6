"""Arguments as people type them, such as durations and ids, and what Tab offers for each."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
import msgspec

from intentd.client import Audience, Client, ClientError, Refusal
from intentd.home import Home
from intentd.protocol.intents import Priority
from intentd.protocol.names import ANY_CLIENT, WORKER_CLIENTS, WORKER_PREFIX, fold, new_name
from intentd.protocol.requests import MAX_PAGE_ITEMS
from intentd.text.quoting import one_line

if TYPE_CHECKING:
    from datetime import datetime

    from click.shell_completion import CompletionItem

Choices = dict[str, str]


def _active_tasks(client: Client) -> Choices:
    return {each.task_id: each.title for each in client.tasks(status="active").items}


def _pending_approvals(client: Client) -> Choices:
    return {each.approval_id: each.title for each in client.approvals(status="pending").items}


def _active_hooks(client: Client) -> Choices:
    return {each.hook_id: each.kind for each in client.hooks(status="active").items}


def _rules(client: Client) -> Choices:
    from intentd.text.rules import rule_words

    return {each.rule_id: rule_words(each.rule) for each in client.rules().items}


def _people(client: Client) -> Choices:
    return {each.participant_id: " ".join(each.roles) for each in client.participants().items}


def _providers(client: Client) -> Choices:
    return {each.provider_id: each.state for each in client.providers().items}


def _newest_requests(client: Client) -> Choices:
    found = client.requests(order="newest").items
    return {each.delegation_id: f"{each.tool or each.kind} {each.status}" for each in found}


def _held_evidence(client: Client) -> Choices:
    return {each.evidence_id: each.reason for each in client.list_evidence(status="held").items}


def _targets(client: Client) -> Choices:
    named = _people(client)
    roles = {f"role:{role}": "" for held in named.values() for role in held.split()}
    return (
        named
        | {f"@{name}": held for name, held in named.items()}
        | roles
        | dict.fromkeys(
            ("all", *(WORKER_PREFIX + each for each in (ANY_CLIENT, *WORKER_CLIENTS))), ""
        )
    )


Words = tuple[str, ...]

# It keeps click from taking text for an option. No real argument can hold a NUL.
TEXT_SHIELD = "\0"

_UNIT_SECONDS = {
    name: seconds
    for seconds, spellings in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w week weeks",
    }.items()
    for name in spellings.split()
}
_AMOUNT = r"(\d{1,12}(?:\.\d{1,6})?|\.\d{1,6})"
_PART = re.compile(rf"{_AMOUNT}\s*([a-z]+)[\s,]*(?:and\s+)?")


def parse_duration(typed: str) -> float:
    """Seconds in `90`, `2h`, `1h30m` or `2 hours`."""
    text = typed.strip().lower()
    if re.fullmatch(_AMOUNT, text):
        return float(text)
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _UNIT_SECONDS for _, unit in parts):
        raise ValueError(f"{typed!r} is not a duration such as 90, 45s, 10m, 2h or 1h30m.")
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in parts)


def _text(typed: str) -> str:
    if typed.strip() != "-":
        return typed.removeprefix(TEXT_SHIELD)
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    except UnicodeDecodeError:
        raise ValueError("Standard input is not UTF-8 text.") from None


def json_object(typed: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(typed, type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise ValueError(f"It is not a JSON object: {error}.") from None


def _event_id(typed: str) -> int:
    digits = typed.strip().removeprefix("#")
    if not (digits.isascii() and digits.isdigit()):
        raise ValueError(f"{typed!r} is not an event's number, as `intentd log` shows it.")
    return int(digits)


def _percent(typed: str) -> float:
    try:
        number = float(typed.strip().removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise ValueError(f"{typed!r} is not a number from 0 to 100.")
    return int(number) if number.is_integer() else number


def _amount(typed: str) -> int:
    found = re.fullmatch(
        r"(\d{1,11}(?:\.\d{1,6})?)([km]?)", re.sub(r"[\s_]|,(?=\d{3}\b)", "", fold(typed))
    )
    number = float(found[1]) * {"": 1, "k": 1000, "m": 1_000_000}[found[2]] if found else 0
    if (
        number < 1
        or abs(number - round(number)) > 1e-6
        or (found and not found[2] and "." in typed)
    ):
        raise ValueError(f"{typed!r} is not a number of tokens such as 50000, 500k or 2M.")
    return round(number)


def _past_moment(typed: str) -> "datetime":
    """`8h` or `8 hours ago`, `today`, `yesterday`, or a date and time in the machine's zone."""
    from datetime import UTC, datetime, timedelta

    text, now = fold(typed), datetime.now(UTC).astimezone()
    if text in ("today", "yesterday"):
        day = now.date() - timedelta(days=text == "yesterday")
        return datetime.combine(day, datetime.min.time()).astimezone()
    with suppress(ValueError, OverflowError):
        return now - timedelta(seconds=parse_duration(text.removesuffix("ago")))
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text.upper()).astimezone()
    raise ValueError(f"{typed!r} is not a span such as 8h, `today`, or a date such as 2027-01-05.")


def _cutoff(typed: str) -> "datetime":
    """Where a slip erases things, `90` is not taken for seconds, nor `3m` for minutes."""
    text = fold(typed)
    if re.fullmatch(_AMOUNT, text) or re.search(r"\d\s*m\b", text):
        raise ValueError(f"{typed!r} could mean several things. Say it as in 90d, 12w or 30min.")
    if long := re.fullmatch(r"(\d{1,3})\s*(?:(mo|months?)|y|years?)(?:\s+ago)?", text):
        text = f"{int(long[1]) * (31 if long[2] else 366)}d"  # rounded towards keeping
    moment = _past_moment(text)
    if moment > moment.now(moment.tzinfo):
        raise ValueError(f"{typed!r} is in the future.")
    return moment


def _workers(client: Client) -> Choices:
    return {each.worker_id: each.task_id for each in client.workers(state="active").items}


def _filled(typed: str) -> str:
    if not typed.strip():
        raise ValueError("It is blank.")
    return typed.strip()


def _id(prefix: str, typed: str) -> str:
    """Where only one kind of id fits, its number is enough."""
    found = re.fullmatch(rf"(?:{prefix})?(\d+)", fold(typed))
    return f"{prefix}-{found[1]}" if found else _filled(typed)


def _task_ids(typed: str) -> list[str]:
    return [_id("t", each) for each in split([_filled(typed)])]


class Typed(click.ParamType[Any]):
    def __init__(
        self,
        name: str,
        parse: Callable[[str], Any],
        offer: Callable[[Client], Choices] | None = None,
    ) -> None:
        self.name, self._parse, self._offer = name, parse, offer

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list["CompletionItem"]:
        """From the running broker, if there is one. Pressing Tab starts nothing."""
        from click.shell_completion import CompletionItem

        if self._offer is None:
            return []
        try:
            choices = self._offer(Client.user(retry_seconds=0, start_broker=False))
        except (ClientError, Refusal, OSError):
            return []
        return [
            CompletionItem(choice, help=one_line(about, 60) or None)
            for choice, about in choices.items()
            if choice.startswith(incomplete.lower())
        ]


def _target(typed: str) -> str:
    Audience.parse(_filled(typed))
    return typed


DURATION = Typed("duration", parse_duration)
TEXT = Typed("text", _text)
EVENT = Typed("event", _event_id)
PAST_MOMENT = Typed("when", _past_moment)
CUTOFF = Typed("when", _cutoff)
AMOUNT = Typed("n", _amount)
WORKER = Typed("worker", partial(_id, "t"), _workers)
PERCENT = Typed("percent", _percent)
TASK = Typed("task", partial(_id, "t"), _active_tasks)
TASKS = Typed("task", _task_ids, _active_tasks)
THREAD = Typed("thread", partial(_id, "th"))
HOOK = Typed("hook", partial(_id, "h"), _active_hooks)
APPROVAL = Typed("approval", partial(_id, "a"), _pending_approvals)
RULE = Typed("rule", partial(_id, "r"), _rules)
PROVIDER = Typed("provider", _filled, _providers)
REQUEST = Typed("request", partial(_id, "d"), _newest_requests)
EVIDENCE = Typed("evidence", partial(_id, "ev"), _held_evidence)
SESSION = Typed("session", partial(_id, "s"))
ANY_ID = Typed("id", lambda typed: _filled(typed.strip().removeprefix("#")), _active_tasks)
NAME = Typed("name", _filled, _people)
NEW_NAME = Typed("name", new_name)
TARGET = Typed("target", _target, _targets)


def spelling(typed: str) -> str:
    """What `READ_ONLY`, `read-only` and `readOnly` have in common."""
    return re.sub(r"[\s_-]", "", fold(typed))


class Choice(click.Choice[str]):
    """One of these words, in any case and with any separator."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        known = {spelling(each): each for each in self.choices}
        return super().convert(known.get(spelling(value), value), param, ctx)


def one_of(literal: Any) -> Choice:
    return Choice(get_args(literal))


def split(values: Sequence[str]) -> list[str]:
    """A repeated option may also be given once, with commas."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def joined(words: Sequence[str]) -> str | None:
    """Text typed without quotes arrives as several words."""
    return " ".join(words) or None


def one_project(typed: str | None) -> str | None:
    return None if typed is None or typed.strip().lower() in ("any", "") else typed.strip()


project_filter = click.option(
    "--project", metavar="NAME", callback=lambda _, __, typed: one_project(typed)
)
project_option = click.option(
    "--project",
    metavar="NAME",
    help="Select in this project (`any` for all, if you have none). Default: yours, or this "
    "folder's.",
)
limit_option = click.option(
    "--limit", "-n", type=click.IntRange(1, MAX_PAGE_ITEMS), default=50, show_default=True
)
priority_option = click.option(
    "--priority",
    type=one_of(Priority),
    default="normal",
    help="`low` wakes nobody.",
)
details_option = click.option("--text", "--message", "-m", "text", type=TEXT, help="The details.")
intent_id_option = click.option(
    "--intent-id", metavar="ID", help="Makes the command safe to repeat: it takes effect once."
)


def rule_options(command: Any) -> Any:
    """How far a new rule reaches."""
    for option in (
        click.option("--outside-sandbox", is_flag=True, help="The command may leave a sandbox."),
        click.option(
            "--even-if-tainted", is_flag=True, help="The rule holds after untrusted output is read."
        ),
        click.option("--everywhere", is_flag=True, help="The rule is for all your projects."),
        click.option("--for", "seconds", type=DURATION, help="The rule ends after this long."),
    ):
        command = option(command)
    return command


def audience(
    client: Client, targets: Sequence[str], project: str | None, *, queue: bool = False
) -> Audience:
    """The owner has no project, but in a project's folder means that project's agents."""
    to = Audience.parse(*targets, queue=queue)
    if project is None and to.selects and client.me().project is None:
        from intentd.client.project import project_of

        project = project_of(Path.cwd(), Home())
    elif project and to.selects and not one_project(project) and (own := client.me().project):
        raise ClientError(f"{client.name} belongs to {own}, so it selects in one named project.")
    to.project = one_project(project)
    return to
