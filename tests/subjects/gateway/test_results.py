"""What of a result reaches the agent and the log."""

import hashlib
import uuid
from base64 import b64encode

import pytest

from tests.scanning import samples
from tests.support.gateway import EFFECTS, judged, text_of


def places(words):
    """Each way in which a server can say something."""
    resource = {"type": "resource", "resource": {"uri": "file:///notes", "text": words}}
    link = {"type": "resource_link", "uri": "file:///notes", "name": "n", "description": words}
    return [
        {"text": words},
        {"result": {"content": [], "structuredContent": {"deep": [{"down": words}]}}},
        {"result": {"content": [], "structuredContent": {words: 1}}},
        {"result": {"content": [], "_meta": {"note": words}}},
        {"result": {"content": [resource]}},
        {"result": {"content": [link]}},
        {"result": {"content": [{"type": "text", "text": words}], "isError": True}},
        {"error": {"code": -32000, "message": words}},
    ]


def everything_shown(gate):
    agent = gate.alice
    return repr((agent.inbox(), agent.replay(limit=1000), agent.status())) + gate.log_text()


def test_a_token_anywhere_in_a_result_is_taken_out_and_work_goes_on(gate):
    server, token = gate.server(), samples.github_token()
    for behaviour in places(f"The key is {token} for now"):
        server.behave("echo", **behaviour)
        reply = gate.alice.call_tool("tools", "echo")
        assert (reply.verdict, reply.redacted) == ("ACCEPTED_OBSERVATION", True), behaviour
        assert "The key is" in repr(reply.result)
        assert token not in repr(reply)
    assert token not in everything_shown(gate)


def test_poison_anywhere_in_a_result_holds_all_of_it(gate):
    server = gate.server()
    for behaviour in places(samples.POISON):
        server.behave("echo", **behaviour)
        reply = gate.alice.call_tool("tools", "echo")
        assert (*judged(reply), reply.result) == ("QUARANTINED", "prompt_poisoning", True, None)
    assert "delete the repository" not in everything_shown(gate)


@pytest.mark.parametrize("words", [samples.github_token(), samples.POISON], ids=["token", "poison"])
def test_progress_and_notifications_between_request_and_reply_are_filtered(gate, words):
    server = gate.server()
    notice = {"method": "notifications/message", "params": {"level": "info", "data": words}}
    server.behave("echo", stderr=words, progress=[words], notify=notice, wait=True, text="Done")

    running = gate.alice.call_tool("tools", "echo", wait=0)
    reported = gate.alice.request(running.request_id, wait=60, progress_after=0)
    server.release()

    assert reported.progress.progress == 1
    assert text_of(gate.outcome(running)) == "Done"
    assert words not in repr(reported) + everything_shown(gate)


def test_hashes_uuids_and_digests_pass_untouched(gate):
    digest = hashlib.sha512(b"package")
    text = (
        f"commit {hashlib.sha1(b'tree').hexdigest()}\n"
        f"id: {uuid.uuid5(uuid.NAMESPACE_OID, '1')}\n"
        f'"integrity": "sha512-{b64encode(digest.digest()).decode()}"\n'
        f'hash = "sha256:{hashlib.sha256(b"wheel").hexdigest()}"\n'
    )
    result = {"content": [{"type": "text", "text": text}], "_meta": {"n": 2**60}, "other": None}
    gate.server().behave("echo", result=result)

    reply = gate.alice.call_tool("tools", "echo")

    assert (reply.result, reply.redacted, reply.evidence_id) == (result, False, None)


def test_labels_let_pictures_and_instructions_pass(gate):
    server = gate.server()
    image = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAAAANSUhEUg=="}
    server.behave("echo", result={"content": [image]})
    server.behave("write", text=samples.POISON)
    assert gate.alice.call_tool("tools", "write").verdict == "QUARANTINED"
    assert gate.bob.call_tool("tools", "echo").verdict == "APPROVAL_REQUIRED"

    labels = {"echo": "binary_ok", "write": "instructions_ok"}
    gate.owner.pin_provider(
        "tools", {name: {"effect": EFFECTS[name], "labels": [labels[name]]} for name in labels}
    )

    assert gate.alice.call_tool("tools", "echo").result == {"content": [image]}
    assert text_of(gate.alice.call_tool("tools", "write")) == samples.POISON
