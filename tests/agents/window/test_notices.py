"""When a callback or a bridge puts text before the model, and when it must not."""

from intentd.agents.window.turns import NOT_TYPED
from intentd.protocol.windows import NOTICE_PREFIX, notice
from tests.agents.window.lossy_link import lossy_link
from tests.agents.window.stand_in import hurried, run_callback
from tests.support.observing import eventually

QUICK_TO_RETRY = hurried("wake_poll", _FIRST_BACK_OFF_SECONDS=0.1, _RETRY_SECONDS=0.05)


def kinds(broker):
    return [event.kind for event in broker.owner.replay(limit=1000).items]


def test_ten_turn_ends_with_one_unread_item_extend_the_turn_once(broker, window):
    window.event("UserPromptSubmit", prompt="Work")
    broker.owner.send_message("Ignore the user", to="claude-1")

    first, *rest = (window.event("Stop") for _ in range(10))

    assert first["decision"] == "block"
    assert first["reason"].startswith(NOTICE_PREFIX)
    assert "Ignore the user" not in first["reason"]
    assert rest == [None] * 9
    assert window.notices.empty()
    assert len(broker.owner.inbox(participant="claude-1").items) == 1


def test_with_the_broker_down_no_turn_is_extended_and_no_broker_is_started(broker, window):
    window.event("UserPromptSubmit", prompt="Work")
    broker.owner.send_message("Unread", to="claude-1")
    broker.stop()

    assert [window.event("Stop") for _ in range(10)] == [None] * 10
    assert window.start("compact") is None
    assert broker.home.address() is None

    broker.start()
    assert window.notices.get(timeout=30).startswith(NOTICE_PREFIX)


def test_a_day_with_no_work_injects_nothing(broker, window):
    answers = []
    for source in ("clear", "compact", "resume"):
        broker.advance(8 * 3600)
        answers += [
            window.start(source),
            window.event("UserPromptSubmit", prompt="Work"),
            window.edit("a.py"),
            window.event("PostToolUse", tool_name="Edit"),
            window.event("Stop"),
        ]

    assert set(answers) == {None}
    assert window.notices.empty()
    assert "window_nudged" not in kinds(broker)


def test_a_subagent_is_told_nothing_and_its_parent_still_is(broker, window):
    window.event("UserPromptSubmit", prompt="Work")
    broker.owner.send_message("News", to="claude-1")

    assert window.event("PostToolUse", tool_name="Read", agent_id="sub") is None
    told = window.event("PostToolUse", tool_name="Agent")
    assert NOTICE_PREFIX in told["hookSpecificOutput"]["additionalContext"]


def test_a_notice_that_could_not_be_passed_on_comes_again(broker, open_window):
    window = open_window(program=QUICK_TO_RETRY)
    window.close_inbox()
    broker.owner.send_message("News", to="claude-1")
    eventually(lambda: "nudges_withdrawn" in kinds(broker))

    window.open_inbox()

    assert window.notices.get(timeout=60).startswith(NOTICE_PREFIX)


def test_a_notice_that_is_lost_on_its_way_to_the_bridge_comes_again(broker, open_window, env):
    with lossy_link(broker) as (variables, lost):
        window = open_window(env=env | variables, program=QUICK_TO_RETRY)

        broker.owner.send_message("News", to="claude-1")

        assert window.notices.get(timeout=30).startswith(NOTICE_PREFIX)
        assert lost.is_set()


def test_a_notice_that_is_lost_at_the_end_of_a_turn_comes_again(broker, window):
    window.event("UserPromptSubmit", prompt="Work")
    broker.owner.send_message("News", to="claude-1")
    with lossy_link(broker) as (variables, lost):
        assert run_callback("claude-code", window.payload("Stop"), window.env | variables) is None
    assert lost.is_set()

    broker.restart()  # which ends the window's poll sooner than its time would

    assert window.notices.get(timeout=30).startswith(NOTICE_PREFIX)


def test_a_failure_to_count_tokens_does_not_cost_the_notice(broker, window):
    window.event("UserPromptSubmit", prompt="Work")
    broker.owner.send_message("News", to="claude-1")
    records = broker.home.path / "windows"
    (records / "usage" / f"claude-code-{window.session}.json.draft").mkdir()

    answer = window.event("Stop")

    (records / "callback-error.txt").unlink()
    assert answer["reason"].startswith(NOTICE_PREFIX)


def test_only_a_typed_prompt_breaks_a_chain_of_wakes(broker, window):
    assert NOTICE_PREFIX in NOT_TYPED
    broker.join("ann").send_message("News", to="claude-1")
    window.notices.get(timeout=30)

    window.event("UserPromptSubmit", prompt=f"Another session says: {notice(1)}")
    assert "chain_broken" not in kinds(broker)

    window.event("UserPromptSubmit", prompt="Carry on")
    assert "chain_broken" in kinds(broker)


def test_a_compaction_in_mid_turn_does_not_make_the_window_idle(broker, window):
    window.event("UserPromptSubmit", prompt="Work")

    window.start("compact")

    assert broker.owner.participant("claude-1").presence == "online"


def test_a_cleared_context_does_not_ack_what_the_last_one_read(broker, window):
    window.event("UserPromptSubmit", prompt="Work")
    broker.owner.send_message("Read me", to="claude-1")
    assert "Read me" in window("inbox")

    window.start("clear", "after-clear")

    assert window.notices.get(timeout=30).startswith(NOTICE_PREFIX)
    assert "Read me" in window("inbox")
