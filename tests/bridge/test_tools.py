"""Every tool and action, checked against what the broker then holds."""

import subprocess

from intentd.bridge import reading_tools
from tests.bridge.wire import intentd_with
from tests.support.observing import last_event_id, unread_texts
from tests.support.scripted_runner import ScriptedRunner


def test_a_worker_takes_a_task_through_question_and_rework(bob, ann):
    ann.request_task(
        "Fix it", to="role:coder", text="It fails.", constraints="no sleeps", deliverables="a test"
    )
    offer = bob("inbox")
    assert "ann offers t-1 to bob" in offer
    assert "│ It fails.\n  │ constraint: no sleeps\n  │ deliverable: a test" in offer
    assert "update_task task_id=t-1" in offer

    assert "It is yours" in bob("update_task", task_id="t-1", action="accept")
    assert "queued for ann" in bob("ask", task_id="t-1", text="Which test?")
    assert ann.task("t-1").status == "blocked"
    ann.answer_clarification("t-1", "reconnect")
    assert "│ reconnect" in bob("inbox")
    bob("ask", task_id="t-1", text="Any preference?", blocking=False)
    assert "in_progress 40%" in bob("update_task", task_id="t-1", action="progress", percent=40)

    said = bob("update_task", task_id="t-1", action="submit", text="Done", artifacts=["a.py"])
    assert "waits for ann to decide a-1" in said
    assert ann.task("t-1").submissions[0].artifacts == ("a.py",)
    ann.respond_approval("a-1", "rejected", "Add a test.")
    assert "ann rejects a-1, the result on t-1\n  │ Add a test." in bob("inbox")
    bob("update_task", task_id="t-1", action="submit")
    ann.respond_approval("a-2", "approved")

    whole = bob("show", id="t-1")
    assert whole.startswith("t-1 is completed")
    assert all(said in whole for said in ("It fails.", "Which test?", "reconnect", "Add a test."))


def test_a_second_opinion_on_uncommitted_work_is_one_call(broker, open_bridge, folder, bridge_env):
    def git(*arguments):
        command = ("git", "-c", "user.name=Bob", "-c", "user.email=bob@example.com", *arguments)
        return subprocess.check_output(command, cwd=folder, env=bridge_env, text=True)

    git("init", "--quiet")
    git("commit", "--quiet", "--allow-empty", "--message", "Begin")
    (folder / "draft.py").write_text("half done")
    bob = open_bridge("--name", "bob")

    said = bob("request_task", title="Is this right?", to="new:codex", here=True)

    assert "a-1" in said
    assert "uncommitted" in broker.owner.approval("a-1").shown["starts_from"]
    broker.owner.respond_approval("a-1", "approved")
    runner = ScriptedRunner(broker)
    [worker] = runner.obey()
    assert git("show", f"{worker.order.assignment.checkout.snapshot}:draft.py") == "half done"
    worker.submit("It has a race.")
    runner.obey()
    news = bob("inbox")
    assert "It has a race." in news and "approval action=respond approval_id=a-2" in news


def test_a_requester_picks_answers_and_reviews(bob, ann):
    said = bob("request_task", title="Fix it", to=["ann"], assignment="pick", priority="high")
    assert "t-1 is open and waits for ann" in said
    assert ann.task("t-1").priority == "high"
    ann.accept_task("t-1")
    assert "approval action=respond approval_id=a-1" in bob("inbox")
    bob("approval", action="respond", approval_id="a-1", decision="approved")

    first = ann.ask_clarification("t-1", "First?").event_id
    second = ann.ask_clarification("t-1", "Second?").event_id
    assert bob("inbox").count("answer task_id=t-1") == 2
    bob("answer", task_id="t-1", text="Two", question=second)
    assert [each.event_id for each in ann.task("t-1").questions] == [first]
    bob("answer", task_id="t-1", text="One")

    ann.submit_result("t-1", "Done")
    assert "approval_id=a-2" in bob("inbox")
    assert "│ Done" in bob("show", id="a-2")
    bob("approval", action="respond", approval_id="a-2", decision="approved")
    assert ann.task("t-1").status == "completed"


def test_declining_handing_back_and_giving_up(bob, ann):
    for title in ("Declined", "Handed back", "Given up"):
        ann.request_task(title, to="bob")
    bob("update_task", task_id="t-1", action="decline", text="Busy")
    for task_id, failed in (("t-2", False), ("t-3", True)):
        bob("update_task", task_id=task_id, action="accept")
        bob("update_task", task_id=task_id, action="decline", failed=failed)
    assert [each.status for each in ann.tasks().items] == ["open", "open", "failed"]
    assert ann.task("t-1").declined_by == ("bob",)
    assert "Busy" in unread_texts(ann)


def test_queueing_depending_reassigning_and_cancelling(bob, ann):
    assert "a match to join" in bob("request_task", title="One", to="role:tester", queue=True)
    said = bob("request_task", title="Two", to="ann", depends_on=["t-1"], lease_seconds=60)
    assert "waits for t-1" in said
    assert ann.task("t-2").lease_seconds == 60
    assert "ann to accept" in bob("update_task", task_id="t-1", action="reassign", to=["ann"])
    assert "t-1 is cancelled" in bob("update_task", task_id="t-1", action="cancel")
    assert "t-2 cannot start" in bob("inbox")
    bob("request_task", title="Again", to="ann", follow_up_of="t-1")
    assert ann.task("t-3").follow_up_of == "t-1"


def test_an_offer_that_another_has_won_says_so(broker, bob, ann):
    broker.owner.request_task("Fix it", to="role:coder")
    ann.accept_task("t-1")
    assert "held by ann; it is not yours to accept" in bob("inbox")
    refusal = bob.refused("update_task", task_id="t-1", action="accept")
    assert refusal.startswith("already_assigned")
    assert "ann" in refusal


def test_the_four_ends_of_an_approval_read_differently(broker, bob):
    for number in range(1, 5):
        said = bob("approval", action="request", title="Deploy", ttl_seconds=60)
        assert f"a-{number} awaits owner" in said
    waiting = bob.begin("approval", action="wait", approval_id="a-1")
    broker.owner.respond_approval("a-1", "approved", "staging only")
    assert waiting.text() == "a-1 is approved by owner (human).\n  │ staging only"
    broker.owner.respond_approval("a-2", "rejected")
    bob("approval", action="cancel", approval_id="a-3")
    broker.advance(61)
    for approval_id, end in (("a-2", "rejected"), ("a-3", "cancelled"), ("a-4", "expired")):
        assert f"{approval_id} is {end}" in bob("approval", action="wait", approval_id=approval_id)


def test_notes_go_to_people_threads_and_tasks(bob, ann):
    assert "in th-1 is queued for ann" in bob("send_message", to=["ann"], text="one", wake=False)
    bob("send_message", thread_id="th-1", text="two")
    task = ann.request_task("Fix it", to="bob")
    bob("send_message", task_id="t-1", text="three")
    assert unread_texts(ann) == ["one", "two", "three"]
    assert ann.inbox().items[-1].thread_id == task.thread_id
    assert "│ two" in bob("show", id="th-1")
    assert "│ Fix it" in bob("show", id=f"#{task.event_id}")


def test_paths_are_reserved_and_released(bob, ann, folder):
    assert '"src/**"' in bob("paths", action="reserve", paths=[f"{folder}/src/**"], ttl_seconds=60)
    assert [each.paths for each in ann.reservations().items] == [("src/**",)]
    ann.reserve_paths(["docs/**"])
    assert "ann" in bob.refused("paths", action="reserve", paths="docs/a.md")
    bob("paths", action="release")
    assert [each.holder for each in ann.reservations().items] == ["ann"]


def test_a_waiting_inbox_returns_the_news(bob, ann):
    waiting = bob.begin("inbox", wait_seconds=20)
    assert "You are bob" in bob("status")
    assert not waiting.done()
    ann.send_message("news", to="bob")
    assert "│ news" in waiting.text()


def test_waits_end_before_any_client_gives_up(broker, open_bridge):
    assert reading_tools.LONGEST_WAIT_SECONDS < 25
    program = intentd_with(reading_tools.__name__, LONGEST_WAIT_SECONDS=0.2)
    bob = open_bridge("--name", "bob", program=program)
    bob("approval", action="request", title="Deploy")
    inbox = bob.begin("inbox", wait_seconds=86400)
    decision = bob.begin("approval", action="wait", approval_id="a-1")
    assert inbox.text() == "Nothing yet."
    assert "a-1 is pending" in decision.text()
    assert "not a no" in decision.text()


def test_refusals_name_their_cause_and_store_nothing(broker, bob, ann):
    ann.request_task("Fix it", to="bob")
    bob("approval", action="request", title="Deploy")
    before = last_event_id(broker)
    respond = {"action": "respond", "approval_id": "a-1"}
    for tool, arguments, code, named in [
        ("send_message", {"to": "an", "text": "hi"}, "unknown_recipient", "`ann`"),
        ("send_message", {"text": "hi"}, "invalid_intent", "`to`"),
        ("send_message", {"to": "team:x", "text": "hi"}, "invalid_intent", "team:x"),
        ("send_message", {"to": "ann", "text": "x" * 300_000}, "too_large", "bytes"),
        ("request_task", {"title": "x", "to": "role:tester"}, "no_recipients", "queue"),
        ("request_task", {"title": " ", "to": "ann"}, "invalid_intent", "title"),
        ("request_task", {"title": "x", "to": []}, "invalid_intent", "`to`"),
        ("request_task", {"to": "ann"}, "invalid_intent", "title"),
        ("update_task", {"task_id": "t-1", "action": "submit"}, "not_assignee", "t-1"),
        ("update_task", {"task_id": "t-1", "action": "cancel"}, "not_requester", "t-1"),
        ("update_task", {"task_id": "t-9", "action": "accept"}, "not_found", "t-9"),
        ("update_task", {"task_id": "t-1", "action": "reassign"}, "invalid_intent", "`to`"),
        ("update_task", {"task_id": "t-1", "action": "finish"}, "invalid_intent", "finish"),
        ("update_task", {"task": "t-1", "action": "accept"}, "invalid_intent", "`task`"),
        ("answer", {"task_id": "t-1", "text": "yes"}, "no_open_question", "t-1"),
        ("approval", respond | {"decision": "approved"}, "not_an_approver", "its own"),
        ("approval", respond | {"decision": "banana"}, "invalid_intent", "decision"),
        ("approval", respond, "invalid_intent", "decision"),
        ("approval", {"action": "wait"}, "invalid_intent", "approval_id"),
        ("approval", {"action": "request"}, "invalid_intent", "title"),
        ("inbox", {"wait_seconds": -1}, "invalid_intent", "wait_seconds"),
        ("inbox", {"wait_seconds": "nan"}, "invalid_intent", "wait_seconds"),
        ("show", {"id": "../health"}, "not_found", "t-1"),
        ("show", {"id": 10**30}, "not_found", "t-1"),
        ("show", {"id": "t-1", "page": 2}, "invalid_intent", "page"),
        ("paths", {"action": "reserve"}, "invalid_intent", "paths"),
    ]:
        refusal = bob.refused(tool, **arguments)
        assert refusal.startswith(code), (tool, refusal)
        assert named in refusal, (tool, refusal)
    assert last_event_id(broker) == before


def test_rescheduling_does_not_seem_to_change_what_a_hook_does(broker, bob):
    bob("hook", kind="follow_up", params={"prompt": "Check CI"}, schedule={"after_seconds": 60})
    move = {"action": "reschedule", "hook_id": "h-1", "schedule": {"after_seconds": 90}}
    before = last_event_id(broker)

    assert "cancel" in bob.refused("hook", **move, params={"prompt": "Deploy"})

    assert last_event_id(broker) == before
    assert "h-1 is pending" in bob("hook", **move, params={"prompt": "Check CI"})
