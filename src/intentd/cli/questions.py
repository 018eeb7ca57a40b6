"""`intentd ask` and `intentd answer`"""

from typing import Any

import click

from intentd.cli import parameters as p
from intentd.cli.context import Invocation, speaks
from intentd.client.lookup import id_kind
from intentd.protocol.intents import Question
from intentd.text.approvals import decision_text
from intentd.text.phrases import delivered, with_text


@click.command()
@click.argument("text", nargs=-1, required=True, type=p.TEXT)
@click.option("--choice", "choices", multiple=True, type=p.TEXT, help="An answer to offer.")
@click.option("--multiple", is_flag=True, help="The answer may be several of the choices.")
@click.option("--task", "task_id", type=p.TASK, help="If you hold it, it is blocked meanwhile.")
@click.option("--to", multiple=True, type=p.TARGET, help="Default: its parties, or your person.")
@click.option("--ttl", "ttl_seconds", type=p.DURATION, help="Default: the policy's.")
@p.intent_id_option
@speaks
def ask(
    session: Invocation, text: p.Words, choices: p.Words, multiple: bool, **fields: Any
) -> None:
    """Put a question in someone's queue."""
    question = Question(text=" ".join(text), choices=choices, multiple=multiple)
    reply = session.client().ask_question(question, **fields)
    waiting = f"`intentd approval wait {reply.approval_id}` waits for the answer."
    session.emit(reply, f"Question {reply.approval_id} is {delivered(reply)}. {waiting}")


@click.command()
@click.argument("identifier", metavar="QUESTION", type=p.APPROVAL)
@click.argument("words", metavar="ANSWER...", nargs=-1, required=True, type=p.TEXT)
@speaks
def answer(session: Invocation, identifier: str, words: p.Words) -> None:
    """Answer a question: with a choice, its number, or your own words.

    QUESTION is an approval such as a-3, or a task. Give one quoted answer for each of several
    questions, and separate several choices with commas. Without a terminal, say who answers:
    --as owner.
    """
    client = session.client(decides=True)
    if id_kind(identifier) == "task":
        pending = client.approvals(status="pending", subject="question", task_id=identifier).items
        if not pending:
            reply = client.answer_clarification(identifier, " ".join(words))
            session.emit(reply, f"The answer is {delivered(reply)}.")
            return
        identifier = pending[0].approval_id
    questions = client.approval(identifier).questions
    typed: list[str | tuple[str, ...]] = list(words) if len(questions) > 1 else [" ".join(words)]
    if len(typed) == len(questions):
        typed = [_chosen(*pair) for pair in zip(questions, map(str, typed), strict=True)]
    reply = client.answer_question(identifier, *typed)
    answered = f"{reply.approval_id} is answered:"
    session.emit(reply, lambda: with_text(answered, decision_text(client.approval(identifier))))


def _chosen(question: Question, typed: str) -> str | tuple[str, ...]:
    """Several choices, as in `1 3` or `red, blue`. Anything else is one answer."""
    if question.multiple and question.choice_meant(typed) not in question.choices:
        for parts in (typed.split(","), typed.replace(",", " ").split()):
            if set(chosen := tuple(map(question.choice_meant, parts))) <= set(question.choices):
                return chosen
    return typed
