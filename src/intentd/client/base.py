"""A client's identity and connection, and sending any intent."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypedDict, TypeVar, Unpack

from msgspec.structs import replace

from intentd.agent_shell import may_be_agent
from intentd.client.errors import ClientError, Unreachable
from intentd.client.transport import Transport
from intentd.home import Home, read_token, write_private
from intentd.protocol import views
from intentd.protocol.intents import (
    Audience,
    Body,
    Checkout,
    Priority,
    ReassignTask,
    Reply,
    RequestTask,
    new_intent_id,
)
from intentd.protocol.names import OWNER, nearest, new_name
from intentd.protocol.problems import Refusal, invalid
from intentd.remote import full_name, login_of

T = TypeVar("T")

To = Audience | str | list[str] | tuple[str, ...]


class Connection(TypedDict, total=False):
    url: str | None
    home: str | PathLike[str] | None
    retry_seconds: float
    start_broker: bool


class Options(TypedDict, total=False):
    """What any intent may carry."""

    intent_id: str | None
    priority: Priority
    metadata: dict[str, Any] | None


def many(values: Sequence[str]) -> tuple[str, ...]:
    """A lone string is one value, not its letters."""
    return (values,) if isinstance(values, str) else tuple(values)


def audience(to: To) -> Audience:
    if isinstance(to, Audience):
        return to
    try:
        return Audience.parse(to) if isinstance(to, str) else Audience.parse(*to)
    except ValueError as error:
        raise invalid(f"`to`: {error}.") from None


class BaseClient:
    """One participant's connection to a broker. Threads may share it.

    `token`, `url` and `home` default to INTENTD_TOKEN, INTENTD_URL and INTENTD_HOME. Without a URL
    or a login, the home's broker is started when needed. A lost connection, a 429 or a 503 is
    retried for `retry_seconds`, with the same `intent_id`.
    """

    # Where it works: the checkout of its tool calls and of its workers. Default: the current
    # folder.
    folder: str | PathLike[str] | None = None

    def __init__(
        self,
        token: str | None = None,
        *,
        url: str | None = None,
        home: str | PathLike[str] | None = None,
        retry_seconds: float = 10,
        start_broker: bool = True,
    ) -> None:
        self._transport = Transport(
            url, Home(home), retry_seconds=retry_seconds, start_broker=start_broker
        )
        self.token = (token or self._transport.home.given_token()).strip() or None
        self._name: str | None = None
        # By event id. After a restore an id may name another event, and its hash shows that.
        self._seen_hashes: dict[int, str] = {}
        # A token that was found, rather than given, may be a person's in an agent's hands.
        self._found_token = None if token else self.token

    @classmethod
    def named(cls, name: str, **connection: Unpack[Connection]) -> Self:
        """Speak as `name`, with the token that joining saved in the home."""
        client, name = cls(**connection), _valid_name(name)
        home, login = client._transport.home, client._transport.login
        if login and name not in (login.name, OWNER):
            name = full_name(home.path, name)
        client._name = name
        if name == OWNER and not login:
            client.token = client._home_token(home.owner_token)
        else:
            client.token = read_token(home.saved_token(name))
        if client.token is None:
            near = nearest(name, home.saved_names())
            advice = f"Did you mean `{near}`?" if near else "It must join first."
            if login and name == OWNER:
                advice = f"This home is logged in as `{login.name}`."
            raise ClientError(f"No token is saved for `{name}` in {home.path}. {advice}")
        client._found_token = client.token
        client._refuse_person_in_agents_shell()
        return client

    def _refuse_person_in_agents_shell(self) -> None:
        found = self._found_token
        if found and found == self.token and may_be_agent(self._transport.home.path):
            holder = self._transport.call("GET", "/me", views.Participant, token=found)
            if holder.kind != "agent":
                raise ClientError(
                    "This runs in an agent's shell, and a model may not speak with a person's "
                    "token. Use Client.join(NAME), or leave it to the user."
                )
        self._found_token = None

    @classmethod
    def owner(cls, **connection: Unpack[Connection]) -> Self:
        return cls.named(OWNER, **connection)

    @classmethod
    def user(cls, **connection: Unpack[Connection]) -> Self:
        """Speak as whoever the home is logged in as, or else as its owner."""
        login = login_of(Home(connection.get("home")).path)
        return cls.named(login.name if login else OWNER, **connection)

    @classmethod
    def registrar(cls, **connection: Unpack[Connection]) -> Self:
        """Speak with the home's join token, which can only `register` agents."""
        client = cls(**connection)
        if (login := client._transport.login) and login.kind == "agent":
            raise ClientError(
                f"This home is logged in as the agent {login.name}, and has no other."
            )
        client.token = client._home_token(client._transport.home.join_token)
        return client

    @classmethod
    def join(
        cls,
        name: str | None,
        *,
        roles: Sequence[str] = (),
        capabilities: Sequence[str] = (),
        project: str | None = None,
        client: str | None = None,
        branch: str | None = None,
        **connection: Unpack[Connection],
    ) -> Self:
        """Join as an agent and save the token; if `name` has joined from this home, resume it.

        A window gives its `client`, and may then leave `name` to the broker.
        """
        joined = cls(**connection)
        home = joined._transport.home
        login = joined._transport.login
        if login and login.kind == "agent":
            name = name or login.name
        known = name is not None and full_name(home.path, _valid_name(name))
        if known and joined._resume(known):
            return joined
        registrar = cls.registrar(**connection)
        # A window's bridge and its gates start together, and may all be given one name.
        with _joining_lock(home) if known else nullcontext():
            if known and joined._resume(known):
                return joined
            credentials = registrar.register(
                name,
                roles=roles,
                capabilities=capabilities,
                project=project,
                client=client,
                branch=branch,
            )
            joined.save_token(credentials)
        joined.token, joined._name = credentials.token, credentials.participant.participant_id
        return joined

    def _resume(self, name: str) -> bool:
        """Speak with the token that is saved for `name`, if that is still an agent's."""
        if not (saved := read_token(self._transport.home.saved_token(name))):
            return False
        self.token = saved
        try:
            me = self.me()
        except Refusal as refusal:
            if refusal.code != "unauthenticated":
                raise
            return False
        self._name = me.participant_id
        return me.kind == "agent"

    def _home_token(self, path: Path) -> str:
        if not self._transport.fixed_url:
            self._transport.connect()  # the broker writes these files when it starts
        token = read_token(path)
        if token is None:
            raise ClientError(f"{path} does not exist. Set INTENTD_TOKEN or INTENTD_HOME.")
        return token

    def register(
        self,
        name: str | None,
        *,
        kind: str = "agent",
        roles: Sequence[str] = (),
        capabilities: Sequence[str] = (),
        project: str | None = None,
        client: str | None = None,
        branch: str | None = None,
    ) -> views.Credentials:
        """Register someone else. It takes the owner's token or the join token."""
        body = {
            "participant_id": name,
            "kind": kind,
            "roles": many(roles),
            "capabilities": many(capabilities),
            "project": project,
            "client": client,
            "branch": branch,
        }
        return self._call("POST", "/participants", views.Credentials, body=body, repeatable=False)

    def save_token(self, credentials: views.Credentials) -> None:
        """Keep a token in the home, for `named` and `--as`."""
        path = self._transport.home.saved_token(credentials.participant.participant_id)
        write_private(path, credentials.token)

    @property
    def name(self) -> str:
        if self._name is None:
            self._name = self.me().participant_id
        return self._name

    def me(self) -> views.Participant:
        return self._get("/me", views.Participant)

    def health(self) -> views.Health:
        return self._get("/health", views.Health)

    def send(
        self,
        body: Body,
        *,
        to: To | None = None,
        task_id: str | None = None,
        thread_id: str | None = None,
        approval_id: str | None = None,
        hook_id: str | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        """Send any intent, given its body from `intentd.protocol.intents`."""
        intent_id = options.get("intent_id") or new_intent_id()
        addressed = audience(to) if to else None
        if addressed and addressed.workers and isinstance(body, RequestTask | ReassignTask):
            here = isinstance(body, RequestTask) and body.here
            addressed, checkout = self._locate(addressed, snapshot=here and not body.checkout)
            body = replace(body, checkout=body.checkout or checkout)
        envelope = {
            **options,
            "intent_id": intent_id,
            "kind": body.KIND,
            "to": addressed,
            "task_id": task_id,
            "thread_id": thread_id,
            "approval_id": approval_id,
            "hook_id": hook_id,
            "body": body,
        }
        given = {name: value for name, value in envelope.items() if value is not None}
        try:
            return self._call("POST", "/intents", Reply, body=given)
        except Unreachable as error:
            error.intent_id = intent_id
            raise
        except Refusal as refusal:
            refusal.extra["intent_id"] = intent_id
            raise

    def _locate(self, to: Audience, *, snapshot: bool = False) -> tuple[Audience, Checkout | None]:
        """A worker is for the project of the folder in which it is asked for."""
        from intentd.client.project import checkout_of, project_of

        folder, home = Path(self.folder or Path.cwd()), self._transport.home
        if to.project is None and self.me().project is None:
            to = replace(to, project=project_of(folder, home))
        return to, checkout_of(folder, snapshot=snapshot)

    def _get(self, path: str, reply: type[T], **query: Any) -> T:
        texts = {k: v.isoformat() for k, v in query.items() if isinstance(v, datetime)}
        seen_hash = self._seen_hashes.get(query.get("after") or 0)
        return self._call("GET", path, reply, query=query | texts, seen_hash=seen_hash)

    def _call(self, method: str, path: str, reply: type[T], **request: Any) -> T:
        self._refuse_person_in_agents_shell()
        return self._transport.call(method, path, reply, token=self.token, **request)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _valid_name(typed: str) -> str:
    try:
        return new_name(typed)
    except ValueError as error:
        raise invalid(f"{error}.") from None


def _joining_lock(home: Home) -> AbstractContextManager[object]:
    import filelock  # slow to import, and a name joins only once

    return filelock.FileLock(home.path / "joining.lock")
