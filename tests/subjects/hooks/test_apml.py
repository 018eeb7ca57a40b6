from tests.subjects.hooks.scheduling import MINUTE, utc
from tests.support.observing import last_event_id
from tests.support.refusals import refused

EFFECT = '<effect kind="follow-up-turn"><prompt-text>check the build</prompt-text></effect>'
DELAY = "<delay-ms>60000</delay-ms>"
HOOK = f'<time-hook id="h1">{DELAY}{EFFECT}</time-hook>'


def timed(inside):
    return f"<time-hook>{inside}</time-hook>"


def on(trigger):
    return f"<event-hook>{trigger}{EFFECT}</event-hook>"


def test_each_hook_of_an_answer_is_admitted_in_its_scope(broker, ann, held):
    reminder = "<target>owner</target><subject>A &amp; B</subject><message>好</message>"
    answer = "\r\n".join(
        [
            '\ufeff<message id="m1">I will check back.</message>',
            f'<action name="any">{HOOK}</action>',
            HOOK,
            timed(f'{DELAY}<effect kind="remind">{reminder}</effect>'),
            on('<event-user-idle idle-for="120s"/>'),
            on('<event-user-idle idle-for-ms="1500"/>'),
            on("<event-chat-ended/>"),
        ]
    )
    hooks = ann.admit_apml(answer, task_id=held).items
    assert [(each.status, each.task_id) for each in hooks] == [("pending", held)] * 5
    assert (hooks[0].kind, hooks[0].next_run_at) == ("follow_up", utc("2027-01-04T09:01"))
    assert hooks[1].params == {"target": "owner", "subject": "A & B", "message": "好"}
    assert [each.schedule["when"] for each in hooks[2:]] == [
        {"idle": "owner", "seconds": 120},
        {"idle": "owner", "seconds": 1.5},
        {"thread_ended": ann.task(held).thread_id},
    ]
    broker.advance(MINUTE)
    assert ann.hook(hooks[0].hook_id).status == "running"


def test_a_hook_that_fails_admission_is_rejected_alone_and_a_repeat_adds_nothing(broker, ann):
    answer = timed(f"<delay-ms>{'9' * 30}</delay-ms>{EFFECT}") + HOOK
    hooks = ann.admit_apml(answer, intent_id="answer").items
    assert [(h.status, h.code) for h in hooks] == [
        ("rejected", "invalid_schedule"),
        ("pending", None),
    ]
    stored = last_event_id(broker)
    assert ann.admit_apml(answer, intent_id="answer").items == hooks
    with refused("intent_id_reused"):
        ann.admit_apml(answer + HOOK, intent_id="answer")
    assert ann.admit_apml("<message>Done.</message>").items == []
    assert last_event_id(broker) == stored


BAD = [
    ("Sure, here it is:", "prose"),
    ("<wait/>", "<wait>"),
    (f'<time-hook repeat="1">{DELAY}{EFFECT}</time-hook>', "repeat"),
    ("<!-- note -->", "comments"),
    ('<!DOCTYPE a [<!ENTITY b "c">]>', "DTD"),
    ("<?style x?>", "processing"),
    ("<message>&nbsp;</message>", "entity"),
    ("<message>", "mismatched"),
    ("<message>\0</message>", "well-formed"),
    ("</answer><answer>", "junk"),
    (timed(DELAY + DELAY + EFFECT), "one trigger"),
    (timed(EFFECT), "one trigger"),
    (timed(DELAY), "one <effect>"),
    (timed(f'{DELAY}<effect kind="shell"/>'), "kind"),
    (timed(f"<delay-ms>-5</delay-ms>{EFFECT}"), "duration"),
    (timed(f"<delay-ms>{'9' * 200_000}</delay-ms>{EFFECT}"), "duration"),
    (on(DELAY), "does not belong"),
    (on('<event-user-idle idle-for="1s"/><event-chat-ended/>'), "one trigger"),
    (on('<event-user-idle idle-for="1s" idle-for-ms="1"/>'), "exactly one"),
    (on("<event-chat-ended/>"), "thread_id"),
    (HOOK * 100, "at most"),
    ("<action>" * 20_000, "deep"),
    ("<action/>" * 20_000, "elements"),
    (f"<{'x' * 200_000}/>", "the tag"),
]


def test_anything_unexpected_refuses_the_whole_answer_naming_its_line(broker, ann):
    before = last_event_id(broker)
    for markup, cause in BAD:
        with refused("invalid_intent") as caught:
            ann.admit_apml(f"{HOOK}\n{markup}")
        assert cause in caught.value.detail
        assert "line" in caught.value.detail
        assert len(caught.value.detail) < 300
    with refused("too_large"):
        ann.admit_apml(HOOK * 3000)
    assert last_event_id(broker) == before
