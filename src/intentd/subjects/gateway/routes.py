"""The routes of the gateway: providers, calls, sessions, evidence and taint."""

from functools import partial
from typing import Any

import msgspec
from starlette.responses import Response

from intentd.kernel import records as kernel_records
from intentd.kernel.broker import Broker
from intentd.kernel.identity import Outsider
from intentd.kernel.submit import anyone, submit
from intentd.kernel.transaction import Transaction
from intentd.mcp_wire.messages import is_protocols_key
from intentd.protocol import gateway as inputs
from intentd.protocol import gateway_views as views
from intentd.protocol.problems import not_found
from intentd.protocol.views import Page, Participant
from intentd.subjects.gateway import (
    evidence,
    hosts,
    logins,
    provider_reading,
    providers,
    reads,
    requests,
    sessions,
    taint,
)
from intentd.subjects.gateway.asking import Ask
from intentd.subjects.gateway.gateway import Gateway
from intentd.subjects.gateway.records import CallerSession, Provider
from intentd.subjects.gateway.rules import provider_table
from intentd.subjects.gateway.rules import sessions as session_rules
from intentd.subjects.gateway.streams import Streams
from intentd.subjects.tasks import reads as task_reads
from intentd.web.replies import download
from intentd.web.routes import Routes

Caller = kernel_records.Participant

routes = Routes()


@routes.on("POST", "/providers", status=201)
async def add_provider(
    gateway: Gateway, caller: Caller, body: inputs.NewProvider
) -> views.ProviderWithToken:
    """Add a provider, and return when discovery has ended. For the owner."""
    return await providers.add(gateway, caller, body)


@routes.on("GET", "/providers")
async def list_providers(
    gateway: Gateway, caller: Caller, query: inputs.ProviderQuery
) -> Page[views.Provider]:
    """List providers."""
    return await provider_reading.listing(gateway, caller, query)


@routes.on("GET", "/providers/{provider_id}", passive=True)
async def read_provider(gateway: Gateway, caller: Caller, provider_id: str) -> views.Provider:
    """One provider with its pinned tools; for the owner also warnings, and the diff of a drift."""
    return await provider_reading.get(gateway, caller, provider_id)


@routes.on("GET", "/providers/{provider_id}/tools", access="join", passive=True)
async def read_pinned_tools(
    gateway: Gateway, provider_id: str, query: inputs.PinWait
) -> views.Pinned:
    """The pinned tools in MCP's spelling. A join token may read this, since a gate starts first."""
    readers = gateway.broker.readers
    return await gateway.broker.waiters.until(
        provider_reading.PINS,
        query.wait,
        lambda: readers.lookup(partial(provider_reading.pinned_tools, gateway, provider_id)),
        lambda pinned: (
            pinned.descriptor_hash != query.unless_hash
            or query.unless_pin not in (None, pinned.pinned_event_id)
        ),
    )


@routes.on("PATCH", "/providers/{provider_id}")
async def change_provider(
    gateway: Gateway, caller: Caller, provider_id: str, body: inputs.ProviderChange
) -> views.Provider:
    """Disable or enable a provider, or change its tier. For the owner."""
    return await providers.change(gateway, caller, provider_id, body)


@routes.on("DELETE", "/providers/{provider_id}")
async def remove_provider(gateway: Gateway, caller: Caller, provider_id: str) -> views.Provider:
    """Remove a provider, with its credentials or tokens. Its history stays. For the owner."""
    return await providers.remove(gateway, caller, provider_id)


@routes.on("POST", "/providers/{provider_id}/discover")
async def discover_provider(gateway: Gateway, caller: Caller, provider_id: str) -> views.Provider:
    """Read again what a provider offers. For the owner."""
    return await providers.discover(gateway, caller, provider_id)


@routes.on("POST", "/providers/{provider_id}/pin")
async def pin_provider(
    gateway: Gateway, caller: Caller, provider_id: str, body: inputs.Pinning
) -> views.Provider:
    """Replace the allowlist, and pin the descriptors as they are now. For the owner."""
    return await providers.pin(gateway, caller, provider_id, body)


@routes.on("POST", "/providers/{provider_id}/login")
async def begin_login(
    gateway: Gateway, caller: Caller, provider_id: str, body: inputs.NewLogin
) -> views.Login:
    """Begin to sign in to a provider with OAuth. For the owner."""
    return await logins.begin(gateway, caller, provider_id, body)


@routes.on("POST", "/providers/{provider_id}/login/finish")
async def finish_login(
    gateway: Gateway, caller: Caller, provider_id: str, body: inputs.LoginEnd
) -> views.Provider:
    """Finish signing in. The broker keeps the tokens, and shows them to nobody. For the owner."""
    return await logins.finish(gateway, caller, provider_id, body.redirected_to)


@routes.on("DELETE", "/providers/{provider_id}/login")
async def log_out(gateway: Gateway, caller: Caller, provider_id: str) -> views.Provider:
    """Erase a provider's OAuth tokens. For the owner."""
    return await logins.log_out(gateway, caller, provider_id)


@routes.on("POST", "/providers/{provider_id}/token", status=201)
async def issue_host_token(
    gateway: Gateway, caller: Caller, provider_id: str
) -> views.ProviderWithToken:
    """Replace a host's token, and close its sessions. For the owner."""
    return await providers.issue_token(gateway, caller, provider_id)


@routes.on("DELETE", "/providers/{provider_id}/grants")
async def revoke_grants(
    gateway: Gateway, caller: Caller, provider_id: str, query: inputs.GrantQuery
) -> views.Provider:
    """Take back the grants for one tool, or for all. For the owner."""
    return await providers.revoke_grants(gateway, caller, provider_id, query.tool)


@routes.on("POST", "/providers/{provider_id}/calls", bulky=True)
async def call_tool(
    gateway: Gateway, caller: Caller, provider_id: str, query: inputs.RunWait, body: inputs.Call
) -> views.Request:
    """Call a tool through the firewall. Every verdict is a 200."""
    content = {"tool": body.tool, "arguments": body.arguments or {}}
    return await _ask(gateway, caller, provider_id, content, body, query.wait)


@routes.on("POST", "/providers/{provider_id}/reads", bulky=True)
async def read_from_provider(
    gateway: Gateway, caller: Caller, provider_id: str, query: inputs.RunWait, body: inputs.Read
) -> views.Request:
    """Ask for a resource, a prompt or a completion through the firewall, as for a call."""
    name = inputs.PIN_NAMES[inputs.feature_of(body.method, body.params)]
    content = {"tool": name, "method": body.method, "arguments": body.params}
    return await _ask(gateway, caller, provider_id, content, body, query.wait)


async def _ask(
    gateway: Gateway,
    caller: Caller,
    provider_id: str,
    content: dict[str, Any],
    body: inputs.Asking,
    wait: float,
) -> views.Request:
    gateway.broker.rate_limit.charge(caller.name)  # before the checks, which cost too
    gateway.broker.attendance.act(caller.name)
    if body.borrowed_env and (
        provider := await gateway.broker.readers.lookup(lambda s: s.get(Provider, provider_id))
    ):
        gateway.launches.lend(provider, caller.name, body.borrowed_env)
    if body.listening:
        gateway.channels.open(caller.name, provider_id, body.listening.channel)
    context: dict[str, Any] = {}
    if meta := {k: v for k, v in (body.meta or {}).items() if not is_protocols_key(k)}:
        context["meta"] = meta
    if body.roots is not None:
        context["roots"] = msgspec.to_builtins(list(body.roots))
    ask = Ask(
        caller=caller.name,
        provider_id=provider_id,
        kind=inputs.TOOL_CALL,
        content=content,
        context=context,
        listening=body.listening,
        folder=body.folder,
        same_decision=body.same_decision,
        request_id=body.request_id,
    )
    return await requests.admit_and_wait(gateway, ask, wait)


@routes.on("GET", "/providers/{provider_id}/messages", passive=True)
async def read_messages(
    gateway: Gateway, caller: Caller, provider_id: str, query: inputs.MessageWait
) -> views.Messages:
    """What the server has sent to your channel: progress, logs, changes and questions."""
    await gateway.broker.readers.lookup(lambda state: provider_table.named(state, provider_id))
    channel = gateway.channels.open(caller.name, provider_id, query.channel)
    unread = await gateway.channels.read(channel, query.after, query.wait)
    # Waiting here is no sign of life, so the route is passive, and nothing else notes the taint.
    if caller.kind == "agent" and (taints := [x for each in unread for x in each.taints]):
        await taint.hand_over(gateway.broker, caller.name, taints)
    return views.Messages([each.message for each in unread])


@routes.on("POST", "/providers/{provider_id}/answers", bulky=True)
async def answer_questions(
    gateway: Gateway, caller: Caller, provider_id: str, body: inputs.Answers
) -> views.Messages:
    """Answer the questions of one message in your channel. The answers are judged too."""
    channel = gateway.channels.find(caller.name, provider_id, body.channel)
    waiting = channel.questions.get(body.number) if channel else None
    if waiting is None or waiting.done():
        raise not_found("open question", str(body.number))
    waiting.set_result(msgspec.to_builtins(body.replies))
    return views.Messages([])


@routes.on("GET", "/requests")
async def list_requests(
    gateway: Gateway, caller: Caller, query: inputs.RequestQuery
) -> Page[views.Request]:
    """List your calls, without their results; for the owner, everyone's."""
    return await requests.listing(gateway, caller, query)


@routes.on("GET", "/requests/{request_id}", access="participant or session")
async def read_request(
    gateway: Gateway, caller: Caller | Outsider, request_id: str, query: inputs.RequestWait
) -> views.Request:
    """One request, by its `request_id` or `delegation_id`. With `wait`, held until it is over."""
    if isinstance(caller, Outsider):
        await gateway.broker.part(Streams).wait_until_judged(caller, request_id, query.wait)
    return await requests.get(gateway, caller, request_id, query)


@routes.on("POST", "/requests/{request_id}/cancel")
async def cancel_request(gateway: Gateway, caller: Caller, request_id: str) -> views.Request:
    """Withdraw a call that waits, or tell the provider to stop one that runs."""
    return await requests.cancel(gateway, caller, request_id)


@routes.on("POST", "/sessions", access="host", status=201)
async def open_session(
    gateway: Gateway, caller: Outsider, body: inputs.NewSession = inputs.NO_DESCRIPTOR
) -> views.SessionWithToken:
    """Open a session, with a host's token."""
    return await hosts.open_session(gateway, caller.provider_id, body.descriptor)


@routes.on("GET", "/sessions")
async def list_sessions(
    broker: Broker, caller: Caller, query: inputs.SessionQuery
) -> Page[views.Session]:
    """List your sessions; for the owner, everyone's. The state `live` is any that is not over."""
    return await sessions.listing(broker, caller, query)


@routes.on("GET", "/sessions/{session_id}")
async def read_session(broker: Broker, caller: Caller, session_id: str) -> views.Session:
    """One session."""
    return await broker.readers.lookup(
        lambda state: sessions.present(state, sessions.own_session(state, caller, session_id))
    )


@routes.on("DELETE", "/sessions/{session_id}", access="participant or session")
async def close_session(
    broker: Broker, caller: Caller | Outsider, session_id: str
) -> views.Session:
    """Close a session. What it has not begun is cancelled."""

    def job(transaction: Transaction) -> views.Session:
        state = transaction.state
        session = sessions.own_session(state, caller, session_id)
        if entries := session_rules.close(state, session, sender.name):
            transaction.append(entries)
        return sessions.present(state, state.require(CallerSession, session_id))

    sender = await reads.participant_behind(broker, caller)
    # It is free, since a caller that is over its rate limit must still be able to stop.
    return await submit(broker, sender, "close a session", job, may=anyone, cost=0)


@routes.on("POST", "/sessions/{session_id}/requests", access="session", bulky=True)
async def send_request(
    gateway: Gateway,
    caller: Outsider,
    session_id: str,
    query: inputs.RunWait,
    body: inputs.HostRequest,
) -> views.Request:
    """Send a host's request through the firewall, with a session's token."""
    return await hosts.send(gateway, caller, session_id, body, query.wait)


@routes.on("POST", "/sessions/{session_id}/chunks", access="session", bulky=True)
async def send_chunk(
    gateway: Gateway, caller: Outsider, session_id: str, query: inputs.RunWait, body: inputs.Chunk
) -> views.Request | views.ChunkTaken:
    """Send a piece of a request, with a session's token.

    Until the stream ends or breaks, the reply is only `{"request_id", "next_seq"}`.
    """
    return await hosts.take_chunk(gateway, caller, session_id, body, query.wait)


@routes.on("GET", "/evidence")
async def list_evidence(
    broker: Broker, caller: Caller, query: inputs.EvidenceQuery
) -> Page[views.Evidence]:
    """List what the firewall has held, without the content. For approvers."""
    return await evidence.listing(broker, caller, query)


@routes.on("GET", "/evidence/{evidence_id}")
async def read_evidence(broker: Broker, caller: Caller, evidence_id: str) -> views.Evidence:
    """What was held, as it came. For approvers."""
    return await evidence.get(broker, caller, evidence_id)


@routes.on("POST", "/evidence/{evidence_id}/release")
async def release_evidence(broker: Broker, caller: Caller, evidence_id: str) -> views.Evidence:
    """Give a held result to its caller, or let a quarantined request go on. For approvers."""
    return await evidence.release(broker, caller, evidence_id)


@routes.on("DELETE", "/evidence/{evidence_id}")
async def purge_evidence(broker: Broker, caller: Caller, evidence_id: str) -> views.Evidence:
    """Erase held content from the store and the disk. For approvers."""
    return await evidence.purge(broker, caller, evidence_id)


@routes.on("DELETE", "/participants/{participant}/taint")
async def clear_taint(broker: Broker, caller: Caller, participant: str) -> Participant:
    """End an agent's taint. For the owner."""
    return await taint.clear(broker, caller, participant)


@routes.on("GET", "/tasks/{task_id}/artifacts/{sha256}")
async def read_artifact(broker: Broker, caller: Caller, task_id: str, sha256: str) -> Response:
    """Download a file that a host put on a task."""
    return download(*await task_reads.artifact_file(broker, caller, task_id, sha256))
