"""Checking the entries that start a gate, and the servers behind them."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from intentd.agents.config import client_config
from intentd.agents.config.client_config import ClientConfig, Finding
from intentd.agents.config.dialect import Dialect, Server, dialect_of
from intentd.agents.config.files import LeftAlone
from intentd.agents.config.launch import Launch, Stays, Withheld
from intentd.client import Client, ClientError, Refusal
from intentd.home import Home
from intentd.install.provider_import import records
from intentd.install.provider_import.importing import TryServer
from intentd.install.provider_import.records import Move
from intentd.protocol.names import fold
from intentd.text.quoting import one_line

_LONGEST_DETAIL = 1000


class _Broken(Exception):
    def __init__(self, detail: str, fix: str) -> None:
        self.detail, self.fix = detail, fix


def check(levels: Sequence[ClientConfig], home: Home, try_server: TryServer) -> Iterator[Finding]:
    for dialect in map(dialect_of, levels):
        for server in dialect.servers():
            if (gate := dialect.gate_in(server.entry)) and not dialect.why_unused(server):
                try:
                    finding = _Gate(home, dialect, server, *gate).check(try_server)
                except _Broken as broken:
                    finding = Finding("fail", "gate", broken.detail, broken.fix)
                except LeftAlone as error:
                    finding = Finding("fail", "gate", f"{error.path}: {error.cause}", error.fix)
                finding.detail = one_line(f"{server.name}: {finding.detail}", _LONGEST_DETAIL)
                yield finding


class _Gate:
    def __init__(
        self, home: Home, dialect: Dialect, server: Server, command: tuple[str, ...], provider: str
    ) -> None:
        self._home, self._dialect, self._server = home, dialect, server
        self._command, self._provider = command, fold(provider)
        move = records.find(home, server.path, server.keys)
        # None for an entry that was written by hand.
        self._move = move if move and move.provider == self._provider else None
        self._import = dialect.config.command_line("provider import")
        undo = f"`intentd provider import --undo --provider {shlex.quote(self._provider)}`"
        self._way_back = f"{undo} puts the server back." if self._move else "Take out its entry."

    def check(self, try_server: TryServer) -> Finding:
        if not shutil.which(self._command[0]):
            raise _Broken(
                f"{self._command[0]} is missing or not executable", f"Run {self._import}."
            )
        saved = records.read_saved(self._home, self._provider)
        # This comes before the trial, which must not send what the client would withhold.
        changed = self._compare_setup(self._move, saved) if saved and self._move else []
        finding, features = self._standing()
        if saved is None:
            return finding
        folder = client_config.project_folder() or Path.cwd()
        trial = try_server(saved.launch, folder, self._dialect.capabilities)
        if trial.failure:
            raise _Broken(f"its tools cannot be read: {trial.failure}", self._way_back)
        if trial.loss:
            # Whoever added a provider by hand may have chosen to do without that.
            return Finding("fail" if self._move else "note", "gate", trial.loss, self._way_back)
        wanted = [*trial.serves, *["roots"] * trial.asks_for_roots]
        if lacking := [each for each in wanted if each not in features]:
            detail = f"it has {' and '.join(lacking)}, which its pin leaves out"
            fix = f"`intentd provider pin {shlex.quote(self._provider)}` offers that."
            return Finding("note", "gate", detail, fix)
        if changed:
            detail = f"it keeps a value of {', '.join(changed)} that differs from this shell's"
            fix = f"If this shell's is right, edit {self._home.launch_file(self._provider)}."
            return Finding("note", "gate", detail, fix)
        is_command = saved.launch.command and self._dialect.inherits_environment
        if is_command and self._move and not self._move.keeps_environment:
            detail = f"{finding.detail}, but has only the variables that its entry names"
            return Finding("note", "gate", detail, f"{self._way_back} Then import it again.")
        return finding

    def _standing(self) -> tuple[Finding, tuple[str, ...]]:
        """Also gives its pinned features."""
        provider = self._provider
        try:
            with Client.registrar(home=self._home.path, retry_seconds=0) as client:
                pinned = client.pinned_tools(provider)
        except Refusal as refusal:
            raise _Broken(refusal.detail, self._way_back) from None
        except ClientError as error:
            raise _Broken(str(error), self._way_back) from None
        if pinned.unserved:
            raise _Broken(pinned.unserved, self._way_back)
        if not (pinned.descriptor_hash and pinned.state in ("READY", "DEGRADED")):
            fix = f"`intentd provider show {provider}` says why. {self._way_back}"
            raise _Broken(f"{provider} is {pinned.state}", fix)
        detail = f"{provider} is {pinned.state}, with {len(pinned.tools)} pinned tools"
        return Finding("ok" if pinned.state == "READY" else "note", "gate", detail), pinned.features

    def _compare_setup(self, move: Move, saved: records.Saved) -> list[str]:
        """Raises if the client's settings call for another launch than the saved one.

        Returns the variables that this shell has changed, which may be what the user wants.
        """
        dialect, again = self._dialect, f"{self._way_back} Then import it again."
        original = self._server._replace(
            entry=dialect.with_launch(self._server.entry, move.original)
        )
        variables = dialect.variables(is_strict=False)
        gate = [*self._command, "gate", self._provider, "--client", dialect.client.name]
        try:
            wanted = dialect.launch(original, variables)
            dialect.require_movable(original, saved.launch, gate)
        except Withheld as reason:
            fix = (
                f"{self._way_back} If that variable was set at the import, replace the credential."
            )
            raise _Broken(f"{reason}, but the gateway does not", fix) from None
        except Stays as reason:
            raise _Broken(str(reason), self._way_back) from None
        telling = dialect.telling_variables(wanted)
        for name, value in variables.settings.items():
            is_inherited = name in telling and name not in saved.launch.borrowed
            is_given = name in variables.used or is_inherited
            if is_given and not _holds(saved.launch, value):
                raise _Broken(
                    f"it lacks the {name} that {dialect.client.title}'s settings give", again
                )
        if saved.launch.cwd and "cwd" in move.original and not wanted.cwd:
            raise _Broken(f"it runs in its `cwd`, which {dialect.client.title} passes over", again)
        if records.limits_to_raise(self._home, saved, dialect, self._server):
            raise _Broken("the gateway gives up on it before its timeout", f"Run {self._import}.")
        return [name for name in variables.used if not _holds(saved.launch, variables.all[name])]


def _holds(launch: Launch, value: str) -> bool:
    texts = [
        launch.url or "",
        *(launch.command or ()),
        *launch.env.values(),
        *launch.headers.values(),
    ]
    return any(value in text for text in texts)
