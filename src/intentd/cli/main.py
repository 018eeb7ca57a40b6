"""The command group, and `intentd completion`. A command's module is imported only when it runs."""

import importlib
import io
import os
import sys

import click

import intentd
from intentd.agents.window.shell import note_enclosing_worker
from intentd.cli.context import Invocation, as_option, json_option, refuse_agents
from intentd.cli.groups import Group
from intentd.client import ClientError, Refusal
from intentd.protocol.names import nearest

# Section of the help -> command -> the module of `intentd.cli` that defines it.
# The help describes those of the first section, and only names the others.
SECTIONS: dict[str, dict[str, str]] = {
    "To begin with": {
        "install": "install",
        "run": "workers",
        "status": "status",
        "show": "show",
        "approve": "approvals",
        "reject": "approvals",
        "rule": "rules",
        "digest": "digest",
        "open": "console",
        "doctor": "install",
    },
    "Work": {
        "task": "tasks",
        "project": "changes",
        "diff": "changes",
        "worker": "workers",
        "usage": "windows",
        "demo": "demo",
    },
    "Decisions": {
        "approvals": "approvals",
        "approval": "approvals",
        "ask": "questions",
        "answer": "questions",
        "phone": "phone",
        "away": "windows",
    },
    "Messages": {
        "inbox": "messages",
        "send": "messages",
        "end-thread": "messages",
    },
    "Agents": {
        "who": "participants",
        "pause": "windows",
        "resume": "windows",
        "adopt": "participants",
        "paths": "windows",
        "join": "participants",
        "participant": "participants",
    },
    "Later": {
        "remind": "hooks",
        "hook": "hooks",
        "signal": "hooks",
        "budget": "hooks",
    },
    "Outside tools": {
        "provider": "providers",
        "request": "requests",
        "evidence": "requests",
        "taint": "requests",
    },
    "History": {
        "search": "history",
        "log": "history",
        "why": "history",
        "redact": "history",
    },
    "A team": {
        "invite": "participants",
        "login": "participants",
        "logout": "participants",
    },
    "Data": {
        "backup": "data",
        "export": "data",
        "import": "data",
        "prune": "prune",
        "verify": "data",
        "rebuild": "data",
        "reset-tokens": "data",
    },
    "This machine": {
        "serve": "daemon",
        "stop": "daemon",
        "service": "service",
        "runner": "runner",
        "uninstall": "install",
        "completion": "main",
    },
    "Run by clients": {
        "mcp": "bridge",
        "gate": "gate",
        "callback": "callback",
    },
}
_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}

# These use the home's files and no token, so nothing else keeps them from an agent.
_FOR_THE_USER = ("backup", "export", "import", "reset-tokens", "uninstall", "login", "logout")

# What people call a command before they know its name.
_OTHER_WORDS = {
    **dict.fromkeys(("console", "dashboard", "ui", "web"), "open"),
    **dict.fromkeys(("init", "setup"), "install"),
    **dict.fromkeys(("agents", "participants"), "who"),
    **dict.fromkeys(("list", "tasks"), "task list"),
    **{verb: f"task {verb}" for verb in ("accept", "cancel", "new", "submit")},
    "workers": "worker list",
    "rules": "rule list",
    "ack": "inbox --ack",
    "deny": "reject",
    "help": "--help",
    "history": "log",
    "restore": "import",
    "start": "serve",
    "version": "--version",
}


class LazyGroup(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"intentd.cli.{_MODULES[cmd_name]}")
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(module, f"{name}_" if name in ("open", "import") else name)
        return command

    def advice(self, ctx: click.Context, typed: str) -> str:
        near = _OTHER_WORDS.get(typed) or nearest(typed, _MODULES)
        return f"Did you mean {near!r}?" if near else "`intentd --help` lists them."

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        (title, first), *others = SECTIONS.items()
        commands = ((name, self.get_command(ctx, name)) for name in first)
        with formatter.section(title):
            formatter.write_dl([(n, c.get_short_help_str(66)) for n, c in commands if c])
        with formatter.section("The rest (`intentd COMMAND --help` explains each)"):
            formatter.write_dl([(title, ", ".join(section)) for title, section in others])


@click.group("intentd", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(intentd.__version__, message="%(prog)s %(version)s")
@as_option
@json_option
@click.pass_context
def cli(context: click.Context) -> None:
    """A local broker for coding agents: a model proposes, the broker decides.

    Exit status: 0 done, 1 refused or failed, 2 wrong usage.
    """
    wants_help = not {"-h", "--help"}.isdisjoint(sys.argv[2:3])
    if context.invoked_subcommand in _FOR_THE_USER and not wants_help:
        refuse_agents(f"run `intentd {context.invoked_subcommand}`")


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    session = Invocation()
    color = False if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" else None
    try:
        note_enclosing_worker()
        cli.main(prog_name="intentd", obj=session, color=color)
    except (Refusal, ClientError) as error:
        _report(session, error)
    except OSError as error:
        cause = error.strerror or str(error)
        _report(session, ClientError(f"{os.fsdecode(error.filename or 'I/O')}: {cause}."))
    sys.exit(1)


def _report(session: Invocation, error: Refusal | ClientError) -> None:
    try:
        session.report(error)
    except BrokenPipeError:  # or Python would complain once more, as it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    It completes commands, names and ids. In ~/.bashrc or ~/.zshrc:

    \b
        eval "$(intentd completion bash)"
    """
    from click.shell_completion import get_completion_class

    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "intentd", "_INTENTD_COMPLETE").source())
