"""A credential in an intent is masked before it is stored, and its sender is told."""

import subprocess
import sys

import pytest

from intentd.protocol import intents as i
from intentd.text.quoting import one_line
from tests.scanning import samples
from tests.support.gateway import Bench
from tests.support.refusals import refused

MASK = "[redacted: credential]"
PASSWORD = "vq7Kx2mZr9Tb4w"
URL = f"postgres://app:{PASSWORD}@db.internal/orders"
SHOWN = URL.replace(PASSWORD, MASK)


@pytest.fixture
def gate(broker, tmp_path):
    return Bench(broker, tmp_path)


def test_no_text_of_any_intent_reaches_the_log_or_the_search(gate):
    alice, bob, extra = gate.alice, gate.bob, {"metadata": {"database": [URL]}}
    opened = alice.request_task(URL, to="bob", text=URL, constraints=[URL], deliverables=URL)
    task = opened.task_id
    replies = [
        opened,
        bob.accept_task(task, URL),
        bob.report_progress(task, **extra),
        bob.ask_clarification(task, URL),
        alice.answer_clarification(task, URL),
        asked := bob.request_approval(URL, text=URL),
        gate.owner.respond_approval(asked.approval_id, "rejected", URL),
        bob.submit_result(task, "Done", artifacts=[URL]),
        alice.cancel_task(task, URL),
        note := alice.send_message(f"Use {samples.github_token()}", to="bob"),
        alice.end_thread(note.thread_id, URL),
        bob.send(i.ReservePaths(paths=("src/**",), text=URL)),
    ]

    assert PASSWORD not in gate.log_text()
    assert "ghp_" not in gate.log_text()
    assert not gate.owner.search(PASSWORD).items
    assert gate.owner.task(task).title == SHOWN
    assert all(reply.masked for reply in replies)
    assert replies[1].masked == ("a password in a URL at text",)
    assert alice.send_message("All tests pass; the key is patience.", to="bob").masked == ()


def test_a_hosts_text_a_hook_and_a_long_text_keep_it_out_of_the_log_too(gate):
    seen = gate.host().open_session().send("OBSERVE", {"text": URL})
    effect = f'<effect kind="follow-up-turn"><prompt-text>{URL}</prompt-text></effect>'
    answer = f"<time-hook><delay-ms>60000</delay-ms>{effect}</time-hook>"
    [hook] = gate.alice.admit_apml(answer).items
    long_note = gate.alice.send_message(f"{'A line. ' * 5000}{URL}", to="bob")

    assert (seen.verdict, seen.code) == ("ACCEPTED_OBSERVATION", "redacted")
    assert hook.status == "rejected"
    assert long_note.masked == ("a password in a URL at text",)
    assert PASSWORD not in gate.log_text()


def test_a_resend_is_a_duplicate_and_is_told_again(gate):
    note = {"intent_id": "once", "kind": "send_message", "to": {"participants": ["bob"]}}
    first, again = (
        gate.broker.http("POST", "/intents", note | {"body": {"text": URL}}, token=gate.alice.token)
        for _ in range(2)
    )
    assert (first.status, again.status) == (201, 200)
    assert first.json["masked"] == again.json["masked"] == ["a password in a URL at text"]
    with refused("intent_id_reused"):
        gate.alice.send_message(f"{URL}2", to="bob", intent_id="once")


def test_a_resend_of_what_was_stored_unmasked_is_a_duplicate(gate):
    core = gate.broker.core
    screens, core.screens = core.screens, []
    gate.alice.send_message(URL, to="bob", intent_id="once")
    core.screens = screens
    again = gate.alice.send_message(URL, to="bob", intent_id="once")
    assert (again.duplicate, again.masked) == (True, ())


@pytest.mark.parametrize("padding", [0, 155, 160, 165])
def test_a_prompts_title_keeps_no_part_of_a_password_that_was_cut(gate, padding):
    command = f"echo {'.' * padding}; psql {URL} -c 'select 1' | tee $(mktemp)"
    title = one_line(f"Bash: {command}", 200)
    reply = gate.bob.send(i.RequestPermission(title=title, tool="Bash", input={"command": command}))

    shown = gate.owner.approval(reply.approval_id).shown
    assert PASSWORD[:3] not in gate.log_text()
    assert shown["input"] == {"command": command.replace(PASSWORD, MASK)}
    assert shown["title"] == one_line(f"Bash: {shown['input']['command']}", 200)


def test_the_approver_of_a_tool_call_sees_what_a_shell_would_run(gate):
    gate.server()
    held = gate.alice.call_tool("tools", "write", {"text": f"DB_PASSWORD={PASSWORD};reboot"})
    assert held.verdict == "APPROVAL_REQUIRED"
    assert f"DB_PASSWORD={MASK};reboot" in str(gate.owner.approval(held.approval_id).shown)


def test_masking_loads_no_vendors_rules_and_plain_text_loads_no_checks():
    program = f"""
import sys
from intentd.subjects.gateway.inspection import mask_credentials, may_hold_a_credential
print(may_hold_a_credential("It fails one run in ten."), "re2" in sys.modules)
print(bool(mask_credentials({URL!r})[1]), "kingfisher_sdk" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "False False\nTrue False\n"
