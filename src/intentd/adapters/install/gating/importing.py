"""Moving one server behind the gate. Its entry changes last, once its tools are pinned."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from intentd.adapters.install import sites
from intentd.adapters.install.files import LeftAlone
from intentd.adapters.install.gating import editing, moves, restoring
from intentd.adapters.install.gating.dialects import Dialect, Server
from intentd.adapters.install.gating.editing import Outcome
from intentd.adapters.install.gating.launch import Launch, Stays, Variables
from intentd.adapters.install.gating.moves import Move
from intentd.adapters.install.gating.server_file import Entry, Splice
from intentd.adapters.install.launcher import this_launcher
from intentd.client import Client, Refusal
from intentd.home import Home
from intentd.protocol.gateway_views import Provider
from intentd.protocol.names import fold

_LONGEST_STEM = 40


class _Failed(Exception):
    pass


@dataclass
class Importer:
    """Without an `owner` it is a dry run. `pin` returns the provider unchanged to leave it out."""

    home: Home
    owner: Client | None
    tier: str
    pin: Callable[[Client, Provider], Provider]

    def take(self, dialect: Dialect, server: Server, *, is_named: bool) -> Outcome:
        outcome = Outcome(dialect.site.name, server.name, str(server.path), "moved")
        try:
            if gate := dialect.gate_in(server.entry):
                self._refresh(dialect, server, gate, outcome)
            else:
                _require_movable(dialect, server, is_named)
                self._move(dialect, server, outcome)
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
        """intentd itself may have moved since."""
        (command, outcome.provider), outcome.status = gate, "unchanged"
        launcher = this_launcher(self.home)
        if command != launcher.command and moves.find(self.home, server.path, server.keys):
            if self.owner:
                editing.rewrite(dialect, server, dialect.with_launcher(server.entry, launcher))
            outcome.status = "moved"
            outcome.notes.append(f"Its entry now starts {launcher.command[0]}.")

    def _move(self, dialect: Dialect, server: Server, outcome: Outcome) -> None:
        variables = Variables()
        launch = dialect.launch(server, variables)
        if dialect.passes_environment:
            launch.env |= variables.for_container(launch)
        editing.rehearse(dialect, server, self._gate_entry(dialect, server, _stem(server.name)))
        if variables.used:
            outcome.notes.append(f"It keeps this shell's values of {', '.join(variables.used)}.")
        if self.owner is None:
            return
        provider = self._shared(self.owner, launch) or self._add(
            self.owner, dialect, server, launch
        )
        move = Move(
            client=dialect.site.name,
            project=str(dialect.site.project) if dialect.site.project else None,
            path=str(server.path),
            keys=server.keys,
            original=server.entry,
            provider=provider.provider_id,
            registered=provider.event_id,
            launch_digest=launch.digest,
        )
        # From an import of an entry that has since been replaced.
        earlier = moves.find(self.home, server.path, server.keys)
        moves.put(self.home, move)
        try:
            provider = self._pinned(self.owner, provider)
            self._redirect(dialect, server, move)
        except BaseException:
            # An interrupt can come just after the file was replaced, and the record must then stay.
            if not move.splice or dialect.open(server.path).find(server.keys, dict) == server.entry:
                self._take_back(move, earlier)
            raise
        outcome.provider = provider.provider_id
        outcome.notes += _notes(provider)
        former = restoring.provider_of(self.owner, earlier) if earlier else None
        if earlier and former and not moves.is_in_use(self.home, earlier):
            removal = f"`intentd provider remove {former.provider_id}`"
            outcome.notes.append(f"The provider of its earlier import stays: {removal}.")

    def _take_back(self, move: Move, earlier: Move | None) -> None:
        if earlier:
            moves.put(self.home, earlier)
        else:
            moves.drop(self.home, move)
        restoring.remove_unused_provider(self.home, self.owner, move)

    def _shared(self, owner: Client, launch: Launch) -> Provider | None:
        """The same server in another client, or from an import that was cut short."""
        alike = (each for each in moves.load(self.home) if each.launch_digest == launch.digest)
        return next(filter(None, (restoring.provider_of(owner, each) for each in alike)), None)

    def _add(self, owner: Client, dialect: Dialect, server: Server, launch: Launch) -> Provider:
        stem, site = _stem(server.name), dialect.site
        within = f"{stem}-{_stem(site.project.name)[:16] if site.project else site.name}"
        names = chain([stem, within], (f"{within}-{number}" for number in count(2)))
        # The broker's own PATH may lack what the user's shell finds.
        path = {"PATH": os.environ.get("PATH", os.defpath)} if launch.command else {}
        return owner.add_provider(
            next(name for name in names if restoring.live_provider(owner, name) is None),
            tier=self.tier,
            command=launch.command,
            url=launch.url,
            env=path | launch.env,
            headers=launch.headers,
            cwd=launch.cwd,
            folder=sites.project_folder() or Path.cwd(),
        )

    def _pinned(self, owner: Client, provider: Provider) -> Provider:
        if provider.descriptor_hash is None and provider.found_hash is None:
            said = f" It said: {provider.said}" if provider.said else ""
            raise _Failed(f"its tools could not be read: {provider.reason}.{said}")
        if not provider.tools:
            raise Stays("it has no tools, and the gate passes on nothing else")
        if provider.descriptor_hash is None:
            provider = self.pin(owner, provider)
        if provider.descriptor_hash is None:
            raise Stays("none of its tools was pinned")
        if provider.state not in ("READY", "DEGRADED"):
            raise _Failed(f"it is the provider {provider.provider_id}, which is {provider.state}")
        return provider

    def _redirect(self, dialect: Dialect, server: Server, move: Move) -> None:
        def record(splice: Splice) -> None:
            move.splice = splice
            moves.put(self.home, move)

        entry = self._gate_entry(dialect, server, move.provider)
        editing.rewrite(dialect, server, entry, before_writing=record)

    def _gate_entry(self, dialect: Dialect, server: Server, provider: str) -> Entry:
        launcher = this_launcher(self.home)
        words = [*launcher.command, "gate", provider, "--client", dialect.site.name]
        return dialect.with_launch(server.entry, dialect.starting(words, launcher.env))


def pin_as_proposed(owner: Client, provider: Provider) -> Provider:
    if provider.warnings or any(tool.warnings for tool in provider.tools):
        raise Stays("its descriptors have warnings; import it on a terminal, and read them")
    effects = {tool.name: tool.proposed_effect for tool in provider.tools}
    return owner.pin_provider(provider.provider_id, effects, found_hash=provider.found_hash)


def _require_movable(dialect: Dialect, server: Server, is_named: bool) -> None:
    if dialect.is_disabled(server):
        raise Stays("it is disabled")
    if not (is_named or dialect.is_trusted(server)):
        raise Stays(f"{dialect.site.title} has not been told to trust it; name it to import it")


def _stem(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", fold(name)).strip(".-")[:_LONGEST_STEM] or "server"


def _notes(provider: Provider) -> list[str]:
    pinned = [tool for tool in provider.tools if tool.pinned]
    acting = sum(tool.effect != "READ_ONLY" for tool in pinned)
    notes = [
        f"Pinned at {provider.tier}: {len(pinned) - acting} read-only, {acting} with an effect."
    ]
    if hidden := [tool.name for tool in provider.tools if not tool.pinned]:
        notes.append(f"Not pinned, so hidden: {', '.join(hidden)}.")
    return notes
