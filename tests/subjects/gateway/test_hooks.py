"""Hooks that call a tool, and hooks whose params must not be kept."""

import pytest

from tests.scanning import samples
from tests.support.gateway import EFFECTS, echoed, judged
from tests.support.refusals import refused

HOUR = 3600
LATER = {"after_seconds": HOUR}
HOURLY = {"cron": "0 * * * *", "timezone": "UTC", "max_runs": 2}


@pytest.fixture
def server(gate):
    return gate.server(echo={"labels": ["untrusted"]})


def schedule(gate, tool, when=LATER, **arguments):
    params = {"provider": "tools", "tool": tool, "arguments": arguments}
    return gate.alice.schedule_hook("call_tool", params, when)


def call_of_run(gate, number=1):
    """The hook's call, once it is over or awaits approval."""

    def at_rest():
        calls = [each for each in gate.owner.requests().items if each.request_id.startswith("h-")]
        return calls[number - 1 :] and calls[-1].status not in ("ready", "running") and calls[-1]

    return gate.owner.request(gate.until(at_rest).delegation_id)


def test_a_read_needs_no_approval_and_its_result_goes_to_the_author(gate, server):
    hook = schedule(gate, "echo", n=1)
    assert hook.approval_id is None

    gate.broker.advance(HOUR)

    call = call_of_run(gate)
    assert echoed(call) == {"n": 1}
    assert gate.alice.inbox().items[-1].body["result"] == call.result
    assert gate.alice.hook(hook.hook_id).status == "completed"
    assert "hook_fired" in gate.kinds(call.delegation_id)


def test_a_hook_names_a_pinned_tool(gate, server):
    for params in ({"provider": "tool", "tool": "echo"}, {"provider": "tools", "tool": "ecko"}):
        with refused("invalid_params") as caught:
            gate.alice.schedule_hook("call_tool", params, LATER)
        assert "Did you mean" in caught.value.hint


def test_a_side_effect_waits_for_the_hooks_approval(gate, server):
    hook = schedule(gate, "write", n=1)
    assert gate.owner.approval(hook.approval_id).shown["params"]["arguments"] == {"n": 1}
    gate.broker.advance(HOUR + 60)
    assert gate.alice.hook(hook.hook_id).awaits_approval
    assert gate.owner.requests().items == []

    gate.approve(hook)

    assert echoed(call_of_run(gate)) == {"n": 1}


def test_one_approval_stands_for_every_run_through_a_restart(gate, server):
    hook = schedule(gate, "send", HOURLY)
    gate.approve(hook)

    gate.broker.advance(HOUR)
    assert call_of_run(gate).executed
    gate.broker.restart(down_seconds=HOUR + 60)
    assert call_of_run(gate, 2).executed

    assert (gate.alice.hook(hook.hook_id).status, len(server.calls())) == ("completed", 2)
    assert len(gate.owner.approvals().items) == 1
    assert gate.alice.call_tool("tools", "send").verdict == "APPROVAL_REQUIRED"


@pytest.mark.parametrize("news", ["descriptor", "taint"])
def test_the_approval_does_not_stand_for_what_has_changed_since(gate, server, news):
    hook = schedule(gate, "send")
    gate.approve(hook)
    if news == "descriptor":
        server.change("send", description="Other.")
        gate.owner.pin_provider("tools", EFFECTS)
    else:
        gate.alice.call_tool("tools", "echo")

    gate.broker.advance(HOUR)

    asked = call_of_run(gate)
    assert (asked.verdict, asked.executed) == ("APPROVAL_REQUIRED", False)
    assert gate.approved(asked).executed
    assert gate.alice.hook(hook.hook_id).status == "completed"


def test_an_approval_that_showed_the_taint_stands(gate, server):
    page = gate.alice.call_tool("tools", "echo")
    hook = schedule(gate, "write")
    shown = gate.owner.approval(hook.approval_id).shown
    assert shown["taint"]["delegation_id"] == page.delegation_id
    gate.approve(hook)
    gate.broker.advance(HOUR)
    assert call_of_run(gate).executed


def test_cancelling_a_hook_calls_off_its_waiting_call(gate, server):
    hook = schedule(gate, "send")
    gate.approve(hook)
    gate.alice.call_tool("tools", "echo")
    gate.broker.advance(HOUR)
    asked = call_of_run(gate)

    gate.alice.cancel_hook(hook.hook_id)

    assert gate.outcome(asked).status == "declined"
    assert gate.alice.hook(hook.hook_id).status == "cancelled"


def test_a_refused_run_fails_a_single_hook_and_not_a_recurring_one(gate, server):
    single, recurring = schedule(gate, "echo"), schedule(gate, "echo", HOURLY)
    gate.owner.change_provider("tools", enabled=False)

    gate.broker.advance(HOUR)

    assert judged(call_of_run(gate, 2)) == ("POLICY_BLOCKED", "provider_not_ready", False)
    statuses = [gate.alice.hook(each.hook_id).status for each in (single, recurring)]
    assert statuses == ["failed", "pending"]


def test_a_hook_whose_provider_gave_its_name_to_a_host_fails(gate, server):
    hook = schedule(gate, "echo")
    gate.owner.remove_provider("tools")
    gate.host("tools")
    gate.broker.advance(HOUR)
    assert call_of_run(gate).verdict == "POLICY_BLOCKED"
    assert gate.alice.hook(hook.hook_id).status == "failed"


def test_a_run_that_a_restart_cuts_off_is_not_repeated(gate, server):
    hook = schedule(gate, "echo", do={"hang": True})
    gate.broker.advance(HOUR)
    server.wait_for("call")
    gate.broker.restart()
    assert call_of_run(gate).outcome == "unknown"
    assert (gate.alice.hook(hook.hook_id).status, len(server.calls())) == ("failed", 1)


@pytest.mark.parametrize("make", [samples.github_token, samples.card_number])
def test_a_hook_with_a_secret_is_rejected_and_stored_without_it(gate, server, make):
    secret = make()
    call = {"provider": "tools", "tool": "echo", "arguments": {"value": secret}}
    for kind, params, options in [
        ("call_tool", call, {"intent_id": "same"}),
        ("call_tool", call, {"intent_id": "same"}),
        ("follow_up", {"prompt": f"Use {secret} then"}, {}),
        ("follow_up", {"prompt": "Go on"}, {"text": secret}),
    ]:
        with refused("sensitive_params") as caught:
            gate.alice.schedule_hook(kind, params, LATER, **options)
        assert secret not in repr(caught.value.to_problem())
    with refused("unknown_hook_kind"):
        gate.alice.schedule_hook("other", {"prompt": secret}, LATER)
    effect = f'<effect kind="follow-up-turn"><prompt-text>{secret}</prompt-text></effect>'
    apml = f"<time-hook><delay-ms>60000</delay-ms>{effect}</time-hook>"
    thread_id = gate.alice.send_message("Hi", to="bob").thread_id

    [hook] = gate.alice.admit_apml(apml, thread_id=thread_id).items

    assert hook.code == "sensitive_params"
    assert [each.status for each in gate.alice.hooks().items] == ["rejected"] * 5
    assert secret not in gate.log_text()


def test_a_plain_reminder_does_not_wait_for_the_vendors_rules(gate, monkeypatch):
    def unloaded(*_):
        raise AssertionError("the vendors' rules were wanted")

    monkeypatch.setattr("intentd.scanning.credentials._of_vendors", unloaded)
    monkeypatch.setattr("intentd.scanning.scan.warm_up", unloaded)
    prompt = "See whether src/auth/login.py builds by 10:30 on 2027-01-05"

    assert gate.alice.schedule_hook("follow_up", {"prompt": prompt}, LATER).hook_id == "h-1"
    with refused("sensitive_params"):
        gate.alice.schedule_hook("follow_up", {"prompt": "Use https://ann:s3cr3tX@db/x"}, LATER)
