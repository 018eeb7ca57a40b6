"""Each command's words and JSON, checked against what the broker then holds."""

from tests.support.observing import unread_texts


def test_every_option_of_a_new_task_arrives(intentd, broker, bob):
    broker.owner.request_task("Earlier", to="bob")
    options = "--to bob --constraint a --constraint b --deliverable c --assignment pick"
    options += " --depends-on t-1 --lease 2h --priority high --intent-id once -m -"
    command = ("task", "new", "Fix", "it", *options.split())
    assert intentd.json(*command, stdin=b"from a pipe\n")["task_id"] == "t-2"
    assert intentd.json(*command, stdin=b"from a pipe\n")["duplicate"]
    expected = {
        "title": "Fix it",
        "text": "from a pipe",
        "constraints": ["a", "b"],
        "deliverables": ["c"],
        "assignment": "pick",
        "depends_on": ["t-1"],
        "lease_seconds": 7200,
        "priority": "high",
    }
    assert expected.items() <= intentd.json("task", "show", "t-2").items()
    card = intentd("task", "show", "t-2")
    assert "lease 2h" in card
    assert "waits for t-1" in card


def test_task_commands_print_the_reply_as_json(intentd, broker, bob):
    broker.join("ann", "coder")
    broker.owner.request_task("Fix it", to="bob")
    for command, kind in [
        ("accept t-1 --as bob", "accept_task"),
        ("ask t-1 why --as bob", "ask_clarification"),
        ("answer t-1 because", "answer_clarification"),
        ("progress t-1 half --as bob", "report_progress"),
        ("decline t-1 --as bob", "decline_task"),
        ("reassign t-1 --to ann", "reassign_task"),
        ("accept t-1 --as ann", "accept_task"),
        ("submit t-1 --as ann", "submit_result"),
        ("cancel t-1", "cancel_task"),
    ]:
        reply = intentd.json("task", *command.split())
        (event,) = broker.owner.replay(after=reply["event_id"] - 1, limit=1).items
        assert (event.kind, reply["task_id"]) == (kind, "t-1")


def test_task_commands_say_where_the_task_now_stands(intentd, broker, bob):
    assert "a match to join" in intentd("task", "new", "One", "--to", "role:tester", "--queue")
    assert "waits for bob" in intentd("task", "reassign", "t-1", "--to", "bob")
    assert "all declined" in intentd("--as", "bob", "task", "decline", "t-1")
    assert intentd("task", "cancel", "t-1") == "t-1 is cancelled.\n"
    bob.accept_task(broker.owner.request_task("Two", to="bob").task_id)
    assert intentd("--as", "bob", "task", "decline", "t-2", "--failed") == "t-2 is failed.\n"


def test_the_task_list_shows_the_newest_and_says_what_it_leaves_out(intentd, broker, bob):
    assert intentd("task", "list").startswith("No tasks")
    for title in ("One", "Two", "Three"):
        broker.owner.request_task(title, to="bob")
    broker.owner.cancel_task("t-1")
    bob.accept_task("t-3")
    rows = [line.split() for line in intentd("task", "list").splitlines()]
    assert rows == [["t-2", "open", "Two"], ["t-3", "assigned", "bob", "Three"]]
    assert len(intentd.json("task", "list", "--all")["items"]) == 3
    newest, note = intentd("task", "list", "--limit", "1").splitlines()
    assert newest.startswith("t-3")
    assert "--limit" in note


def test_reading_the_inbox_consumes_nothing_until_ack(intentd, broker, bob):
    for text in ("one", "two"):
        assert intentd.json("send", "bob", text)["recipients"] == ["bob"]
    assert "│ two" in intentd("inbox", "--of", "bob")
    assert len(intentd.json("--as", "bob", "inbox")["items"]) == 2
    assert "There is more" in intentd("--as", "bob", "inbox", "--ack", "--limit", "1")
    assert unread_texts(bob) == ["two"]
    assert "bob: acked" in intentd("show", "th-1")
    assert intentd("inbox", "--wait", "10ms") == "Nothing unread.\n"


def test_notes_go_into_tasks_and_threads(intentd, broker, bob):
    bob.accept_task(broker.owner.request_task("Fix it", to="bob").task_id)
    intentd("send", "t-1", "one")
    event_id = intentd.json("send", "th-1", "two")["event_id"]
    assert [each.task_id for each in bob.inbox().items] == ["t-1"] * 3
    assert "│ two" in intentd("show", f"#{event_id}")
    assert intentd.json("why", "t-1")["items"][0]["kind"] == "request_task"


def test_a_script_can_gate_on_an_approval(intentd, bob):
    assert intentd("--as", "bob", "approval", "request", "Deploy") == "a-1 awaits owner.\n"
    assert intentd.json("--as", "bob", "approval", "request", "Drop the table")["approval_id"]
    assert [each["title"] for each in intentd.json("approvals")["items"]] == [
        "Deploy",
        "Drop the table",
    ]
    wait = ("--as", "bob", "approval", "wait")
    assert intentd.json(*wait, "a-1", "--timeout", "0", code=1)["status"] == "pending"
    assert intentd.json("--as", "owner", "approve", "a-1", "go")["approval_id"] == "a-1"
    assert intentd.json("--as", "owner", "reject", "a-2")["approval_id"] == "a-2"
    assert "approved by owner (human)" in intentd(*wait, "a-1")
    assert "rejected by owner (human)" in intentd(*wait, "a-2", code=1)
    assert intentd("approvals") == "No pending approvals.\n"


def test_whoever_asked_for_an_approval_can_withdraw_it(intentd, bob):
    intentd("--as", "bob", "approval", "request", "Deploy")
    assert intentd("--as", "bob", "approval", "cancel", "a-1", "later") == "a-1 is cancelled.\n"
    assert bob.approval("a-1").status == "cancelled"


def test_the_owner_manages_participants(intentd, broker, bob):
    owner = ("--as", "owner")
    assert intentd.json("join", "ann", "--cap", "python,sql")["participant"]["capabilities"] == [
        "python",
        "sql",
    ]
    assert "tester" in intentd(*owner, "participant", "set", "bob", "--role", "tester")
    token = {"INTENTD_TOKEN": intentd(*owner, "participant", "token", "bob")}
    assert intentd.json("status", env=token)["me"]["roles"] == ["tester"]
    bob.accept_task(broker.owner.request_task("Fix it", to="bob").task_id)
    assert "ann now has the work of bob" in intentd(*owner, "adopt", "bob", "--into", "ann")
    assert broker.owner.task("t-1").assignees == ("ann",)
    assert [each["participant_id"] for each in intentd.json("who")["items"]] == ["owner", "ann"]
    intentd(*owner, "participant", "revoke", "bob")
    assert "[unauthenticated]" in intentd.fails("status", env=token)


def test_managing_participants_prints_json(intentd, broker, bob):
    broker.join("ann")
    for command, expected in [
        ("participant set bob --role tester", {"roles": ["tester"]}),
        ("adopt bob --into ann", {"participant_id": "ann"}),
        ("participant revoke bob", {"participant_id": "bob"}),
    ]:
        assert expected.items() <= intentd.json("--as", "owner", *command.split()).items()
    token = intentd.json("--as", "owner", "participant", "token", "ann")["token"]
    assert broker.client(token).name == "ann"


def test_the_log_shows_the_newest_and_hides_bookkeeping(intentd, broker, bob):
    for text in ("one", "two", "three"):
        bob.ack(broker.owner.send_message(text, to="bob").event_id)
    page = intentd.json("log", "-n", "2")
    assert [each["body"]["text"] for each in page["items"]] == ["two", "three"]
    assert page["more"]
    assert "bob has read up to" in intentd("log", "--all", "-n", "1")


def test_status_stays_on_one_screen(intentd, broker):
    for number in range(30):
        worker = broker.join(f"worker-{number}", "coder")
        task_id = broker.owner.request_task(f"Task {number}", to=worker.name).task_id
        if number % 2:
            worker.accept_task(task_id)
            worker.ask_clarification(task_id, "Why?")
    screen = intentd("status")
    assert len(screen.splitlines()) <= 40
    assert screen.count("and more") == 3


def test_an_empty_list_says_what_it_left_out(intentd, broker, bob):
    broker.owner.cancel_task(broker.owner.request_task("Fix it", to="bob").task_id)
    assert "--all" in intentd("task", "list")
    assert intentd("task", "list", "--assignee", "bob", "--all") == "No tasks match.\n"


def test_approvals_wait_oldest_first_and_their_history_shows_the_newest(intentd, broker, bob):
    def listed(*options):
        return [each["approval_id"] for each in intentd.json("approvals", *options)["items"]]

    for title in ("One", "Two", "Three"):
        bob.request_approval(title)
    assert listed("--limit", "2") == ["a-1", "a-2"]
    assert listed("--all", "--limit", "2") == ["a-2", "a-3"]
    broker.owner.respond_approval("a-2", "rejected")
    assert listed("--all", "--status", "rejected") == ["a-2"]


def test_a_holder_is_not_said_to_have_assigned_or_cancelled_its_task(intentd, bob):
    task = intentd.json("--as", "owner", "task", "new", "Work", "--to", "bob")["task_id"]
    bob.accept_task(task)
    assert "assigned to bob" in intentd("why", task)
    intentd("--as", "owner", "task", "cancel", task)
    assert "cancelled, last held by bob" in intentd("why", task)
