import json
import random
from contextlib import closing

import apsw
import pytest

from intentd.client import Audience, Refusal
from intentd.kernel import scrubbing
from intentd.store.engines import connect
from tests.support.refusals import refused

SECRET = "hunter2-leaked-by-mistake"
READS = (
    "/tasks /approvals /status /events/replay /threads/th-1 /lineage/t-1 /inbox/owner /inbox/bob "
    "/inbox/heir"
)


def on_disk(broker, text=SECRET):
    """On PostgreSQL we promise less: that no query finds it."""
    if isinstance(broker.home.store, str):
        with closing(connect(broker.home.store)) as db:
            return [name for name in db.tables() if text in repr(db.rows(f"SELECT * FROM {name}"))]
    files = broker.home.path.glob("intentd.db*")
    return [each.name for each in files if text.encode() in each.read_bytes()]


def shown(broker):
    responses = {path: broker.http("GET", path, token=broker.owner.token) for path in READS.split()}
    assert {each.status for each in responses.values()} == {200}
    return [path for path, response in responses.items() if SECRET in json.dumps(response.json)]


@pytest.mark.sqlite
@pytest.mark.parametrize(("copies", "later_writes"), [(1, 0), (8000, 0), (1, 300), (300, 300)])
def test_the_bytes_go_from_the_file_and_its_wal(broker, sql, copies, later_writes):
    leak = broker.owner.send_message(SECRET * copies, to="owner", metadata={"key": SECRET})
    for number in range(later_writes):
        broker.owner.send_message("later " * number, to="owner")
    [(salt,)] = sql(broker, f"SELECT salt FROM events WHERE event_id = {leak.event_id}")
    assert on_disk(broker)
    broker.owner.redact(leak.event_id)
    assert on_disk(broker) == on_disk(broker, salt) == []
    found = broker.verify()
    assert (found.ok, found.redacted) == (True, 1)


@pytest.mark.sqlite
def test_no_copy_is_left_where_earlier_redactions_moved_rows_between_pages(broker):
    chance, leaks = random.Random(0), []
    for number in range(120):
        secret = f"<leak {number}>"
        leaks.append(
            (secret, broker.owner.send_message(secret * chance.randint(1, 60), to="owner"))
        )
    chance.shuffle(leaks)
    for secret, leak in leaks:
        broker.owner.redact(leak.event_id)
        assert on_disk(broker, secret) == []


def test_the_content_goes_from_every_view_and_every_event_that_quotes_it(broker):
    owner = broker.owner
    request = owner.request_task(SECRET, to=Audience(roles=("coder",), queue=True), text=SECRET)
    task, bob = request.task_id, broker.join("bob", "coder")
    [offer] = bob.inbox().items
    bob.accept_task(task)
    approval = bob.request_approval(SECRET, task_id=task)
    leaks = [
        approval,
        owner.respond_approval(approval.approval_id, "approved", SECRET),
        bob.submit_result(task, artifacts=[SECRET]),
        owner.ask_clarification(task, SECRET),
    ]
    heir = broker.join("heir")
    owner.adopt("bob", into="heir")
    assert set(READS.split()) - set(shown(broker)) == {"/inbox/bob"}
    hashes = [each.hash for each in owner.replay().items]

    assert owner.redact(offer.event_id).event_id == request.event_id
    for leak in leaks:
        owner.redact(leak.event_id)

    assert shown(broker) == on_disk(broker) == []
    assert [each.hash for each in owner.replay().items][: len(hashes)] == hashes
    assert owner.replay(kind="request_task").items[0].redacted
    owner.respond_approval(leaks[2].approval_id, "approved")
    assert heir.task(task).status == "completed"


def test_redacting_again_adds_nothing_and_a_resent_intent_does_not_bring_it_back(broker):
    leak = broker.owner.send_message(SECRET, to="owner", intent_id="leak")
    assert broker.owner.redact(leak.event_id) == broker.owner.redact(leak.event_id)
    assert len(broker.owner.replay(kind="event_redacted").items) == 1
    assert broker.owner.send_message(SECRET, to="owner", intent_id="leak").duplicate
    assert on_disk(broker) == []


def test_an_event_that_is_missing_or_has_no_content_is_refused(broker):
    with refused("not_found"):
        broker.owner.redact(404)
    with refused("wrong_state"):
        broker.owner.redact(1)


@pytest.mark.sqlite
def test_a_scrub_held_up_by_a_reader_says_so_and_a_repeat_finishes_it(broker, monkeypatch):
    monkeypatch.setattr(scrubbing, "_PATIENCE_SECONDS", 0)
    leak = broker.owner.send_message(SECRET, to="owner")
    with closing(apsw.Connection(str(broker.home.database))) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM events").fetchall()
        with refused("store_unavailable") as caught:
            broker.owner.redact(leak.event_id)
    assert "traces" in caught.value.detail
    broker.owner.redact(leak.event_id)
    assert on_disk(broker) == []


@pytest.mark.sqlite
def test_a_copy_that_another_tool_left_in_a_free_page_goes_too(broker):
    leak = broker.owner.send_message(SECRET, to="owner")
    with closing(apsw.Connection(str(broker.home.database))) as tool:
        tool.execute("CREATE TABLE peek AS SELECT zeroblob(50000), content FROM events")
        tool.execute("DROP TABLE peek")
    broker.owner.redact(leak.event_id)
    assert on_disk(broker) == []


def test_a_rejection_that_quotes_the_params_is_erased_with_them(broker):
    def schedule():
        params = {"target": "owner", "subject": "Hi", SECRET: 1}
        with pytest.raises(Refusal) as caught:
            broker.owner.schedule_hook("remind", params, {"after_seconds": 5}, intent_id="leak")
        return caught.value

    assert SECRET in schedule().detail
    broker.owner.redact(broker.owner.hook("h-1").event_id)
    assert (schedule().code, schedule().detail) == ("invalid_params", "[redacted]")
    assert broker.owner.hook("h-1").reason == "invalid_params: [redacted]"
    assert on_disk(broker) == []
