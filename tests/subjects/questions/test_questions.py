"""Questions with choices, with no task, and from a client's dialog."""

import pytest

from intentd.protocol.intents import Question
from intentd.text.approvals import approval_card
from intentd.text.events import event_block
from tests.support.refusals import refused
from tests.support.story import Story

COLOUR = Question(text="Which colour?", choices=("Red", "Blue"))


def test_a_question_with_no_task_goes_to_the_person_and_its_answer_comes_back(story):
    ann = story.join("ann")
    asked = ann.ask_question(COLOUR)
    assert asked.recipients == ("owner",)
    assert "2. Blue" in approval_card(story.approval(asked.approval_id))
    story.owner.answer_question(asked.approval_id, "blue")
    [item] = ann.inbox().items
    assert "owner answers a-1" in event_block(item)
    assert "Blue" in event_block(item)
    story.check_replay()


@pytest.mark.parametrize(
    ("choices", "typed", "meant"),
    [
        (("Red", "Blue"), " 2 ", "Blue"),
        (("Red", "Blue"), "Neither: green", "Neither: green"),
        (("Red", "Blue"), "3", "3"),
        (("2", "1"), "1", "1"),
    ],
)
def test_an_answer_is_a_choice_its_number_or_free_text(story, choices, typed, meant):
    asked = story.join("ann").ask_question(Question(text="Which?", choices=choices)).approval_id
    story.owner.respond_approval(asked, "approved", typed)
    assert story.approval(asked).answers == ((meant,),)


def test_each_question_needs_its_answer(story):
    asked = story.join("ann").ask_question(COLOUR, "Why?").approval_id
    for answers in ([], ["Red"], ["Red", " "], ["Red", "So", "More"]):
        with refused("invalid_intent"):
            story.owner.answer_question(asked, *answers)
    story.owner.answer_question(asked, ["1", "2"], "Both look well")
    assert story.approval(asked).answers == (("Red", "Blue"), ("Both look well",))


def test_an_answer_approves_nothing_else(story):
    asked = story.join("ann").request_approval("Deploy?").approval_id
    with refused("invalid_intent"):
        story.owner.answer_question(asked, "No")
    assert story.approval(asked).status == "pending"


def test_an_assignees_question_blocks_its_task_until_a_colleague_answers():
    story = Story('[policy]\napprove_roles = ["lead"]')
    ann, bob = story.join("ann"), story.join("bob")
    task = ann.request_task("Paint", to="bob").task_id
    bob.accept_task(task)
    asked = bob.ask_question(COLOUR, task_id=task)
    assert (asked.recipients, story.task(task).status) == (("ann",), "blocked")
    ann.answer_question(asked.approval_id, "1")
    assert story.task(task).status == "assigned"
    left = bob.ask_question(COLOUR, task_id=task, blocking=False).approval_id
    assert story.task(task).status == "assigned"
    ann.cancel_task(task)
    assert story.approval(left).status == "cancelled"


def test_a_dialog_is_answered_without_a_word_to_the_model_and_ends_with_the_turn(story):
    ann = story.join("ann", client="codex")
    first, second = (ann.ask_question(COLOUR, is_dialog=True).approval_id for _ in range(2))
    story.owner.answer_question(first, "Red")
    assert ann.inbox().items == []
    ann.signal("turn_ended")
    assert story.approval(second).status == "cancelled"
