"""What every command shares: who it speaks as, and how it prints."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import click
import msgspec

from intentd.agent_shell import WORKER_VARIABLE
from intentd.agents.window.records import Window
from intentd.agents.window.shell import enclosing_window, may_be_subagent, sign_of_agent
from intentd.client import Audience, Client, ClientError, Refusal, Unreachable
from intentd.client.base import Connection
from intentd.home import Home
from intentd.protocol import masks
from intentd.protocol.intents import Reply
from intentd.remote import login_of
from intentd.text.quoting import safe_json, visible

F = TypeVar("F", bound=Callable[..., Any])

CONNECTION: Connection = {"retry_seconds": 3}

# The broker's hints name a request's fields, which are options here.
_AS_OPTIONS = {
    "set `queue`": "add --queue",
    "say `again`": "add --again",
    "say `even_if_tainted`": "add --even-if-tainted",
    "with `exact`": "with --exact",
    "with `grant`": "with --grant",
    "`until` or `max_runs`": "--until or --max-runs",
}
# What a person is refused who meant to speak as an agent.
_FORGOT_AS = ("not_offered", "not_assignee")


class _Subagent(Client):
    def ack(self, *_: Any, **__: Any) -> NoReturn:
        raise Refusal(
            "not_permitted",
            "This may be a subagent's shell, and the inbox is its window's to ack.",
            "Leave out --ack, or use the `inbox` tool.",
        )


def refuse_agents(deed: str) -> None:
    if sign := sign_of_agent():
        raise Refusal(
            "not_permitted",
            f"This may be an agent's shell ({sign}), so it may not {deed}.",
            "An agent uses the intentd tools, and leaves the rest to the user. "
            "The user runs this in a terminal that no agent's client started.",
        )


class Invocation:
    def __init__(self) -> None:
        self.speak_as: str | None = None
        self.json = False
        self._speaks_by_default = False

    def client(self, *, decides: bool = False) -> Client:
        """A command that `decides` or grants is the user's by default only on a terminal,
        since an agent that we do not recognise has a shell too.
        """
        if self.speak_as is not None and WORKER_VARIABLE in os.environ:
            refuse_agents("speak as anyone but itself")
        if token := Home().given_token():
            client = Client(token, **CONNECTION)
            if sign_of_agent() and client.me().kind != "agent":
                refuse_agents("speak with the person's token that is in INTENTD_TOKEN")
            return client
        if window := enclosing_window():
            return self._agent_of(window)
        refuse_agents("speak as anyone but its own agent, which intentd does not know here")
        if self.speak_as is not None:
            return Client.named(self.speak_as, **CONNECTION)
        if decides and not on_terminal():
            raise Refusal(
                "not_permitted",
                f"This command speaks as {_user()} only on a terminal.",
                "An agent leaves this to the user. For the user's own scripts, see --help.",
            )
        self._speaks_by_default = True
        return Client.user(**CONNECTION)

    def client_for(self, targets: Sequence[str], *, decides: bool = False) -> Client:
        """A new worker spends money, so asking for one counts as deciding."""
        if not (targets and Audience.parse(*targets).workers):
            return self.client(decides=decides)
        from intentd.runner.starting import lend_shell

        client = self.client(decides=True)
        if not sign_of_agent() and client.me().kind == "human":
            lend_shell(Home())
        return client

    def _agent_of(self, window: Window) -> Client:
        from intentd.agents.window.joining import JoinOptions, joined

        if self.speak_as is not None:
            raise Refusal(
                "not_permitted",
                "This is the shell of an agent's window, so commands speak as that agent.",
                "Leave out --as. What only the user may do, leave to the user.",
            )
        speaker = _Subagent if may_be_subagent(window) else Client
        return speaker(joined(window, JoinOptions(), CONNECTION).token, **CONNECTION)

    def emit(self, value: Any, words: str | Callable[[], str]) -> None:
        """Print `value` under --json, and `words` otherwise."""
        if self.json:
            click.echo(_json(value))
        elif text := words if isinstance(words, str) else words():
            click.echo(text)
        if isinstance(value, Reply):
            self.warn_of_masks(value)

    def warn_of_masks(self, reply: Reply) -> None:
        if reply.masked:
            click.echo(f"intentd: {masks.notice(reply.masked)}", err=True)

    def report(self, error: Refusal | ClientError) -> None:
        if isinstance(error, Refusal):
            problem = error.to_problem()
            words = f"{error.detail} [{error.code}]\n{_with_options(error.hint)}"
            if self._speaks_by_default and error.code in _FORGOT_AS:
                words += f"\nYou spoke as {_user()}. To speak as another, add --as NAME."
        else:
            code = "unreachable" if isinstance(error, Unreachable) else "failed"
            problem, words = {"code": code, "detail": visible(str(error))}, str(error)
        if self.json:
            click.echo(_json(problem))
        click.echo(f"intentd: {visible(words)}", err=True)


def on_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _with_options(hint: str) -> str:
    for field, option in _AS_OPTIONS.items():
        hint = hint.replace(field, option)
    return hint


def _user() -> str:
    login = login_of(Home().path)
    return login.name if login else "the owner"


def _json(value: Any) -> bytes:
    """Bytes, so that it is UTF-8 whatever the locale."""
    return safe_json(msgspec.json.encode(value).decode()).encode()


def _remember(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    if value not in (None, False) and parameter.name:
        setattr(context.ensure_object(Invocation), parameter.name, value)


def _saved_names(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return sorted(name for name in Home().saved_names() if name.startswith(typed))


as_option = click.option(
    "--as",
    "speak_as",
    metavar="NAME",
    expose_value=False,
    callback=_remember,
    shell_complete=_saved_names,
    help="Speak as NAME: owner, or one whose token `join` saved.",
)
json_option = click.option(
    "--json", "json", is_flag=True, expose_value=False, callback=_remember, help="Print JSON."
)
pass_session = click.make_pass_decorator(Invocation, ensure=True)


def prints(function: F) -> Any:
    """The command takes --json, and gets the session as its first argument."""
    return json_option(pass_session(function))


def speaks(function: F) -> Any:
    """As `prints`, and the command also takes --as after its name."""
    return as_option(prints(function))
