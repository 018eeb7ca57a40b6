"""A real broker with its cast, its tool servers, and the means by which moves act on them."""

from collections import Counter
from itertools import count
from typing import Any, NamedTuple

from intentd.subjects.gateway.records import Delegation
from intentd.subjects.hooks.rules import calls
from intentd.subjects.workers import dispatch
from tests.proof.simulation.ledger import NO_BUG, Event, Ledger, require
from tests.support.gateway import EFFECTS, EVERY_KIND, PROJECT
from tests.support.observing import eventually
from tests.support.tool_server import ToolServer

AGENTS = {"ann": PROJECT, "bob": PROJECT, "cat": PROJECT, "dan": None, "eve": "site"}
HUMANS = ("owner", "hal")
TIERS = {"files": "CONTROLLED_LOCAL", "web": "USER_ADDED_REVIEWED"}
ECHO_PINS = {"files": {"sensitivity": "USER_PRIVATE"}, "web": {"labels": ["untrusted"]}}
HOST = "scout"
DAILY_TOKENS = 20_000
WORKERS_DAILY_TOKENS = 5000
# Each with its places.
RUNNERS = {"laptop": 1, "desk": 2}


class Sent(NamedTuple):
    """A request that has an idempotency key, so that it may be sent again."""

    actor: str
    path: str
    body: dict
    status: int
    reply: Any


class Stage:
    def __init__(self, broker, folder, random):
        self.broker, self.folder, self.random = broker, folder, random
        self.ledger = Ledger(DAILY_TOKENS, WORKERS_DAILY_TOKENS)
        self.trail, self.repeatable, self.hanging = [], [], set()
        self.host_session = None
        self._numbers = count(1)
        self.tokens = {"owner": broker.owner.token, "runner": broker.owner.issue_runner_token()}
        self.instances, self.processes = dict.fromkeys(RUNNERS, "first"), {}
        self.tips, self.old_steps = {}, {}
        self.tokens["hal"] = broker.join("hal", "approver", kind="human").token
        for name, project in AGENTS.items():
            roles = ("coder", "lead") if name == "ann" else ("coder",)
            self.tokens[name] = broker.join(name, *roles, project=project, client="codex").token
        self.servers = {name: ToolServer(folder / name) for name in TIERS}
        for name in (*TIERS, HOST):
            self.add_provider(name)

    def add_provider(self, name):
        if name == HOST:
            terms = {"kind": "host", "project": PROJECT, "descriptor": EVERY_KIND}
        else:
            terms = {"tier": TIERS[name], "command": self.servers[name].command}
        body = {"provider_id": name, "folder": str(self.folder)} | terms
        self.tokens[name] = self.http("owner", "POST", "/providers", body).json["token"]
        self.pin(name)

    def pin(self, name):
        tools = {tool: {"effect": effect} for tool, effect in EFFECTS.items()}
        tools["echo"] |= ECHO_PINS.get(name, {})
        self.http(
            "owner", "POST", f"/providers/{name}/pin", {} if name == HOST else {"tools": tools}
        )

    def pick(self, choices):
        return self.random.choice(list(choices))

    def chance(self, probability):
        return self.random.random() < probability

    def actor(self, likely=()):
        """Mostly someone with the right to act, or a run would be all refusals."""
        known = [name for name in likely if name in AGENTS or name in HUMANS]
        return self.pick(known if known and self.chance(0.9) else (*AGENTS, *HUMANS))

    def new_id(self):
        return f"k{next(self._numbers)}"

    def http(self, actor, method, path, body=None):
        response = self.broker.http(method, path, body, token=self.tokens[actor])
        if method != "GET":
            said = f"{actor} {method} {path} {body} -> {response.status}"
            self.trail.append(f"{said} {response.json.get('code', '')}")
        require(response.status < 500, NO_BUG, (method, path, response.json))
        if method != "GET":  # the next request of this move must not race the dispatcher
            eventually(lambda: not self._read(self._has_worker_to_wake))
        return response

    def post(self, actor, path, body):
        response = self.http(actor, "POST", path, body)
        self.repeatable.append(Sent(actor, path, body, response.status, response.json))
        return response

    def intend(self, actor, kind, body=None, **envelope):
        envelope = {"intent_id": self.new_id(), "kind": kind, "body": body or {}} | envelope
        return self.post(actor, "/intents", envelope)

    def newest(self, collection, limit=6, **filters):
        query = "".join(f"&{name}={value}" for name, value in filters.items())
        path = f"/{collection}?order=newest&limit={limit}{query}"
        return self.http("owner", "GET", path).json["items"]

    def one_of(self, collection, **filters):
        """A recent one that fits; or now and then any, to try what is already over."""
        found = self.newest(collection, **(filters if self.chance(0.88) else {}))
        return self.pick(found) if found else None

    def settle(self):
        """Wait for what the broker does unasked, so that a seed replays. Then judge the log."""
        eventually(lambda: not self._read(self._is_busy))
        after = [self.ledger.events[-1].event_id if self.ledger.events else 0]
        for row in self._read(lambda state: state.db.rows(Event.query(), after)):
            self.ledger.add(Event.from_row(row))
        self.ledger.workers.check_stops()

    def _read(self, look):
        return self.broker.run(self.broker.core.readers.lookup(look))

    def _has_worker_to_wake(self, state):
        return bool(dispatch.next_awakening(self.broker.core, state)[0])

    def _is_busy(self, state):
        return self._has_worker_to_wake(state) or self._has_call_to_make(state)

    def _has_call_to_make(self, state):
        return calls.due(state) or any(
            each.status == "ready"
            or (
                each.status == "running" and (each.cancelled or each.request_id not in self.hanging)
            )
            for each in state.find(Delegation, live=True)
        )

    def calls_received(self):
        received = (call for server in self.servers.values() for call in server.calls())
        return Counter(call["arguments"]["mark"] for call in received)
