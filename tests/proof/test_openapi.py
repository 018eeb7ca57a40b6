"""Requests made from /openapi.json, valid or not, never get a 500 or an undocumented reply."""

from collections import Counter

import schemathesis
from hypothesis import Phase, given
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from intentd.protocol.intents import SubmitResult
from tests.proof import effort
from tests.scanning.samples import POISON
from tests.support.gateway import Bench
from tests.support.scripted_runner import ScriptedRunner

CONFIG = "[limits]\nintents_per_second = 0"
LONGEST_WAIT_SECONDS = 0.01


class Target:
    """A broker with one of everything, so that requests get past `not_found`."""

    def __init__(self, broker, folder):
        self.bench = bench = Bench(broker, folder)
        self.server, self.host = bench.server(), bench.host()
        self.session = self.host.open_session()
        task = bench.alice.request_task("Work", to="bob")
        held = bench.bob.call_tool("tools", "echo", {"do": {"text": POISON}})
        pending = bench.alice.call_tool("tools", "send")
        hook = bench.alice.schedule_hook("follow_up", {"prompt": "?"}, {"after_seconds": 600})
        self.runner = ScriptedRunner(broker)
        bench.owner.request_task("Work", to="new:codex")
        [worker] = self.runner.obey()
        changed = bench.alice.request_task("Work", to="bob").task_id
        bench.bob.accept_task(changed)
        bench.bob.send(SubmitResult(commit="c" * 40), task_id=changed)
        work = self.runner.step(changed).inspect()
        self.known = {
            "ticket": [work.step.ticket],
            "tree": [work.tree()],
            "worker_id": [worker.name],
            "runner_id": [self.runner.broker.runner_id],
            "run": [1],
            "id": [task.task_id, hook.hook_id, held.request_id],
            "task_id": [task.task_id, changed],
            "thread_id": [task.thread_id],
            "approval_id": [pending.approval_id],
            "hook_id": [hook.hook_id],
            "event_id": [task.event_id],
            "request_id": [held.request_id, pending.request_id],
            "evidence_id": [held.evidence_id],
            "provider_id": ["tools", "scout"],
            "tool": ["echo", "write", "send"],
            "participant": ["bob"],
            "into": ["alice"],
            "to": [{"participants": ["bob"]}],
        }

    def tokens(self):
        """The owner is last, as it may remove what the others would have tried."""
        broker = self.bench.broker
        if broker.http("GET", "/requests/x", token=self.session.token).status == 401:
            self.bench.owner.close()  # its connection may have been idle for too long
            self.bench.owner.remove_provider("scout")
            self.session = self.bench.host().open_session()
        return {
            "session": self.session.token,
            "runner": self.runner.broker.token,
            "agent": self.bench.alice.token,
            "owner": self.bench.owner.token,
        }

    def aim(self, case, random):
        known = self.known | {
            "session_id": [self.session.session_id],
            "descriptor_hash": [self.session.descriptor_hash],
        }
        for part in (case.path_parameters, case.query, case.body):
            for name in sorted(known.keys() & part.keys()) if isinstance(part, dict) else ():
                if random.random() < 0.7:
                    part[name] = random.choice(known[name])

    def make_harmless(self, case):
        """The broker runs no program but our own server, calls no address, and waits briefly."""
        if isinstance(case.body, bytes):
            case.body = {}
        if isinstance(case.body, dict):
            for name in ("url", "server", "env", "cwd", "folder"):
                case.body.pop(name, None)
            if "command" in case.body:
                case.body |= {"command": self.server.command, "folder": str(self.bench.folder)}
        if case.query and "wait" in case.query:
            case.query["wait"] = LONGEST_WAIT_SECONDS


def test_no_request_gets_a_500(start_broker, tmp_path, record_property):
    broker = start_broker(CONFIG)
    target, statuses = Target(broker, tmp_path), Counter()
    schema = schemathesis.openapi.from_dict(broker.http("GET", "/openapi.json").json)
    operations = [each.ok() for each in schema.get_all_operations()]
    operations.sort(key=lambda each: (each.path == "/shutdown", each.method == "delete"))

    def send(case, role, token):
        headers = {"Authorization": f"Bearer {token}"}
        response = case.call(base_url=broker.url, headers=headers, allow_redirects=False)
        statuses[role, response.status_code] += 1
        case.validate_response(response, checks=[not_a_server_error, response_schema_conformance])

    def fuzz(operation):
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)
        share = 10 if operation.path == "/intents" else 1

        # Each request changes the broker, so none is tried again to shrink it.
        @effort.examples(4 * share, 150 * share, phases=[Phase.generate])
        @given(cases, st.randoms(use_true_random=True))
        def run(case, random):
            tokens = target.tokens()
            target.aim(case, random)
            target.make_harmless(case)
            for role, token in tokens.items():
                send(case, role, token)

        run()

    *others, shutdown = operations
    for operation in others:
        fuzz(operation)
    for role, token in target.tokens().items():
        send(shutdown.Case(), role, token)

    counts = ", ".join(f"{role} {status}: {n}" for (role, status), n in sorted(statuses.items()))
    record_property(f"{statuses.total()} requests to {len(operations)} operations", counts)
    for role in ("session", "runner", "agent", "owner"):
        assert statuses[role, 200] and statuses[role, 422], counts
