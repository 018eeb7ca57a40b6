import pytest

from intentd.client import every
from intentd.server.subjects import fold
from intentd.store import verify
from tests.support.observing import eventually
from tests.support.refusals import refused

NOTES = [
    "Deployment of the Café menu failed",
    "请修复登录页面的错误",
    "登陆月球 and 页面",
    "see src/auth/login_form.py",
    "form of login",
    "Ｆｕｌｌ width, 배포 완료",  # noqa: RUF001
]


@pytest.fixture
def ann(broker):
    ann = broker.join("ann", project="shop")
    broker.join("bob", project="shop")
    return ann


def found(client, text, **filters):
    return [event.body["text"] for event in every(client.search, text, **filters)]


def test_words_phrases_and_unspaced_scripts_are_found_as_people_type_them(ann):
    for note in NOTES:
        ann.send_message(note, to="bob")
    expected = {
        "deploy CAFE": [0],
        "ployment": [],
        "登录": [1],
        "登": [2, 1],
        "登录页面": [1],
        "页面 错误": [1],
        "录登": [],
        "login form": [4, 3],
        '"login form"': [3],
        "“form of”": [4],
        "auth/login_form.py": [3],
        "full 배포": [5],
        'menu" OR "x* NEAR(a) ^ -': [],
        "menu)": [0],
        "?!": [],
    }
    assert {query: found(ann, query) for query in expected} == {
        query: [NOTES[at] for at in places] for query, places in expected.items()
    }


def test_a_search_keeps_to_the_readers_rights_and_filters(broker, ann):
    stranger = broker.join("eve", project="other")
    task = ann.request_task("Widget", to="bob", text="widget task")
    broker.owner.send_message("widget note", to="eve")

    assert found(stranger, "widget") == ["widget note"]
    assert found(ann, "widget") == ["widget task"]
    assert found(broker.owner, "widget") == ["widget note", "widget task"]
    assert found(broker.owner, "widget", order="oldest") == ["widget task", "widget note"]
    for narrowed in ({"project": "SHOP"}, {"task_id": task.task_id}, {"sender": "@Ann"}):
        assert found(broker.owner, "widget", **narrowed) == ["widget task"]
    with refused("invalid_intent"):
        ann.search("x" * 501)


def test_pages_follow_on_past_what_one_step_indexes(broker, ann):
    for number in range(5):
        ann.send_message(f"needle {number} " + "hay " * 30_000, to="bob")
    first = ann.search("needle", limit=3)
    rest = ann.search("needle", after=first.items[-1].event_id)
    assert (first.more, rest.more) == (True, False)
    assert [event.body["text"][7] for event in first.items + rest.items] == list("43210")


def test_the_index_catches_up_by_itself(broker, ann):
    sent = ann.send_message("quiet", to="bob")

    def indexed(state):
        return state.db.value("SELECT event_id FROM search_progress")

    eventually(lambda: broker.run(broker.core.readers.scan(indexed)) >= sent.event_id)


def test_redacted_content_is_gone_from_results_and_from_the_index(broker, ann):
    leaked = ann.send_message("the word is Zqxjvwkpfhgbm", to="bob")
    ann.send_message("the word is harmless", to="bob")
    assert len(found(ann, "word")) == 2

    broker.owner.redact(leaked.event_id)

    assert found(ann, "word") == ["the word is harmless"]
    assert found(ann, "zqxjvwkpfhgbm") == []
    for path in broker.home.path.glob("intentd.db*"):
        assert b"xjvwkpfhgbm" not in path.read_bytes()


def test_a_rebuild_makes_the_index_anew(broker, ann):
    ann.send_message("kept", to="bob")
    assert found(ann, "kept") == ["kept"]
    verify.rebuild(broker.home.store, fold, lambda *_: None)
    assert found(ann, "kept") == ["kept"]
