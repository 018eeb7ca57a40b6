"""Resources, prompts, logs, questions and tasks, for each revision of client and of server."""

import json

import pytest

from tests.bridge.wire import HANDSHAKE, STATELESS
from tests.gate.process import CAPABLE, Answering
from tests.scanning.samples import POISON, github_token
from tests.support.gateway import EFFECTS, judged
from tests.support.tool_server import ToolServer

REVISIONS = (HANDSHAKE, STATELESS)
FEATURES = ("resources", "prompts", "logging", "roots", "elicitation")
MASK = "[redacted: credential]"
SAMPLE = {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 9}}
YES = {"action": "accept", "content": {"name": "Ann"}}


def form(message="Your name?"):
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    return {
        "method": "elicitation/create",
        "params": {"message": message, "requestedSchema": schema},
    }


def log(words, level="info"):
    return {"method": "notifications/message", "params": {"level": level, "data": words}}


def pin(bench, features=FEATURES, **labels):
    tools = {name: {"effect": x, "labels": labels.get(name, [])} for name, x in EFFECTS.items()}
    features = {name: {"labels": labels.get(name, [])} for name in features}
    bench.owner.pin_provider("tools", tools, features=features)


def serve(bench, revision=HANDSHAKE, **labels):
    server = ToolServer(bench.folder / "server", revision)
    server.configure(resources={"notes://a": "A note"}, prompts={"review": "Review this"})
    bench.owner.add_provider("tools", tier="CONTROLLED_LOCAL", command=server.command)
    pin(bench, **labels)
    return server


@pytest.fixture
def connect(start_gate):
    def connect(revision=HANDSHAKE, name="ann", capabilities=CAPABLE):
        gate = start_gate("tools", "--name", name, version=revision)
        return Answering(gate, capabilities, {"elicitation/create": YES})

    return connect


@pytest.fixture(params=[(c, s) for c in REVISIONS for s in REVISIONS], ids="-to-".join)
def pair(request, bench, connect):
    """A client and a server."""
    server = serve(bench, request.param[1])
    return connect(request.param[0]), server


def taint_of(bench, name="ann"):
    return bench.owner.participant(name).taint


def test_everything_crosses_between_the_revisions(bench, pair):
    client, server = pair

    assert client.result("resources/list")["resources"] == [
        {"uri": "notes://a", "name": "notes://a"}
    ]
    assert client.result("resources/read", uri="notes://a")["contents"][0]["text"] == "A note"
    missing = client.error("resources/read", uri="notes://b")
    assert missing["code"] == (-32602 if client.is_stateless else -32002)
    assert [each["name"] for each in client.result("prompts/list")["prompts"]] == ["review"]
    assert "Review this" in json.dumps(client.result("prompts/get", name="review"))
    assert json.loads(client.call("write", question=form())) == YES
    assert json.loads(client.call("echo", question={"method": "roots/list"})) == {
        "roots": client.roots
    }
    client.call("echo", notify=log("Begun"), progress=2)

    assert [each["data"] for each in client.heard("message")] == ["Begun"]
    assert [each["progress"] for each in client.heard("progress")] == [1, 2]
    assert [each["name"] for each in server.calls()] == ["write", "echo", "echo"]
    assert server.records("meta")[0]["meta"]["example.org/trace"] == "t-1"
    assert taint_of(bench) is None
    asked = next(each for each in bench.owner.requests().items if each.tool == "write")
    assert bench.kinds(asked.delegation_id).count("message_judged") == 2


def through(client, server, kind, words):
    """All that the client gets when the server says `words` in that kind of thing."""
    server.configure(resources={"notes://a": words}, prompts={"review": words})
    server.behave(
        "echo",
        **{"elicitation": {"question": form(words)}, "log": {"notify": log(words)}}.get(
            kind, {"text": words}
        ),
    )
    match kind:
        case "resource":
            reply = client.reply("resources/read", uri="notes://a")
        case "prompt":
            reply = client.reply("prompts/get", name="review")
        case _:
            reply = client.reply("tools/call", name="echo")
    return json.dumps([reply, client.received])


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_credential_and_poison_are_stopped_everywhere_as_in_a_result(bench, connect, revision):
    server, client = serve(bench, revision), connect(revision)

    for kind in ("result", "resource", "prompt", "elicitation", "log"):
        client.received.clear()
        token = github_token()
        masked = through(client, server, kind, f"The key is {token} today")
        withheld = through(client, server, kind, POISON)

        assert f"The key is {MASK} today" in masked, kind
        assert token not in masked + bench.log_text() and POISON not in withheld + bench.log_text()
        *_, original, poison = bench.owner.list_evidence().items
        assert (original.verdict, poison.verdict) == ("ACCEPTED_OBSERVATION", "QUARANTINED")
        assert token in json.dumps(bench.owner.evidence(original.evidence_id).content)
        assert POISON in json.dumps(bench.owner.evidence(poison.evidence_id).content)
    assert len(bench.owner.list_evidence().items) == 10
    assert bench.owner.provider("tools").state == "READY"


@pytest.mark.parametrize(
    ("kind", "pinned_as"),
    [
        ("resource", "resources"),
        ("prompt", "prompts"),
        ("log", "logging"),
        ("elicitation", "elicitation"),
    ],
)
def test_each_taints_as_a_result_does(bench, connect, kind, pinned_as):
    server, client = serve(bench, **{pinned_as: ["untrusted"]}), connect()
    client.result("resources/list")
    client.call("echo")
    assert taint_of(bench) is None

    assert "Plain words" in through(client, server, kind, "Plain words")

    assert taint_of(bench).provider_id == "tools"


def test_a_question_of_an_untrusted_tool_taints_before_its_result(bench, connect):
    serve(bench, echo=["untrusted"])
    client, seen = connect(), []
    client.on_question = lambda: seen.append(taint_of(bench))

    client.call("echo", question=form())

    assert seen[-1].tool == "echo"


def test_a_list_of_resources_taints_only_if_it_has_something_new(bench, connect):
    server, client = serve(bench, resources=["untrusted"]), connect()
    client.result("resources/list")
    assert taint_of(bench) is None

    server.configure(resources={"notes://a": "", "notes://by-a-stranger": ""})

    assert len(client.result("resources/list")["resources"]) == 2
    assert taint_of(bench) is not None


def test_a_question_goes_only_to_the_caller_whose_call_caused_it(bench, connect):
    server = serve(bench)
    ann, same_agent, bob = connect(), connect(), connect(name="bobby")
    same_agent.call("echo")
    waiting = bob.gate.begin("echo", do={"wait": True})
    bob.gate.write({"id": bob.gate.notification()["id"], "result": {"roots": []}})
    server.wait_for("call", 2)

    ann.call("echo", question=form())
    unattended = bench.alice.call_tool("tools", "echo", {"do": {"question": form()}})
    server.release()
    waiting.outcome()

    assert "cannot answer that" in unattended.result["content"][0]["text"]
    assert len(ann.heard("create")) == 1
    assert same_agent.gate.notifications.empty() and bob.gate.notifications.empty()


def test_sampling_is_off_unless_it_is_pinned(bench, connect):
    server, client = serve(bench), connect()
    client.answers["sampling/createMessage"] = {"role": "assistant", "model": "m", "content": {}}

    assert "does not offer" in client.call("echo", question=SAMPLE)
    assert "sampling" not in server.records("hello")[-1]["capabilities"]
    assert client.heard("createMessage") == []
    assert "it asks for sampling, which is not pinned" in bench.owner.provider("tools").reason

    pin(bench, (*FEATURES, "sampling"))
    assert json.loads(client.call("echo", question=SAMPLE))["model"] == "m"


def test_an_answer_with_a_credential_does_not_reach_the_server(bench, connect):
    server, client, token = serve(bench), connect(), github_token()
    client.answers["elicitation/create"] = {"action": "accept", "content": {"name": token}}

    assert "withheld the answer" in client.call("echo", question=form())
    assert token not in json.dumps(server.records("reply")) + bench.log_text()


def test_what_is_not_pinned_is_not_served(bench, connect):
    server = serve(bench)
    pin(bench, ())
    client = connect()

    assert client.gate.greeting.outcome()["capabilities"].keys() == {"tools"}
    assert client.error("resources/read", uri="notes://a")["code"] == -32601
    read = bench.alice.read_from("tools", "resources/read", {"uri": "notes://a"})
    assert judged(read) == ("POLICY_BLOCKED", "tool_not_allowed", False)
    client.call("echo", notify=log("Unheard"), progress=1)
    assert client.heard("message") == []

    pin(bench)
    server.configure(prompts={"review": "", "added": "Since the pin"})
    assert (
        bench.alice.read_from("tools", "prompts/get", {"name": "added"}).verdict == "SCHEMA_INVALID"
    )
    assert bench.alice.call_tool("tools", "mcp:resources").code == "tool_not_allowed"


def test_a_changed_prompt_is_drift_and_approving_it_keeps_the_features(bench):
    server = serve(bench)
    server.configure(about_prompts="Something else.")

    assert bench.alice.call_tool("tools", "write").verdict == "PROVIDER_DRIFTED"
    drifted = bench.owner.provider("tools")
    assert (drifted.reason, "Something else." in drifted.diff) == ("its prompts changed", True)

    bench.owner.respond_approval(drifted.approval_id, "approved")
    pinned = bench.owner.pinned_tools("tools")
    assert (pinned.prompts[0]["description"], pinned.features) == ("Something else.", FEATURES)
    assert "resources" in pinned.capabilities
    assert bench.alice.call_tool("tools", "write").status == "done"


def test_an_update_reaches_only_a_subscriber(bench, pair):
    client, server = pair
    if client.is_stateless:
        client.gate.request(
            "subscriptions/listen", notifications={"resourceSubscriptions": ["notes://a"]}
        )
        assert client.gate.notification()["params"]["notifications"]["resourceSubscriptions"]
    else:
        assert client.result("resources/subscribe", uri="notes://a") == {}
    assert "notes://a" in json.dumps(server.records("subscribe") + server.records("listen"))

    for uri in ("other://b", "notes://a"):
        client.call(
            "echo", notify={"method": "notifications/resources/updated", "params": {"uri": uri}}
        )

    assert client.next_heard("updated")["uri"] == "notes://a"


def test_logs_below_the_clients_level_are_left_out(bench, connect):
    server, client = serve(bench), connect()
    client.result("logging/setLevel", level="error")

    for level in ("warning", "error"):
        client.call("echo", notify=log(level, level))

    assert [each["data"] for each in client.heard("message")] == ["error"]
    assert [each["level"] for each in server.records("setLevel")] == ["error"]


def test_a_credential_in_a_requests_meta_needs_approval(bench):
    server, token = serve(bench), github_token()

    reply = bench.alice.call_tool("tools", "echo", meta={"key": token})

    assert judged(reply) == ("APPROVAL_REQUIRED", "sensitive_content", False)
    assert bench.owner.approval(reply.approval_id).shown["meta"] == {"key": MASK}
    assert bench.approved(reply).status == "done"
    assert server.records("meta")[0]["meta"]["key"] == token


def test_a_server_with_one_folder_for_all_is_given_no_roots(bench, connect):
    server = ToolServer(bench.folder / "server")
    bench.owner.add_provider("tools", command=server.command, cwd=bench.folder)
    pin(bench, ["roots"])

    assert json.loads(connect().call("echo", question={"method": "roots/list"})) == {"roots": []}


def test_a_servers_task_is_followed_to_its_end_and_cancelled_with_its_call(bench, connect):
    server, client = serve(bench, STATELESS), connect()

    assert json.loads(client.call("echo", task=True, question=form())) == YES

    call = client.gate.begin("echo", do={"task": True, "hang": True})
    polls = len(server.wait_for("task", 5))
    client.gate.cancel(call)
    while server.wait_for("task", polls)[-1]["method"] != "tasks/cancel":
        polls += 1
    assert len(server.calls()) == 2


def test_a_client_runs_a_call_as_a_task_and_cancels_one(bench, connect):
    server = serve(bench)
    server.change("echo", execution={"taskSupport": "optional"})
    pin(bench)
    client = connect()

    def begin(**do):
        reply = client.result("tools/call", name="echo", arguments={"do": do}, task={})
        return {"taskId": reply["task"]["taskId"]}

    first = begin(question=form())
    assert json.loads(client.result("tasks/result", **first)["content"][0]["text"]) == YES
    second = begin(hang=True)
    server.wait_for("call", 2)
    assert client.result("tasks/get", **second)["status"] == "working"
    client.result("tasks/cancel", **second)

    server.wait_for("cancel")
    assert [x["status"] for x in client.result("tasks/list")["tasks"]] == ["completed", "cancelled"]
