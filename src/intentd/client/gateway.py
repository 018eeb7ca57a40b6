"""Calling tools through the gateway, and managing its providers, sessions and evidence."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypedDict, Unpack

from intentd import checkouts
from intentd.client.base import BaseClient, many
from intentd.client.errors import ClientError
from intentd.client.reading import Paging
from intentd.client.transport import segment
from intentd.protocol import gateway_views as views
from intentd.protocol.gateway import DEFAULT_TIER, FINAL_REQUEST_STATUSES, folder_text
from intentd.protocol.intents import new_intent_id
from intentd.protocol.requests import MAX_WAIT_SECONDS
from intentd.protocol.views import Page, Participant

# Discovery may have to wait for a server that downloads itself first.
_DISCOVERY_SECONDS = 3600.0


class Context(TypedDict, total=False):
    """What an MCP client sends with a call. `listening` has the fields of `Listening`."""

    meta: dict[str, Any]
    roots: list[dict[str, Any]]
    listening: dict[str, Any]


class GatewayClient(BaseClient):
    """A verdict is never raised: read `verdict` and `action` in the reply.

    Tools run in `folder`. If that is None, they run in the git checkout that the program is in; and
    outside any, where this participant was last seen.
    """

    def _folder_for_calls(self, given: str | PathLike[str] | None = None) -> str | None:
        try:
            chosen = given or self.folder
            found = Path(chosen).absolute() if chosen else checkouts.worktree(str(Path.cwd()))
        except FileNotFoundError:
            raise ClientError("The current folder is gone, so no tool can run in it.") from None
        return folder_text(found) if found else None

    def call_tool(
        self,
        provider: str,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        folder: str | PathLike[str] | None = None,
        same_decision: bool = False,
        borrowed_env: Mapping[str, str] | None = None,
        request_id: str | None = None,
        wait: float = MAX_WAIT_SECONDS,
        **context: Unpack[Context],
    ) -> views.Request:
        """Returns when the call is over or needs an approval, or after `wait` seconds."""
        body = {"tool": tool, "arguments": dict(arguments or {}), **context}
        path = f"/providers/{segment(provider)}/calls"
        return self._ask(path, body, folder, same_decision, borrowed_env, request_id, wait)

    def read_from(
        self,
        provider: str,
        method: str,
        params: Mapping[str, Any] | None = None,
        *,
        folder: str | PathLike[str] | None = None,
        same_decision: bool = False,
        borrowed_env: Mapping[str, str] | None = None,
        request_id: str | None = None,
        wait: float = MAX_WAIT_SECONDS,
        **context: Unpack[Context],
    ) -> views.Request:
        """As `call_tool`, for `resources/list`, `resources/read`, `prompts/get` and the like."""
        body = {"method": method, "params": dict(params or {}), **context}
        path = f"/providers/{segment(provider)}/reads"
        return self._ask(path, body, folder, same_decision, borrowed_env, request_id, wait)

    def _ask(
        self,
        path: str,
        wanted: Mapping[str, Any],
        folder: str | PathLike[str] | None,
        same_decision: bool,
        borrowed_env: Mapping[str, str] | None,
        request_id: str | None,
        wait: float,
    ) -> views.Request:
        body = {
            **wanted,
            "folder": self._folder_for_calls(folder),
            "same_decision": same_decision,
            "borrowed_env": dict(borrowed_env or {}),
            "request_id": request_id or new_intent_id(),
        }
        return self._call(
            "POST",
            path,
            views.Request,
            body=body,
            query={"wait": wait},
            answer_seconds=_DISCOVERY_SECONDS,
        )

    def server_messages(
        self, provider: str, channel: str, *, after: int = 0, wait: float = 0
    ) -> list[views.Message]:
        """What the server has sent for the calls that named `channel` in their `listening`."""
        path = f"/providers/{segment(provider)}/messages"
        return self._get(path, views.Messages, channel=channel, after=after, wait=wait).items

    def answer_server(
        self, provider: str, channel: str, number: int, replies: Mapping[str, Mapping[str, Any]]
    ) -> None:
        """For the key of each question in the message `number`, its `result` or its `error`."""
        body = {"channel": channel, "number": number, "replies": dict(replies)}
        self._call("POST", f"/providers/{segment(provider)}/answers", views.Messages, body=body)

    def request(
        self,
        request_id: str,
        *,
        wait: float = 0,
        progress_after: int | None = None,
        peek: bool = False,
    ) -> views.Request:
        """With `wait`, held until the request is over, or has progress past `progress_after`.

        With `peek`, this does not count as its caller having read the outcome.
        """
        path = f"/requests/{segment(request_id)}"
        query = {"progress_after": progress_after, "peek": peek or None}
        return self._transport.poll(
            lambda part: self._get(path, views.Request, wait=part, **query),
            wait,
            lambda found: found.status in FINAL_REQUEST_STATUSES or progress_after is not None,
        )

    def requests(
        self,
        *,
        provider: str | None = None,
        session_id: str | None = None,
        caller: str | None = None,
        verdict: str | None = None,
        **paging: Unpack[Paging],
    ) -> Page[views.Request]:
        """Without their results."""
        whose = {"provider_id": provider, "session_id": session_id, "caller": caller}
        return self._get("/requests", Page[views.Request], **whose, verdict=verdict, **paging)

    def cancel_request(self, request_id: str) -> views.Request:
        return self._call("POST", f"/requests/{segment(request_id)}/cancel", views.Request)

    def add_provider(
        self,
        name: str,
        *,
        kind: str = "mcp",
        tier: str = DEFAULT_TIER,
        command: Sequence[str] | None = None,
        url: str | None = None,
        env: Mapping[str, str] | None = None,
        borrowed_env: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        folder: str | PathLike[str] | None = None,
        cwd: str | PathLike[str] | None = None,
        start_seconds: float | None = None,
        quiet_seconds: float | None = None,
        call_seconds: float | None = None,
        project: str | None = None,
        reach: Sequence[str] | None = None,
        descriptor: Mapping[str, Any] | None = None,
    ) -> views.ProviderWithToken:
        """Returns when discovery has ended. If that failed, `found_hash` is None: see `reason`."""
        body = {
            "provider_id": name,
            "kind": kind,
            "tier": tier,
            "command": command and many(command),
            "url": url,
            "env": dict(env or {}),
            "borrowed_env": dict(borrowed_env or {}),
            "headers": dict(headers or {}),
            "folder": folder and fspath(folder),
            "cwd": cwd and fspath(cwd),
            "start_seconds": start_seconds,
            "quiet_seconds": quiet_seconds,
            "call_seconds": call_seconds,
            "project": project,
            "reach": reach and many(reach),
            "descriptor": descriptor and dict(descriptor),
        }
        return self._call(
            "POST",
            "/providers",
            views.ProviderWithToken,
            body=body,
            repeatable=False,
            answer_seconds=_DISCOVERY_SECONDS,
        )

    def discover_provider(self, name: str) -> views.Provider:
        """Read again what it offers."""
        path = f"/providers/{segment(name)}/discover"
        return self._call("POST", path, views.Provider, answer_seconds=_DISCOVERY_SECONDS)

    def pin_provider(
        self,
        name: str,
        tools: Mapping[str, str | Mapping[str, Any]] | None = None,
        *,
        features: Sequence[str] | Mapping[str, Mapping[str, Any]] = (),
        kinds: Sequence[str] | None = None,
        found_hash: str | None = None,
        accept_warnings: bool = False,
    ) -> views.Provider:
        """Replace the allowlist. A tool has its effect, or `effect`, `sensitivity` and `labels`.

        `features` are names, or names with their `sensitivity` and `labels`.
        """
        body: dict[str, Any] = {
            "tools": {
                tool: {"effect": pin} if isinstance(pin, str) else dict(pin)
                for tool, pin in (tools or {}).items()
            },
            "kinds": kinds and many(kinds),
            "found_hash": found_hash,
            "accept_warnings": accept_warnings,
        }
        if isinstance(features, Mapping):
            body["features"] = {feature: dict(pin) for feature, pin in features.items()}
        elif features:
            body["features"] = {feature: {} for feature in many(features)}
        path = f"/providers/{segment(name)}/pin"
        return self._call(
            "POST", path, views.Provider, body=body, answer_seconds=_DISCOVERY_SECONDS
        )

    def begin_login(
        self,
        name: str,
        redirect_uri: str,
        *,
        client_id: str | None = None,
        client_secret: str | None = None,
        client_metadata_url: str | None = None,
        scopes: Sequence[str] = (),
    ) -> str:
        """The address at which the person signs in. She is then sent to `redirect_uri`."""
        body = {
            "redirect_uri": redirect_uri,
            "client_id": client_id,
            "client_secret": client_secret,
            "client_metadata_url": client_metadata_url,
            "scopes": many(scopes),
        }
        path = f"/providers/{segment(name)}/login"
        return self._call(
            "POST", path, views.Login, body=body, answer_seconds=_DISCOVERY_SECONDS
        ).address

    def finish_login(self, name: str, redirected_to: str) -> views.Provider:
        return self._call(
            "POST",
            f"/providers/{segment(name)}/login/finish",
            views.Provider,
            body={"redirected_to": redirected_to},
            repeatable=False,
            answer_seconds=_DISCOVERY_SECONDS,
        )

    def log_out_of(self, name: str) -> views.Provider:
        return self._call("DELETE", f"/providers/{segment(name)}/login", views.Provider)

    def change_provider(
        self, name: str, *, tier: str | None = None, enabled: bool | None = None
    ) -> views.Provider:
        body = {"tier": tier, "enabled": enabled}
        return self._call("PATCH", f"/providers/{segment(name)}", views.Provider, body=body)

    def remove_provider(self, name: str) -> views.Provider:
        return self._call("DELETE", f"/providers/{segment(name)}", views.Provider)

    def issue_host_token(self, name: str) -> views.ProviderWithToken:
        """Its earlier token and its sessions end."""
        path = f"/providers/{segment(name)}/token"
        return self._call("POST", path, views.ProviderWithToken, repeatable=False)

    def revoke_grants(self, name: str, tool: str | None = None) -> views.Provider:
        path = f"/providers/{segment(name)}/grants"
        return self._call("DELETE", path, views.Provider, query={"tool": tool})

    def provider(self, name: str) -> views.Provider:
        return self._get(f"/providers/{segment(name)}", views.Provider)

    def pinned_tools(
        self,
        name: str,
        *,
        wait: float = 0,
        unless_hash: str | None = None,
        unless_pin: int | None = None,
    ) -> views.Pinned:
        """With `wait`, held while the pinned hash is `unless_hash`, and the pin `unless_pin`."""
        path = f"/providers/{segment(name)}/tools"
        return self._get(
            path, views.Pinned, wait=wait, unless_hash=unless_hash, unless_pin=unless_pin
        )

    def providers(
        self, *, state: str | None = None, **paging: Unpack[Paging]
    ) -> Page[views.Provider]:
        return self._get("/providers", Page[views.Provider], state=state, **paging)

    def session(self, session_id: str) -> views.Session:
        return self._get(f"/sessions/{segment(session_id)}", views.Session)

    def sessions(
        self, *, provider: str | None = None, state: str | None = None, **paging: Unpack[Paging]
    ) -> Page[views.Session]:
        """The state `live` is any but `CLOSED` and `FAILED`."""
        shape = Page[views.Session]
        return self._get("/sessions", shape, provider_id=provider, state=state, **paging)

    def close_session(self, session_id: str) -> views.Session:
        return self._call("DELETE", f"/sessions/{segment(session_id)}", views.Session)

    def evidence(self, evidence_id: str) -> views.Evidence:
        return self._get(f"/evidence/{segment(evidence_id)}", views.Evidence)

    def list_evidence(
        self, *, status: str | None = None, provider: str | None = None, **paging: Unpack[Paging]
    ) -> Page[views.Evidence]:
        shape = Page[views.Evidence]
        return self._get("/evidence", shape, status=status, provider_id=provider, **paging)

    def release_evidence(self, evidence_id: str) -> views.Evidence:
        return self._call("POST", f"/evidence/{segment(evidence_id)}/release", views.Evidence)

    def purge_evidence(self, evidence_id: str) -> views.Evidence:
        path = f"/evidence/{segment(evidence_id)}"
        return self._call("DELETE", path, views.Evidence)

    def clear_taint(self, name: str) -> Participant:
        return self._call("DELETE", f"/participants/{segment(name)}/taint", Participant)

    def artifact(self, task_id: str, sha256: str) -> bytes:
        return self._get(f"/tasks/{segment(task_id)}/artifacts/{segment(sha256)}", bytes)
