"""Moving one server behind the gate. Its entry changes last, once its tools are pinned."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from intentd.agents.config import client_config
from intentd.agents.config.dialect import Dialect, Server
from intentd.agents.config.document import Entry, Splice
from intentd.agents.config.files import LeftAlone
from intentd.agents.config.launch import Launch, OAuth, Stays, Variables
from intentd.agents.config.launcher import this_launcher
from intentd.client import Client, Refusal
from intentd.home import Home
from intentd.install.provider_import import editing, records
from intentd.install.provider_import.editing import Outcome
from intentd.install.provider_import.records import Move
from intentd.protocol.gateway_views import Provider
from intentd.protocol.names import fold

_LONGEST_STEM = 40
_SUSPECT = "its descriptors have warnings; import it on a terminal, and read them"


class Trial(NamedTuple):
    """`loss` is what it would lose behind the gate, and `failure` why its tools were not read."""

    loss: str | None
    failure: str | None
    tools: list[str]
    # The tools whose descriptors have warnings, and "" for the server's instructions.
    suspected: list[str]
    needs_sign_in: bool
    asks_for_roots: bool
    # `resources` and `prompts`, if it has any.
    serves: list[str]
    # Whether it is the release that this provider is.
    is_release_of: Callable[[Provider], bool]


class TryServer(Protocol):
    """Trying a server out takes the gateway's code, so the CLI supplies this."""

    def __call__(
        self, launch: Launch, folder: Path, capabilities: dict[str, Any], *, scans: bool = False
    ) -> Trial:
        """`capabilities` are those of its client. Only with `scans` is anything `suspected`."""


class _Failed(Exception):
    pass


@dataclass
class Importer:
    """Moves servers, or without an `owner` does a dry run.

    `pin` pins a provider's tools. If it returns the provider unchanged, the server stays where it
    is. `sign_in` is None where there is nobody to sign in.
    """

    home: Home
    owner: Client | None
    tier: str
    pin: Callable[[Client, Provider], Provider]
    try_server: TryServer
    sign_in: Callable[[Client, Provider, OAuth], Provider] | None = None

    def take(self, dialect: Dialect, server: Server, *, is_named: bool) -> Outcome:
        outcome = Outcome(dialect.client.name, server.name, str(server.path), "moved")
        try:
            if gate := dialect.gate_in(server.entry):
                self._refresh(dialect, server, gate, outcome)
            else:
                launch, trial = self._vetted(dialect, server, outcome, is_named)
                self._move(dialect, server, launch, trial, outcome)
        except Stays as reason:
            outcome.status, outcome.reason = "left", str(reason)
        except LeftAlone as error:
            outcome.status, outcome.reason = "failed", f"{error.cause}. {error.fix}"
        except Refusal as refusal:
            outcome.status, outcome.reason = "failed", f"{refusal.detail} {refusal.hint}"
        except _Failed as reason:
            outcome.status, outcome.reason = "failed", str(reason)
        if outcome.reason:
            outcome.provider, outcome.notes = None, []
        return outcome

    def _refresh(
        self, dialect: Dialect, server: Server, gate: tuple[tuple[str, ...], str], outcome: Outcome
    ) -> None:
        """intentd itself may have moved since, or the entry's timeout have been raised."""
        (command, outcome.provider), outcome.status = gate, "unchanged"
        launcher = this_launcher(self.home)
        if not (move := records.find(self.home, server.path, server.keys)):
            return
        if command != launcher.command:
            if self.owner:
                editing.rewrite(dialect, server, dialect.with_launcher(server.entry, launcher))
            outcome.status = "moved"
            outcome.notes.append(f"Its entry now starts {launcher.command[0]}.")
        saved = records.read_saved(self.home, move.provider)
        if not saved or saved.registered != move.registered:
            return
        if limits := records.limits_to_raise(self.home, saved, dialect, server):
            if self.owner:
                records.raise_limits(self.home, move.provider, limits)
            outcome.status = "moved"
            outcome.notes.append("Its provider waits as long as its entry says.")

    def _vetted(
        self, dialect: Dialect, server: Server, outcome: Outcome, is_named: bool
    ) -> tuple[Launch, Trial]:
        """The server's launch, if it would behave the same behind the gate.

        The server is started only if its client would start it.
        """
        if reason := dialect.why_unused(server):
            raise Stays(reason)
        variables = dialect.variables(is_strict=True)
        launch = dialect.launch(server, variables)
        stem = _stem(server.name)
        dialect.require_movable(server, launch, self._gate_words(dialect, stem))
        if not (dialect.is_trusted(server) or (is_named and self.owner)):
            way_on = "so a dry run does not start it" if is_named else "name it to import it"
            raise Stays(f"{dialect.client.title} has not been told to trust it; {way_on}")
        takes_variables = variables.used or (launch.command and dialect.inherits_environment)
        if takes_variables and "DIRENV_DIR" in os.environ and not dialect.config.project:
            raise Stays("direnv has set this shell up for one folder; import it from outside that")
        editing.rehearse(dialect, server, self._gate_entry(dialect, server, stem))
        trial = self._try(dialect, launch)
        if trial.needs_sign_in or launch.oauth:
            if not self.sign_in:
                raise Stays("it signs in with OAuth; import it on a terminal, and sign in then")
            outcome.notes.append("The broker has a sign-in of its own, and keeps its tokens.")
        outcome.notes += _notes_on_variables(dialect, launch, variables)
        return launch, trial

    def _try(self, dialect: Dialect, launch: Launch) -> Trial:
        # In a real import, the broker looks for warnings.
        scans = self.owner is None and self.pin is pin_as_proposed
        trial = self.try_server(launch, _folder(), dialect.capabilities, scans=scans)
        if trial.loss:
            raise Stays(trial.loss)
        if trial.failure:
            raise _Failed(f"its tools could not be read: {trial.failure}")
        if trial.tools and not any(map(launch.allows, trial.tools)):
            raise Stays(f"the settings of {dialect.client.title} deny all of its tools")
        if any(not name or launch.allows(name) for name in trial.suspected):
            raise Stays(_SUSPECT)
        return trial

    def _move(
        self, dialect: Dialect, server: Server, launch: Launch, trial: Trial, outcome: Outcome
    ) -> None:
        if self.owner is None:
            return
        provider = self._shared(self.owner, dialect, launch, trial) or self._add(
            self.owner, dialect, server, launch
        )
        move = Move(
            client=dialect.client.name,
            project=str(dialect.config.project) if dialect.config.project else None,
            path=str(server.path),
            keys=server.keys,
            original=server.entry,
            provider=provider.provider_id,
            registered=provider.event_id,
            launch_digest=launch.digest,
            keeps_environment=True,
        )
        # From an import of an entry that has since been replaced.
        earlier = records.find(self.home, server.path, server.keys)
        records.put(self.home, move)
        try:
            is_wanted = provider.sign_in == "needed" or (launch.oauth and not provider.sign_in)
            if is_wanted and self.sign_in:
                provider = self.sign_in(self.owner, provider, launch.oauth or OAuth())
            provider = self._pinned(self.owner, provider, dialect, launch, trial)
            self._redirect(dialect, server, move)
        except BaseException:
            # An interrupt can come just after the file was replaced, and the record must then stay.
            if not move.splice or dialect.open(server.path).find(server.keys, dict) == server.entry:
                self._take_back(move, earlier)
            raise
        outcome.provider = provider.provider_id
        outcome.notes += _notes(provider)
        former = editing.provider_of(self.owner, earlier) if earlier else None
        if earlier and former and not records.is_in_use(self.home, earlier):
            removal = f"`intentd provider remove {former.provider_id}`"
            outcome.notes.append(f"The provider of its earlier import stays: {removal}.")

    def _take_back(self, move: Move, earlier: Move | None) -> None:
        if earlier:
            records.put(self.home, earlier)
        else:
            records.drop(self.home, move)
        editing.remove_unused_provider(self.home, self.owner, move)

    def _shared(
        self, owner: Client, dialect: Dialect, launch: Launch, trial: Trial
    ) -> Provider | None:
        """The provider of an identical server, from another client or an interrupted import."""

        def fits(provider: Provider) -> bool:
            if provider.descriptor_hash is None:
                return True
            has_roots = any(each.pinned and each.name == "roots" for each in provider.features)
            if "roots" in dialect.capabilities and trial.asks_for_roots and not has_roots:
                return False
            # One command can start another release in each project, and those cannot share a pin.
            return bool(launch.url) or trial.is_release_of(provider)

        alike = (each for each in records.load(self.home) if each.launch_digest == launch.digest)
        providers = filter(None, (editing.provider_of(owner, each) for each in alike))
        return next(filter(fits, providers), None)

    def _add(self, owner: Client, dialect: Dialect, server: Server, launch: Launch) -> Provider:
        stem, config = _stem(server.name), dialect.config
        within = (
            f"{stem}-{_stem(config.project.name)[:16] if config.project else config.client.name}"
        )
        names = chain([stem, within], (f"{within}-{number}" for number in count(2)))
        return owner.add_provider(
            next(name for name in names if editing.live_provider(owner, name) is None),
            tier=self.tier,
            command=launch.command,
            url=launch.url,
            env=launch.stored_env,
            borrowed_env=launch.borrowed_env,
            headers=launch.headers,
            cwd=launch.cwd,
            folder=_folder(),
            start_seconds=launch.start_seconds,
            quiet_seconds=launch.quiet_seconds,
            call_seconds=launch.call_seconds,
        )

    def _pinned(
        self, owner: Client, provider: Provider, dialect: Dialect, launch: Launch, trial: Trial
    ) -> Provider:
        if provider.descriptor_hash is None and provider.found_hash is None:
            said = f" It said: {provider.said}" if provider.said else ""
            raise _Failed(f"its tools could not be read: {provider.reason}.{said}")
        if provider.descriptor_hash is None:
            # A pinned tool can be called without the client, whose settings would not stop that.
            allowed = [tool for tool in provider.tools if launch.allows(tool.name)]
            # The server is offered what its client offered it, and may list fewer tools for that.
            allowed = [tool for tool in allowed if provider.sign_in or tool.name in trial.tools]
            usable = ("resources", "prompts", "logging", *dialect.capabilities)
            features = tuple(
                replace(each, pinned=each.name == "roots")  # so that it keeps them, unless refused
                for each in provider.features
                if each.name in usable
            )
            provider = self.pin(owner, replace(provider, tools=allowed, features=features))
        if provider.descriptor_hash is None:
            raise Stays("none of its tools was pinned")
        if provider.state not in ("READY", "DEGRADED"):
            raise _Failed(f"it is the provider {provider.provider_id}, which is {provider.state}")
        return provider

    def _redirect(self, dialect: Dialect, server: Server, move: Move) -> None:
        def record(splice: Splice) -> None:
            move.splice = splice
            records.put(self.home, move)

        entry = self._gate_entry(dialect, server, move.provider)
        editing.rewrite(dialect, server, entry, before_writing=record)

    def _gate_entry(self, dialect: Dialect, server: Server, provider: str) -> Entry:
        words, env = self._gate_words(dialect, provider), this_launcher(self.home).env
        return dialect.with_launch(server.entry, dialect.starting(words, env))

    def _gate_words(self, dialect: Dialect, provider: str) -> list[str]:
        return [
            *this_launcher(self.home).command,
            "gate",
            provider,
            "--client",
            dialect.client.name,
        ]


def pin_as_proposed(owner: Client, provider: Provider) -> Provider:
    if provider.warnings or any(each.warnings for each in (*provider.tools, *provider.features)):
        raise Stays(_SUSPECT)
    return owner.pin_provider(
        provider.provider_id,
        {
            x.name: {"effect": x.proposed_effect, "labels": x.proposed_labels}
            for x in provider.tools
        },
        features={each.name: {"labels": each.proposed_labels} for each in provider.features},
        found_hash=provider.found_hash,
    )


def _folder() -> Path:
    return client_config.project_folder() or Path.cwd()


def _notes_on_variables(dialect: Dialect, launch: Launch, variables: Variables) -> list[str]:
    title, notes = dialect.client.title, []
    if names := [name for name in variables.used if name not in variables.settings]:
        notes.append(f"It keeps this shell's values of {', '.join(names)}.")
    if names := [name for name in variables.used if name in variables.settings]:
        notes.append(f"It keeps the values of {', '.join(names)} from the settings of {title}.")
    if launch.command and dialect.inherits_environment:
        notes.append(f"It keeps a private copy of the variables that {title} would pass on to it.")
    return notes


def _stem(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", fold(name)).strip(".-")[:_LONGEST_STEM] or "server"


def _notes(provider: Provider) -> list[str]:
    pinned = [tool for tool in provider.tools if tool.pinned]
    acting = sum(tool.effect != "READ_ONLY" for tool in pinned)
    notes = [
        f"Pinned at {provider.tier}: {len(pinned) - acting} read-only, {acting} with an effect."
    ]
    for label in ("untrusted", "binary_ok"):
        if names := [x.name for x in (*pinned, *provider.features) if label in x.labels]:
            notes.append(f"Labelled {label}: {', '.join(names)}.")
    if features := [each.name for each in provider.features if each.pinned]:
        notes.append(f"Its features: {', '.join(features)}.")
    if hidden := [tool.name for tool in provider.tools if not tool.pinned]:
        notes.append(f"Not pinned, so hidden: {', '.join(hidden)}.")
    return notes
