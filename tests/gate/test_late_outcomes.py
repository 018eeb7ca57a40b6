"""An answer belongs to the call that produced it."""

import json
import subprocess

import jsonschema
import pytest

from intentd.bridge.reading_tools import PAGE_BYTES
from tests.gate.process import IMPATIENT
from tests.scanning.samples import POISON, card_number, github_token
from tests.support.observing import eventually
from tests.support.programs import program
from tests.support.tool_server import ToolServer


@pytest.fixture
def open_impatient(open_gate):
    return lambda name="tools": open_gate(name, "--name", "gem", program=IMPATIENT)


def approve(bench, approval_id="a-1", request_id="d-1", **options):
    bench.owner.respond_approval(approval_id, "approved", **options)
    assert bench.owner.request(request_id, wait=60).status == "done"


@pytest.mark.programs
def test_a_file_is_staged_again_after_the_inbox_told_of_the_first_time(
    bench, folder, open_impatient, open_bridge
):
    def git(*words):
        return subprocess.check_output([program("git"), "-C", folder, *words], text=True)

    git("init", "--quiet")
    bench.owner.add_provider("git", command=[str(program("mcp-server-git"))], folder=folder)
    bench.owner.pin_provider("git", {"git_add": "LOCAL_SIDE_EFFECT"})
    gate, add = open_impatient("git"), {"repo_path": ".", "files": ["notes.txt"]}
    (folder / "notes.txt").write_text("first")
    assert "pending as a-1" in gate.refused("git_add", **add)
    approve(bench, grant="session")
    assert "staged" in open_bridge("--name", "gem")("inbox")

    (folder / "notes.txt").write_text("second")

    assert "staged" in gate("git_add", **add)
    assert git("show", ":notes.txt") == "second"


@pytest.mark.parametrize("way", ["show", "python inbox", "shell inbox", "shell show"])
def test_however_the_outcome_was_read_the_same_call_is_new_even_after_a_restart(
    bench, server, open_impatient, open_bridge, shell, way
):
    gate = open_impatient()
    gate.refused("send", to="ann")
    approve(bench)
    token = bench.broker.home.saved_token("gem").read_text()
    read = {
        "show": lambda: open_bridge("--name", "gem")("show", id="d-1"),
        "python inbox": lambda: repr(bench.broker.client(token).inbox()),
        "shell inbox": lambda: shell("inbox", "--as", "gem"),
        "shell show": lambda: shell("show", "d-1", "--as", "gem"),
    }
    assert "ann" in read[way]()

    bench.broker.restart()

    assert "pending as a-2" in gate.refused("send", to="ann")


def test_a_look_that_did_not_show_the_outcome_does_not_make_it_run_twice(
    bench, server, open_impatient, open_bridge
):
    gate, bridge = open_impatient(), open_bridge("--name", "gem")
    gate.refused("send", to="ann")
    assert "has not run" in bridge("show", id="d-1")
    approve(bench, grant="session")
    assert "unread" in bridge("status")
    assert "ann" in str(bench.broker.http("GET", "/inbox/gem", token=bench.owner.token).json)

    assert "ann" in gate.late("send", "d-1", to="ann")
    assert len(server.calls()) == 1
    assert "ann" in gate("send", to="ann")
    assert len(server.calls()) == 2


def test_an_outcome_that_did_not_fit_on_the_inboxs_page_has_not_been_read(
    bench, server, open_impatient, open_bridge
):
    gate, bridge = open_impatient(), open_bridge("--name", "gem")
    gate.refused("send")
    for _ in range(2):
        bench.owner.send_message("word " * (PAGE_BYTES // 6), to="gem")
    approve(bench, grant="session")
    page = bridge("inbox")
    assert "There is more" in page
    assert "d-1" not in page

    assert gate.late("send", "d-1") == "{}"


def test_pending_is_said_before_a_client_with_a_short_timeout_gives_up(bench, open_gate):
    server = ToolServer(bench.folder / "server")
    bench.owner.add_provider("tools", command=server.command, quiet_seconds=0.5)
    bench.owner.pin_provider("tools", {"send": "EXTERNAL_SIDE_EFFECT"})
    without_a_limit = tuple(each.replace("0.01", "3600") for each in IMPATIENT)

    assert "pending as a-1" in open_gate(program=without_a_limit).refused("send")


def test_a_gate_that_starts_again_knows_its_pending_call(bench, server, open_impatient):
    first = open_impatient()
    first.refused("send", to="ann")
    first.kill()
    second = open_impatient()
    assert "pending as a-1" in second.refused("send", to="ann")
    second.close_stdin()
    approve(bench, grant="project")

    assert "ann" in open_impatient().late("send", "d-1", to="ann")
    assert len(server.calls()) == 1


def test_a_call_that_was_withdrawn_with_its_gate_is_asked_anew(
    bench, server, open_gate, open_impatient
):
    gate = open_gate("tools", "--name", "gem")
    gate.begin("send")
    eventually(lambda: bench.owner.approvals(status="pending").items)
    gate.close_stdin()

    assert "pending as a-2" in open_impatient().refused("send")


def test_of_two_identical_calls_side_by_side_only_one_claims_the_run(bench, server, open_gate):
    gate = open_gate()
    first = gate.begin("send")
    eventually(lambda: list(bench.broker.home.path.glob("windows/calls/*.json")))
    second = gate.begin("send")
    assert gate("echo") == "{}"

    bench.owner.respond_approval("a-1", "approved")

    assert first.text() == "{}"
    said = json.dumps(second.outcome())
    assert "this is the outcome of d-1" in said or "executed: false" in said
    assert [each["name"] for each in server.calls()].count("send") == 1


def test_identical_calls_that_need_no_approval_each_run(server, gate):
    server.behave("write", wait=True, text="Done")
    calls = [gate.begin("write") for _ in range(2)]
    server.wait_for("call", 2)
    server.release()

    assert [each.text() for each in calls] == ["Done", "Done"]


TEXT = {"type": "object", "properties": {"said": {"type": "string"}}, "required": ["said"]}
CLOSED = {"additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "structured"),
    [
        (TEXT, {"said": "Sent"}),
        (TEXT | CLOSED, {"said": "Sent"}),
        ({"type": "object", "properties": {"sent": {"type": "integer"}}} | CLOSED, {"sent": 1}),
    ],
)
def test_a_model_that_sees_only_structured_content_is_told_too(
    bench, open_impatient, schema, structured
):
    server = ToolServer(bench.folder / "server")
    server.change("send", outputSchema=schema)
    content = [{"type": "text", "text": "Sent"}]
    server.behave("send", result={"content": content, "structuredContent": structured})
    bench.owner.add_provider("tools", command=server.command, folder=bench.folder)
    bench.owner.pin_provider("tools", {"send": "EXTERNAL_SIDE_EFFECT"})
    gate = open_impatient()
    gate.refused("send")
    approve(bench)

    outcome = gate.begin("send").outcome()

    seen = json.dumps(outcome.get("structuredContent") or outcome["content"])
    assert "this is the outcome of d-1" in seen
    assert "Sent" in seen
    if not outcome.get("isError"):
        jsonschema.validate(outcome["structuredContent"], schema)


HELD = {"card": card_number, "poison": lambda: POISON, "credential": github_token}


@pytest.mark.parametrize("release", [False, True])
@pytest.mark.parametrize("kind", HELD)
def test_a_read_runs_anew_whatever_became_of_the_last(bench, server, open_impatient, kind, release):
    gate = open_impatient()
    server.behave("echo", text=f"Checkout page: {HELD[kind]()}")
    gate.begin("echo").outcome()
    if release:
        bench.owner.release_evidence("ev-1")

    server.behave("echo", text="Another page")

    assert gate("echo") == "Another page"


def test_a_read_that_brings_the_same_again_needs_one_decision(bench, server, open_impatient):
    gate, page = open_impatient(), f"Checkout page: {card_number()}"
    server.behave("echo", text=page)
    assert "pending as a-1" in gate.refused("echo")
    assert "pending as a-1" in gate.refused("echo")
    assert len(bench.owner.approvals().items) == 1
    approve(bench)

    assert gate("echo") == page
    assert len(server.calls()) == 3
    assert "Checkout page" not in bench.log_text()
    assert "pending as a-2" in gate.refused("echo")


def test_a_release_lets_through_no_other_page_and_no_other_agent(
    bench, server, open_gate, open_impatient
):
    gate, card = open_impatient(), card_number()
    server.behave("echo", text=f"First page: {card}")
    gate.refused("echo")
    approve(bench)

    other = open_gate("tools", "--name", "other", program=IMPATIENT)
    assert "pending as a-2" in other.refused("echo")
    server.behave("echo", text=f"Second page: {card}")
    assert "pending as a-3" in gate.refused("echo")


@pytest.mark.parametrize("grant", [None, "session"])
def test_an_approved_read_runs_anew_unless_that_would_take_another_approval(
    bench, open_impatient, grant
):
    server = bench.server(tier="ORG_MANAGED", echo={"sensitivity": "USER_PRIVATE"})
    gate = open_impatient()
    server.behave("echo", text="Old mail")
    gate.refused("echo")
    approve(bench, grant=grant)

    server.behave("echo", text="New mail")

    if grant:
        assert gate("echo") == "New mail"
    else:
        assert gate.late("echo", "d-1") == "Old mail"


def test_over_http_a_read_does_not_join_one_that_is_held(bench, server):
    def read():
        path, body = "/providers/tools/calls", {"tool": "echo"}
        return bench.broker.http("POST", path, body, token=bench.alice.token).json

    server.behave("echo", text=card_number())
    assert read()["status"] == "awaiting_release"
    server.behave("echo", text="Another page")

    assert read()["result"]["content"][0]["text"] == "Another page"


def test_a_released_result_that_was_read_is_not_handed_over_again(
    bench, server, open_impatient, open_bridge
):
    gate = open_impatient()
    server.behave("write", text=POISON)
    gate.refused("write")
    bench.owner.release_evidence("ev-1")
    assert "It has run" in open_bridge("--name", "gem")("show", id="d-1")

    server.behave("write", text="Written again")

    assert gate("write") == "Written again"
