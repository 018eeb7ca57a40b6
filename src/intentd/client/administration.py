"""What people do and agents may not: managing participants, wakes, logins and the broker."""

import json
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Self

from intentd.client import daemon
from intentd.client.base import BaseClient, many
from intentd.client.connections import place_of
from intentd.client.errors import ClientError
from intentd.client.transport import segment
from intentd.home import Home, read_token, write_private
from intentd.protocol import views
from intentd.protocol.problems import Refusal
from intentd.remote import LOGIN_FILE, LOGIN_FOLDER, Login, login_of, tls_context

_TOKENS_AT_ONCE = 1000


class AdministrationClient(BaseClient):
    def change_participant(
        self,
        name: str,
        *,
        roles: Sequence[str] | None = None,
        capabilities: Sequence[str] | None = None,
    ) -> views.Participant:
        """A list that is given replaces the old one."""
        given = {"roles": roles, "capabilities": capabilities}
        body = {field: many(values) for field, values in given.items() if values is not None}
        return self._call("PATCH", f"/participants/{segment(name)}", views.Participant, body=body)

    def issue_token(self, name: str) -> views.Credentials:
        path = f"/participants/{segment(name)}/tokens"
        return self._call("POST", path, views.Credentials, repeatable=False)

    def revoke_tokens(self, name: str) -> views.Participant:
        return self._call("DELETE", f"/participants/{segment(name)}/tokens", views.Participant)

    def adopt(self, name: str, *, into: str) -> views.Participant:
        """Hand the work and unread items of `name` to `into`."""
        path = f"/participants/{segment(name)}/adopt"
        return self._call("POST", path, views.Participant, body={"into": into}, repeatable=False)

    def pause(self, name: str | None = None) -> views.Switches:
        """Hold the wakes of one participant, or of all."""
        return self._call("POST", "/wakes/pause", views.Switches, body={"participant_id": name})

    def resume(self, name: str | None = None) -> views.Switches:
        return self._call("POST", "/wakes/resume", views.Switches, body={"participant_id": name})

    def set_away(self, away: bool = True) -> views.Switches:
        return self._call("PUT", "/away", views.Switches, body={"away": away})

    def redact(self, event_id: int) -> views.Redaction:
        path = f"/events/{segment(event_id)}/redact"
        return self._call("POST", path, views.Redaction)

    def shut_down(self) -> views.Health:
        return self._call("POST", "/shutdown", views.Health, repeatable=False)

    def console_link(self) -> str:
        """A URL that signs one browser in as you, once. Only a human gets one."""
        link = self._call("POST", "/me/console-links", views.ConsoleLink)
        return place_of(self._transport.url()).url + link.path

    def invite(
        self,
        name: str,
        *,
        kind: str = "human",
        roles: Sequence[str] = (),
        projects: Sequence[str] = (),
        ttl_seconds: float | None = None,
        again: bool = False,
    ) -> views.InvitationCode:
        """With `projects` it is confined to them. `again` gives a known name another code."""
        body = {
            "participant_id": name,
            "kind": kind,
            "roles": many(roles),
            "projects": many(projects),
            "again": again,
        } | ({} if ttl_seconds is None else {"ttl_seconds": ttl_seconds})
        return self._call("POST", "/invitations", views.InvitationCode, body=body, repeatable=False)

    @classmethod
    def log_in(
        cls,
        urls: Sequence[str],
        code: str,
        *,
        ca_file: str | PathLike[str] | None = None,
        home: str | PathLike[str] | None = None,
    ) -> Self:
        """Use an invitation's code. From then on the home talks to these equal brokers."""
        ours = Home(home)
        login = prepare_login(ours, urls, ca_file)
        client = cls(home=home, retry_seconds=0)
        client._transport.aim_at(login)
        client.token = None
        given = client._call(
            "POST", "/login", views.Login, body={"code": code.strip()}, repeatable=False
        )
        login.name, login.kind = given.participant.participant_id, given.participant.kind
        write_private(ours.path / LOGIN_FOLDER / LOGIN_FILE, json.dumps(vars(login)))
        client.save_token(views.Credentials(given.participant, given.token))
        if given.join_token:
            write_private(ours.join_token, given.join_token)
        client.token, client._name = given.token, login.name
        return client

    @classmethod
    def log_out(cls, *, force: bool = False, home: str | PathLike[str] | None = None) -> bool:
        """Give up the home's tokens. Returns whether the broker has revoked them.

        With `force` they are forgotten even if it cannot be told.
        """
        import shutil

        revoked = True
        try:
            cls._revoke_saved_tokens(Home(home))
        except (ClientError, Refusal, OSError):
            if not force:
                raise
            revoked = False
        with suppress(FileNotFoundError):
            shutil.rmtree(Home(home).path / LOGIN_FOLDER)
        return revoked

    @classmethod
    def _revoke_saved_tokens(cls, home: Home) -> None:
        with cls.user(home=home.path, retry_seconds=3) as client:
            files = (
                home.join_token,
                home.runner_token,
                *home.saved_token("*").parent.glob("*.token"),
            )
            # Its own goes last, since it is what the others are revoked with.
            tokens = sorted(filter(None, map(read_token, files)), key=lambda t: t == client.token)
            try:
                for start in range(0, len(tokens), _TOKENS_AT_ONCE):
                    body = {"tokens": tokens[start : start + _TOKENS_AT_ONCE]}
                    client._call("POST", "/logout", views.Participant, body=body)
            except Refusal as refusal:
                if refusal.code != "unauthenticated":  # the owner has seen to it
                    raise


def prepare_login(home: Home, urls: Sequence[str], ca_file: str | PathLike[str] | None) -> Login:
    """Check all that can be checked before the invitation's code is used up."""
    places = [place_of(url).url for url in many(urls)]
    if not places:
        raise ClientError("Give the broker's URL.")
    if login := login_of(home.path):
        raise ClientError(
            f"This home is logged in to {login.urls[0]} as {login.name}. "
            "Run `intentd logout` first."
        )
    if daemon.is_locked(home):
        raise ClientError("This home's own broker is running. Run `intentd stop` first.")
    authority = None
    if ca_file is not None:
        authority = Path(ca_file).read_text(encoding="utf-8-sig", errors="replace")
        try:
            tls_context(authority or "none")
        except (OSError, ValueError, TypeError):
            raise ClientError(f"{ca_file} holds no certificate in PEM form.") from None
    home.create()
    (home.path / LOGIN_FOLDER).mkdir(mode=0o700, exist_ok=True)
    return Login(places, "", "", authority)
